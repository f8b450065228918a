"""A framework's tool as a boundary.

Such a tool acts on the framework too: it writes to a stream, or queues a message. Each of these
effects is a step of the call, ahead of its result, so that replay repeats it in the same turn.
"""

import asyncio
import contextlib
import inspect
import weakref
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from otel_replay._boundaries import tool
from otel_replay._boundaries.tool_context import Changes
from otel_replay._core.calls import Call
from otel_replay._core.errors import ours
from otel_replay._run import FLOW, Flow, ordered
from otel_replay._run.generators import scope
from otel_replay._run.setting import setting
from otel_replay._run.signals import PerRun

if TYPE_CHECKING:
    from otel_replay._boundaries.tool_methods import ToolUse

# Stored on tapes, as the key that tells an effect from a result.
_EFFECT = "otel_replay.effect"

_CALL: ContextVar["ToolCall | None"] = ContextVar("otel_replay_tool_call", default=None)
_outlets: PerRun[list[weakref.ref[Any]]] = PerRun()

Effect = dict[str, Any]


class Repeats(NamedTuple):
    """What a tool can do to the framework's run, by name, and how a replay does it again."""

    owner: object
    """Tells the framework's run from that of a sub-agent, which the tool's body may start."""
    actions: Mapping[str, Callable[..., Any]]


def tool_did(owner: object, name: str, /, *args: Any, **kwargs: Any) -> None:
    """If a tool's body has just done this to its own run, replay does it in the tool's place."""
    call = _CALL.get()
    if call is not None and call.repeats.owner == owner:
        with call.doing({_EFFECT: name, "args": args, "kwargs": kwargs}):
            pass


def tool_doing(owner: object, name: str, *args: Any) -> contextlib.AbstractContextManager[Any]:
    """As `tool_did`, around an effect that wakes other tasks. It counts as the run's own code."""
    call = _CALL.get()
    if call is None or call.repeats.owner != owner:
        return contextlib.nullcontext()
    return call.doing({_EFFECT: name, "args": args})


async def tool_does(owner: object, name: str, action: Callable[..., Any], *args: Any) -> Any:
    with tool_doing(owner, name, *args):
        return await action(*args)


def outlet(real: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that feeds a stream of the run: what a tool sends through it is replayed."""
    flow = ordered()
    if flow is None or hasattr(real, "otel_replay_outlet"):
        return real
    known = _outlets.setdefault(flow.run, [])
    name, run = f"stream {len(known)}", weakref.ref(flow.run)

    def send(*args: Any) -> None:
        call, now = _CALL.get(), partial(real, *args)
        if call is None or call.flow.run is not run():
            now()
            return
        with call.doing({_EFFECT: name, "args": args}, now) as is_due:
            if is_due:
                now()

    vars(send)["otel_replay_outlet"] = real
    known.append(weakref.ref(send))
    return send


class ToolCall:
    """A crossing that also repeats the tool's effects, and its changes to the run's context."""

    def __init__(self, flow: Flow, use: "ToolUse") -> None:
        self.flow, self._running = flow, False
        self.repeats = use.repeats or Repeats(None, {})
        self._function, name = use.function, use.name
        try:
            self._changes = Changes(use.contexts, flow.run.owner)
        except ours(Exception) as error:
            self._changes = Changes({}, flow.run.owner)
            flow.run.note(f"The context of {name} could not be read: {type(error).__name__}.")
        call_id = use.call_id or ""
        call = Call("tool", name, use.arguments, None, call_id, self._changes, use.function)
        self._crossing = flow.run.open(flow, call)
        self._pending: deque[tuple[Effect, Callable[[], Any]]] = deque()
        self._action: Callable[[], Any] | None = None
        """What to do for the effect that was last given out, if replay entered the body."""
        self._outcome: tuple[Any, BaseException | None] | None = None

    def step(self, live: Callable[[], Any], sent: Any = None) -> Any:
        def advance() -> Any:
            if self._outcome is None:
                with self._inside():
                    self._outcome = live(), None
            return self._next()

        try:
            while _is_effect(item := self._step(advance, sent)):
                self._perform(item)
            return item
        finally:
            self._outcome = None

    async def astep(self, live: Callable[[], Awaitable[Any]], sent: Any = None) -> Any:
        async def advance() -> Any:
            if self._outcome is None:
                with self._inside():
                    self._outcome = await live(), None
            return self._next()

        try:
            while _is_effect(item := await self._astep(advance, sent)):
                if inspect.isawaitable(done := self._perform(item)):
                    await done
            return item
        finally:
            self._outcome = None

    def close(self, live: Callable[[], object] | None = None) -> None:
        self._crossing.close(live)

    async def aclose(self, live: Callable[[], Awaitable[object]]) -> None:
        await self._crossing.aclose(live)

    def interject(self, value: Any) -> bool:
        return self._crossing.interject(value)

    @contextlib.contextmanager
    def _inside(self) -> Iterator[None]:
        """Around the body. What it raises is kept, to be raised after its effects."""
        call = self if self.flow.mode == "ordered" else _CALL.get()
        with setting(tool.COVERED, inspect.unwrap(self._function)), setting(_CALL, call):
            self._running = True
            try:
                yield
            except GeneratorExit:
                raise
            except BaseException as error:
                self._outcome = None, error
            finally:
                self._running = False

    def _step(self, live: Callable[[], Any], sent: Any) -> Any:
        try:
            return self._crossing.step(live, sent)
        finally:
            self._changes.apply()

    async def _astep(self, live: Callable[[], Awaitable[Any]], sent: Any) -> Any:
        try:
            return await self._crossing.astep(live, sent)
        finally:
            self._changes.apply()

    def _next(self) -> Any:
        """An effect that has not had its turn, or else what the body came to."""
        assert self._outcome is not None
        value, error = self._outcome
        if self._pending and not isinstance(error, asyncio.CancelledError):
            effect, self._action = self._pending.popleft()
            return effect
        if error is None:
            return value
        try:
            raise error
        finally:
            del error

    def _perform(self, effect: Effect) -> Any:
        action, self._action = self._action, None
        if action is not None:
            return action()
        name = effect[_EFFECT]
        if name in self.repeats.actions:
            return self.repeats.actions[name](*effect["args"], **effect.get("kwargs", {}))
        for number, known in enumerate(_outlets.get(self.flow.run, ())):
            if name == f"stream {number}" and (send := known()) is not None:
                send.otel_replay_outlet(*effect["args"])
        return None

    @scope
    def doing(self, effect: Effect, later: Callable[[], Any] = lambda: None) -> Iterator[bool]:
        """The body has an effect. Gives False if it must wait, and `later` brings it about."""
        if not self._running:
            yield True
        elif not self._crossing.interject(effect):
            self._pending.append((effect, later))
            yield False
        else:
            # On replay the call's own flow brings it about, so what it wakes is counted alike.
            with setting(FLOW, self.flow):
                yield True


def _is_effect(item: Any) -> bool:
    return type(item) is dict and _EFFECT in item
