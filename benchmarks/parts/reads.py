"""CPU added to a read of the clock or of a random source."""

import itertools
from statistics import median
from typing import Any

from benchmarks.bench import Added, Bench
from benchmarks.contenders import NO_TRACING, OURS

PER_READ = "workloads.reads:per_read"
COUNT = 2000
_PLACES = {"outside": (COUNT, False), "inside": (COUNT, True), "alone": (200, True, True)}


def run(bench: Bench) -> None:
    workers = {name: bench.start(name) for name in (NO_TRACING, OURS)}
    *names, nothing = workers[OURS].call("workloads.reads:names")
    cases = [
        *itertools.product([*names, nothing], ("outside", "inside")),
        *itertools.product([names[0], nothing], ["alone"]),
    ]
    times = {(contender, *case): [] for case in cases for contender in workers}
    for _, (contender, name, place) in itertools.product(range(bench.rounds(41, 5)), times):
        took = workers[contender].call(PER_READ, name, *_PLACES[place])
        times[contender, name, place].append(took)

    def extra(name: str, place: str) -> Added:
        """Each side counts without the same loop with no read in it."""

        def own(contender: str, pick: Any) -> float:
            return pick(times[contender, name, place]) - pick(times[contender, nothing, place])

        return Added(*(own(OURS, pick) - own(NO_TRACING, pick) for pick in (min, median)))

    bench.table(
        "CPU added per clock or random read, in µs: best (median)",
        ["Read", "Outside a run", "Inside a run"],
        [
            *((f"`{name}`", extra(name, "outside"), extra(name, "inside")) for name in names),
            (f"`{names[0]}`, alone between two tool calls", "", extra(names[0], "alone")),
        ],
    )
    for place, limit in (("outside", 3), ("inside", 6)):
        worst, name = max((extra(name, place), name) for name in names)
        what = f"Added per read {place} a run, the dearest kind"
        bench.at_most(what, worst.best, limit, " µs", f"`{name}`")
        ours, baseline = (
            (workers[each], PER_READ, name, *_PLACES[place]) for each in (OURS, NO_TRACING)
        )
        bench.profile_share(f"`{name}` {place} a run", COUNT, ours, baseline)
