"""A replay never hangs: this thread notices when nothing moves, and gets the entry out."""

import asyncio
import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import Context
from typing import Any

from otel_replay._run import Unwind
from otel_replay._run.debugger import any_thread_paused
from otel_replay._schedule.activity import activity, waits_for_input
from otel_replay._schedule.order import is_call
from otel_replay._schedule.steering import Steering

_TICK = 0.02
_LOOKS_IN_A_TICK = 20
_LOOKS_WHILE_BLOCKED = 3
_MOST_CPU = 0.25
_OVERDUE = 0.1
_UNSEEN_WAIT = 0.5
_STALL_ON_A_CALL = 1.0
_STALL = 5.0
_STALL_ON_INPUT = 30.0
_BUSY_THREAD_YIELDS = 10.0
# Other threads that compute may be about to answer, so time counts for less while they do.
_WHILE_BUSY = 1 / 15
_INTERRUPT = getattr(signal, "SIGURG", None)


def can_interrupt_here() -> bool:
    if threading.get_ident.__module__ != "_thread":
        return False  # Under gevent an id names a greenlet, to which no signal can be sent.
    return _INTERRUPT is not None and threading.current_thread() is threading.main_thread()


class Watchdog:
    """It counts ticks, not time, so a suspended process is never taken for a stalled one."""

    def __init__(self, schedule: Steering, stalled: Callable[[], None]) -> None:
        self._schedule, self._dispatcher, self._stalled = schedule, schedule.dispatcher, stalled
        self.gave_up = threading.Event()
        """The entry is stuck where nothing can reach it."""
        self._over = threading.Event()
        self._interrupts = False
        self._mark: Any = None
        self._quiet = self._busy = self._unwinding = 0.0
        self._cpu = (0.0, 0.0)
        self._looked_at: Any = None
        self._first_cpu = self._last_cpu = 0.0
        self._looks_blocked = 0

    @contextlib.contextmanager
    def watching(self, interrupts: bool) -> Iterator[None]:
        self._interrupts = interrupts
        if self._interrupts and _INTERRUPT:
            previous = signal.signal(_INTERRUPT, self._interrupted)
        thread = threading.Thread(target=self._watch, name="otel-replay watchdog", daemon=True)
        Context().run(thread.start)
        try:
            yield
        finally:
            self._over.set()
            Context().run(thread.join)
            if self._interrupts and _INTERRUPT:
                signal.signal(_INTERRUPT, previous)

    def _interrupted(self, *_: object) -> None:
        if self._unwinding and not self._over.is_set():
            raise Unwind

    def _watch(self) -> None:
        while not self._sleep_for_a_tick():
            suspicious = self._schedule.closed or self._quiet + self._busy > _OVERDUE / 2
            if suspicious and any_thread_paused():
                self._quiet = self._busy = 0.0
            elif self._schedule.closed:
                self._unwind()
            else:
                self._tick()

    def _sleep_for_a_tick(self) -> bool:
        """Threads outside the run tell nobody when a wait is over, so we look often."""
        looks = (
            _LOOKS_IN_A_TICK
            if self._dispatcher.has_turns_of_threads and self._quiet < _OVERDUE
            else 1
        )
        for _ in range(looks):
            if self._over.wait(_TICK / looks):
                return True
            self._look()
        return False

    def _look(self) -> None:
        """Take the turn from a thread that blocks unseen, if the tape says that others ran then."""
        dispatcher, thread = self._dispatcher, self._dispatcher.running
        if thread is None or not self._schedule.may_take_from(thread):
            return dispatcher.advance()
        runnable, cpu = activity(dispatcher.native_ids.get(thread, 0))
        if (stretch := (thread, dispatcher.progress)) != self._looked_at:
            self._looked_at, self._first_cpu, self._looks_blocked = stretch, cpu, 0
        self._looks_blocked = 0 if runnable or cpu != self._last_cpu else self._looks_blocked + 1
        self._last_cpu = cpu
        stuck = self._looks_blocked >= _LOOKS_WHILE_BLOCKED or cpu - self._first_cpu >= _MOST_CPU
        if stuck and not any_thread_paused():
            dispatcher.take_from(thread, stretch[1])
        return None

    def _tick(self) -> None:
        dispatcher = self._dispatcher
        running, progress = dispatcher.running, dispatcher.progress
        at_work = [
            dispatcher.native_ids.get(each, 0) for each in [running, *dispatcher.loose] if each
        ]
        states = [activity(native_id) for native_id in at_work]
        cpu, (own_before, before) = time.process_time(), self._cpu
        self._cpu = sum(used for _, used in states), cpu
        if (mark := (progress, running, dispatcher.started)) != self._mark:
            self._mark, self._quiet, self._busy = mark, 0.0, 0.0
            return
        if any(runnable for runnable, _ in states) or self._cpu[0] - own_before > _TICK / 4:
            self._quiet, self._busy = 0.0, self._busy + _TICK
        else:
            slow = (
                dispatcher.unordered
                or cpu - before > _TICK / 2
                or _others_can_run(dispatcher.paused)
            )
            self._quiet += _TICK * (_WHILE_BUSY if slow else 1)
        reading = self._quiet > 0 and any(map(waits_for_input, at_work))
        late = self._quiet > (_UNSEEN_WAIT if at_work else _OVERDUE) and not reading
        if late or self._busy > _BUSY_THREAD_YIELDS:
            dispatcher.give_up_waiting(running, progress)
        if self._quiet > (_STALL_ON_INPUT if reading else self._stall_limit()):
            self._stalled()

    def _stall_limit(self) -> float:
        dispatcher, head = self._dispatcher, self._dispatcher.order.head()
        on_a_call = dispatcher.running is None and head is not None and is_call(head.key)
        return _STALL_ON_A_CALL if on_a_call and not dispatcher.something_is_coming() else _STALL

    def _unwind(self) -> None:
        """The run is over, but the entry has not returned: push harder with each step."""
        self._unwinding += 1
        if self._unwinding % 10 == 0:
            for loop in list(self._schedule.queues):
                if getattr(loop, "_thread_id", self._schedule.root) == self._schedule.root:
                    with contextlib.suppress(RuntimeError):
                        loop.call_soon_threadsafe(_cancel_tasks, context=Context())
        if self._unwinding % 50 == 0:
            if self._interrupts and _INTERRUPT:
                signal.pthread_kill(self._schedule.root, _INTERRUPT)
            else:
                self.gave_up.set()


def _others_can_run(paused: set[int]) -> bool:
    """On a loaded machine a thread may be about to answer, though it gets little time."""
    others = (each for each in threading.enumerate() if each.ident not in paused)
    return any(activity(each.native_id)[0] for each in others if each.native_id)


def _cancel_tasks() -> None:
    for task in asyncio.all_tasks():
        task.cancel()
