"""CPU added to each model call."""

import itertools
from statistics import median
from typing import Any

from benchmarks.bench import Bench, Target, added, spread
from benchmarks.contenders import BARE, ENCRYPTED, NO_TRACING, OURS, PLAIN, REWIND

RECORD = "workloads.conversation:record"


def run(bench: Bench) -> None:
    close = [NO_TRACING, PLAIN, BARE, OURS, ENCRYPTED, *{REWIND}.intersection(bench.peers)]
    far = [] if bench.quick else [name for name in bench.peers if name != REWIND]
    workers = {name: bench.start(name) for name in close + far}
    for name, worker in workers.items():
        before = bench.served()
        worker.call(RECORD, 10)
        exported = bench.served()["exported"] - before["exported"]
        assert exported > 5000 or name not in (OURS, ENCRYPTED), f"{name} exported no tape"
    for steps, rounds in ((50, bench.rounds(25, 5)), (200, bench.rounds(7, 2))):
        # The far ones are slow and no target depends on them, so they join the first rounds only.
        shared = min(rounds, 2)
        runs = bench.interleave(workers, shared, RECORD, steps)
        rest = {name: workers[name] for name in close}
        for name, results in bench.interleave(rest, rounds - shared, RECORD, steps).items():
            runs[name] += results
        _report(bench, steps, runs)
    ours, baseline = ((workers[name], RECORD, 50, False) for name in (OURS, NO_TRACING))
    bench.profile_share("model call", 50, ours, baseline)


def _report(bench: Bench, steps: int, runs: dict[str, list[Any]]) -> None:
    per_call = 1000 / steps
    whole = {
        name: [(run["marks"][-1] - run["marks"][0]) * per_call for run in results]
        for name, results in runs.items()
    }
    extra = {name: added(times, whole[NO_TRACING][: len(times)]) for name, times in whole.items()}
    least = {name: _sum_of_minima(results) * per_call for name, results in runs.items()}
    floor = {name: time - least[NO_TRACING] for name, time in least.items()}
    walk = {name: median(run["walk"] for run in runs[name]) * per_call for name in runs}
    bench.table(
        f"CPU per model call at {steps} steps, in ms",
        ["", "Added: median (quartiles)", "Added: minima", "Whole call", "SDK's walk", "Rounds"],
        [
            (
                name,
                spread(extra[name]) if name != NO_TRACING else "",
                f"{floor[name]:.2f}" if name != NO_TRACING else "",
                f"{median(whole[name]) + walk[name]:.2f}",
                f"{walk[name]:.2f}",
                len(runs[name]),
            )
            for name in runs
        ],
    )
    ours = median(extra[OURS])
    what = f"CPU added per model call, {steps} steps"
    if REWIND in runs:
        theirs = median(extra[REWIND])
        detail = f"{ours:.2f} ms against {theirs:.2f} ms"
        bench.at_most(f"{what}, over agent-rewind's", ours / theirs, 0.5, "x", detail)
    else:
        bench.targets.append(Target(what, f"{ours:.2f} ms", "half of agent-rewind's", None))
    encryption = added(whole[ENCRYPTED], whole[OURS])
    share = 100 * median(encryption) / ours
    bench.at_most(f"Encryption on top, {steps} steps", share, 15, "%", f"ms: {spread(encryption)}")


def _sum_of_minima(runs: list[Any]) -> float:
    """Each step, and the export after the last, at the least it took in any round."""
    steps = ([b - a for a, b in itertools.pairwise(run["marks"])] for run in runs)
    return sum(map(min, zip(*steps, strict=True)))
