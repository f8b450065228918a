"""A run's share of one event loop, which other runs and unrelated tasks may use too."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable
from contextvars import Context
from threading import get_ident
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from otel_replay._schedule.protocol import Schedule, Wake

SPIN = 64
"""A loop that runs this many callbacks without resting is polling, and will not rest."""

STARTS: WeakKeyDictionary[asyncio.AbstractEventLoop, int] = WeakKeyDictionary()
"""How often each loop has been started, by anyone."""


def running_task() -> asyncio.Task[Any] | None:
    """Like `asyncio.current_task`, which raises in a thread without a running loop."""
    return asyncio.current_task() if asyncio._get_running_loop() else None


class Callback(asyncio.Handle):
    """A callback that the loop knows only through the lane, so a cancelled one is counted too."""

    __slots__ = ()
    _callback: Callable[..., object]
    _context: Context

    def __call__(self) -> None:
        if not self._cancelled:
            self._callback(*self._args)


class Gate(asyncio.Future[None]):
    """Holds a task until its turn. A cancellation is noted and takes effect in turn."""

    cancellation: tuple[Any, ...] | None = None

    def cancel(self, msg: Any = None) -> bool:
        if self.done():
            return False
        self.cancellation = () if msg is None else (msg,)
        return True


class Lane:
    """Counts the run's callbacks, and delivers the next wake-up when none is left."""

    def __init__(self, schedule: Schedule, loop: asyncio.AbstractEventLoop) -> None:
        self.schedule = schedule
        self.loop = loop
        self.wakes: dict[int, Wake] = {}
        self.pending = 0
        self.ran = 0
        """Callbacks since the last wake-up."""
        self.running = False
        self._stopped_at = -1
        self._poked = False

    def stop(self) -> None:
        """The run stops the loop, so its thread keeps the baton and goes on with the run's code."""
        self._stopped_at = STARTS.get(self.loop, 0)

    def wrap(self, callback: Callback) -> Callable[[], None]:
        """Count a callback that is about to be put on the loop."""
        self.pending += 1
        return lambda: self._run(callback, 1)

    def mark(self) -> None:
        """Look for the next wake-up once the running step, which is not counted, is over."""
        self.pending += 1
        self.loop.call_soon(self._run, None, 0, context=Context())

    def _run(self, callback: Callback | None, count: int) -> None:
        schedule = self.schedule
        if schedule.holder != get_ident() and not schedule.closed:
            schedule.barge()
        # Not afterwards: under nest_asyncio the loop goes on inside this very callback.
        self.pending -= 1
        self.running = True
        try:
            if callback is not None:
                callback()
        finally:
            self.running = False
            self.ran += count
            if not self.pending or self.wakes or not self.ran % SPIN:
                self.pump()

    def pump(self) -> None:
        while not (self.running or self._stopped_at == STARTS.get(self.loop, 0)):
            if self.schedule.closed:
                wake = self.wakes.pop(next(iter(self.wakes))) if self.wakes else None
            else:
                wake = self.schedule.next_on(self)
            if wake is None or wake.action is None:
                return
            self.ran = 0
            wake.action()

    def poke(self, delay: float = 0) -> None:
        """Have the loop look for a wake-up. With a delay, call it on the loop's own thread."""
        if delay and not self._poked:
            self._poked = True
            self.loop.call_later(delay, self._look_again, context=Context())
        elif not delay:
            with contextlib.suppress(RuntimeError):  # The loop is closed.
                self.loop.call_soon_threadsafe(self.pump, context=Context())

    def _look_again(self) -> None:
        self._poked = False
        self.pump()

    async def wait(self, wake: Wake) -> asyncio.CancelledError | None:
        """Wait for a turn. Gives the cancellation that came meanwhile, if one did."""
        gate = Gate(loop=self.loop)
        wake.lane, wake.action = self, lambda: gate.set_result(None)
        self.schedule.expect(wake)
        if not (self.pending or self.running):
            self.poke()
        try:
            await gate
        except asyncio.CancelledError as error:
            return error
        return None if gate.cancellation is None else asyncio.CancelledError(*gate.cancellation)
