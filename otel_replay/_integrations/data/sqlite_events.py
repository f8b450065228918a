"""SQLite's statements as events, for sqlite3 and aiosqlite. sqlite.py hands them over.

The application keeps its real cursors. The rows that were read ahead, or come from the tape, wait
beside them.
"""

import inspect
import sys
import weakref
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from typing import Any

from otel_replay._boundaries.off_tape import off_tape
from otel_replay._boundaries.sql import transactions
from otel_replay._boundaries.sql.database import Batch, Database
from otel_replay._boundaries.sql.housekeeping import (
    KIND,
    all_the_same,
    atidy,
    is_handled,
    is_offline,
    taped,
    tidying,
)
from otel_replay._boundaries.sql.result import READ_AHEAD, Result, Unread, empty_answer
from otel_replay._core import sql
from otel_replay._core.values.kinds.rows.drivers import name_columns
from otel_replay._integrations.data.sqlite_authorizer import authorizing
from otel_replay._patch.additions import assign
from otel_replay._patch.c_types import wrapped_in_c_type
from otel_replay._patch.declaration import Effect, Integration, Target
from otel_replay._run import passes_errors

_unread: dict[int, tuple[Unread, weakref.ref[Any]]] = {}
"""By the cursor's address."""
_unseen: dict[int, dict[str, int]] = {}
"""By the connection's address: what the replayed statements would have made of its attributes."""


class _Cursors:
    are_hooked = False
    """If not, the rows that were read ahead would be lost."""


def are_on() -> bool:
    return _Cursors.are_hooked and taped() is not None


def driver() -> Any:
    """SQLite's C module, which only the application imports."""
    return sys.modules["_sqlite3"]


def _database(connection: Any) -> Database:
    # SQLite answers this on any thread, but not once the connection is closed.
    try:
        autocommit = connection.isolation_level is None
    except driver().Error:
        autocommit = False
    return Database("sqlite", connection, autocommit)


def connected(connection: Any) -> None:
    _unseen.pop(id(connection), None)
    transactions.forget(connection)


def drop_rows(cursor: Any) -> None:
    _unread.pop(id(cursor), None)


def _parameters(name: str, args: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    """What to record, and the arguments to pass on."""
    if len(args) < 2 or name != "executemany":
        return args[1] if len(args) > 1 else None, args
    batch = Batch(args[1])
    return batch, (args[0], batch.passed, *args[2:])


@cache
def _own_fetchone() -> Any:
    return inspect.unwrap(driver().Cursor.fetchone)


def _raw_rows(cursor: Any, most: int | None) -> Any:
    factory, cursor.row_factory = cursor.row_factory, None
    try:
        yield from islice(iter(partial(_own_fetchone(), cursor), None), most)
    finally:
        cursor.row_factory = factory


def _read(cursor: Any, text: str, unread: Unread) -> Result:
    result = Result()
    if cursor.description is not None:
        result.columns = [column[0] for column in cursor.description]
        unread.read(result, partial(_raw_rows, cursor), READ_AHEAD)
    result.rowcount = cursor.rowcount
    if sql.read(text).operation in ("INSERT", "REPLACE"):
        result.lastrowid = cursor.lastrowid
    return result


def _hold(cursor: Any, text: str, unread: Unread, result: Result) -> Any:
    if not result.is_live:
        # A row factory asks the cursor's C code for the names of the columns.
        name_columns(cursor, result.columns or [])
        _follow(cursor.connection, text, result)
    unread.begin(text, result)
    key = id(cursor)
    _unread[key] = unread, weakref.ref(cursor, partial(_unread.pop, key))
    return cursor


def _follow(connection: Any, text: str, result: Result) -> None:
    state, statement = _unseen.setdefault(id(connection), {}), sql.read(text)
    if statement.effect in ("begin", "commit", "rollback"):
        state["in_transaction"] = statement.effect == "begin"
    elif statement.operation in ("INSERT", "UPDATE", "DELETE", "REPLACE"):
        state["total_changes"] = state.get("total_changes", 0) + max(result.rowcount, 0)
        if connection.isolation_level is not None:
            state["in_transaction"] = True


def _cursor_of(holder: Any) -> Any:
    """For a statement that does not run. A connection would have made a new cursor."""
    return holder if isinstance(holder, driver().Cursor) else driver().Connection.cursor(holder)


def statement(name: str, real: Any, holder: Any, connection: Any, *args: Any) -> Any:
    text, unread, cursors, database = args[0], Unread(), [], _database(connection)

    def live(*rest: Any) -> Result:
        cursors.append(real(holder, text, *rest))
        return _read(cursors[0], text, unread)

    with authorizing(connection, text):
        if name == "executemany" and isinstance(args[-1], Iterator) and (flow := taped()):
            result = database.execute_lazily(flow, text, args[-1], live)
        else:
            given, args = _parameters(name, args)
            result = database.execute(text, given, partial(live, *args[1:]))
    return _hold(cursors[0] if cursors else _cursor_of(holder), text, unread, result)


@passes_errors
def at_start_up(live: Callable[[], Any], holder: Any, text: str) -> Any:
    """This machine's copy of the database may lack what production's had."""
    try:
        return live()
    except driver().OperationalError as error:
        if not str(error).startswith(("no such", "attempt to write a readonly")):
            raise
        return _hold(_cursor_of(holder), text, Unread(), Result.of(empty_answer(text)))


def ending(name: str, real: Any, connection: Any, *args: Any) -> Any:
    commits = name == "commit" or (name == "__exit__" and args[0] is None)
    text = "COMMIT" if commits else "ROLLBACK"
    result = _database(connection).execute(text, None, partial(real, connection, *args))
    if not result.is_live:
        _follow(connection, text, result)
    return False if name == "__exit__" else None


def _wanted(name: str, cursor: Any, size: int | None = None) -> int | None:
    if name != "fetchmany":
        return None if name == "fetchall" else 1
    size = cursor.arraysize if size is None else size
    return size if size > 0 else None


def _reading_on(cursor: Any, unread: Unread, wanted: int | None) -> Callable[[], Result]:
    return partial(unread.read_on, partial(_raw_rows, cursor), wanted)


def _taken(name: str, cursor: Any, unread: Unread, wanted: int | None) -> Any:
    rows = unread.take(wanted)
    if (factory := cursor.row_factory) is not None:
        rows = [factory(cursor, row) for row in rows]
    if name in ("fetchmany", "fetchall"):
        return rows
    if not rows and name == "__next__":
        raise StopIteration
    return rows[0] if rows else None


def _fetching(name: str, real: Any) -> Any:
    """It is called for each row of each cursor in the process, so it has no guard."""

    def fetch(cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
        if id(cursor) not in _unread:
            return real(cursor, *args, **kwargs)
        unread = _unread[id(cursor)][0]
        if unread.is_spent() and taped() is None:
            drop_rows(cursor)
            return real(cursor, *args, **kwargs)
        cursor.connection.isolation_level  # noqa: B018  It raises once the connection is closed.
        wanted = _wanted(name, cursor, *args, **kwargs)
        while unread.lacks(wanted):
            Database("sqlite", cursor.connection).fetch(unread, _reading_on(cursor, unread, wanted))
        return _taken(name, cursor, unread, wanted)

    return fetch


def _closing(real: Any) -> Any:
    def close(cursor: Any, /) -> None:
        real(cursor)
        drop_rows(cursor)

    return close


def _from_the_tape(name: str, real: Any) -> property:
    def read(cursor: Any) -> Any:
        held = _unread.get(id(cursor))
        is_real = held is None or held[0].first.is_live
        return real.__get__(cursor) if is_real or not held else getattr(held[0].first, name)

    return property(read)


def _as_replayed(name: str, real: Any) -> property:
    return property(lambda self: _unseen.get(id(self), {}).get(name) or real.__get__(self))


async def queued(real: Any, connection: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
    """aiosqlite hands each call of sqlite3 to a thread, where no run is."""
    name, holder = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    inner, unread = connection._connection, Unread()
    if name in ("_execute_fetchall", "_execute_insert"):
        cursor = await queued(real, connection, inner.execute, *args)
        if name == "_execute_fetchall":
            return await queued(real, connection, cursor.fetchall)
        await queued(real, connection, cursor.execute, "SELECT last_insert_rowid()")
        return await queued(real, connection, cursor.fetchone)
    if name in ("execute", "executemany", "executescript") and isinstance(args[0], str):
        given, args = _parameters(name, args)
        cursors = []

        def job() -> Result:
            with off_tape():
                cursors.append(function(*args))
                return _read(cursors[0], args[0], unread)

        with authorizing(inner, args[0]):
            result = await _database(inner).aexecute(args[0], given, partial(real, connection, job))
        cursor = cursors[0] if cursors else _cursor_of(holder)
        return _hold(cursor, args[0], unread, result)
    if name.startswith("fetch") and id(holder) in _unread:
        unread, wanted = _unread[id(holder)][0], _wanted(name, holder, *args)
        while unread.lacks(wanted):
            read_on = partial(real, connection, _reading_on(holder, unread, wanted))
            await Database("sqlite", inner).afetch(unread, read_on)
        return _taken(name, holder, unread, wanted)
    live = partial(real, connection, function, *args, **kwargs)
    if name not in ("commit", "rollback"):
        return await atidy(name, live, live)
    if not (result := await _database(inner).aexecute(name, None, live)).is_live:
        _follow(inner, name, result)
    return None


def _opening(real: Any, connection: Any, /) -> Any:
    """Its thread is started off the tape, so that it is no part of the run."""
    if not is_handled():
        return real(connection)

    class Opening:
        def __await__(self) -> Any:
            return real(connection)

    async def live() -> Any:
        return await Opening()

    async def opened() -> Any:
        await atidy("connect", live, live)
        connected(connection._connection)
        return connection

    if is_offline():  # A replay that stops early leaves its connections open.
        getattr(connection, "_thread", connection).daemon = True
    return opened().__await__()


def _holds_rows() -> bool:
    return any(unread.rows for unread, _ in _unread.copy().values())


def _wrapped(cls: str, names: str, make: Callable[[str, Any], Any]) -> list[Any]:
    return [
        wrapped_in_c_type(f"_sqlite3:{cls}.{name}", partial(make, name), _holds_rows)
        for name in names.split()
    ]


INTEGRATIONS = [
    Integration(
        "_sqlite3",
        [
            *_wrapped("Cursor", "fetchone fetchmany fetchall __next__", _fetching),
            *_wrapped("Cursor", "close", lambda _, real: _closing(real)),
            Effect("_sqlite3:Cursor", lambda: assign(_Cursors, "are_hooked", True)),
        ],
        needs=[KIND],
        acts_past_the_seal=True,
    ),
    Integration(
        "_sqlite3",
        [
            *_wrapped("Cursor", "rowcount lastrowid", _from_the_tape),
            *_wrapped("Connection", "in_transaction total_changes", _as_replayed),
        ],
        needs=["replay"],
    ),
    Integration(
        "aiosqlite",
        [
            Target("aiosqlite:Connection.__await__", _opening, "kept off the tape", always=True),
            Target(
                "aiosqlite:Connection.close", tidying("close", all_the_same), "kept off the tape"
            ),
        ],
        versions="aiosqlite>=0.19,<1",
        private=["aiosqlite:Connection._connection"],
        needs=[KIND],
    ),
]
