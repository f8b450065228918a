"""Wake-ups go in recorded order, and no timer waits for real time.

Only a call's turns are binding. A warm and a cold process start different threads and set
different timers inside libraries, so any other wake-up may be missing from the tape or the replay.
"""

import asyncio
import math
import sys
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from otel_replay._core.tape import FIRST_WAKE_KEY, Event, Tape, Turn
from otel_replay._run import Unwind
from otel_replay._run.debugger import at_prompt
from otel_replay._schedule.loop_queue import SPIN, Lane
from otel_replay._schedule.protocol import Schedule, Wake, real_wait

_SPIN_SLACK = 2000
_ENDLESS_SPIN = 8000
_MOST_UNKNOWN_TIMERS = 1000
_LOOK_AGAIN = 0.03


class Listener(Protocol):
    @property
    def failed(self) -> bool: ...
    def reordered(self, early: Wake, before: Event) -> None: ...
    def timeout_changed(self, wake: Wake, recorded: float) -> None: ...
    def cannot_move(self) -> None: ...


class ReplaySchedule(Schedule):
    def __init__(self, tape: Tape, listener: Listener) -> None:
        super().__init__()
        self.root = threading.get_ident()
        self.progress = 0
        self.overdue = False
        """Nothing has moved for a while, so whatever was on its way is not coming."""
        self.skipped_time = 0.0
        self.entered = 0
        """Tools whose bodies are running."""
        self._tape, self._listener = tape, listener
        # The tape does not count the callbacks after its last turn, but none takes under 1 µs.
        self._most_callbacks = tape.outcome.at_ms * 1000 if tape.outcome else 0
        self._at = 0
        self._done = bytearray(len(tape.turns))
        self._left: dict[int, deque[int]] = {}
        for index, turn in enumerate(tape.turns):
            self._left.setdefault(turn.key, deque()).append(index)
        self._skipped: dict[int, Turn] = {}
        self._chosen: Wake | None = None
        self._unknown_timers = 0
        self._expects_cancels = self._spinning = False

    def begin_here(self) -> None:
        self.root = threading.get_ident()
        self._hold()

    def head(self) -> Turn | None:
        while self._at < len(self._done) and self._done[self._at]:
            self._at += 1
        return self._tape.turns[self._at] if self._at < len(self._done) else None

    def turns_left(self, key: int) -> int:
        return len(self._left.get(key, ()))

    def _turn_of(self, key: int) -> Turn | None:
        left = self._left.get(key)
        return self._tape.turns[left[0]] if left else self._skipped.get(key)

    def _tick_off(self, key: int) -> None:
        if left := self._left.get(key):
            self._done[left.popleft()] = 1
            self._unknown_timers = 0

    def forget(self, key: int) -> None:
        """The rest of this call's turns will not be taken."""
        with self.changed:
            while self.turns_left(key):
                self._tick_off(key)

    def wait_for(self, wake: Wake, live: Callable[[float | None], bool]) -> bool:
        if at_prompt(sys._getframe(1)):  # A debugger waits for its user.
            return live(wake.delay)
        turn = self._turn_of(wake.key)
        only_time = wake.ready and wake.delay is not None
        if turn and turn.timeout is not None and wake.delay is not None:
            # It is what was left of a timeout, which a race for the queue can shift a little.
            same = math.isclose(turn.timeout, wake.delay, rel_tol=0.05)
            if not same and wake.place and wake.place.role == "app":
                self._listener.timeout_changed(wake, turn.timeout)
            wake.timed_out = True
        wake.ready = wake.timed_out or (wake.ready and not only_time)
        self.expect(wake)
        self.release()
        came = wake.ready and not wake.timed_out
        while not (came or wake.timed_out or self.closed):
            if only_time:
                with self.changed:
                    if not (wake.timed_out or self.closed):
                        real_wait(self.changed, _LOOK_AGAIN)
            else:
                came = live(_LOOK_AGAIN)
        self.take(wake)
        if not self.closed:
            return came
        worker = threading.current_thread().daemon and threading.get_ident() != self.root
        if only_time or not (came or worker or wake.ends_alone):
            raise Unwind
        return came or live(wake.delay)  # A long-lived worker goes on waiting, apart from the run.

    def takes_at_once(self, lock: Any) -> bool:
        return False  # Whoever held it in the recording may be absent now, so the tape decides.

    def wait_for_lock(self, wake: Wake, lock: Any, timeout: float) -> bool:
        in_time = not self.turns_left(wake.key) or self.wait_for(wake, lambda _: True)
        return in_time and bool(lock.acquire(True, timeout))

    def sleep_unordered(self, delay: float) -> float:
        return 0

    def set_alarm(self, lane: Lane, wake: Wake, when: float) -> Callable[[], None]:
        wake.ready = self._turn_of(wake.key) is not None
        self.expect(wake)
        return lambda: self.withdraw(wake)

    def cancel_from_outside(
        self, lane: Lane, keys: Callable[[], int], cancel: Callable[[], object]
    ) -> Callable[[], None]:
        while not self._expects_cancels and self.turns_left(key := keys()):
            self.expect(Wake(key, "its cancellation", lane=lane, action=cancel))
        self._expects_cancels = True
        return lambda: None

    def _off_tape(self, wake: Wake) -> bool:
        return wake.key >= FIRST_WAKE_KEY and not self._left.get(wake.key)

    def _is_next(self, wake: Wake) -> bool:
        if self._chosen is not None:
            return wake is self._chosen
        head = self.head()
        if head is not None and head.key == wake.key:
            return wake.ready
        # What the tape does not know goes only when what it knows cannot.
        expected = head and self.waiting.get(head.key)
        held_up = not expected or (self.overdue and not expected.ready)
        return wake.ready and held_up and self._off_tape(wake)

    def _may_go(self, wake: Wake, free: bool) -> bool:
        if not self._is_next(wake):
            return False
        return free or self._spinning or (self._may_steal(wake) and self.out_of_patience())

    def _may_steal(self, wake: Wake) -> bool:
        turn = self._turn_of(wake.key)
        return turn is not None and turn.stolen

    def _went(self, wake: Wake, stolen: bool) -> None:
        self._tick_off(wake.key)
        self._chosen = None
        self.progress += 1
        self.overdue = self._spinning = False
        if (head := self.head()) and head.stolen:  # It will not wait for the baton to be let go.
            super()._announce(wake.lane)

    def _due(self, lane: Lane) -> Wake | None:
        head = self.head()
        position = (head and head.after) or 0
        if lane.pending and lane.ran > position + _SPIN_SLACK and lane.ran % SPIN == 0:
            self._spinning = True  # The loop polls for something, and will never let go.
            self._announce(lane)
            endless = _ENDLESS_SPIN * (30 if self.something_is_coming() else 1)
            if lane.ran > (position if head else self._most_callbacks) + endless:
                self._listener.cannot_move()
        elif lane.pending and not (head and head.after is not None and lane.ran >= head.after):
            return None
        first = self._chosen or (head and lane.wakes.get(head.key))
        if first is not None and first.lane is lane and self._is_next(first):
            return first
        if lane.pending and lane.ran <= position + _SPIN_SLACK:
            return None
        return next((wake for wake in lane.wakes.values() if self._is_next(wake)), None)

    def _announce(self, pumping: Lane | None = None) -> None:
        if not self.closed:
            self._settle()
        super()._announce(pumping)

    def nudge(self) -> None:
        """The watchdog has seen nothing move."""
        with self.changed:
            self.overdue = True
            head = self.head()
            if head and (wake := self.waiting.get(head.key)) and wake.hurry and not wake.ready:
                wake.hurry()
            if self.holder is not None:  # Most likely it waits for a lock that we cannot see.
                self.loose.add(self.holder)
                self.holder = None
            self._announce()

    def _settle(self) -> None:
        """If the next recorded wake-up has no taker, find what may go in its place."""
        while self._chosen is None:
            head = self.head()
            if head is not None and head.key in self.waiting:
                return
            if not self.overdue and self.something_is_coming():
                return
            if head is None or head.key < FIRST_WAKE_KEY:
                self._chosen = self._out_of_order(head) or self._unknown_timer()
                if self._chosen is None and head is None and self._tape.cut:
                    self._listener.cannot_move()
                return
            self._skipped[head.key] = head
            self._tick_off(head.key)

    def something_is_coming(self) -> bool:
        return bool(self.loose or self.entered) or any(
            self._off_tape(wake) and (wake.ready or wake.place is not None or wake.delay is None)
            for wake in list(self.waiting.values())
        )

    def _out_of_order(self, head: Turn | None) -> Wake | None:
        """One flow may make its own calls in another order: each still gets its own answer.

        So may threads that won a plain lock in another order. The outcome then decides.
        """
        if head is None:
            return None
        event = self._tape.events[head.key - 1]
        any_flow = self.overdue and bool(self.loose)
        able = [
            wake
            for wake in list(self.waiting.values())
            if wake.ready and self.turns_left(wake.key) and (any_flow or wake.flow == event.flow)
        ]
        wake = min(able, key=lambda wake: self._left[wake.key][0], default=None)
        if wake is not None:
            self._listener.reordered(wake, event)
        return wake

    def _unknown_timer(self) -> Wake | None:
        timers = [
            wake
            for wake in list(self.waiting.values())
            if wake.delay is not None and not wake.known and self._off_tape(wake)
        ]
        if not timers or self._unknown_timers >= _MOST_UNKNOWN_TIMERS:
            return None
        wake = min(timers, key=lambda wake: wake.delay or 0)
        wake.ready = wake.timed_out = True
        self._unknown_timers += 1
        self.skipped_time += wake.delay or 0
        return wake

    def close(self) -> None:
        """The entry's own loop drops its timers. Others fire, so that their threads can end."""
        ending = None if self._listener.failed else asyncio._get_running_loop()
        with self.changed:
            for wake in list(self.waiting.values()):
                if wake.delay is not None and wake.lane and wake.lane.loop is ending:
                    self.withdraw(wake)
            super().close()
