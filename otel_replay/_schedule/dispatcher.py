"""On replay, one thread runs at a time. This decides which goes on next."""

from __future__ import annotations

import _thread
import itertools
import threading
from typing import TYPE_CHECKING, Any, Protocol

from otel_replay._core.tape import MOST_UNCOUNTED, Event, Tape, Turn
from otel_replay._schedule.activity import activity, nap
from otel_replay._schedule.order import Order, is_call
from otel_replay._schedule.protocol import Ready, Wake, never

if TYPE_CHECKING:
    from otel_replay._schedule.loop_queue import LoopQueue

# A loop that runs this many callbacks where the tape says "idle" polls, and will never be idle.
_POLLING = 3 * MOST_UNCOUNTED
_ENDLESS = 8000
_NAP, _NAPS, _NAPS_BESIDE_WORK = 0.01, 100, 500
_MOST_UNKNOWN_TIMERS = 1000
_MOST_HURRIES = 3
_LOOK_AGAIN = 0.05
_HANDED_OVER = -1
"""The turn is given, but the entry or the event loop has yet to take it up."""


class Listener(Protocol):
    @property
    def failed(self) -> bool: ...
    def reordered(self, early: Wake, before: Event) -> None: ...
    def timeout_changed(self, wake: Wake, recorded: float | None, holds: Ready | None) -> None: ...
    def cannot_move(self) -> None: ...


class Dispatcher:
    def __init__(self, tape: Tape, listener: Listener) -> None:
        self.order = Order(tape.turns)
        self.lock = _thread.RLock()
        self.closed = False
        self.running: int | None = _HANDED_OVER
        """The thread whose turn it is."""
        self.loose: set[int] = set()
        """Threads that lost their turn while they blocked or computed where we cannot see."""
        self.native_ids: dict[int, int] = {}
        self.waiting: dict[int, Wake] = {}
        self.paused: set[int] = set()
        self.unordered = 0
        """How much of the user's code runs apart from the order, such as an entered tool."""
        self.overdue = False
        """Nothing has moved for a while, so whatever was on its way is not coming."""
        self.has_turns_of_threads = False
        self.progress = 0
        self.skipped_time = 0.0
        self.started = 0
        """Callbacks since the last turn."""
        self._tape, self._listener = tape, listener
        self._signals: dict[Wake, tuple[int, Any]] = {}
        self._last_turn_of: dict[int, int] = {}
        self._reads: dict[int, int] = {}
        self._allowed: int | None = None
        self._in_vain = self._naps = self._unknown_timers = self._hurried = 0
        self._spare_keys = itertools.count(2**50)

    def begin_here(self) -> None:
        self._run_here(-1)

    def _run_here(self, index: int | None) -> None:
        self.running = me = threading.get_ident()
        self.native_ids[me] = threading.get_native_id()
        self.loose.discard(me)
        self._enter(me, index)

    def _enter(self, thread: int, index: int | None) -> None:
        self.started = 0
        if index is not None:
            self._last_turn_of[thread] = index
            if index < 0 or self.order.turns[index].key >= 0:
                self._reads[thread] = 0
            self._allowed = self.order.callbacks_after(index)
        else:  # The counts say nothing here, so look at the tape again after each callback.
            head = self.order.head()
            self._allowed = 1 if self._in_vain > _POLLING or (head and head.after) else None

    def count_read(self) -> None:
        self._reads[threading.get_ident()] = self.reads() + 1

    def reads(self) -> int:
        """How many this thread has made since it was last woken."""
        return self._reads.get(threading.get_ident(), 0)

    def is_in_last_callback(self) -> bool:
        """No more of them start before the next turn."""
        return self.started >= (self._allowed or 0)

    def spare_key(self) -> int:
        """For a wake-up that cannot be on the tape."""
        return next(self._spare_keys)

    def resumes(self, thread: int | None = None) -> list[Turn]:
        index = self._last_turn_of.get(thread or threading.get_ident())
        return [] if index is None else self.order.resumes_after(index)

    def expect(self, wake: Wake) -> None:
        with self.lock:
            if not self.closed:
                self.waiting[wake.key] = wake
                self.overdue &= wake.ready is never
            elif wake.queue:
                wake.queue.hand(wake, None)
            self.advance()

    def withdraw(self, wake: Wake) -> None:
        with self.lock:
            if self.waiting.get(wake.key) is wake:
                del self.waiting[wake.key]

    def forget(self, key: int) -> None:
        """The rest of this call's turns will not be taken."""
        with self.lock:
            while self.order.take(key) is not None:
                pass

    def let_go(self) -> None:
        """This thread runs none of the run's code for now."""
        with self.lock:
            self.loose.discard(me := threading.get_ident())
            if self.running == me:
                self.running = None
            self.advance()

    def pause(self, wake: Wake) -> bool:
        """Block this thread until its turn. False if it became obsolete first."""
        # Looked up now, so that under gevent it is a lock that lets other greenlets run.
        me, signal = threading.get_ident(), _thread.allocate_lock()
        signal.acquire()
        try:
            with self.lock:
                if self.closed:
                    return True
                self._signals[wake] = me, signal
                self.has_turns_of_threads |= len(self.native_ids) > 1 or not is_call(wake.key)
                self.native_ids[me] = threading.get_native_id()
                self.paused.add(me)
                self.overdue &= wake.delay is not None
                self.waiting[wake.key] = wake
                self.let_go()
            while not signal.acquire(True, _LOOK_AGAIN * (10 if wake.obsolete is never else 1)):
                with self.lock:
                    if wake in self._signals and self._is_obsolete(wake):
                        return False
            return True
        finally:
            with self.lock:
                self.paused.discard(me)
                self._signals.pop(wake, None)
                self.withdraw(wake)

    def _is_obsolete(self, wake: Wake) -> bool:
        return not self.order.comes(wake.key) and wake.obsolete()

    def goes_at_once(self, key: int) -> bool:
        """Take the turn of a call that did not suspend its task, if it is the next."""
        with self.lock:
            head, me = self.order.head(), threading.get_ident()
            goes = head and head.key == key and head.how == "at once" and self.running == me
            if goes:
                self._enter(me, self._take(key))
            return bool(goes)

    def next_for(self, queue: LoopQueue) -> Wake | None:
        """Between two callbacks. With None, the loop may go on if it is still `running`."""
        with self.lock:
            me = threading.get_ident()
            if not queue.handed and not self.closed:
                if self.running == me and queue.callbacks and self.may_start_callback():
                    return None
                self._wait_with(queue)
            if not queue.handed:
                return None
            wake, index = queue.handed.popleft()
            self._run_here(index)
            if queue.standing is not None:
                self.withdraw(queue.standing)
                queue.standing = None
            return wake

    def may_start_callback(self) -> bool:
        return self.started < (_POLLING if self._allowed is None else self._allowed)

    def count_callback(self) -> None:
        self.started += 1
        self._in_vain += 1
        if self._in_vain > _POLLING + _ENDLESS:
            self._nap_or_stall()

    def _nap_or_stall(self) -> None:
        """The loop polls in vain. Only another thread can still help, so it gets the processor."""
        at_work = self.loose or self.unordered
        most = _NAPS_BESIDE_WORK if at_work else _NAPS if self.something_is_coming() else 0
        if self._naps >= most:
            return self._listener.cannot_move()
        nap(_NAP)
        loose = [self.native_ids.get(each, 0) for each in self.loose.copy()]
        self._naps += not any(activity(each)[0] for each in loose)  # Computing is no stall.
        return None

    def _wait_with(self, queue: LoopQueue) -> None:
        if queue.standing is None and ((resumes := self.resumes()) or queue.callbacks):
            key = resumes[0].key if resumes else self.spare_key()
            queue.standing = self.waiting[key] = Wake(key, "its callbacks", queue=queue)
        self.let_go()

    def take_from(self, thread: int | None, progress: int) -> None:
        """Let others go on beside this thread, if nothing has happened since `progress`."""
        with self.lock:
            if thread is not None and (self.running, self.progress) == (thread, progress):
                self.running = None
                self.loose |= {thread} - {_HANDED_OVER}
            self.advance()

    def give_up_waiting(self, running: int | None, progress: int) -> None:
        with self.lock:
            head = self.order.head()
            late = self.waiting.get(head.key) if head and self.progress == progress else None
            if late and late.hurry and late not in self._signals and self._hurried < _MOST_HURRIES:
                self._hurried += 1
                return late.hurry()
            self.overdue = self.progress == progress
            return self.take_from(running, progress)

    def advance(self) -> None:
        """If nobody runs, let the next go on. The package's docstring has the rules."""
        with self.lock:
            while self.running is None and not self.closed:
                head = self.order.head()
                taker = self.waiting.get(head.key) if head else None
                if taker and self._can_go(taker):
                    return self._give_turn(taker)
                if taker and not self.overdue:
                    return None
                if other := self._off_the_tape(head):
                    return self._give_turn(other)
                if not self.overdue and self.something_is_coming():
                    return None
                if head is None or is_call(head.key):
                    return self._get_past(head)
                self.order.skip(head)
        return None

    def _can_go(self, wake: Wake) -> bool:
        there = wake.queue.is_free(self.paused) if wake.queue else wake in self._signals
        return there and (wake.timed_out or wake.ready())

    def _is_off_tape(self, wake: Wake) -> bool:
        return not is_call(wake.key) and not self.order.left(wake.key)

    def _off_the_tape(self, head: Turn | None) -> Wake | None:
        able = (
            wake
            for wake in self.waiting.values()
            if self._is_off_tape(wake) and self._can_go(wake) and not wake.obsolete()
        )
        # A loop that polls is always able, and would keep all else from being tried.
        polls = self._in_vain > _POLLING and self._in_vain % 64 == 0
        found = min(able, key=_only_callbacks, default=None)
        if polls and found and _only_callbacks(found):
            if head and not is_call(head.key):
                self.order.skip(head)
            return self._ahead_of_turn() or self._unknown_timer() or found
        return found

    def something_is_coming(self) -> bool:
        return bool(self.loose or self.unordered) or any(
            self._is_off_tape(wake) and wake.ready is not never and not _only_callbacks(wake)
            for wake in list(self.waiting.values())
        )

    def _get_past(self, head: Turn | None) -> None:
        """The tape's next answer is for a call that nobody has made, or it has no more turns."""
        wake = (head and (self._ahead_of_turn() or self._other_call(head))) or self._unknown_timer()
        if wake:
            self._give_turn(wake)
        elif head is None and self._tape.cut:
            self._listener.cannot_move()

    def _earliest(self, wakes: list[Wake]) -> Wake | None:
        able = [wake for wake in wakes if self.order.comes(wake.key) and self._can_go(wake)]
        return min(able, key=lambda wake: self.order.index_of(wake.key), default=None)

    def _ahead_of_turn(self) -> Wake | None:
        """One more wait in a cold process gives each later one the key of the one after it."""
        others = [wake for wake in self.waiting.values() if not is_call(wake.key)]
        return self._earliest([w for w in others if not (w.timed_out and w.is_apps)])

    def _other_call(self, head: Turn) -> Wake | None:
        """One flow may make its calls in another order, and each still gets its own answer.

        So may threads that won an unseen lock in another order.
        """
        event = self._tape.events[head.key - 1]
        any_flow = self.overdue and (self.loose or len(self.paused) > 1) and self._awaits_a_lock()
        calls = [wake for wake in self.waiting.values() if is_call(wake.key)]
        wake = self._earliest([each for each in calls if any_flow or each.flow == event.flow])
        if wake is not None:
            self._listener.reordered(wake, event)
        return wake

    def _awaits_a_lock(self) -> bool:
        return bool(self.loose) or any(wake.what == "a lock" for wake in self.waiting.values())

    def _unknown_timer(self) -> Wake | None:
        # One fewer timer in a library leaves the turn of the last with no taker.
        shifted = bool(self.order.skipped)
        timers = [
            wake
            for wake in self.waiting.values()
            if wake.delay is not None
            and self._is_off_tape(wake)
            and (not wake.known or (shifted and wake.ready is never and not wake.is_apps))
            and (wake.queue is None or wake.queue.is_free(self.paused))
        ]
        if not timers or self._unknown_timers >= _MOST_UNKNOWN_TIMERS:
            return None
        wake = min(timers, key=lambda wake: wake.delay or 0)
        wake.timed_out = True
        self._unknown_timers += 1
        self.skipped_time += wake.delay or 0
        return wake

    def _take(self, key: int) -> int | None:
        index = self.order.take(key)
        if index is not None:
            self._in_vain = self._naps = self._unknown_timers = 0
        self.progress += 1
        self.overdue, self._hurried = False, 0
        return index

    def _give_turn(self, wake: Wake) -> None:
        # Code that polls with a timeout would otherwise be waited for anew in each round.
        still_overdue = self.overdue and wake.timed_out and not self.order.left(wake.key)
        index = self._take(wake.key)
        self.overdue = still_overdue
        del self.waiting[wake.key]
        if wake.queue:
            self.running = _HANDED_OVER
            wake.queue.hand(wake, index)
        else:
            self.running, signal = self._signals.pop(wake)
            self._enter(self.running, index)
            signal.release()

    def close(self) -> None:
        """The run is over, so whatever still waits goes on."""
        with self.lock:
            self.closed = True
            for wake in self.waiting.values():
                if wake.queue:
                    wake.queue.hand(wake, None)
            for _, signal in self._signals.values():
                signal.release()
            self._signals.clear()
            self.waiting.clear()


def _only_callbacks(wake: Wake) -> bool:
    return wake.queue is not None and wake.action is None
