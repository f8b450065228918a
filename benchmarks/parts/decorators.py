"""CPU added to a decorated call that is not recorded."""

import itertools

from benchmarks.bench import Added, Bench
from benchmarks.contenders import NO_PROCESSOR, RARELY_SAMPLED, UNSAMPLED

PER_CALL = "workloads.decorators:per_call"
COUNT = 5000
_CALLS = list(itertools.product(("replayable", "tool"), ("sync", "async")))


def run(bench: Bench) -> None:
    off, never, rarely = map(bench.start, (NO_PROCESSOR, UNSAMPLED, RARELY_SAMPLED))
    situations = {
        "with no processor": (off, False),
        "in an unsampled trace": (rarely, True),
        "with no trace yet, and sampling off": (never, False),
        "with no trace yet, and a ratio sampler that says no": (rarely, False),
    }
    times = {case: [] for case in itertools.product(situations, _CALLS)}
    for _, (situation, call) in itertools.product(range(bench.rounds(31, 3)), times):
        worker, in_trace = situations[situation]
        times[situation, call].append(worker.call(PER_CALL, *call, COUNT, in_trace))
    labels = [f"`@{decorator}`, {shape}" for decorator, shape in _CALLS]
    rows = []
    for situation in situations:
        extra = [Added.of(*zip(*times[situation, call], strict=True)) for call in _CALLS]
        rows.append((situation, *extra))
        worst, label = max(zip(extra, labels, strict=True))
        bench.at_most(f"Added per decorated call {situation}", worst.best, 1, " µs", label)
    bench.table("CPU added per decorated call, in µs: best (median)", ["", *labels], rows)
    call = (PER_CALL, "replayable", "sync", COUNT, False)
    bench.profile_share("call that the sampler drops", COUNT, (rarely, *call), (off, *call))
