"""CPU added to a short run, where the fixed costs count most."""

from statistics import median

from benchmarks.bench import Bench, added, spread
from benchmarks.contenders import BARE, NO_TRACING, OURS, PLAIN

RECORD = "workloads.short_run:record"
RUNS = 10


def run(bench: Bench) -> None:
    workers = {name: bench.start(name) for name in (NO_TRACING, PLAIN, BARE, OURS)}
    bench.interleave(workers, 1, RECORD, RUNS)
    results = bench.interleave(workers, bench.rounds(60, 8), RECORD, RUNS)
    whole = {name: [1000 * each for each in times] for name, times in results.items()}
    extra = {name: added(times, whole[NO_TRACING]) for name, times in whole.items()}
    bench.table(
        "CPU of a short run (3 model calls, 5 tools), in ms",
        ["", "Added: median (quartiles)", "Whole run"],
        [
            (name, spread(extra[name]) if name != NO_TRACING else "", f"{median(times):.2f}")
            for name, times in whole.items()
        ],
    )
    ours, bare = median(extra[OURS]), median(extra[BARE])
    what = "CPU added to a short run, over one bare span a call"
    bench.at_most(what, ours / bare, 3, "x", f"{ours:.2f} ms against {bare:.2f} ms")
    sides = ((workers[name], RECORD, RUNS) for name in (OURS, NO_TRACING))
    bench.profile_share("run", RUNS, *sides)
