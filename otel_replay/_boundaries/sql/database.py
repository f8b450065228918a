"""A statement as an event: its text and parameters in, and its result or error out."""

from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any

from otel_replay._boundaries.off_tape import nothing
from otel_replay._boundaries.sql import transactions
from otel_replay._boundaries.sql.housekeeping import (
    KIND,
    atidy,
    is_offline,
    taking_a_turn,
    taped,
    tidy,
)
from otel_replay._boundaries.sql.result import Result, Unread, empty_answer
from otel_replay._core import sql
from otel_replay._core.calls import Bulk, Call, Label
from otel_replay._core.errors import ignoring, ours
from otel_replay._core.values.classes import library_name
from otel_replay._run import (
    FLOW,
    PROCESS,
    Flow,
    at_boundary,
    passes_errors,
    raise_as_it_is,
    restore,
)
from otel_replay._run.generators import scope
from otel_replay._wire.redact.statements import other_names

_MOST_BATCHED = 200_000
_TOO_MANY = f"A statement was given more than {_MOST_BATCHED:,} sets of parameters."
# The attribute in which a driver's wrapper keeps its value.
_WRAPPERS = {
    **dict.fromkeys(("psycopg:_JsonWrapper", "psycopg:Binary"), "obj"),
    **dict.fromkeys(("psycopg2:Json", "psycopg2:Binary", "psycopg2:UUID_adapter"), "adapted"),
}
_INSTRUMENTED = ("sqlalchemy", "dbapi", "sqlite", "psycopg", "asyncpg", "aiopg", "mysql", "mssql")
_SYSTEMS = {"mssql": "microsoft.sql_server", "oracle": "oracle.db"}
_PLAIN = frozenset({str, int, float, bool, bytes, type(None)})


class Batch:
    """The parameters of `executemany`, which may be an iterator. It can be passed on once."""

    def __init__(self, given: Iterable[Any]) -> None:
        self.sets: list[Any] = []
        self.passed: Iterable[Any] = given
        try:
            rest = iter(given)
            self.sets.extend(islice(map(_as_it_is_now, rest), _MOST_BATCHED + 1))
        except ours(Exception) as error:
            self.passed = self._then_raise(error)
        else:
            self.passed = chain(self.sets, rest) if rest is given else given

    def _then_raise(self, error: Exception) -> Iterator[Any]:
        yield from self.sets
        raise error


def _as_it_is_now(given: Any) -> Any:
    """A generator may fill the same list again and again."""
    return given.copy() if type(given) in (list, dict) else given


@dataclass(slots=True)
class Database:
    """One connection, as the tape sees it. `live` really runs a statement, and gives a `Result`."""

    system: str
    connection: object
    autocommit: bool = False

    def tidy(self, what: str, live: Callable[[], Any], offline: Callable[[], Any]) -> Any:
        return tidy(what, live, offline)

    def execute(self, text: str, parameters: Any, live: Callable[[], Any]) -> Result:
        flow = _flow()
        return self.run(flow, text, self._call(flow, text, parameters), live)

    @passes_errors
    def execute_lazily(
        self, flow: Flow, text: str, sets: Any, live: Callable[[Any], Any]
    ) -> Result:
        """For an iterator of parameters that may read what its earlier ones have written.

        The statement runs first, and is then recorded with as many as the driver took.
        """
        batch, name = Batch(()), f"The size of batch {flow.next_id('batch'):x}"

        def taken() -> Iterator[Any]:
            for each in sets:
                if len(batch.sets) <= _MOST_BATCHED:
                    batch.sets.append(_as_it_is_now(each))
                yield each

        if is_offline():
            with ignoring(Exception):  # The tape has it as the statement's error.
                deque(islice(taken(), flow.run.fact(name, nothing)), 0)
            return self.execute(text, batch, nothing)
        try:
            result = live(taken())
        except Exception as error:
            flow.run.fact(name, lambda: len(batch.sets) if _is_unfinished(sets) else None)
            return self.execute(text, batch, partial(raise_as_it_is, error))
        return self.execute(text, batch, lambda: result)

    def aexecute(
        self, text: str, parameters: Any, live: Callable[[], Awaitable[Any]]
    ) -> Awaitable[Result]:
        flow = _flow()
        return self.arun(flow, text, self._call(flow, text, parameters), live)

    def fetch(self, unread: Unread, live: Callable[[], Any]) -> None:
        """Further rows of a statement."""
        unread.add(self.run(_flow(), unread.text, self._next_rows(unread), live))

    async def afetch(self, unread: Unread, live: Callable[[], Awaitable[Any]]) -> None:
        unread.add(await self.arun(_flow(), unread.text, self._next_rows(unread), live))

    @passes_errors
    def run(
        self, flow: Flow | None, text: str, call: Call | None, live: Callable[[], Any]
    ) -> Result:
        """Without a call, it is housekeeping."""
        if flow is None or call is None:
            return _as_result(tidy(_named(text), live, lambda: _unrecorded(text)))
        kept: list[Result] = []

        def stored() -> Bulk:
            kept.append(_as_result(live()))
            return _stored(kept[0], call)

        if call.if_missing is None:
            data = _cross(flow, call, stored)
        else:
            with _out_of_turn(flow) as own:
                data = _cross(own, call, stored)
        return kept[0] if kept else Result.of(data)

    @passes_errors
    async def arun(
        self, flow: Flow | None, text: str, call: Call | None, live: Callable[[], Awaitable[Any]]
    ) -> Result:
        if flow is None or call is None:
            return _as_result(await atidy(_named(text), live, lambda: _unrecorded(text)))
        kept: list[Result] = []

        async def stored() -> Bulk:
            kept.append(_as_result(await live()))
            return _stored(kept[0], call)

        async def set_up() -> Any:
            with _out_of_turn(flow) as own:
                return await _across(own, call, stored)

        if call.if_missing is None:
            data = await _across(flow, call, stored)
        else:
            data = await taking_a_turn(flow, "set-up", set_up)
        return kept[0] if kept else Result.of(data)

    def _next_rows(self, unread: Unread) -> Call:
        statement = sql.read(unread.text)._replace(operation="FETCH", effect="read")
        return self._described(statement, {"from": unread.count})

    def _call(self, flow: Flow | None, text: str, parameters: Any) -> Call | None:
        if flow is None:
            return None
        statement = sql.read(text)
        if statement.effect in ("commit", "rollback"):
            return self._ending(flow, commits=statement.effect == "commit")
        if statement.effect == "begin":
            return None
        given = _given(parameters)
        if len(given.get("batch", ())) > _MOST_BATCHED:
            flow.run.note(_TOO_MANY, "unstorable" if flow.within is None else "")
            given = {"batch": "too long to store"}
        effect = transactions.note(flow, self.connection, statement.effect)
        if effect == "write" and self.autocommit:
            given["autocommit"] = True
        call = self._described(statement, given)
        call.if_missing = empty_answer(text) if effect == "set-up" else None
        return call

    def _ending(self, flow: Flow, commits: bool) -> Call | None:
        ended = transactions.end(flow, self.connection)
        # The count tells a commit of this connection from that of another.
        given = {"writes": ended.writes} if ended.writes else {}
        call = self._described(sql.read("COMMIT" if commits else "ROLLBACK"), given)
        # Pools and sessions roll back whatever they are handed, which mostly undoes nothing.
        matters = ended.writes or ended.by_a_tool or (commits and not ended.sets_up)
        return call if matters or flow.run.expects(flow, call) else None

    def _described(self, statement: sql.Statement, given: dict[str, Any]) -> Call:
        name, label = _labelled(
            self.system, statement.operation, statement.table, statement.outline
        )
        return Call(
            KIND,
            name,
            {"statement": statement.text, **given},
            label=label,
            opaque=True,
            expendable=True,
            only_reads=statement.effect == "read",
        )


@lru_cache(maxsize=256)
def _labelled(system: str, operation: str, table: str, outline: str) -> tuple[str, Label]:
    operation = operation or "SQL"
    attributes = {"db.system.name": _SYSTEMS.get(system, system), "db.operation.name": operation}
    content = {"db.query.text": outline, "db.collection.name": table}
    label = Label(operation, attributes, table, content, libraries=_INSTRUMENTED, frequent=True)
    return f"{operation} {table}".rstrip(), label


def _cross(flow: Flow, call: Call, live: Callable[[], Bulk]) -> Any:
    call.ends_at_once = True
    crossing = flow.run.open(flow, call)
    try:
        return crossing.step(live)
    finally:
        crossing.close()


async def _across(flow: Flow, call: Call, live: Callable[[], Awaitable[Bulk]]) -> Any:
    crossing = flow.run.open(flow, call)
    try:
        return await crossing.astep(live)
    finally:
        crossing.close()


def _is_unfinished(sets: Any) -> bool:
    return getattr(sets, "gi_frame", True) is not None


def _flow() -> Flow | None:
    """Also that of a thread which a replay does not know, so that the replay stops it."""
    if flow := taped():
        return flow
    flow = at_boundary()
    is_stray = flow is not None and flow is PROCESS.seal and flow.run.active
    return flow if is_stray and is_offline() else None


@scope
def _out_of_turn(flow: Flow) -> Iterator[Flow]:
    """A replay must follow the turns of calls, and it may have no set-up to do."""
    if flow.mode != "ordered":
        yield flow
        return
    own = Flow(flow.run, "inside")
    own.id = flow.id
    token = FLOW.set(own)
    try:
        yield own
    finally:
        restore(token)


def _named(text: str) -> str:
    return f"{sql.read(text).operation or 'SQL'} failed"


def _as_result(value: Any) -> Result:
    return value if type(value) is Result else Result()


def _stored(result: Result, call: Call) -> Bulk:
    result.named = other_names(call.input, result.columns) if result.columns else None
    return result.bulk()


def _unrecorded(text: str) -> Result:
    return Result.of(empty_answer(text))


def _given(parameters: Any) -> dict[str, Any]:
    if type(parameters) is Batch:
        return {"batch": list(map(_set_of, parameters.sets))}
    return {"parameters": given} if (given := _set_of(parameters)) else {}


def _set_of(parameters: Any) -> Any:
    if isinstance(parameters, (list, tuple)):
        return [each if type(each) in _PLAIN else _unwrapped(each) for each in parameters]
    if isinstance(parameters, Mapping):
        # SQLAlchemy's names are of a subclass, with caches that only a warm process has filled.
        return {str(name): _unwrapped(value) for name, value in parameters.items()}
    return parameters


def _unwrapped(value: Any) -> Any:
    if type(value) not in _PLAIN:
        for name in map(library_name, type(value).__mro__):
            if name in _WRAPPERS:
                return getattr(value, _WRAPPERS[name], value)
    return value
