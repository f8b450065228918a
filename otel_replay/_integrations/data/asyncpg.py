"""asyncpg and its pools, used directly. COPY, LISTEN and cursors are named leaks."""

import sys
from collections.abc import Awaitable, Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

from otel_replay._boundaries.off_tape import nothing
from otel_replay._boundaries.outside import forbidden
from otel_replay._boundaries.sql.database import Batch, Database
from otel_replay._boundaries.sql.housekeeping import KIND, is_handled, tidied
from otel_replay._boundaries.sql.result import Result
from otel_replay._core import sql
from otel_replay._core.values.kinds.rows.drivers import asyncpg_record
from otel_replay._patch.declaration import Integration, Target


class _AbsentProtocol:
    def __init__(self, record_class: Any) -> None:
        self.record_class, self.connected, self.in_transaction = record_class, True, False

    def get_settings(self) -> Any:
        return SimpleNamespace(server_version="99.0", clear_type_cache=nothing)

    def get_record_class(self) -> Any:
        return self.record_class

    def is_connected(self) -> bool:
        return self.connected

    def is_in_transaction(self) -> bool:
        return self.in_transaction

    def abort(self) -> None:
        self.connected = False


def _absent_connection(real: Any, *args: Any, **options: Any) -> Any:
    asyncpg = sys.modules["asyncpg"]
    protocol = _AbsentProtocol(options.get("record_class") or asyncpg.Record)
    config = SimpleNamespace(statement_cache_size=0, max_cached_statement_lifetime=0)
    cls = options.get("connection_class") or asyncpg.Connection
    loop = sys.modules["asyncio"].get_running_loop()
    return cls(protocol, None, loop, None, config, None)


def _is_absent(connection: Any) -> bool:
    return type(connection._protocol) is _AbsentProtocol


async def _run(
    connection: Any, text: str, given: Any, live: Callable[[], Awaitable[Any]]
) -> tuple[list[Any], Result]:
    """`live` gives records, a status or both. This gives that, if it ran, and the result."""
    gave = []

    async def read() -> Result:
        gave.append(value := await live())
        rows, status = value[:2] if type(value) is tuple else (value, value)
        result = Result(status=status.decode() if type(status) is bytes else None)
        if type(rows) is list:
            result.columns, result.rows = list(rows[0].keys()) if rows else [], rows
        result.status = status if type(status) is str else result.status
        return result

    autocommit = not (connection.is_closed() or connection.is_in_transaction())
    result = await Database("postgresql", connection, autocommit).aexecute(text, given, read)
    effect = sql.read(text).effect
    if _is_absent(connection) and effect in ("begin", "commit", "rollback"):
        connection._protocol.in_transaction = effect == "begin"
    return gave, result


def _records(result: Result) -> list[Any]:
    return [asyncpg_record(result.columns or [], row) for row in result.rows]


def _status(text: str, result: Result) -> str:
    return result.status or sql.read(text).operation


async def _execute(real: Any, connection: Any, /, query: str, *args: Any, **kwargs: Any) -> Any:
    live = partial(real, connection, query, *args, **kwargs)
    if not is_handled():
        return await live()
    gave, result = await _run(connection, query, args, live)
    return gave[0] if gave else _status(query, result)


async def _fetch(
    real: Any, connection: Any, query: str, args: Any, /, *more: Any, **how: Any
) -> Any:
    live = partial(real, connection, query, args, *more, **how)
    if not is_handled():
        return await live()
    gave, result = await _run(connection, query, args, live)
    return gave[0] if gave else _records(result)


async def _many(
    real: Any, connection: Any, query: str, args: Any, /, *more: Any, **how: Any
) -> Any:
    if not is_handled():
        return await real(connection, query, args, *more, **how)
    batch = Batch(args)
    live = partial(real, connection, query, batch.passed, *more, **how)
    gave, result = await _run(connection, query, batch, live)
    return gave[0] if gave else _records(result) if how.get("return_rows") else None


def _absent_statement(real: Any, connection: Any, query: str, **_: Any) -> Any:
    state = SimpleNamespace(name="", query=query, closed=False, refs=1, record_class=None)
    state.attach = state.detach = nothing
    return sys.modules["asyncpg.prepared_stmt"].PreparedStatement(connection, query, state)


async def _prepared(real: Any, statement: Any, args: Any, /, *more: Any) -> Any:
    async def live() -> Any:
        return await real(statement, args, *more), statement._last_status

    if not is_handled():
        return await real(statement, args, *more)
    gave, result = await _run(statement._connection, statement._query, args, live)
    statement._last_status = _status(statement._query, result).encode()
    return gave[0][0] if gave else _records(result)


def _prepared_many(returns: bool) -> Any:
    async def hook(real: Any, statement: Any, /, args: Any, **kwargs: Any) -> Any:
        if not is_handled():
            return await real(statement, args, **kwargs)
        batch = Batch(args)
        live = partial(real, statement, batch.passed, **kwargs)
        gave, result = await _run(statement._connection, statement._query, batch, live)
        return gave[0] if gave else _records(result) if returns else None

    return hook


def _absent_pool(real: Any, pool: Any) -> Any:
    pool._initialized = True
    return pool


def _from_a_pool(real: Any, pool: Any, *args: Any, **kwargs: Any) -> Any:
    options = {"connection_class": pool._connection_class, "record_class": pool._record_class}
    return _absent_connection(None, **options)


def _hang_up(real: Any, holder: Any, connection: Any = None, **_: Any) -> None:
    if _is_absent(connection := connection or holder):
        connection.terminate()


_STATEMENT = "asyncpg.prepared_stmt:PreparedStatement"
_CODECS = "set_type_codec set_builtin_type_codec reset_type_codec reload_schema_state reset"
_COPIES = "copy_from_table copy_from_query copy_to_table copy_records_to_table"

INTEGRATIONS = [
    Integration(
        "asyncpg",
        [
            tidied("asyncpg:connect", "connect", _absent_connection),
            tidied("asyncpg:Connection.close", "close", _hang_up),
            tidied("asyncpg:Connection.prepare", "prepare", _absent_statement),
            *(tidied(f"asyncpg:Connection.{name}", "set") for name in _CODECS.split()),
            Target("asyncpg:Connection.execute", _execute, always=True),
            Target("asyncpg:Connection._execute", _fetch, always=True),
            Target("asyncpg:Connection._executemany", _many, always=True),
            Target(f"{_STATEMENT}._PreparedStatement__bind_execute", _prepared, always=True),
            Target(f"{_STATEMENT}.executemany", _prepared_many(False), always=True),
            Target(f"{_STATEMENT}.fetchmany", _prepared_many(True), always=True, optional=True),
            tidied("asyncpg:Pool._async__init__", "open", _absent_pool),
            tidied("asyncpg:Pool._acquire", "connect", _from_a_pool),
            tidied("asyncpg:Pool.release", "release", _hang_up),
            tidied("asyncpg:Pool.close", "close"),
            *(forbidden(f"asyncpg:Connection.{name}", "COPY") for name in _COPIES.split()),
            forbidden("asyncpg:Connection.add_listener", "LISTEN"),
            forbidden("asyncpg.cursor:CursorFactory.__init__", "a cursor on the server"),
        ],
        versions="asyncpg>=0.29,<1",
        private=[
            "asyncpg.protocol.protocol:_create_record",
            "asyncpg:Connection._protocol",
            *(f"asyncpg:Pool.{n}" for n in ("_initialized", "_connection_class", "_record_class")),
            *(f"{_STATEMENT}.{n}" for n in ("_connection", "_query", "_last_status")),
        ],
        needs=[KIND],
    )
]
