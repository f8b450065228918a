"""CPU added to a decorated call that is not recorded."""

import itertools
from statistics import median

from benchmarks.bench import Bench, spread
from benchmarks.contenders import NO_PROCESSOR, UNSAMPLED

PER_CALL = "workloads.decorators:per_call"
COUNT = 5000
_CALLS = list(itertools.product(("replayable", "tool"), ("sync", "async")))


def run(bench: Bench) -> None:
    off, unsampled = bench.start(NO_PROCESSOR), bench.start(UNSAMPLED)
    labels = [f"`@{decorator}`, {shape}" for decorator, shape in _CALLS]
    rows = []
    for situation, worker, in_trace in (
        ("with no processor", off, False),
        ("in an unsampled trace", unsampled, True),
        ("with no trace yet, and a sampler that says no", unsampled, False),
    ):
        rounds = range(bench.rounds(15, 3))
        times = [[worker.call(PER_CALL, *call, COUNT, in_trace) for _ in rounds] for call in _CALLS]
        rows.append((situation, *map(spread, times)))
        worst, label = max(zip(map(median, times), labels, strict=True))
        bench.at_most(f"Added per decorated call {situation}", worst, 1, " µs", label)
    bench.table("CPU added per decorated call, in µs", ["", *labels], rows)
    call = (PER_CALL, "replayable", "sync", COUNT)
    bench.profile_share("unsampled call", COUNT, (unsampled, *call, True), (off, *call, False))
