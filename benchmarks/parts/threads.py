"""The wall time of threaded runs, recorded and not."""

from benchmarks.bench import Bench
from benchmarks.contenders import NO_TRACING, OURS

_CALLS = {"alternate": 160, "SimpleQueue": 20}
"""How many tool calls the shapes with these words in their names make."""


def run(bench: Bench) -> None:
    workers = {name: bench.start(name) for name in (NO_TRACING, OURS)}
    rounds, rows = bench.rounds(21, 3), []
    for name in workers[OURS].call("workloads.threads:names"):
        times = bench.interleave(workers, rounds, "workloads.threads:wall_and_cpu", name)
        (plain, plain_cpu), (ours, our_cpu) = (
            map(min, zip(*times[each], strict=True)) for each in workers
        )
        calls = 0.0
        if count := sum(each for word, each in _CALLS.items() if word in name):
            cpu = bench.interleave(workers, rounds, "workloads.threads:cpu_of_calls", count)
            calls = min(cpu[OURS]) - min(cpu[NO_TRACING])
        ratio = (ours - calls) / plain
        milliseconds = (f"{each * 1000:.0f}" for each in (plain, ours, our_cpu - plain_cpu, calls))
        rows.append((name, *milliseconds, f"{ours / plain:.2f}", f"{ratio:.2f}"))
        bench.at_most(f"Wall time over unrecorded: {name}", ratio, 1.2, "x")
    head = [
        "",
        "Unrecorded",
        "Recorded",
        "CPU added",
        "Of that, its calls alone",
        "Ratio",
        "Less the calls",
    ]
    bench.table("Wall time of threaded runs in ms, best round", head, rows)
