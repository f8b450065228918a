"""SQLAlchemy and SQLModel, on any driver. The boundary lies between the pool and the driver."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from otel_replay._boundaries.off_tape import off_tape
from otel_replay._boundaries.sql import transactions
from otel_replay._boundaries.sql.database import Database
from otel_replay._boundaries.sql.dbapi import AbsentConnection, AbsentCursor, Cursor, note_own_use
from otel_replay._boundaries.sql.housekeeping import KIND, atidy, is_handled, taped, tidy
from otel_replay._boundaries.sql.result import Result
from otel_replay._core.calls import Call
from otel_replay._patch.additions import assignment
from otel_replay._patch.declaration import Integration, Replacement, Target, Treatment
from otel_replay._patch.guard import around
from otel_replay._patch.subclasses import in_subclasses
from otel_replay._run import Flow, current

# These come from the engine's own arguments, and not from the server.
_SETTINGS = ("isolation_level", "_on_connect_isolation_level", "paramstyle", "positional")
# What a dialect assumes at start-up, where it has no server to ask and no tape.
_ASSUMED = {
    "server_version_info": (99,),
    "default_schema_name": "public",
    "default_isolation_level": "READ COMMITTED",
}


class _Awaited(Database):
    """An async driver. SQLAlchemy calls it from a greenlet, which can wait for a coroutine."""

    def tidy(self, what: str, live: Callable[[], Any], offline: Callable[[], Any]) -> Any:
        if not _can_wait():
            return tidy(what, live, offline)
        return _wait(atidy(what, _in_a_greenlet(live), _in_a_greenlet(offline)))

    def run(
        self, flow: Flow | None, text: str, call: Call | None, live: Callable[[], Any]
    ) -> Result:
        if not _can_wait():
            return Database.run(self, flow, text, call, live)
        return _wait(self.arun(flow, text, call, _in_a_greenlet(live)))  # type: ignore[no-any-return]


def _greenlets() -> Any:
    return sys.modules["sqlalchemy.util.concurrency"]


def _can_wait() -> bool:
    return taped() is not None and _greenlets().in_greenlet()


def _wait(coroutine: Any) -> Any:
    return _greenlets().await_only(coroutine)


def _in_a_greenlet(function: Callable[[], Any]) -> Callable[[], Any]:
    return partial(_greenlets().greenlet_spawn, function)


def _database(dialect: Any, connection: Any) -> Database:
    return (_Awaited if dialect.is_async else Database)(getattr(dialect, "name", ""), connection)


def _raw_connection(real: Any, engine: Any, /) -> Any:
    dialect, flow = engine.dialect, current()
    if not is_handled() or (flow is None and dialect.name == "sqlite"):
        return real(engine)  # At start-up, SQLite has a scratch copy to work on.
    database = _database(dialect, None)
    pooled = database.tidy("connect", partial(real, engine), partial(_absent_connection, dialect))
    transactions.forget(pooled)
    if flow is not None:
        name = f"SQLAlchemy's {dialect.name}+{dialect.driver}"
        if (facts := flow.run.fact(name, partial(_facts, dialect))) is not None:
            _teach(engine, facts)
    return pooled


def _absent_connection(dialect: Any) -> Any:
    """From a pool of its own, so that it never stays in the engine's."""
    for name, value in _ASSUMED.items():
        if getattr(dialect, name, None) is None:
            setattr(dialect, name, value)
    return sys.modules["sqlalchemy.pool"].NullPool(AbsentConnection, dialect=dialect).connect()


def _is_plain(value: Any) -> bool:
    parts = value if isinstance(value, tuple) else (value,)
    return all(type(part) in (bool, int, str, type(None)) for part in parts)


def _facts(dialect: Any) -> dict[str, Any]:
    """What it has learned from its server."""
    return {
        name: tuple(value) if isinstance(value, tuple) else value
        for name, value in vars(dialect).copy().items()
        if _is_plain(value) and name not in _SETTINGS
        if value != getattr(type(dialect), name, ...)
    }


def _teach(engine: Any, facts: dict[str, Any]) -> None:
    dialect = engine.dialect
    for name, value in facts.items():
        now = getattr(dialect, name, None)
        if now != value and _is_plain(now) and _is_plain(value) and name not in _SETTINGS:
            setattr(dialect, name, value)
            engine.clear_compiled_cache()


def _cursor(real: Any, pooled: Any, /, *args: Any, **kwargs: Any) -> Any:
    dialect, is_absent = pooled._pool._dialect, type(pooled.dbapi_connection) is AbsentConnection
    if not (is_absent or taped()):
        return real(pooled, *args, **kwargs)
    database = _database(dialect, pooled)
    inner = database.tidy("cursor", partial(real, pooled, *args, **kwargs), AbsentCursor)
    return Cursor(inner, database)


def _statements_cursor(real: Any, context: Any, /) -> Any:
    cursor = real(context)
    if type(cursor) is Cursor:
        cursor.commits_at_once(context.root_connection._is_autocommit_isolation())
    return cursor


def _ending(name: str) -> Callable[[Any], Any]:
    """A pooled connection hands these on through `__getattr__`, so there is nothing to wrap."""

    def hook(real: Any, pooled: Any, /) -> None:
        if taped() is None:
            real(pooled)
        else:
            database = _database(pooled._pool._dialect, pooled)
            database.execute(name.upper(), None, partial(real, pooled))

    method = around(lambda pooled: getattr(pooled.dbapi_connection, name)(), hook, name)
    return lambda _: method


def _check_in(real: Any, pooled: Any, /, *args: Any, **kwargs: Any) -> Any:
    live = partial(real, pooled, *args, **kwargs)
    return _database(pooled._pool._dialect, pooled).tidy("close", live, live) if taped() else live()


def _handed_on(real: Any, pooled: Any, name: str, /) -> Any:
    found = real(pooled, name)
    note_own_use(AbsentConnection, name)
    return found


def _drivers_own(real: property) -> property:
    def read(pooled: Any) -> Any:
        note_own_use(AbsentConnection, "connection")
        return real.__get__(pooled)

    return property(read)


def _setting(real: Any, dialect: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The isolation level and the like, which each dialect sets in its driver's own way."""
    live = partial(real, dialect, *args, **kwargs)
    return _database(dialect, None).tidy("set", live, dict) if is_handled() else live()


def _is_disconnect(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A dialect looks at the connection too, and a replay's is never broken."""
    if (flow := taped()) is None:
        return real(*args, **kwargs)
    with off_tape():
        found = real(*args, **kwargs)
    name = f"Whether error {flow.next_id('database error'):x} broke its connection"
    return flow.run.fact(name, lambda: bool(found)) or found


class _InOrder(list[Any]):
    def intersection(self, others: Any) -> list[Any]:
        return list(filter(set(others).__contains__, self))


def _loading(
    real: Any, entity: Any, mapper: Any, context: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """A row gets its attributes in the order of a set, and `vars` and `model_dump` show that."""
    if flow := taped():
        now = mapper._prop_set
        name = f"The order of {mapper.class_.__qualname__}'s attributes"
        order = flow.run.fact(name, lambda: [each.key for each in now])
        if order:
            places = {key: at for at, key in enumerate(order)}
            vars(mapper)["_prop_set"] = _InOrder(sorted(now, key=lambda p: places.get(p.key, -1)))
            kept = context.compile_state.attributes  # What an earlier query made of the order.
            for key in [
                key for key in kept if type(key) is tuple and key[:1] == (("getters", mapper),)
            ]:
                del kept[key]
    return real(entity, mapper, context, *args, **kwargs)


_POOLED = "sqlalchemy.pool.base:_ConnectionFairy"
_VERSIONS = "sqlalchemy>=2.0.30,<3"
_DEFAULT = "sqlalchemy.engine.default"
_OFF: Treatment = "kept off the tape"

INTEGRATIONS = [
    Integration(
        "sqlalchemy",
        [
            Target("sqlalchemy:Engine.raw_connection", _raw_connection, _OFF, always=True),
            Target(f"{_POOLED}.cursor", _cursor, always=True),
            Target(f"{_DEFAULT}:DefaultExecutionContext.create_cursor", _statements_cursor),
            assignment(f"{_POOLED}.commit", _ending("commit")),
            assignment(f"{_POOLED}.rollback", _ending("rollback")),
            Target(f"{_POOLED}.__getattr__", _handed_on, "forbidden on replay"),
            Replacement(f"{_POOLED}.driver_connection", _drivers_own, "forbidden on replay"),
            in_subclasses(Target(f"{_DEFAULT}:DefaultDialect.is_disconnect", _is_disconnect)),
            Target(f"{_POOLED}._checkin", _check_in, _OFF),
            Target(f"{_POOLED}.invalidate", _check_in, _OFF),
            Target(
                f"{_DEFAULT}:DefaultDialect._set_connection_characteristics",
                _setting,
                _OFF,
                always=True,
            ),
        ],
        versions=_VERSIONS,
        private=[
            f"{_POOLED}._pool",
            "sqlalchemy.pool:Pool._dialect",
            "sqlalchemy:Connection._is_autocommit_isolation",
        ],
        needs=[KIND],
    ),
    Integration(
        "sqlalchemy.orm",
        [Target("sqlalchemy.orm.loading:_instance_processor", _loading)],
        versions=_VERSIONS,
        private=["sqlalchemy.orm:Mapper._prop_set"],
        needs=[KIND],
    ),
]
