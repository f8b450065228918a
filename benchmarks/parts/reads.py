"""CPU added to a read of the clock or of a random source."""

from statistics import median

from benchmarks.bench import Bench, added, spread
from benchmarks.contenders import NO_TRACING, OURS

PER_READ = "workloads.reads:per_read"
COUNT = 2000


def run(bench: Bench) -> None:
    workers = {name: bench.start(name) for name in (NO_TRACING, OURS)}
    names = workers[OURS].call("workloads.reads:names")

    def measure(*arguments: object) -> list[float]:
        runs = bench.interleave(workers, 1 + bench.rounds(21, 5), PER_READ, *arguments)
        return added(runs[OURS], runs[NO_TRACING])[1:]

    outside = {name: measure(name, COUNT, False) for name in names}
    inside = {name: measure(name, COUNT, True) for name in names}
    lone = measure(names[0], 200, True, True)
    bench.table(
        "CPU added per clock or random read, in µs",
        ["Read", "Outside a run", "Inside a run"],
        [
            *((f"`{name}`", spread(outside[name]), spread(inside[name])) for name in names),
            (f"`{names[0]}`, alone between two tool calls", "", spread(lone, 0)),
        ],
    )
    for where, extra, limit in (("outside", outside, 3), ("inside", inside, 6)):
        worst = max(names, key=lambda name: median(extra[name]))
        what = f"Added per read {where} a run, the dearest kind"
        bench.at_most(what, median(extra[worst]), limit, " µs", f"`{worst}`")
        call = (PER_READ, worst, COUNT, where == "inside")
        ours, baseline = (workers[OURS], *call), (workers[NO_TRACING], *call)
        bench.profile_share(f"`{worst}` {where} a run", COUNT, ours, baseline)
