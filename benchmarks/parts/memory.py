"""The memory that recording holds for a run that is still open."""

from benchmarks.bench import Bench, size
from benchmarks.contenders import NO_TRACING, OURS


def run(bench: Bench) -> None:
    rows = []
    for steps, count in ((3, 50), (50, 10)) if bench.quick else ((3, 200), (50, 30), (200, 12)):
        workers = {name: bench.start(name) for name in (NO_TRACING, OURS)}
        runs = bench.interleave(workers, 1, "workloads.open_runs:hold", steps, count)
        (plain,), (ours,) = runs.values()
        held = {key: ours[key] - plain[key] for key in ("traced", "resident")}
        rows.append((steps, size(ours["request"]), *map(size, held.values())))
        most = max(held["traced"], held["resident"]) - ours["request"]
        what = f"Held by an open run of {steps} steps, beyond its last request"
        bench.at_most(what, most / 1000, 256, " KB")
    head = ["Steps so far", "Its last request", "Python's objects", "Resident"]
    bench.table("Memory added to an open run", head, rows)
