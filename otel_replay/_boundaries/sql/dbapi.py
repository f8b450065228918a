"""The cursor that an ORM is given, around that of any driver, and a connection to nothing."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from otel_replay._boundaries.off_tape import nothing
from otel_replay._boundaries.outside import reach
from otel_replay._boundaries.sql.database import Batch, Database
from otel_replay._boundaries.sql.result import READ_AHEAD, Result, Unread
from otel_replay._core.errors import ours
from otel_replay._patch.guard import around

_MOST_AT_ONCE = 10_000
_OTHER_STATEMENTS = ("call", "copy", "stream")


class Column(NamedTuple):
    name: str
    type_code: Any
    display_size: None = None
    internal_size: None = None
    precision: None = None
    scale: None = None
    null_ok: None = None


def note_own_use(stand_in: type, name: str) -> None:
    """What the stand-in lacks is a leak, since no replay can do it."""
    if not (name.startswith("_") or hasattr(stand_in, name)):
        reach(lambda: f"a use of the database driver's own {name}", sys._getframe(2))


class _Absent:
    """Takes a driver's settings. Whatever else is asked of it would have reached the database."""

    def __getattr__(self, name: str) -> Any:
        note_own_use(type(self), name)
        raise AttributeError(name)

    close = setinputsizes = setoutputsize = nextset = staticmethod(nothing)


class AbsentCursor(_Absent):
    arraysize, closed, query, _query = 1, False, None, None

    @property
    def connection(self) -> "AbsentConnection":
        return AbsentConnection()

    async def _async_soft_close(self) -> None:
        pass


class AbsentConnection(_Absent):
    closed = broken = autocommit = False
    notices = ()
    commit = rollback = terminate = ping = staticmethod(nothing)

    def cursor(self, *args: Any, **kwargs: Any) -> AbsentCursor:
        return AbsentCursor()

    def is_closed(self) -> bool:
        return False

    @property
    def _connection(self) -> "AbsentConnection":
        """SQLAlchemy looks here for the connection of an async driver."""
        return self


def _statement(real: Any, cursor: "Cursor", text: Any, *args: Any, **kwargs: Any) -> Any:
    inner, unread, gave = cursor.__wrapped__, Unread(), []
    given = args[0] if args else kwargs.get("params", kwargs.get("parameters"))
    if len(args) > 1:  # pyodbc takes them one by one.
        given = args
    elif real.__wrapped__ is Cursor._executemany and args:
        given = Batch(args[0])
        args = given.passed, *args[1:]

    def live() -> Result:
        gave.append(real(cursor, text, *args, **kwargs))
        result = _state_of(inner)
        if gave[0] is not inner:
            result.returns = "count" if isinstance(gave[0], int) else "nothing"
        if result.columns is None and getattr(inner, "name", None):
            # psycopg2's cursor on the server describes its rows only once it has some.
            unread.read(result, partial(_fetch, inner), READ_AHEAD)
            described = _state_of(inner)
            return replace(result, columns=described.columns, types=described.types)
        # A driver that knows the count has all the rows in memory.
        most = None if 0 < result.rowcount <= _MOST_AT_ONCE else READ_AHEAD
        if result.columns is not None:
            unread.read(result, partial(_fetch, inner), most).rowcount = inner.rowcount
        return result

    cursor._unread = None
    statement = as_text(text)
    unread.begin(statement, cursor._database.execute(statement, given, live))
    cursor._unread = unread
    if unread.first.returns is None:
        return cursor
    return gave[0] if gave else unread.first.rowcount if unread.first.returns == "count" else None


def as_text(statement: Any) -> str:
    """psycopg's composed statements too. Their connection is left out, since a replay has none."""
    if isinstance(statement, bytes):
        return statement.decode(errors="replace")
    if not hasattr(statement, "as_string"):
        return str(statement)
    try:
        return str(statement.as_string(None))
    except ours(Exception):  # A literal has a type that only the connection knows.
        return repr(statement)


def _state_of(cursor: Any) -> Result:
    description = cursor.description
    result = Result(rowcount=cursor.rowcount)
    if description is None:
        lastrowid = getattr(cursor, "lastrowid", None)
        result.lastrowid = lastrowid if isinstance(lastrowid, int | str) else None
    else:
        result.columns = [column[0] for column in description]
        types = [column[1] if isinstance(column[1], int | str) else None for column in description]
        result.types = types if any(types) else None
    return result


def _fetch(cursor: Any, most: int | None) -> Any:
    return cursor.fetchall() if most is None else cursor.fetchmany(most)


def unwrapping(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A hook, for a driver's C function that takes only its own cursor."""
    return real(*(each.__wrapped__ if type(each) is Cursor else each for each in args), **kwargs)


class Cursor:
    """What it does not have itself is the driver's, which it also passes for in `isinstance`."""

    __slots__ = ("__weakref__", "__wrapped__", "_database", "_in_tuple", "_unread")
    __wrapped__: Any
    _database: Database
    _unread: Unread | None

    def __init__(self, inner: Any, database: Database, in_tuple: bool = False) -> None:
        self._in_tuple = in_tuple
        self.__wrapped__, self._database, self._unread = inner, database, None

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self.__wrapped__)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.__wrapped__, name)
        note_own_use(AbsentCursor, name)
        if name.startswith(_OTHER_STATEMENTS):
            self._unread = None
        return found

    def __setattr__(self, name: str, value: Any) -> None:
        if name in Cursor.__slots__:
            object.__setattr__(self, name, value)
        else:
            setattr(self.__wrapped__, name, value)

    def _execute(self, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__.execute(*args, **kwargs)

    def _executemany(self, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__.executemany(*args, **kwargs)

    execute = around(_execute, _statement, "a cursor's execute")
    executemany = around(_executemany, _statement, "a cursor's executemany")

    def commits_at_once(self, autocommit: bool) -> None:
        self._database.autocommit = autocommit

    def _replayed(self) -> Result | None:
        if self._unread and not self._unread.first.is_live:
            return self._unread.first
        return Result() if isinstance(self.__wrapped__, AbsentCursor) else None

    @property
    def description(self) -> Any:
        if (result := self._replayed()) is None:
            return self.__wrapped__.description
        if result.columns is None:
            return None
        return list(map(Column, result.columns, result.types or [None] * len(result.columns)))

    @property
    def rowcount(self) -> Any:
        return (self._replayed() or self.__wrapped__).rowcount

    @property
    def lastrowid(self) -> Any:
        return (self._replayed() or self.__wrapped__).lastrowid

    def _take(self, wanted: int | None, otherwise: Callable[[], Any]) -> Any:
        unread, database = self._unread, self._database
        if unread is None or (unread.first.columns is None and unread.first.is_live):
            return otherwise()
        while unread.lacks(wanted):
            database.fetch(
                unread, partial(unread.read_on, partial(_fetch, self.__wrapped__), wanted)
            )
        rows = unread.take(wanted)
        return tuple(rows) if unread.first.in_tuple or self._in_tuple else rows

    def fetchone(self) -> Any:
        return next(iter(self._take(1, lambda: [self.__wrapped__.fetchone()])), None)

    def fetchmany(self, size: int | None = None) -> Any:
        wanted = size or self.__wrapped__.arraysize
        return self._take(wanted, lambda: self.__wrapped__.fetchmany(wanted))

    def fetchall(self) -> Any:
        return self._take(None, lambda: self.__wrapped__.fetchall())

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        if (row := self.fetchone()) is None:
            raise StopIteration
        return row

    def nextset(self) -> Any:
        self._unread = None
        if found := self.__wrapped__.nextset():
            reach(lambda: "a further result of a statement", sys._getframe(1))
        return found

    def scroll(self, value: int, mode: str = "relative") -> None:
        note_own_use(AbsentCursor, "scroll")
        ahead = len(self._unread.rows) if self._unread and mode == "relative" else 0
        self.__wrapped__.scroll(value - ahead, mode)
        self._unread = None

    def close(self) -> None:
        if self._unread:
            self._unread.rows.clear()
        self._database.tidy("close", self.__wrapped__.close, nothing)

    def __enter__(self) -> "Cursor":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
