"""One wake-up at a time, in both modes: that is what makes a race repeatable.

One thread holds the baton and runs the run's own code. It lets go when it waits at a boundary,
or when its event loop has no callback of the run left. Calls themselves still overlap.
"""

from __future__ import annotations

import asyncio
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from threading import get_ident
from typing import TYPE_CHECKING, Any

from otel_replay._schedule.activity import Patience
from otel_replay._schedule.loop_queue import Lane

if TYPE_CHECKING:
    from otel_replay._run.owner import Place

POLL = 0.002
_SLOW_POLL = 0.1

# Taken before anything is patched, since the patches lead here.
real_wait = threading.Condition.wait
real_monotonic = time.monotonic


@dataclass(slots=True, eq=False)
class Wake:
    """Something that will let a task or thread go on."""

    key: int
    what: str
    flow: int = -1
    ready: bool = True
    lane: Lane | None = None
    action: Callable[[], object] | None = None
    """What delivers it on its lane. A thread delivers its own."""
    delay: float | None = None
    """Set if time alone can end the wait."""
    timed_out: bool = False
    known: bool = False
    """The tape has its timer, so it fires only if the tape says that it did."""
    place: Place | None = None
    ends_alone: bool = False
    """It waits for threads to end, which they will even if the run is stopped."""
    hurry: Callable[[], None] | None = None
    """Makes room for a job that waits for a worker."""


class Schedule(ABC):
    _keeps_baton = False
    """A lone thread need not let go, unless an idle run must be told from a busy one."""

    def __init__(self) -> None:
        self.changed = threading.Condition(threading.RLock())
        self.holder: int | None = get_ident()
        self.holder_task = threading.get_native_id()
        self.loose: set[int] = set()
        """Threads that lost the baton while they were still running."""
        self.lanes: dict[asyncio.AbstractEventLoop, Lane] = {}
        self.waiting: dict[int, Wake] = {}
        self.starting: set[int] = set()
        """Threads that are starting another. That is no reason to take the baton from them."""
        self.solo = True
        """Only one thread has taken part so far."""
        self.closed = False
        self._patience: Patience | None = None

    @abstractmethod
    def wait_for(self, wake: Wake, live: Callable[[float | None], bool]) -> bool:
        """Block this thread. `live(timeout)` really waits, and is False if time ran out."""

    @abstractmethod
    def takes_at_once(self, lock: Any) -> bool:
        """Acquire a native lock if that needs no turn."""

    @abstractmethod
    def wait_for_lock(self, wake: Wake, lock: Any, timeout: float) -> bool: ...

    @abstractmethod
    def set_alarm(self, lane: Lane, wake: Wake, when: float) -> Callable[[], None]:
        """Arrange for a timer's wake-up, and give the way to call it off."""

    @abstractmethod
    def sleep_unordered(self, delay: float) -> float:
        """How long a sleep inside a tool really takes."""

    @abstractmethod
    def cancel_from_outside(
        self, lane: Lane, keys: Callable[[], int], cancel: Callable[[], object]
    ) -> Callable[[], None]:
        """Prepare for the entry's task being cancelled. Gives what to call when it is."""

    @abstractmethod
    def _may_go(self, wake: Wake, free: bool) -> bool: ...

    @abstractmethod
    def _went(self, wake: Wake, stolen: bool) -> None: ...

    @abstractmethod
    def _due(self, lane: Lane) -> Wake | None:
        """The wake-up that a lane should try next."""

    def _may_steal(self, wake: Wake) -> bool:
        """Whether this wake-up may take the baton from a holder that is slow to let go."""
        return True

    def lane(self, loop: asyncio.AbstractEventLoop) -> Lane:
        return self.lanes.get(loop) or self.lanes.setdefault(loop, Lane(self, loop))

    def share(self) -> None:
        """Another thread is about to take part, so the baton has to be let go from now on."""
        self.solo = False
        lane = self.lanes.get(asyncio._get_running_loop())  # type: ignore[arg-type]
        if lane is not None and not (lane.pending or lane.running):
            lane.mark()

    def expect(self, wake: Wake) -> None:
        """Announce a wake-up before letting go of the baton, so that it is never missed."""
        with self.changed:
            self.waiting[wake.key] = wake
            if wake.lane is not None:
                wake.lane.wakes[wake.key] = wake

    def withdraw(self, wake: Wake) -> None:
        with self.changed:
            self.waiting.pop(wake.key, None)
            if wake.lane is not None:
                wake.lane.wakes.pop(wake.key, None)

    def release(self, pumping: Lane | None = None) -> None:
        me = get_ident()
        with self.changed:
            if self.holder == me:
                self.holder = None
            elif me not in self.loose:
                return  # Two idle loops would otherwise wake each other for ever.
            self.loose.discard(me)
            if self.holder is None:
                self._announce(pumping)

    def _announce(self, pumping: Lane | None = None) -> None:
        self.changed.notify_all()
        for lane in list(self.lanes.values()):
            if lane.wakes and lane is not pumping:
                lane.poke()

    def take(self, wake: Wake, obsolete: Callable[[], bool] = bool) -> bool:
        """Wait for this thread's turn. False if it became obsolete first, and none was taken."""
        if self.closed:
            return True
        with self.changed:
            wake.ready = True
            while not obsolete():
                if self.claim(wake):
                    return True
                if self.holder == get_ident():
                    self.release()
                real_wait(self.changed, POLL if self._may_steal(wake) else _SLOW_POLL)
            self.withdraw(wake)
            return False

    def claim(self, wake: Wake, force: bool = False) -> bool:
        """Take the baton if it is this wake-up's turn. The caller holds `changed`."""
        if self.closed:
            self.withdraw(wake)
            return True
        me = get_ident()
        free = self.holder is None or self.holder == me
        if not (force or self._may_go(wake, free)):
            return False
        if not free and self.holder is not None:
            self.solo = False
            self.loose.add(self.holder)
        self._hold()
        self._went(wake, not free)
        self.withdraw(wake)
        return True

    def _hold(self) -> None:
        self.holder, self.holder_task = get_ident(), threading.get_native_id()
        self._patience = None

    def barge(self) -> None:
        """This thread was woken by something outside the run, and runs without a turn."""
        with self.changed:
            if self.holder is None:
                self._hold()
            else:
                self.loose.add(get_ident())

    def next_on(self, lane: Lane) -> Wake | None:
        with self.changed:
            if not lane.pending and not (self.solo and self._keeps_baton):
                self.release(lane)
            wake = self._due(lane)
            if wake is None:
                return None
            if self.claim(wake):
                return wake
            if self.holder is not None:
                lane.poke(POLL if self._may_steal(wake) else _SLOW_POLL)
            return None

    def out_of_patience(self) -> bool:
        self._patience = self._patience or Patience(self.holder_task)
        return self._patience.spent(excused=self.holder in self.starting)

    def close(self) -> None:
        """The run is over: whatever still waits goes on as if it had never been recorded."""
        with self.changed:
            self.closed = True
            self._announce()
