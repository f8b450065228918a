"""On replay, a run's callbacks wait in a queue of their own, which its event loop works off."""

from __future__ import annotations

import asyncio
import contextlib
import threading
from collections import deque
from collections.abc import Callable
from contextvars import Context
from functools import partial
from typing import TYPE_CHECKING, Any

from otel_replay._schedule.parking import stop_parking

if TYPE_CHECKING:
    from otel_replay._schedule.dispatcher import Dispatcher
    from otel_replay._schedule.protocol import Wake


class Gate(asyncio.Future[None]):
    """Holds a task until its turn. A cancellation is noted, and takes effect in turn."""

    cancellation: tuple[Any, ...] | None = None
    cancels_left = 1
    """A call that cleans up after one cancellation can be cancelled again meanwhile."""
    _wake_task: Callable[[], object] | None = None

    def cancel(self, msg: Any = None) -> bool:
        if self.done():
            return False
        self.cancellation = () if msg is None else (msg,)
        self.cancels_left -= 1
        return True

    def done(self) -> bool:
        """A cancelled future is done, and AnyIO does not cancel the task that waits for one."""
        return self.cancels_left <= 0 or super().done()

    def add_done_callback(self, fn: Any, /, *, context: Context | None = None) -> None:
        self._wake_task = partial((context or Context()).run, fn, self)

    def open(self) -> None:
        """Run the task now, ahead of whatever else is ready."""
        self.set_result(None)
        wake_task, self._wake_task = self._wake_task, None
        if wake_task:
            wake_task()


class Timer(asyncio.TimerHandle):
    """One that the loop does not know, since only the tape can fire it."""

    __slots__ = ("call_off",)
    call_off: Callable[[], None]

    def cancel(self) -> None:
        if not self.cancelled():
            self.call_off()
            asyncio.Handle.cancel(self)


class LoopQueue:
    def __init__(
        self,
        dispatcher: Dispatcher,
        loop: asyncio.AbstractEventLoop,
        prepare_to_park: Callable[[], None],
    ) -> None:
        self.loop, self._prepare_to_park = loop, prepare_to_park
        self.callbacks: deque[asyncio.Handle] = deque()
        self.handed: deque[tuple[Wake, int | None]] = deque()
        """The wake-up whose turn has come, with that turn's index."""
        self.standing: Wake | None = None
        """What it waits with while it has callbacks and no turn."""
        self.stop_key = 0
        self._dispatcher = dispatcher
        self._thread = 0
        self._armed = self._stopping = self._halted = False

    def is_free(self, paused: set[int]) -> bool:
        return self.loop.is_running() and not self._stopping and self._thread not in paused

    def add(self, handle: asyncio.Handle) -> None:
        self.callbacks.append(handle)
        self.arm()

    def hand(self, wake: Wake, index: int | None) -> None:
        self.handed.append((wake, index))
        self.arm()

    def arm(self) -> None:
        """Have the loop come here once more."""
        if asyncio._get_running_loop() is not self.loop:
            with contextlib.suppress(RuntimeError):  # The loop is closed.
                self.loop.call_soon_threadsafe(self._work, context=Context())
        elif not self._armed:
            self._armed, self._thread = True, threading.get_ident()
            self.loop.call_soon(self._work, context=Context())

    def start(self, stop_key: int) -> None:
        self.stop_key, self._thread = stop_key, threading.get_ident()
        self._stopping = self._halted = False
        self.arm()

    def stop(self, live: Callable[[], object], halts: bool) -> None:
        """Its thread keeps the turn, and goes on with the code that ran the loop."""
        self._stopping, self._halted = True, halts
        live()

    def stopped(self) -> None:
        """Whoever runs the loop next may be outside the run, and must not find it halted."""
        self.stop_key, self._stopping, self._halted = 0, False, False
        if self.callbacks:
            self.arm()

    async def wait(self, wake: Wake) -> asyncio.CancelledError | None:
        """Wait for a turn. Gives the cancellation that came meanwhile, if one did."""
        if self._dispatcher.goes_at_once(wake.key):
            stop_parking()
            self._prepare_to_park()
            return None
        gate = Gate(loop=self.loop)
        turn = self._dispatcher.order.turn_of(wake.key)
        gate.cancels_left = 0 if turn and turn.how == "spared" else wake.cancels
        wake.queue, wake.action = self, gate.open
        self._dispatcher.expect(wake)
        self.arm()
        try:
            await gate
        except asyncio.CancelledError as error:
            return error
        return None if gate.cancellation is None else asyncio.CancelledError(*gate.cancellation)

    def _work(self) -> None:
        """As one turn of the real loop, it runs no more callbacks than are ready now."""
        self._armed, self._thread = False, threading.get_ident()
        dispatcher = self._dispatcher
        for _ in range(len(self.callbacks)):
            self._take_turns()
            may_go_on = dispatcher.closed or dispatcher.running == self._thread
            if self._halted or not (self.callbacks and may_go_on):
                return
            self.arm()  # First, since under nest_asyncio the loop goes on inside the callback.
            self._start_callback(self.callbacks.popleft())
        self._take_turns()
        if self.callbacks and (dispatcher.closed or dispatcher.running == self._thread):
            self.arm()

    def _start_callback(self, handle: asyncio.Handle) -> None:
        if not handle.cancelled():
            if not self._dispatcher.closed:
                self._dispatcher.count_callback()
            self._deliver_now(handle._run)

    def _take_turns(self) -> None:
        stop_parking()
        while not self._stopping and (wake := self._dispatcher.next_for(self)):
            if wake.action:
                self.arm()
                self._deliver(wake, wake.action)

    def _deliver(self, wake: Wake, action: Callable[[], object]) -> None:
        self._deliver_now(action)

    def _deliver_now(self, action: Callable[[], object]) -> None:
        self._prepare_to_park()
        try:
            action()
        finally:
            stop_parking()
