"""CPU added to each chunk of a stream, and whether any chunk is held back."""

from statistics import median

from benchmarks.bench import Bench, Target, added, spread
from benchmarks.contenders import ENCRYPTED, NO_TRACING, OURS, PLAIN

RECORD = "workloads.streams:record"
CHUNKS = 2000


def run(bench: Bench) -> None:
    workers = {name: bench.start(name) for name in (NO_TRACING, PLAIN, OURS, ENCRYPTED)}
    columns = []
    for shape in ("sync", "async"):
        bench.interleave(workers, 1, RECORD, shape, CHUNKS)
        runs = bench.interleave(workers, bench.rounds(31, 7), RECORD, shape, CHUNKS)
        assert all(run["events"] == CHUNKS for results in runs.values() for run in results)
        times = {name: [run["cpu"] / CHUNKS * 1e6 for run in runs[name]] for name in runs}
        extra = {name: added(times[name], times[NO_TRACING]) for name in times}
        columns.append([spread(extra[name], 1) if name != NO_TRACING else "" for name in times])
        columns.append([f"{median(times[name]):.1f}" for name in times])
        bench.at_most(f"Added per chunk, {shape}", median(extra[OURS]), 10, " µs")

        # The server sends a chunk only once the caller has acknowledged the one before.
        sent = 50 if bench.quick else 500
        passed = workers[OURS].call(RECORD, shape, sent, True)["events"]
        what = f"Chunks that reach the caller before the next is sent, {shape}"
        bench.targets.append(Target(what, f"{passed} of {sent}", "all", passed == sent))
        call = (RECORD, shape, CHUNKS)
        ours, baseline = (workers[OURS], *call), (workers[NO_TRACING], *call)
        bench.profile_share(f"{shape} chunk", CHUNKS, ours, baseline)
    bench.table(
        f"CPU per chunk of a stream of {CHUNKS:,}, in µs",
        ["", "Sync, added", "Sync, whole", "Async, added", "Async, whole"],
        zip(workers, *columns, strict=True),
    )
