"""CPU added to each chunk of a stream, and whether any chunk is held back."""

from benchmarks.bench import Added, Bench, Target
from benchmarks.contenders import ENCRYPTED, NO_TRACING, OURS, PLAIN

RECORD = "workloads.streams:record"
CHUNKS = 2000


def run(bench: Bench) -> None:
    workers = {name: bench.start(name) for name in (NO_TRACING, PLAIN, OURS, ENCRYPTED)}
    columns = []
    for shape in ("sync", "async"):
        bench.interleave(workers, 1, RECORD, shape, CHUNKS)
        runs = bench.interleave(workers, bench.rounds(61, 7), RECORD, shape, CHUNKS)
        assert all(run["events"] == CHUNKS for results in runs.values() for run in results)
        times = {name: [run["cpu"] / CHUNKS * 1e6 for run in runs[name]] for name in runs}
        extra = {name: Added.of(times[name], times[NO_TRACING]) for name in times}
        columns.append([extra[name] if name != NO_TRACING else "" for name in times])
        columns.append([f"{min(times[name]):.1f}" for name in times])
        bench.at_most(f"Added per chunk, {shape}", extra[OURS].best, 10, " µs")

        # The server sends a chunk only once the caller has acknowledged the one before.
        sent = 50 if bench.quick else 500
        passed = workers[OURS].call(RECORD, shape, sent, True)["events"]
        what = f"Chunks that reach the caller before the next is sent, {shape}"
        bench.targets.append(Target(what, f"{passed} of {sent}", "all", passed == sent))
        call = (RECORD, shape, CHUNKS)
        ours, baseline = (workers[OURS], *call), (workers[NO_TRACING], *call)
        bench.profile_share(f"{shape} chunk", CHUNKS, ours, baseline)
    bench.table(
        f"CPU per chunk of a stream of {CHUNKS:,}, in µs: best (median)",
        ["", "Sync, added", "Sync, whole", "Async, added", "Async, whole"],
        zip(workers, *columns, strict=True),
    )
