"""DuckDB. To use a file outside any boundary is a leak. A replay opens the scratch copy."""

import os
import re
import sys
from contextlib import closing
from functools import partial
from typing import Any

from otel_replay._boundaries.outside import reach
from otel_replay._integrations.data.sqlite import note_database
from otel_replay._integrations.process.scratch import Scratch, outlived_a_replay
from otel_replay._patch.declaration import Integration, Replacement, Target
from otel_replay._patch.guard import around, caller
from otel_replay._run import Unwind, at_boundary

_SERVICE = re.compile(r"\w\w+(?=:)")
_FILES = "SELECT path FROM duckdb_databases() WHERE path IS NOT NULL AND path NOT LIKE ':memory:%'"
_USES = "execute executemany sql query from_query table view append"


def _connect(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    given = args[0] if args else kwargs.get("database")
    name = os.fsdecode(given) if isinstance(given, str | os.PathLike) else ""
    if service := _SERVICE.match(name):
        reach(lambda: f"a call to the DuckDB service {service[0]}", caller())
    elif name and not name.startswith(":"):
        if outlived_a_replay():
            raise Unwind
        if scratch := Scratch.current:
            kwargs.pop("database", None)
            args = scratch.take_database(os.path.expanduser(name), [".wal"]), *args[1:]
    return real(*args, **kwargs)


def _files_of(connection: Any) -> list[str]:
    """Another cursor asks, so that this one's result and transaction stay as they are."""
    duckdb = sys.modules["duckdb"]
    try:
        with closing(connection.cursor()) as cursor:
            return [
                file for (file,) in duckdb.DuckDBPyConnection.execute(cursor, _FILES).fetchall()
            ]
    except duckdb.Error:  # It is closed, as the application's own call will say.
        return []


def _note_use(bind: Any, connection: Any) -> Any:
    flow, scratch = at_boundary(), Scratch.current
    for file in _files_of(connection) if flow and flow.run.watches(flow) else ():
        what = f"DuckDB database {os.path.basename(file)}"
        if scratch is None or scratch.lets_through(os.path.realpath(file)):
            note_database(what, caller())
        else:  # It was open before the replay, or attached, so there is no copy.
            reach(partial("a statement on the {}".format, what), caller())
    return bind(connection)


class _Noted:
    """Notes a method's look-up, and stays out of its call.

    DuckDB finds `df` in `SELECT * FROM df` among its caller's variables, which a hook would hide.
    """

    def __init__(self, method: Any) -> None:
        self._method = method
        self._bind = around(method.__get__, _note_use, "duckdb:DuckDBPyConnection")

    def __get__(self, connection: Any, cls: Any = None) -> Any:
        return self._method if connection is None else self._bind(connection)


INTEGRATIONS = [
    Integration(
        "duckdb",
        [
            Target("duckdb:connect", _connect, "copied on replay", always=True),
            *(
                Replacement(f"duckdb:DuckDBPyConnection.{name}", _Noted, "copied on replay")
                for name in _USES.split()
            ),
        ],
        versions="duckdb>=1,<3",
        acts_past_the_seal=True,
    )
]
