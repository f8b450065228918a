"""psycopg 3 and its pools, used directly.

Recording only looks at the result that a cursor holds. A replay puts the tape's in its place, and
psycopg's own code then makes the rows. COPY, pipelines, notifications, `stream()` and named
cursors are left to native.py, which names them as leaks.
"""

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from otel_replay._boundaries.off_tape import nothing
from otel_replay._boundaries.sql import transactions
from otel_replay._boundaries.sql.database import Batch, Database
from otel_replay._boundaries.sql.dbapi import as_text, unwrapping
from otel_replay._boundaries.sql.housekeeping import (
    KIND,
    is_handled,
    is_offline,
    taped,
    tidied,
    tidying,
)
from otel_replay._boundaries.sql.result import SAMPLED, Result
from otel_replay._core.errors import ignoring
from otel_replay._patch.declaration import Change, Integration, Target

_OK, _BAD = 0, 1
_IDLE, _IN_TRANSACTION = 0, 2
_COMMAND_OK, _TUPLES_OK = 1, 2
_FIRST_OWN_TYPE = 16384
_BOOKKEEPING = ("_set_", "_enter_gen", "_exit_gen", "_commit_gen", "_rollback_gen", "_start_query")


class _AbsentServer:
    """In the place of libpq's connection."""

    status, transaction_status, pipeline_status = _OK, _IDLE, 0
    server_version, backend_pid, socket, _encoding = 990000, 0, -1, "utf-8"
    host = hostaddr = port = db = user = password = options = error_message = b""
    info = ()

    def parameter_status(self, name: bytes) -> bytes | None:
        return {b"client_encoding": b"UTF8", b"TimeZone": b"UTC"}.get(name)

    def finish(self) -> None:
        self.status = _BAD

    def command(self, command: Any, *args: Any, **kwargs: Any) -> Iterator[None]:
        word = command.split()[0] if len(command.split()) == 1 else b""
        self.transaction_status = _IDLE if word in (b"COMMIT", b"ROLLBACK") else _IN_TRANSACTION
        yield from ()


def _is_absent(connection: Any) -> bool:
    return type(connection.pgconn) is _AbsentServer


def _finished(steps: Any) -> Any:
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        return stop.value


def _absent_connection(real: Any, cls: Any, *args: Any, **options: Any) -> Any:
    connection = cls(server := _AbsentServer())
    wait = connection.wait

    def answer(steps: Any, *args: Any, **kwargs: Any) -> Any:
        """psycopg keeps count of its transactions. Anything else would need the server."""
        if not steps.__name__.startswith(_BOOKKEEPING):
            return wait(steps, *args, **kwargs)
        result = _finished(steps)
        return _ready(result) if inspect.iscoroutinefunction(wait) else result

    connection.wait, connection._exec_command = answer, server.command
    connection._autocommit = bool(options.get("autocommit"))
    for name in ("row_factory", "cursor_factory"):
        setattr(connection, name, options.get(name) or getattr(connection, name))
    transactions.forget(connection)
    return connection


async def _ready(value: Any) -> Any:
    return value


def _if_absent(real: Any, holder: Any, *args: Any, **kwargs: Any) -> Any:
    return real(holder, *args, **kwargs) if _is_absent(getattr(holder, "_conn", holder)) else None


class _Rows(Sequence[Any]):
    """Those of a result in libpq's memory. They are loaded only if there is room for them."""

    def __init__(self, loader: Any, count: int) -> None:
        self._loader, self._count = loader, count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return self._loader.load_rows(0, self._count, tuple)
        with ignoring(Exception):  # A value that cannot be loaded is the application's to meet.
            return self._loader.load_row(at, tuple)
        return ()


def _rows(cursor: Any, result: Any) -> Sequence[Any]:
    loader = cursor._tx
    if result is not cursor.pgresult:
        loader = sys.modules["psycopg.adapt"].Transformer(cursor)
        loader.set_pgresult(result)
    rows = _Rows(loader, result.ntuples)
    with ignoring(Exception):
        if len(rows) <= SAMPLED:  # All of them would be loaded anyway, to be weighed.
            return list(rows[:])
    return rows


def _read(cursor: Any) -> Result:
    first, *others = [_result(cursor, each) for each in cursor._results] or [Result()]
    first.rowcount, first.status, first.others = cursor.rowcount, cursor.statusmessage, others
    return first


def _result(cursor: Any, result: Any) -> Result:
    count = result.command_tuples
    read = Result(rowcount=-1 if count is None else count)
    read.status = (result.command_status or b"").decode() or None
    if result.status == _TUPLES_OK:
        fields, encoding = range(result.nfields), cursor._encoding
        read.columns = [(result.fname(at) or b"").decode(encoding) for at in fields]
        read.rows, read.types = _rows(cursor, result), list(map(result.ftype, fields))
    return read


class _Replayed:
    """In the place of libpq's result."""

    def __init__(self, result: Result) -> None:
        self.rows, self._names = result.rows, result.columns or []
        self._types = result.types or [0] * len(self._names)
        self.status = _COMMAND_OK if result.columns is None else _TUPLES_OK
        self.ntuples, self.nfields = len(result.rows), len(self._names)
        self.command_tuples = None if result.rowcount < 0 else result.rowcount
        self.command_status = result.status.encode() if result.status else None

    def fname(self, at: int) -> bytes:
        return self._names[at].encode()

    def ftype(self, at: int) -> Any:
        return self._types[at]

    def fmod(self, at: int) -> int:
        return -1

    fsize = fmod


class _Loader:
    def set_pgresult(self, result: Any, **_: Any) -> None:
        self._rows = result.rows if result else ()

    def load_row(self, at: int, make_row: Callable[[Any], Any]) -> Any:
        return make_row(self._rows[at]) if at < len(self._rows) else None

    def load_rows(self, start: int, end: int, make_row: Callable[[Any], Any]) -> list[Any]:
        return list(map(make_row, self._rows[start:end]))


def _show(cursor: Any, result: Result) -> None:
    if result.is_live:
        return
    cursor._reset()
    cursor._tx, cursor._last_query = _Loader(), None
    cursor._results = list(map(_Replayed, (result, *result.others)))
    cursor._select_current_result(0)
    if _is_absent(cursor.connection):
        _finished(cursor.connection._start_query())


def _database(connection: Any) -> Database:
    autocommit = connection.autocommit and not connection._num_transactions
    return Database("postgresql", connection, autocommit)


def _statement(many: bool, is_async: bool) -> Callable[..., Any]:
    key = "params_seq" if many else "params"

    def hook(real: Any, cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not is_handled() or cursor.connection._pipeline or not (args or "query" in kwargs):
            return real(cursor, *args, **kwargs)
        query = args[0] if args else kwargs.pop("query")
        given = args[1] if len(args) > 1 else kwargs.pop(key, None)
        recorded = Batch(given) if many else given
        passed = recorded.passed if many else given
        run = partial(real, cursor, query, passed, *args[2:], **kwargs)
        database, text = _database(cursor.connection), as_text(query)

        def live() -> Result:
            run()
            return _read(cursor)

        async def alive() -> Result:
            await run()
            return _read(cursor)

        async def awaited() -> Any:
            _show(cursor, await database.aexecute(text, recorded, alive))
            return None if many else cursor

        if is_async:
            return awaited()
        _show(cursor, database.execute(text, recorded, live))
        return None if many else cursor

    return hook


def _ending(describe: Callable[..., str]) -> Callable[..., Any]:
    def hook(real: Any, holder: Any, /, *args: Any) -> Any:
        connection = getattr(holder, "_conn", holder)
        if not is_handled() or connection._pipeline:
            return real(holder, *args)
        database, text, given = _database(connection), describe(holder, *args), []

        async def alive() -> None:
            given.append(await real(holder, *args))

        async def awaited() -> Any:
            await database.aexecute(text, None, alive)
            return given[0] if given else _is_absent(connection) and await real(holder, *args)

        if inspect.iscoroutinefunction(real.__wrapped__):
            return awaited()
        database.execute(text, None, lambda: given.append(real(holder, *args)))
        return given[0] if given else _if_absent(real, holder, *args)

    return hook


def _block_ends(block: Any, kind: Any = None, error: Any = None, *_: Any) -> str:
    undoes = error is not None or block.force_rollback
    if block._outer_transaction:
        return "ROLLBACK" if undoes else "COMMIT"
    return "ROLLBACK TO SAVEPOINT" if undoes else "RELEASE"


def _from_a_pool(real: Any, pool: Any, *args: Any, **kwargs: Any) -> Any:
    options = pool.kwargs if isinstance(pool.kwargs, dict) else {}
    connection = _absent_connection(None, pool.connection_class, **options)
    connection._pool = pool

    async def configured() -> Any:
        with suppress(Exception):  # It may need a type that the server would have described.
            await pool._configure(connection)
        return connection

    if pool._configure and inspect.iscoroutinefunction(real.__wrapped__):
        return configured()
    with suppress(Exception):
        (pool._configure or nothing)(connection)
    return connection


def _changes(prefix: str) -> Iterator[Change]:
    connection, cursor, block = (
        f"psycopg:{prefix}{n}" for n in ("Connection", "Cursor", "Transaction")
    )
    enter, leave = ("__aenter__", "__aexit__") if prefix else ("__enter__", "__exit__")
    yield tidied(f"{connection}.connect", "connect", _absent_connection)
    yield Target(f"{cursor}.execute", _statement(many=False, is_async=bool(prefix)), always=True)
    yield Target(f"{cursor}.executemany", _statement(many=True, is_async=bool(prefix)), always=True)
    yield Target(f"{connection}.commit", _ending(lambda _: "COMMIT"), always=True)
    yield Target(f"{connection}.rollback", _ending(lambda _: "ROLLBACK"), always=True)
    yield tidied(f"{block}.{enter}", "begin", _if_absent)
    yield Target(f"{block}.{leave}", _ending(_block_ends), always=True)
    for name in ("autocommit", "isolation_level", "read_only", "deferrable"):
        yield tidied(f"{connection}.set_{name}", "set", _if_absent)


def _pool_changes(prefix: str) -> Iterator[Change]:
    pool = f"psycopg_pool:{prefix}ConnectionPool"
    yield tidied(f"{pool}.getconn", "connect", _from_a_pool)
    for name in ("_open", "open", "wait", "putconn", "check", "resize", "close"):
        yield tidied(f"{pool}.{name}", name.lstrip("_"))


def _connect(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`psycopg.connect` was bound to the method before that was hooked."""
    cls = sys.modules["psycopg"].Connection
    hook = tidying("connect", lambda *_, **options: _absent_connection(None, cls, **options))
    return hook(real, *args, **kwargs)


def _type_info(real: Any, cls: Any, conn: Any, name: Any) -> Any:
    """At start-up a server has every type that is asked for, such as pgvector's."""
    if taped() or not is_offline() or cls is not sys.modules["psycopg.types"].TypeInfo:
        return real(cls, conn, name)
    info = cls(as_text(name), _FIRST_OWN_TYPE, _FIRST_OWN_TYPE + 1)
    return _ready(info) if isinstance(conn, sys.modules["psycopg"].AsyncConnection) else info


_PRIVATE = [
    "psycopg:Connection._pipeline",
    "psycopg:Connection._num_transactions",
    "psycopg:Connection._exec_command",
    "psycopg:Connection._start_query",
    "psycopg:Connection._autocommit",
    "psycopg:Connection._pool?",
    "psycopg:Cursor._encoding",
    "psycopg:Cursor._last_query",
    "psycopg:Transaction._outer_transaction",
    *(f"psycopg:Cursor.{n}" for n in ("_results", "_tx", "_reset", "_select_current_result")),
]
_CHANGES = [
    Target("psycopg:connect", _connect, "kept off the tape", always=True),
    Target("psycopg.types:TypeInfo.fetch", _type_info, "kept off the tape", always=True),
    *_changes(""),
    *_changes("Async"),
]
INTEGRATIONS = [
    Integration("psycopg", _CHANGES, versions="psycopg>=3.2,<4", private=_PRIVATE, needs=[KIND]),
    Integration(
        "psycopg2",
        [
            Target(f"psycopg2.extensions:{name}", unwrapping, "kept off the tape", optional=True)
            for name in ("quote_ident", "register_type")
        ],
        versions="psycopg2>=2.9,<3",
        needs=[KIND],
    ),
    Integration(
        "psycopg_pool",
        [*_pool_changes(""), *_pool_changes("Async")],
        versions="psycopg-pool>=3.2,<4",
        private=["psycopg_pool:ConnectionPool._configure"],
        needs=[KIND],
    ),
]
