"""A framework's tool as a boundary.

Such a tool acts on the framework too: it writes to a stream, or queues a message. Each of these
effects is a step of the call, ahead of its result, so that replay repeats it in the same turn.
"""

import asyncio
import contextlib
import inspect
import threading
import weakref
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextvars import Context, ContextVar, copy_context
from functools import partial
from typing import Any, NamedTuple

from otel_replay._boundaries import tool
from otel_replay._boundaries.tool_context import Changes
from otel_replay._core.calls import Call
from otel_replay._run import FLOW, PROCESS, Flow, Run, ordered

# Stored on tapes, as the key that tells an effect from a result.
_EFFECT = "otel_replay.effect"

_CALL: ContextVar["ToolCall | None"] = ContextVar("otel_replay_tool_call", default=None)
_outlets: weakref.WeakKeyDictionary[Run, list[weakref.ref[Any]]] = weakref.WeakKeyDictionary()

Effect = dict[str, Any]


class Repeats(NamedTuple):
    """What a tool can do to the framework's run, by name. A sub-agent's run has another `owner`."""

    owner: object
    actions: Mapping[str, Callable[..., Any]]


def tool_did(owner: object, name: str, /, *args: Any, **kwargs: Any) -> None:
    """If a tool's body has just done this to its own run, replay does it in the tool's place."""
    call = _CALL.get()
    if call is not None and call.repeats.owner == owner:
        call.add({_EFFECT: name, "args": args, "kwargs": kwargs}, lambda: None)


async def tool_does(owner: object, name: str, action: Callable[..., Any], *args: Any) -> Any:
    """Await `action(*args)` in its turn, for an effect that wakes the rest of the run."""
    call, loop = _CALL.get(), asyncio.get_running_loop()
    # A tool that replay enters has no turns until it has ended.
    if call is None or call.repeats.owner != owner or call.loop is not loop or PROCESS.seal:
        result = await action(*args)
        tool_did(owner, name, *args)
        return result
    done = loop.create_future()

    async def act() -> None:
        try:
            settle = partial(done.set_result, await action(*args))
        except Exception as error:
            settle = partial(done.set_exception, error)
        if not done.done():
            settle()

    return await (done if call.add({_EFFECT: name, "args": args}, act) else action(*args))


def outlet(real: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that feeds a stream of the run: what a tool sends through it is replayed."""
    flow = ordered()
    if flow is None or hasattr(real, "otel_replay_outlet"):
        return real
    known = _outlets.setdefault(flow.run, [])
    name, run = f"stream {len(known)}", weakref.ref(flow.run)

    def send(*args: Any) -> None:
        call, now = _CALL.get(), partial(real, *args)
        ours = call is not None and call.flow.run is run()
        if not (call and ours and call.add({_EFFECT: name, "args": args}, now)):
            now()

    vars(send)["otel_replay_outlet"] = real
    known.append(weakref.ref(send))
    return send


class ToolCall:
    """`contexts` are objects that the tool may change."""

    def __init__(
        self,
        flow: Flow,
        name: str,
        arguments: Any,
        call_id: str | None,
        function: Any,
        contexts: Mapping[str, Any],
        repeats: Repeats | None = None,
    ) -> None:
        self.flow, self._running = flow, False
        self.repeats = repeats or Repeats(None, {})
        self._function = function
        try:
            self._changes = Changes(contexts, flow.run.owner)
        except Exception as error:
            self._changes = Changes({}, flow.run.owner)
            flow.run.note(f"The context of {name} could not be read: {type(error).__name__}.")
        call = Call("tool", name, arguments, None, call_id or "", self._changes, function)
        self._crossing = flow.run.open(flow, call)
        self._pending: deque[tuple[Effect, Callable[[], Any]]] = deque()
        self._action: Callable[[], Any] | None = None
        """What to do for the effect that was last given out, if the body ran."""
        self._outcome: tuple[Any, BaseException | None] | None = None
        self._lock = threading.RLock()
        self.loop: asyncio.AbstractEventLoop | None = None
        self._sender: asyncio.Task[None] | None = None
        self._outside = copy_context()
        self._thread = threading.get_ident()

    def run(self, body: Callable[[], Any]) -> Any:
        def live() -> Any:
            if self._outcome is None:
                with self._inside():
                    self._outcome = body(), None
            return self._next()

        try:
            while _is_effect(item := self._step(live)):
                self._perform(item)
            return item
        finally:
            self._outcome = None
            self._crossing.close()

    async def arun(self, body: Callable[[], Awaitable[Any]]) -> Any:
        self.loop = asyncio.get_running_loop()

        async def live() -> Any:
            if self._outcome is None:
                with self._inside():
                    self._outcome = await body(), None
                await self._join_sender()
            return self._next()

        try:
            while _is_effect(item := await self._astep(live)):
                if inspect.isawaitable(done := self._perform(item)):
                    await done
            return item
        finally:
            self._outcome = None
            self._crossing.close()

    @contextlib.contextmanager
    def _inside(self) -> Iterator[None]:
        covered = tool.COVERED.set(inspect.unwrap(self._function))
        token = _CALL.set(self if self.flow.mode == "ordered" else _CALL.get())
        self._running = True
        try:
            yield
        except GeneratorExit:
            raise
        except BaseException as error:
            self._outcome = None, error
        finally:
            with self._lock:
                self._running = False
            with contextlib.suppress(ValueError):  # An abandoned coroutine is being collected.
                _CALL.reset(token)
                tool.COVERED.reset(covered)

    def _step(self, live: Callable[[], Any]) -> Any:
        try:
            return self._crossing.step(live)
        finally:
            self._changes.apply()

    async def _astep(self, live: Callable[[], Awaitable[Any]]) -> Any:
        try:
            return await self._crossing.astep(live)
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

    def add(self, effect: Effect, action: Callable[[], Any]) -> bool:
        """Store the effect and call `action` in its turn. False if the tool has ended."""
        with self._lock:
            if not self._running:
                return False
            self._pending.append((effect, action))
            if PROCESS.seal is not None:
                return True  # A tool that replay enters gives its effects when it has ended.
            if self.loop is not None:
                self.loop.call_soon_threadsafe(self._start_sender, context=Context())
            elif not self.flow.run.schedule.solo and (
                threading.get_ident() == self._thread or asyncio._get_running_loop() is None
            ):
                self._outside.run(self._send_now)
        return True

    def _send_now(self) -> None:
        while self._pending:
            effect, action = self._pending.popleft()
            self._crossing.step(lambda: effect)  # noqa: B023
            try:
                action()
            finally:
                self.flow.run.schedule.release()

    def _start_sender(self) -> None:
        """A writer is a plain function, so a task waits for the turns on its behalf."""
        if self._running and self._pending and (self._sender is None or self._sender.done()):
            self._sender = asyncio.ensure_future(self._send_in_turn())

    async def _send_in_turn(self) -> None:
        for variable, value in self._outside.items():
            variable.set(value)
        FLOW.set(self.flow)
        while self._pending:
            effect, action = self._pending.popleft()
            await self._crossing.astep(lambda: _given(effect))  # noqa: B023
            if inspect.isawaitable(done := action()):
                await done

    async def _join_sender(self) -> None:
        while self._sender is not None and not self._sender.done():
            try:
                await asyncio.shield(self._sender)
            except asyncio.CancelledError as error:
                self._outcome = None, error


async def _given(effect: Effect) -> Effect:
    return effect


def _is_effect(item: Any) -> bool:
    return type(item) is dict and _EFFECT in item
