"""How long a large result holds the event loop, and whether a burst of them costs any spans."""

from benchmarks.bench import Bench, Target
from benchmarks.worker import Worker

_RAISED = 64 * 2**20
_CASES = (
    # What the tool gives, its megabytes as JSON, and max_bytes.
    ("rows", 5, None),
    ("rows", 50, None),
    ("rows", 50, _RAISED),
    ("rows with dates and decimals", 5, None),
    ("SQL result", 5, None),
    ("HTTP body", 5, None),
    ("one text", 5, None),
)
_RUNS = 20


def run(bench: Bench) -> None:
    _holds(bench)
    _burst(bench)


def _holds(bench: Bench) -> None:
    workers = {budget: bench.enter_context(Worker()) for budget in (None, _RAISED)}
    for budget, worker in workers.items():
        worker.call("workloads.large:start", 0, budget)
    rows = []
    for shape, megabytes, budget in _CASES:
        if bench.quick and megabytes > 5:
            continue
        rounds = bench.rounds(5 if megabytes <= 5 else 2, 2)
        found = workers[budget].call("workloads.large:hold", shape, megabytes * 1e6, rounds)
        name = f"{shape}, {megabytes} MB" + (", max_bytes raised" if budget else "")
        ratio = (found["ours"] - found["plain"]) / found["dumps"]
        milliseconds = (f"{found[each] * 1000:.0f}" for each in ("dumps", "plain", "ours"))
        rows.append((name, *milliseconds, f"{ratio:.2f}", found["tape"]))
        bench.at_most(f"Added hold of the event loop over json.dumps: {name}", ratio, 3, "x")
    head = ["", "json.dumps", "Unrecorded", "Recorded", "Added, over json.dumps", "Tape"]
    bench.table("The longest hold of the event loop in ms, best round", head, rows)


def _burst(bench: Bench) -> None:
    worker = bench.enter_context(Worker())
    worker.call("workloads.large:start", 0.5)
    found = worker.call("workloads.large:burst", _RUNS, 10**6)
    lost, whole = found["made"] - found["arrived"], found["whole"]
    bench.table(
        f"{_RUNS} results of 1 MB at once, with default settings and 0.5 s an export",
        ["The application's spans", "Of those, lost", "Spans with payload", "Whole tapes"],
        [(found["made"], lost, found["ours"], whole)],
    )
    bench.targets += [
        Target("The application's own spans lost in the burst", str(lost), "none", not lost),
        Target("Whole tapes after the burst", f"{whole} of {_RUNS}", "all", whole == _RUNS),
    ]
