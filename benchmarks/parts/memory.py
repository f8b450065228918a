"""The memory that recording holds for a run that is still open."""

from benchmarks.bench import Bench, size
from benchmarks.contenders import NO_TRACING, OURS


def run(bench: Bench) -> None:
    rows = []
    for steps, count in ((3, 50), (50, 10)) if bench.quick else ((3, 200), (50, 30), (200, 12)):
        workers = {name: bench.start(name) for name in (NO_TRACING, OURS)}
        runs = bench.interleave(workers, 1, "workloads.open_runs:hold", steps, count)
        (plain,), (ours,) = runs.values()
        held, request = ours["held"] - plain["held"], ours["request"]
        rows.append((steps, size(held), size(request), count))
        what = f"Held by an open run of {steps} steps, beyond its last request"
        bench.at_most(what, (held - request) / 1000, 256, " KB")
    head = ["Steps so far", "Added per open run", "Its last request", "Runs measured"]
    bench.table("Resident memory of an open run", head, rows)
