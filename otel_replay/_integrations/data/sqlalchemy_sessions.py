"""A session or a connection of SQLAlchemy's that a tool uses, and the run goes on with.

Replay skips the tool. So the tape says what it left behind: rows that it flushed, changed or
expired, and a transaction that it began or ended.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import FrameType
from typing import Any

from otel_replay._boundaries import lent
from otel_replay._boundaries.off_tape import off_tape
from otel_replay._boundaries.sql.housekeeping import KIND, taped
from otel_replay._core.values import Codec
from otel_replay._core.values.kinds.rows import sqlalchemy as rows
from otel_replay._patch.declaration import Change, Integration, Target
from otel_replay._patch.guard import caller
from otel_replay._run import FLOW, at_boundary

_SESSION, _CONNECTION, _SCOPED = "session", "connection", "scoped"
_REGISTRIES = "sqlalchemy.util._collections"
_NEAR = 6


def _states(session: Any) -> list[Any]:
    return [*session.identity_map.all_states(), *session._new]


def _print(state: Any, session: Any) -> Any:
    """It differs once the row has. Its values are kept, so that none gets another's address."""
    values = list(state.dict.copy().values())
    marks = state.key, state.session_id, state.modified, state in session._deleted
    return (marks, list(map(id, values))), values


class _Sessions:
    def look(self, session: Any) -> Any:
        prints = {state: _print(state, session) for state in _states(session)}
        return session.get_transaction(), prints, {s: s.insert_order for s in list(session._new)}

    def unsent(self, session: Any) -> Any:
        changed = sorted(session.identity_map._modified.copy(), key=lambda state: str(state.key))
        found = {
            "new": list(session._new.values()),
            "changed": [state.obj() for state in changed],
            "deleted": list(session._deleted.values()),
        }
        return {name: each for name, each in found.items() if each} or None

    def changes(self, session: Any, before: Any) -> Any:
        was, prints, waited = before
        now, held = session.get_transaction(), dict.fromkeys(_states(session))
        changed = [s for s in prints if s.modified or prints[s][0] != _print(s, session)[0]]
        changed += [s for s in held if s not in prints and (s.modified or not s.key)]
        flushed = [s for s in waited if s.key or s not in held]
        found = {
            "ended": was is not None and now is not was,
            "began": now is not None,
            "connected": bool(now and now._connections),
            "flushed": [[waited[state], rows.key_of(state)] for state in flushed],
            "rows": [row for state in changed if (row := state.obj()) is not None],
        }
        return {name: each for name, each in found.items() if each}

    def repeat(self, session: Any, changes: Any, codec: Codec) -> Iterator[None]:
        with off_tape():
            if changes.get("ended") and (transaction := session.get_transaction()):
                while nested := session.get_nested_transaction():
                    nested.close()
                transaction.close()
            if changes.get("began"):
                session._autobegin_t()
            if changes.get("connected"):
                with suppress(sys.modules["sqlalchemy.exc"].UnboundExecutionError):
                    session.connection()
        waiting = {state.insert_order: row for state, row in session._new.items()}
        for added, key in codec.decode(changes.get("flushed", [])):
            if added in waiting:
                rows.put(rows.state_of(waiting[added]), session if key else None, key, {})
        yield
        for row in codec.decode(changes).get("rows", ()):
            key = rows.state_of(row).key
            if key and (own := session.identity_map.get(key, row)) is not row:  # It has left.
                codec.restore(own, codec.encode(row)[0])

    def older(self, name: str) -> list[Any]:
        orm = sys.modules["sqlalchemy.orm"]
        if name == lent.OLDER:
            gc.collect()
            return list(orm.session._sessions.values())
        kinds = {orm.scoped_session}
        if asyncio := sys.modules.get("sqlalchemy.ext.asyncio"):
            kinds.add(asyncio.async_scoped_session)
        found = [each() for each in gc.get_objects() if name == _SCOPED and type(each) in kinds]
        return [getattr(each, "sync_session", each) for each in found]


class _Connections:
    def look(self, connection: Any) -> Any:
        return connection.get_transaction()

    def unsent(self, connection: Any) -> None:
        return None

    def changes(self, connection: Any, before: Any) -> Any:
        now = connection.get_transaction()
        return {"ended": before is not None, "began": now is not None} if now is not before else {}

    def repeat(self, connection: Any, changes: Any, codec: Codec) -> Iterator[None]:
        with off_tape():
            if changes.get("ended"):
                connection.rollback()
            if changes.get("began") and not (connection.closed or connection.in_transaction()):
                connection.begin()
        yield

    def older(self, name: str) -> list[Any]:
        cls = sys.modules["sqlalchemy"].Connection
        found = (each for each in gc.get_objects() if name == lent.OLDER and type(each) is cls)
        return [each for each in found if not each.closed]


def _is_called_by(module: str, frame: FrameType | None) -> bool:
    for _ in range(_NEAR):
        if frame is None or frame.f_globals.get("__name__") == module:
            return frame is not None
        frame = frame.f_back
    return False


def _session_made(real: Any, session: Any, /, *args: Any, **kwargs: Any) -> None:
    real(session, *args, **kwargs)
    if flow := taped():  # A registry makes its session only if the process has none yet.
        lent.made(flow, _SESSION, session, _SCOPED * _is_called_by(_REGISTRIES, caller()))


def _connection_made(real: Any, connection: Any, /, *args: Any, **kwargs: Any) -> None:
    real(connection, *args, **kwargs)
    if flow := at_boundary():
        if _is_called_by("sqlalchemy.orm.session", caller()):
            lent.ignore(flow, connection)
        else:
            lent.made(flow, _CONNECTION, connection)


def _uses(kind: str, path: str, methods: str) -> Iterator[Change]:
    def hook(real: Any, held: Any, /, *args: Any, **kwargs: Any) -> Any:
        if flow := taped():
            lent.used(flow, kind, held)
        return real(held, *args, **kwargs)

    return (Target(f"{path}.{name}", hook) for name in methods.split())


def _name_of(session: Any) -> str | None:
    flow = FLOW.get()
    return lent.name_of(flow.run, session) if flow else None


def _named(name: str) -> Any:
    flow = taped()
    return flow and lent.named(flow.run, _SESSION, name)


lent.KEEPERS |= {_SESSION: _Sessions(), _CONNECTION: _Connections()}
rows.Sessions.name_of, rows.Sessions.named = _name_of, _named

_VERSIONS = "sqlalchemy>=2.0.30,<3"
_SESSION_USES = """
    _execute_internal _get_impl _autobegin_t _close_impl add delete merge flush commit rollback
    connection expire expire_all expunge expunge_all
"""

INTEGRATIONS = [
    Integration(
        "sqlalchemy.orm",
        [
            Target("sqlalchemy.orm:Session.__init__", _session_made),
            *_uses(_SESSION, "sqlalchemy.orm:Session", _SESSION_USES),
        ],
        versions=_VERSIONS,
        private=[
            "sqlalchemy.orm:Session._new",
            "sqlalchemy.orm:Session._deleted",
            "sqlalchemy.orm:SessionTransaction._connections",
            "sqlalchemy.orm.identity:IdentityMap._modified",
            "sqlalchemy.orm.session:_sessions",
        ],
        needs=[KIND],
    ),
    Integration(
        "sqlalchemy",
        [
            Target("sqlalchemy:Connection.__init__", _connection_made),
            *_uses(_CONNECTION, "sqlalchemy:Connection", "begin commit rollback close"),
        ],
        versions=_VERSIONS,
        needs=[KIND],
    ),
]
