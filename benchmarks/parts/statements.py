"""CPU added to a SQL statement or a Redis command, beside OpenTelemetry's instrumentation of it."""

from pathlib import Path
from statistics import median

from benchmarks import drivers
from benchmarks.bench import Bench, added, spread
from benchmarks.contenders import NO_TRACING, OURS, PLAIN
from benchmarks.worker import Worker
from tests.services.postgres import as_url, postgres
from tests.services.redis import redis_server

RECORD = "workloads.statements:record"
_THEIRS, _BOTH = "OpenTelemetry's instrumentation", "Both"
_CONTENDERS = {NO_TRACING: NO_TRACING, _THEIRS: PLAIN, OURS: OURS, _BOTH: OURS}
_PER_VISIT, _VISITS = 10, 20


def run(bench: Bench) -> None:
    drivers.installed()
    server = as_url(bench.enter_context(postgres()))
    addresses = {
        "sqlite3": str(Path(bench.folder(), "shop.db")),
        "sqlalchemy": server,  # First, or its statements would get psycopg's spans too.
        "psycopg": server,
        "asyncpg": server,
        "redis": bench.enter_context(redis_server()),
    }
    workers = {name: bench.start(contender) for name, contender in _CONTENDERS.items()}
    rows = []
    for driver, address in addresses.items():
        for name, worker in workers.items():
            if name in (_THEIRS, _BOTH):
                worker.call("drivers:instrument", driver)
            worker.call("workloads.statements:connect", driver, address)
        for runs, visits in ((_VISITS, 1), (1, _VISITS)):
            whole = _per_statement(bench, workers, driver, runs, visits)
            extra = {name: added(times, whole[NO_TRACING]) for name, times in whole.items()}
            case = f"{driver}, {visits * _PER_VISIT} a run"
            cells = (spread(extra[name], 0) for name in (_THEIRS, OURS, _BOTH))
            rows.append((case, f"{median(whole[NO_TRACING]):.0f}", *cells))
            ours, theirs = median(extra[OURS]), median(extra[_THEIRS])
            what = f"CPU added per statement, over its instrumentation's: {case}"
            bench.at_most(what, ours / theirs, 1.5, "x", f"{ours:.0f} µs against {theirs:.0f} µs")
        sides = ((workers[name], RECORD, driver, 1, _VISITS) for name in (OURS, NO_TRACING))
        bench.profile_share(f"statement of {driver}", _VISITS * _PER_VISIT, *sides)
    bench.table(
        "CPU added per statement or command, in µs: median (quartiles)",
        ["Driver and statements", "The statement itself", _THEIRS, OURS, _BOTH],
        rows,
    )


def _per_statement(
    bench: Bench, workers: dict[str, Worker], driver: str, runs: int, visits: int
) -> dict[str, list[float]]:
    """Microseconds in each round, less what as many runs with no statement cost in that round."""
    bench.interleave(workers, 1, RECORD, driver, 2, 2)
    times: dict[str, list[float]] = {name: [] for name in workers}
    for _ in range(bench.rounds(5, 2)):
        full, empty = (bench.interleave(workers, 1, RECORD, driver, runs, n) for n in (visits, 0))
        for name in workers:
            times[name].append(
                1e6 * (full[name][0] - empty[name][0]) / (runs * visits * _PER_VISIT)
            )
    return times
