"""A client is a connection plus methods. On replay it opens nothing, and the tape answers.

An integration says what each method's call is, as a `Use`. What the client does to keep its
connection is upkeep, which is on no tape, since a warm process and a cold one differ in it.
"""

import copy
import functools
import inspect
import math
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from otel_replay._boundaries.off_tape import nothing, off_tape
from otel_replay._boundaries.outside import Gate, is_cut_off, reach
from otel_replay._core.calls import Bulk, Call, Label, Later, Shape
from otel_replay._core.http import names_the_caller, steady_headers
from otel_replay._patch.declaration import Target
from otel_replay._run import PROCESS, Crossing, Flow, at_boundary, ordered
from otel_replay._run.collection import as_finalizer
from otel_replay._run.entry import named_arguments, signature_of
from otel_replay._schedule.turns import in_turn
from otel_replay._wire.redact.names import is_strong, label

_TRACING = ("sentry", "_sentry", "grpc-trace-bin", "x-request-id")
answered_empty: dict[str, None] = {}
"""The calls at import and in start-up, whose real answers a replay may be missing."""


def same(value: Any) -> Any:
    return value


@dataclass(slots=True)
class Use:
    """One call of a client's method."""

    name: str
    input: Any
    label: Label | None = None
    _: KW_ONLY
    store: Callable[[Any], Any] | None = None
    """Gives what the tape holds, for a result that is more than data."""
    rebuild: Callable[[Any], Any] = same
    """Makes the result from that, and leaves the client as a call that succeeded would."""
    tidy: Callable[[BaseException | None], object] = nothing
    """Leaves the client as the call would, however it ended. It is given the error, if any."""
    empty: Any = None
    """Its stored answer where no run is being replayed: at import, and in start-up."""
    sets_up: bool = False
    """A warm process leaves it out. Off the tape it gets `empty`, which must be plain JSON."""
    waits: float | None = None
    """It waits so many seconds for news. Where no run is being replayed, none comes."""
    called: Any = None
    """The name of what it gives, such as a key, or a list with a name for each item."""


Describe = Callable[..., Use | None]
"""Takes the client and the other arguments by name. None means that the call is simply made."""


@dataclass(frozen=True)
class Client:
    """Declares the methods of one library's client."""

    kind: str
    capture: str
    """The value of the option that turns it on."""
    works_offline: bool = False
    """Its methods reach nothing, so outside a run they are simply called."""

    def method(
        self, path: str, describe: Describe, *, raw: bool = False, optional: bool = False
    ) -> Target:
        """With `raw`, `describe` takes the arguments as they were passed."""

        def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
            flow, function = self.taped(), real.__wrapped__
            use = None
            if flow or (not self.works_offline and self.is_offline()):
                use = describe(*args, **kwargs) if raw else _named(describe, function, args, kwargs)
            if use is None:
                return real(*args, **kwargs)
            call = self.acall if _is_awaited(real) else self.call
            return call(flow, use, functools.partial(real, *args, **kwargs))

        return Target(path, hook, optional=optional, always=not self.works_offline)

    def methods(self, holder: str, names: str, describe: Describe) -> Iterator[Target]:
        """`describe` takes the method's name first. A version may lack all names but the first."""
        for number, name in enumerate(names.split()):
            named = functools.partial(describe, name)
            yield self.method(f"{holder}.{name}", named, optional=number > 0)

    def upkeep(
        self, path: str, offline: Callable[..., Any] | None = None, *, optional: bool = False
    ) -> Target:
        """It runs off the tape. Where nothing may be reached, `offline(real, ...)` does."""

        def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
            instead = offline if self.is_offline() else None
            if instead is None and self.taped() is None:
                return real(*args, **kwargs)
            live = functools.partial(instead, real) if instead else real
            if _is_awaited(real):
                return _awaited_off_tape(path, lambda: live(*args, **kwargs))
            return as_finalizer(_off_tape, lambda: live(*args, **kwargs))

        return Target(path, hook, "kept off the tape", optional=optional, always=True)

    def taped(self) -> Flow | None:
        """The flow whose tape has the calls that are made here."""
        flow = at_boundary()
        if flow is None or self.capture not in flow.run.captures:
            return None
        if flow.mode != "opaque":
            return flow
        # A replay that meets a call from outside its run says so. Start-up is no run.
        is_stray = flow.run.active and not self.works_offline and flow.run.watches(flow)
        return flow if is_stray else None

    def is_offline(self) -> bool:
        return is_cut_off(self.capture)

    def call(self, flow: Flow | None, use: Use, live: Callable[[], Any]) -> Any:
        if flow is None:
            if use.waits is not None and threading.current_thread().daemon:
                threading.Event().wait()  # A listener that stands still cannot disturb the replay.
            if use.waits == math.inf:
                reach(lambda: f"a wait for {self.kind} {use.name}", sys._getframe())
            return self._unrecorded(use)
        crossing = self.open(flow, use)
        try:
            return step(crossing, use, live)
        finally:
            crossing.close()

    async def acall(self, flow: Flow | None, use: Use, live: Callable[[], Any]) -> Any:
        if flow is None:
            if use.waits is not None:
                await sys.modules["asyncio"].sleep(use.waits)
            return self._unrecorded(use)
        crossing = self.open(flow, use)
        try:
            return await astep(crossing, use, live)
        finally:
            crossing.close()

    def open(self, flow: Flow, use: Use) -> Crossing:
        call = Call(
            self.kind,
            use.name,
            use.input,
            label=use.label,
            opaque=True,
            expendable=True,
            if_missing=use.empty if use.sets_up else None,
            called=use.called,
        )
        return flow.run.open(flow, call)

    def stream(self, flow: Flow, use: Use, shape: Shape, start: Callable[[], object]) -> Crossing:
        """A call whose results come later, each as a step. Only a recording calls `start`."""

        def begin() -> Later:
            start()
            return Later(shape)

        crossing = self.open(flow, use)
        try:
            crossing.step(begin)
        except BaseException:
            crossing.close()
            raise
        return crossing

    def _unrecorded(self, use: Use) -> Any:
        if not (use.sets_up or use.empty is True):
            answered_empty[f"{self.kind} {use.name}"] = None
        with _Outcome(use) as outcome:
            return outcome.result(copy.deepcopy(use.empty))


def step(crossing: Crossing, use: Use, live: Callable[[], Any]) -> Any:
    with _Outcome(use) as outcome:
        return outcome.result(crossing.step(lambda: outcome.keep(outcome.begin(live))))


async def astep(crossing: Crossing, use: Use, live: Callable[[], Any]) -> Any:
    async def awaited() -> Any:
        return outcome.keep(await outcome.begin(live))

    with _Outcome(use) as outcome:
        return outcome.result(await crossing.astep(awaited))


class _Outcome:
    """A call that is really made gives the application its own result, whatever is stored."""

    def __init__(self, use: Use) -> None:
        self._use, self._made = use, False

    def __enter__(self) -> "_Outcome":
        return self

    def __exit__(self, cls: object, error: BaseException | None, traceback: object) -> None:
        if not self._made:
            self._use.tidy(error)

    def begin(self, live: Callable[[], Any]) -> Any:
        self._made = True
        return live()

    def keep(self, result: Any) -> Any:
        self._result, store = result, self._use.store
        if store is None:
            return result
        return Bulk(lambda: store(result), result, 1)

    def result(self, stored: Any) -> Any:
        return self._result if self._made else _off_tape(lambda: self._use.rebuild(stored))


def _is_awaited(real: Any) -> bool:
    """`inspect.iscoroutinefunction` takes ten times as long."""
    return bool(real.__call__.__code__.co_flags & inspect.CO_COROUTINE)


def _off_tape(live: Callable[[], Any]) -> Any:
    with off_tape():
        return live()


async def _awaited_off_tape(what: str, live: Callable[[], Any]) -> Any:
    """It may suspend in one mode and not in the other, so its end takes a turn."""
    result = None

    async def run() -> None:
        nonlocal result
        with off_tape():
            result = live()
            result = await result if inspect.iscoroutine(result) else result

    flow = ordered()
    await (in_turn(flow, what, run) if flow else run())
    return result


_signature = functools.lru_cache(maxsize=1024)(signature_of)


def _named(
    describe: Describe, function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> Use | None:
    if (given := by_name(function, args, kwargs)) is None:
        return None  # The real method will say what is wrong, before it does anything.
    is_bound = inspect.ismethod(function)
    return describe(function.__self__ if is_bound else given.pop(next(iter(given))), given)


def by_name(
    function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> dict[str, Any] | None:
    """The arguments, less those that repeat a default: how a call is spelled does not count."""
    signature = _signature(function)
    if (given := named_arguments(signature, args, kwargs)) is None:
        return None
    found: dict[str, Any] = {}
    for name, value in given.items():
        parameter = signature.parameters[name]
        if parameter.kind is parameter.VAR_KEYWORD:
            found |= value
        elif value is not parameter.default:
            found[name] = value
    return found


def without(given: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name not in names and value is not None}


def untraced(headers: Iterable[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    """Without those that tracers and clients add, which differ from call to call."""
    return [
        (name, value)
        for name, value in headers
        if steady_headers([(str(name), "")], "?") and not str(name).lower().startswith(_TRACING)
    ]


def compared_headers(headers: Iterable[tuple[str, Any]]) -> list[list[Any]]:
    """As with HTTP, credentials for the transport are not compared."""
    return [
        [name, value]
        for name, value in untraced(headers)
        if not (is_strong(label(name)) or names_the_caller(name))
    ]


def database_label(
    system: str, operation: str, collection: str = "", more: Mapping[str, Any] = {}
) -> Label:
    attributes = {"db.system.name": system, "db.operation.name": operation, **more}
    content = {"db.collection.name": collection} if collection else {}
    known = {name: value for name, value in attributes.items() if value is not None}
    return Label(operation, known, collection, content, libraries=(system,))


class Unopened:
    """Stands where a replayed client would keep its store, and opens that if it is really used.

    A client that `replay()` made may live on in the process, and must work afterwards.
    """

    def __init__(self, open_it: Callable[[], Any], **own: Any) -> None:
        vars(self).update(own, _open_it=functools.cache(open_it))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if Gate.keeper or PROCESS.seal:
            reach(lambda: f"a call to an embedded store ({name})", sys._getframe(1))
        return getattr(vars(self)["_open_it"](), name)
