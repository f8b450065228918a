"""SQLite. Where statements are captured, they go to sqlite_events.py. Elsewhere a statement on a
file, outside any boundary, is a leak, and on replay it runs on a copy.

A connection that a replay opens is to the scratch copy. One that was open before reads in place
until its first write, and from then on hands everything to a twin that is.
"""

import inspect
import os
import re
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from otel_replay._boundaries.outside import reach
from otel_replay._boundaries.sql.housekeeping import KIND, is_offline, taped, tidy
from otel_replay._core.wording import DATABASE_FILE_LEAK
from otel_replay._integrations.data import sqlite_events
from otel_replay._integrations.data.sqlite_events import driver
from otel_replay._integrations.process.scratch import Scratch, outlived_a_replay
from otel_replay._patch.c_types import in_c_type
from otel_replay._patch.declaration import Integration, Target
from otel_replay._patch.guard import caller
from otel_replay._run import PROCESS, Unwind, at_boundary, passes_errors
from otel_replay._run.debugger import at_prompt

_FLAGS = re.IGNORECASE | re.DOTALL
_COMMENT = r"--[^\n]*|/\*.*?\*/"
_QUOTED = r"""'[^']*'|"[^"]*\""""
_QUOTED_OR_COMMENT = re.compile(f"{_QUOTED}|{_COMMENT}", _FLAGS)
_SETTINGS = (
    "busy_timeout|cache_size|compile_options|foreign_keys|journal_mode|optimize|read_uncommitted"
    "|synchronous"
)
# What a store does as it is opened. It neither reads the data nor changes it.
_HOUSEKEEPING = re.compile(
    r"\s*(?:$|(?:BEGIN|COMMIT|END|ROLLBACK|SAVEPOINT|RELEASE)\b"
    rf"|PRAGMA\s+(?:[\w.]+\s*=|(?:{_SETTINGS})\b)"
    r"|CREATE\s[\w\s]*?\bIF\s+NOT\s+EXISTS\b(?!.*\bAS\s+SELECT\b))",
    _FLAGS,
)
_READ = re.compile(r"\s*SELECT\b", _FLAGS)
_NAMES_A_FILE = re.compile(
    rf"(?P<verb>(?:^|;)(?:\s|{_COMMENT})*+(?:ATTACH(?:\s+DATABASE)?|VACUUM(?:\s+\w+)?\s+INTO)\b)"
    rf"(?P<file>(?:{_QUOTED}|[^;])+?)(?=\bAS\b|;|$)|{_QUOTED}|{_COMMENT}",
    _FLAGS,
)
_COMPANIONS = ("-wal", "-shm", "-journal")
_LIST = "PRAGMA database_list"
_SAME_THREAD_POSITION, _URI_POSITION = 4, 7
_MOST_KNOWN = 10_000


class _Opened(NamedTuple):
    file: str
    """Its name alone. Empty for a database in memory."""
    scratch: Scratch | None


_known: dict[int, _Opened] = {}
"""By address, since a connection takes no weak reference. A new one there replaces the entry."""
_twins: dict[int, Any] = {}


def _file_in(name: Any, uri: bool) -> str:
    text = os.fsdecode(name)
    if uri and text.startswith("file:"):
        parts = urlsplit(text)
        text = "" if re.search("mode=memory|vfs=memdb", parts.query) else unquote(parts.path)
    return "" if text == ":memory:" else text


def _diverted(scratch: Scratch, name: Any, uri: bool) -> Any:
    if not (file := _file_in(name, uri)):
        return name
    copy = scratch.take_database(file, _COMPANIONS)
    if file == os.fsdecode(name):
        return copy
    return f"file:{quote(copy)}?{urlsplit(os.fsdecode(name)).query}"


def _connect(real: Any, connection: Any, /, *args: Any, **kwargs: Any) -> None:
    given = args[0] if args else kwargs.get("database")
    if not isinstance(given, str | bytes | os.PathLike):
        return real(connection, *args, **kwargs)  # type: ignore[no-any-return]
    uri = bool(kwargs.get("uri") or any(args[_URI_POSITION:][:1]))
    scratch, file = Scratch.current, _file_in(given, uri)
    if len(_known) > _MOST_KNOWN:
        _known.clear()
    _known[id(connection)] = _Opened(os.path.basename(file), scratch)
    kwargs.pop("database", None)
    sqlite_events.connected(connection)

    def connect(name: Any) -> None:
        real(connection, _diverted(scratch, name, uri) if scratch else name, *args[1:], **kwargs)

    def offline() -> None:
        if len(args) <= _SAME_THREAD_POSITION:  # Start-up may have a thread of its own.
            kwargs["check_same_thread"] = False
        try:
            connect(":memory:" if is_in_a_run else given)
        except driver().OperationalError:  # Only production has its folder.
            connect(":memory:")

    is_in_a_run = taped() is not None
    tidy("connect", partial(connect, given), offline)
    return None


def _files_of(connection: Any) -> dict[str, str]:
    """By schema. The connection's own factories might turn the rows into anything."""
    sqlite = driver()
    rows = inspect.unwrap(sqlite.Cursor.execute)(sqlite.Cursor(connection), _LIST)
    return {os.fsdecode(schema): os.fsdecode(file) for _, schema, file in rows if file}


def _opened(connection: Any) -> _Opened:
    if id(connection) not in _known:
        try:
            file = next(iter(_files_of(connection).values()), "")
        except driver().Error:  # It is closed, or its authorizer forbids asking.
            return _Opened("of unknown name", None)
        _known[id(connection)] = _Opened(os.path.basename(file), None)
    return _known[id(connection)]


def _twin(scratch: Scratch, connection: Any) -> Any:
    """The connection that takes this one's writes, which may be itself."""
    if id(connection) in _twins:
        return _twins[id(connection)]
    if _opened(connection).scratch is scratch:
        return connection
    files = _files_of(connection)
    if all(map(scratch.lets_through, files.values())):
        return connection
    main = files.pop("main", "")
    twin = driver().connect(main or ":memory:", check_same_thread=False)
    if not (main or connection.in_transaction):
        inspect.unwrap(driver().Connection.backup)(connection, twin)
    for schema, file in files.items():
        twin.execute("ATTACH ? AS ?", (file, schema))
    for name in ("isolation_level", "row_factory", "text_factory"):
        setattr(twin, name, getattr(connection, name))
    _twins[id(connection)] = twin
    scratch.on_close.callback(_drop_twin, connection)  # Kept alive, so that none gets its address.
    return twin


def _drop_twin(connection: Any) -> None:
    _twins.pop(id(connection)).close()


def _move(cursor: Any, connection: Any) -> None:
    kept = cursor.row_factory, cursor.arraysize
    with suppress(driver().Error):
        driver().Cursor.__init__(cursor, connection)
    cursor.row_factory, cursor.arraysize = kept


def _connection_of(holder: Any) -> Any:
    return holder.connection if isinstance(holder, driver().Cursor) else holder


@passes_errors
def _on_a_copy(scratch: Scratch, holder: Any, sql: str, one: bool) -> tuple[Any, str]:
    """The cursor or connection to use, and the statement to give it."""
    connection = twin = _connection_of(holder)
    if not (one and _READ.match(sql)) or id(connection) in _twins:
        twin = _twin(scratch, connection)
    if holder is not connection and twin is not connection:
        _move(holder, twin)
        scratch.on_close.callback(_move, holder, connection)
    rewritten = _NAMES_A_FILE.sub(_through_the_copies, sql)
    if rewritten != sql:
        with suppress(driver().OperationalError):  # It has the function already.
            twin.create_function("scratch_copy", 1, _attached)
    return twin if holder is connection else holder, rewritten


def _through_the_copies(found: re.Match[str]) -> str:
    return f"{found['verb']} scratch_copy({found['file']}) " if found["verb"] else found[0]


def _attached(name: Any) -> Any:
    return _diverted(Scratch.current, name, uri=True) if Scratch.current else name


def _statement(name: str) -> Any:
    def hook(real: Any, holder: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not args or not isinstance(sql := args[0], str):
            return real(holder, *args, **kwargs)
        if outlived_a_replay():
            raise Unwind
        sqlite_events.drop_rows(holder)
        if sqlite_events.are_on() and not kwargs:
            return sqlite_events.statement(name, real, holder, _connection_of(holder), *args)
        # aiosqlite's thread works for many callers, whose statements were seen as they made them.
        if at_boundary() and caller().f_globals.get("__name__") != "aiosqlite.core":
            _note_use(_connection_of(holder), sql, caller())
        if scratch := Scratch.current:
            holder, sql = _on_a_copy(scratch, holder, sql, name != "executescript")
        if is_offline():
            return sqlite_events.at_start_up(partial(real, holder, sql, *args[1:]), holder, sql)
        return real(holder, sql, *args[1:], **kwargs)

    return hook


async def _queued(real: Any, connection: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if sqlite_events.are_on() and connection._connection is not None:
        return await sqlite_events.queued(real, connection, function, *args, **kwargs)
    if args and isinstance(args[0], str) and "execute" in getattr(function, "__name__", ""):
        _note_use(connection._connection, args[0], caller())
    return await real(connection, function, *args, **kwargs)


def _note_use(connection: Any, sql: str, frame: FrameType) -> None:
    flow = at_boundary()
    if flow and flow.run.watches(flow) and (file := _file_used(connection, sql)):
        note_database(f"SQLite database {file}", frame)


def note_database(what: str, frame: FrameType) -> None:
    """A leak while recording. On replay the statement runs on a copy, and the verdict says so."""
    flow, scratch = at_boundary(), Scratch.current
    if scratch is None:
        reach(lambda: f"{DATABASE_FILE_LEAK} {what}", frame)
    elif flow and (flow.mode != "opaque" or flow is PROCESS.seal) and not at_prompt(frame):
        user = flow.run.owner.user_frame(frame) or frame
        place = f"{os.path.basename(user.f_code.co_filename)}:{user.f_lineno}"
        flow.run.note(
            f"{place} used the {what} outside any boundary, so it got a scratch "
            "copy of this machine's, and nothing was compared. Put @tool on the function.",
            "" if scratch.stands_for_the_tape else "leak",
        )


def _file_used(connection: Any, sql: str) -> str:
    statements = _QUOTED_OR_COMMENT.sub(" ", sql).split(";")
    if connection is None or all(map(_HOUSEKEEPING.match, statements)):
        return ""
    attaches = any(each.split()[:1] == ["ATTACH"] for each in map(str.upper, statements))
    return "that it attaches" if attaches and ":memory:" not in sql else _opened(connection).file


@passes_errors
def _by_the_twin(real: Any, connection: Any, /, *args: Any, **kwargs: Any) -> Any:
    if outlived_a_replay():
        raise Unwind
    return real(
        _twin(Scratch.current, connection) if Scratch.current else connection, *args, **kwargs
    )


def _ending(name: str) -> Any:
    def hook(real: Any, connection: Any, /, *args: Any) -> Any:
        return (partial(sqlite_events.ending, name) if taped() else _by_the_twin)(
            real, connection, *args
        )

    return hook


def _backup(real: Any, connection: Any, /, *args: Any, **kwargs: Any) -> Any:
    target = args[0] if args else kwargs.get("target")
    if not isinstance(target, driver().Connection):
        return real(connection, *args, **kwargs)
    for each in connection, target:
        _note_use(each, "SELECT", caller())
    if Scratch.current:
        connection, target = _twins.get(id(connection), connection), _twin(Scratch.current, target)
    return real(connection, target, *args[1:], **{n: v for n, v in kwargs.items() if n != "target"})


def _open_blob(real: Any, connection: Any, /, *args: Any, **kwargs: Any) -> Any:
    _note_use(connection, "SELECT", caller())
    return _by_the_twin(real, connection, *args, **kwargs)


@passes_errors
def _close(real: Any, connection: Any, /) -> None:
    """To close the last connection would write its log into the real database."""
    with suppress(driver().ProgrammingError):  # It is closed already.
        if Scratch.current:
            connection = _twin(Scratch.current, connection)
    real(connection)


def _hooks(cls: str, hooks: dict[str, Any]) -> list[Any]:
    return [
        in_c_type(Target(f"_sqlite3:{cls}.{name}", hook, "copied on replay", always=True))
        for name, hook in hooks.items()
    ]


_STATEMENTS = {name: _statement(name) for name in ("execute", "executemany", "executescript")}
_OTHER_USES = {"__init__": _connect, "backup": _backup, "blobopen": _open_blob}
_OTHER_WRITES = {name: _ending(name) for name in ("commit", "rollback", "__exit__")} | {
    "close": _close
}

INTEGRATIONS = [
    Integration(
        "_sqlite3",
        [
            *_hooks("Connection", _OTHER_USES | _STATEMENTS),
            *_hooks("Cursor", _STATEMENTS),
        ],
        acts_past_the_seal=True,
    ),
    Integration(
        "_sqlite3",
        _hooks("Connection", _OTHER_WRITES),
        needs=["replay", KIND],
        acts_past_the_seal=True,
    ),
    Integration(
        "aiosqlite",
        [Target("aiosqlite:Connection._execute", _queued, "copied on replay")],
        versions="aiosqlite>=0.19,<1",
        private=["aiosqlite:Connection._connection"],
    ),
]
