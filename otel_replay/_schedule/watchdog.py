"""A replay never hangs: this thread notices when nothing moves, and gets the entry out."""

import asyncio
import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import Context
from pathlib import Path
from typing import Any

from otel_replay._core.tape import FIRST_WAKE_KEY
from otel_replay._run import Unwind
from otel_replay._run.debugger import any_thread_paused
from otel_replay._schedule.activity import activity
from otel_replay._schedule.steering import ReplaySchedule

_TICK = 0.02
_OVERDUE = 0.3
_STALL_ON_A_CALL = 1.0
_STALL = 5.0
_STALL_ON_INPUT = 30.0
_BUSY_HOLDER_YIELDS = 10.0
# Other threads that compute may be about to answer, so time counts for less while they do.
_WHILE_BUSY = 1 / 15
_INTERRUPT = getattr(signal, "SIGURG", None)


def can_interrupt_here() -> bool:
    return _INTERRUPT is not None and threading.current_thread() is threading.main_thread()


class Watchdog:
    """It counts ticks, not time, so a suspended process is never taken for a stalled one."""

    def __init__(self, schedule: ReplaySchedule, stalled: Callable[[], None]) -> None:
        self._schedule, self._stalled = schedule, stalled
        self.gave_up = threading.Event()
        """The entry is stuck where nothing can reach it."""
        self._over = threading.Event()
        self._interrupts = False
        self._mark: Any = None
        self._quiet = self._busy = self._unwinding = 0.0
        self._cpu = (0.0, 0.0)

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
        while not self._over.wait(_TICK):
            suspicious = self._schedule.closed or self._quiet + self._busy > _OVERDUE / 2
            if suspicious and any_thread_paused():
                self._quiet = self._busy = 0.0
            elif self._schedule.closed:
                self._unwind()
            else:
                self._tick()

    def _tick(self) -> None:
        schedule = self._schedule
        holder = schedule.holder
        mark = schedule.progress, holder, [lane.ran for lane in list(schedule.lanes.values())]
        runnable, own_cpu = activity(schedule.holder_task)
        cpu, (own_before, before) = time.process_time(), self._cpu
        self._cpu = own_cpu, cpu
        if mark != self._mark:
            self._mark, self._quiet, self._busy = mark, 0.0, 0.0
            return
        if holder is not None and (runnable or own_cpu - own_before > _TICK / 4):
            self._quiet, self._busy = 0.0, self._busy + _TICK
        else:
            slow = schedule.entered or cpu - before > _TICK / 2 or _others_can_run()
            self._quiet += _TICK * (_WHILE_BUSY if slow else 1)
        reading = holder is not None and self._quiet > 0 and _waits_for_input(schedule.holder_task)
        if (self._quiet > _OVERDUE and not reading) or self._busy > _BUSY_HOLDER_YIELDS:
            schedule.nudge()
        if self._quiet > (_STALL_ON_INPUT if reading else self._stall_limit()):
            self._stalled()

    def _stall_limit(self) -> float:
        schedule, head = self._schedule, self._schedule.head()
        on_a_call = schedule.holder is None and head is not None and head.key < FIRST_WAKE_KEY
        return _STALL_ON_A_CALL if on_a_call and not schedule.something_is_coming() else _STALL

    def _unwind(self) -> None:
        """The run is over, but the entry has not returned: push harder with each step."""
        self._unwinding += 1
        if self._unwinding % 10 == 0:
            for loop in list(self._schedule.lanes):
                if getattr(loop, "_thread_id", self._schedule.root) == self._schedule.root:
                    with contextlib.suppress(RuntimeError):
                        loop.call_soon_threadsafe(_cancel_tasks, context=Context())
        if self._unwinding % 50 == 0:
            if self._interrupts and _INTERRUPT:
                signal.pthread_kill(self._schedule.root, _INTERRUPT)
            else:
                self.gave_up.set()


def _waits_for_input(task: int) -> bool:
    """Whether a thread waits on a file or a terminal, not on another thread. Only Linux tells."""
    try:
        call = Path(f"/proc/self/task/{task}/wchan").read_text()
    except OSError:
        return False
    return call not in ("", "0") and "futex" not in call


def _others_can_run() -> bool:
    """On a loaded machine a thread may be about to answer, though it gets little time."""
    others = (each for each in threading.enumerate() if each is not threading.current_thread())
    return any(activity(each.native_id)[0] for each in others if each.native_id)


def _cancel_tasks() -> None:
    for task in asyncio.all_tasks():
        task.cancel()
