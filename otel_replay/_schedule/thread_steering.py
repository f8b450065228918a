"""On replay: a thread waits for its turn, and stops where others came between."""

from __future__ import annotations

import asyncio
import itertools
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent import futures
from contextlib import AbstractContextManager
from functools import partial
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple

from otel_replay._core.tape import Tape, Turn
from otel_replay._run import THREAD, Flow, Unwind, running_task
from otel_replay._run.debugger import any_thread_paused, at_prompt
from otel_replay._run.owner import Owner, Place
from otel_replay._run.stacks import thread_frames
from otel_replay._schedule import hashes, pools, timeouts
from otel_replay._schedule.activity import nap
from otel_replay._schedule.dispatcher import Dispatcher, Listener
from otel_replay._schedule.order import is_call
from otel_replay._schedule.parking import Parking, stop_parking
from otel_replay._schedule.positions import AT_THE_START, BETWEEN_TASKS, WAS_WAITING, position
from otel_replay._schedule.protocol import Ready, Scarce, Wake, at_once, never, spawn_at

if TYPE_CHECKING:
    from otel_replay._schedule.hooks.threads import Job

_NAP, _LAST_NAPS = 0.002, 500
_LOOKS_AT_NEW_JOBS = 30


class Work(NamedTuple):
    name: str
    has_begun: bool


class ThreadSteering:
    dispatcher_class = Dispatcher

    def __init__(self, tape: Tape, owner: Owner, listener: Listener) -> None:
        self.dispatcher = self.dispatcher_class(tape, listener)
        self.order = self.dispatcher.order
        self.root = threading.get_ident()
        self.closed = False
        self.races: dict[tuple[str, int, str], None] = {}
        """The file, line and function near which other threads ran while the tape was not told."""
        self._tape, self._owner, self._listener = tape, owner, listener
        self._at_work: set[object] = set()
        self._when_over: list[Callable[[], None]] = []
        self._unfinished: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
        self._ended: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
        self._pairing = timeouts.Pairing(self.order)
        self._parkings: dict[int, Parking] = {}
        # A place counts instructions, which differ from one version of Python to the next.
        recorded_on = tape.header["environment"].get("python", "")
        self._has_places = recorded_on.startswith("{}.{}.".format(*sys.version_info))

    def begin_here(self) -> None:
        self.root = threading.get_ident()
        self.dispatcher.begin_here()
        self._prepare_to_park()

    def when_all_work_is_over(self, action: Callable[[], None]) -> None:
        """Once the entry has ended: jobs and tasks on other loops may still be running."""
        self._when_over.append(action)
        self._forget_finished_tasks()
        for work in self._at_work.copy():
            if isinstance(work, asyncio.Task):
                work.add_done_callback(self._work_ended)
        self._work_ended(None)

    def _forget_finished_tasks(self) -> None:
        self._at_work -= {work for work in self._at_work.copy() if _is_finished_task(work)}

    def _work_ended(self, work: object) -> None:
        self._at_work.discard(work)
        while self._when_over and not self._at_work:
            self._when_over.pop()()

    def apps_work(self) -> dict[int, Work]:
        """The application's jobs and tasks that have not ended, by their flows' ids."""
        return {
            start.key: Work(start.apps_job, start.key not in self.dispatcher.waiting)
            for start in self._at_work.copy()
            if isinstance(start, Wake) and start.apps_job and not start.obsolete()
        }

    def start_new_jobs(self) -> None:
        """Before the run ends, so that a job which nobody waits for shows what it would call.

        Where jobs outlived the recorded run, a new one may be one of those under another name.
        """
        looks = itertools.count()

        def all_started() -> bool:
            work = self.apps_work().items()
            return all(each.has_begun or self.order.left(key) for key, each in work)

        def is_late() -> bool:  # A job may compute for ever, or block where we cannot see.
            return not any_thread_paused() and next(looks) >= _LOOKS_AT_NEW_JOBS

        if not (self.order.was_outlived or all_started()):
            key = self.dispatcher.spare_key()
            self._pause(Wake(key, "new jobs", ready=all_started, obsolete=is_late))

    def hash_of(self, key: int) -> int:
        return self._tape.hashes.get(key, key)

    def keep_hash(self, key: int, future: Any) -> None:
        hashes.set_hash(future, self.hash_of(key))

    def spawn(self, parent: Flow, kind: str, place: Place, name: str) -> Flow:
        return spawn_at(self._owner, parent, kind, place, name)

    def flow_for_callback(self, parent: Flow) -> Flow | None:
        return parent.spawn("callback")

    def pause(self, wake: Wake) -> None:
        """Block until the wake-up's turn."""
        self.seen()
        on_tape = is_call(wake.key) or self.order.left(wake.key)
        if on_tape or self._is_away() or not wake.ready():
            self._pause(wake)
        if not on_tape:
            self._stop_if_left_here()

    def _is_away(self) -> bool:
        return self.dispatcher.running != threading.get_ident()

    def _pause(self, wake: Wake) -> bool:
        stop_parking()
        self._parkings.pop(threading.get_ident(), None)
        went = self.dispatcher.pause(wake)
        self._prepare_to_park()
        return went

    def _prepare_to_park(self) -> None:
        dispatcher, resume = self.dispatcher, self._next_resume()
        self._parkings.pop(threading.get_ident(), None)
        if resume and resume.place and dispatcher.is_in_last_callback():
            place = resume.place * self._has_places
            parking = Parking(
                self._owner, place, dispatcher.reads, self._is_away, self._resume, self._note_race
            )
            parking.is_there = not (parking.start() and place)
            self._parkings[threading.get_ident()] = parking

    def may_take_from(self, thread: int) -> bool:
        """Whether others ran, in the recording, while this thread stood where it does now."""
        return (parking := self._parkings.get(thread)) is not None and parking.is_there

    def _next_resume(self) -> Turn | None:
        resumes = () if self.closed else self.dispatcher.resumes()
        # A thread that the run's end found in a call or a wait stops there by itself.
        return next((each for each in resumes if not _was_left_waiting(each)), None)

    def _note_race(self, frame: FrameType | None) -> None:
        if frame is not None:
            code = frame.f_code  # Some instructions are on no line.
            place = code.co_filename, frame.f_lineno or code.co_firstlineno, code.co_name
            self.races[place] = self.races.pop(place, None)

    def _resume(self, ready: Ready = at_once, what: str = "other threads") -> None:
        if (resume := self._next_resume()) is None:
            return stop_parking()
        if resume.place:
            self._note_race(self._owner.user_frame(sys._getframe()))
            if not self.races:  # A job at its start or end. The entry's line is better than none.
                self._note_race(self._owner.user_frame(thread_frames().get(self.root)))
        self._pause(Wake(resume.key, what, ready=ready))
        return None

    def seen(self) -> None:
        while self._next_resume() and not self._has_callbacks_to_go():
            self._resume()

    def may_have_outlived(self, reading: FrameType | None = None) -> None:
        """This thread has left the tape. If the run's end overtook it, it waits for that end."""
        if (last := self._end_of_thread()) and self._was_reading(last, reading):
            self._wait_for_the_end(last)

    def may_have_outlived_a_call(self, in_doubt: Callable[[], None]) -> None:
        """Only a call or a timer that the thread was about to begin as the run ended is missing.

        `in_doubt` is called if the tape cannot tell that from one which the code has gained.
        """
        last = self._end_of_thread()
        if last is None or (last.place == BETWEEN_TASKS and running_task()):
            return
        here = position(sys._getframe(), self._owner, self.dispatcher.reads())
        has_place = self._has_places and last.place > BETWEEN_TASKS
        is_exact = has_place and not asyncio._get_running_loop()
        if not is_exact or here == last.place or self.may_take_from(threading.get_ident()):
            self._wait_for_the_end(last, in_doubt if here not in (0, last.place) else None)

    def _wait_for_the_end(self, last: Turn, first: Callable[[], None] | None = None) -> None:
        while self.dispatcher.is_in_last_callback():  # Or it had got past this one by then.
            if not self._next_resume():
                if first:
                    first()
                self._pause(Wake(last.key, "the run's end"))
                raise Unwind
            self._resume()

    def _stop_if_left_here(self) -> None:
        """The run's end found this thread in a wait, which is over sooner now."""
        last = None if self.closed else self._end_of_thread()
        if last and last.place and last.after == WAS_WAITING and self._stands_at(last):
            self._pause(Wake(last.key, "the run's end"))

    def _end_of_thread(self) -> Turn | None:
        resumes = self.dispatcher.resumes()
        return resumes[-1] if resumes and resumes[-1].how == "outlived" else None

    def _stands_at(self, turn: Turn) -> bool:
        return turn.place == position(sys._getframe(), self._owner, self.dispatcher.reads())

    def _was_reading(self, last: Turn, frame: FrameType | None) -> bool:
        """Only a read that was under way as the run ended is missing from the tape."""
        if frame is None or not self._has_places:
            return frame is None or bool(last.place)
        reads = self.dispatcher.reads()
        return last.place in (position(frame, self._owner, each) for each in (reads - 1, reads))

    def _has_callbacks_to_go(self) -> bool:
        return asyncio._get_running_loop() is not None and self.dispatcher.may_start_callback()

    def go_on(self, wake: Wake) -> None:
        if self.order.left(wake.key):
            self.pause(wake)
        else:
            self._stop_if_left_here()

    def wait(self, wake: Wake, live: Ready, waiting: AbstractContextManager[Ready]) -> bool:
        if at_prompt(sys._getframe(1)):  # A debugger waits for its user.
            return live()
        with waiting as wake.ready:
            self._look_up(wake)
            self.pause(wake)
        if not self.closed:
            return not wake.timed_out
        if wake.ready is never:
            raise Unwind
        if not (came := wake.ready()):
            _unwind_unless_soon(wake.ready, wake.ends_alone)
        return came or live()

    def _look_up(self, wake: Wake) -> None:
        """Find out how the wait ended in the recording."""
        if (turn := self.order.turn_of(wake.key)) is None:
            if wake.has_timeout_compared:
                self._pairing.note_extra(wake)
            return
        ran_out = turn.timeout is not None and turn.how != "in time"
        if wake.delay is not None:
            wake.known, wake.timed_out = True, wake.ready is never or ran_out
        if not wake.has_timeout_compared or timeouts.is_same(turn.timeout, wake.delay):
            return
        if wake.timed_out:
            self._listener.timeout_changed(wake, turn.timeout, None)
        elif self._tape.version > 1:
            self._listener.timeout_changed(wake, turn.timeout, self._pairing.later_check(wake))

    def acquire(self, flow: Flow, frame: FrameType, wanted: Scarce, timeout: float) -> bool:
        """The tape shows no lock, only that this thread stood here while others took turns."""
        resume = self._next_resume()
        if resume and resume.place and not wanted.is_own() and self._stood_at(frame, wanted):
            self._resume(wanted.is_free if timeout < 0 else at_once, "a lock")
            if timeout >= 0 and not self.closed:
                return wanted.take(0)
        while not wanted.take(0):
            if self.closed:
                _unwind_unless_soon(wanted.is_free, wanted.ends_alone)
                return wanted.take(timeout)
            wake = Wake(self.dispatcher.spare_key(), "a lock", flow.id, wanted.is_free)
            wake.delay = None if timeout < 0 else timeout
            self._pause(wake)
            if wake.timed_out:
                return False
        return True

    def _stood_at(self, frame: FrameType, wanted: Scarce) -> bool:
        if not self._has_places:
            return not wanted.is_free()
        here = position(frame, self._owner, self.dispatcher.reads())
        return self.dispatcher.is_in_last_callback() and self.dispatcher.resumes()[0].place == here

    def sleep_inside(self, delay: float) -> float:
        return 0

    def expect_job(self, start: Wake) -> None:
        self._at_work.add(start)
        self.dispatcher.expect(start)

    def drop_job(self, start: Wake) -> None:
        self.dispatcher.withdraw(start)
        self._work_ended(start)

    def start_job(self, start: Wake) -> bool:
        self._at_work.add(start)
        went = self._pause(start)
        if (resume := self._next_resume()) and resume.place == AT_THE_START:
            self._resume()
        return went

    def end_job(self, start: Wake) -> None:
        stop_parking()
        self._parkings.pop(threading.get_ident(), None)
        self._at_work.discard(start)  # First, since the run may end with the next turn.
        self.dispatcher.let_go()
        self._work_ended(start)

    def submit(self, job: Job, pool: Any, submit: Callable[[Any], Any], work: Any) -> Any:
        unfinished = self._unfinished.setdefault(pool, {})

        def starts() -> bool:
            return not self.closed and job.start in self._at_work and self.order.comes(job.flow.id)

        future = pools.Future(unfinished, pool._max_workers, starts)
        self.keep_hash(job.flow.id, future)

        def work_and_be_seen() -> Any:
            try:
                return work()
            finally:
                self.seen()

        def never_ran(inner: futures.Future[Any]) -> None:
            if future.cancelled() or not future.done():
                job.drop()
                if not inner.cancelled() and (error := inner.exception()) and not future.done():
                    future.set_exception(error)
                future.cancel()

        unfinished[future] = None
        job.start.obsolete = future.cancelled
        submit(lambda: job.run(partial(future.fulfil, work_and_be_seen))).add_done_callback(
            never_ran
        )
        return future

    def cancel_queued(self, pool: Any) -> bool:
        left = [each for each in list(self._unfinished.get(pool, ())) if not each.cancel()]
        return all(each.running() or each.done() for each in left)

    def thread_ends(self, thread: threading.Thread) -> None:
        self.seen()
        self._ended.add(thread)

    def has_ended(self, thread: threading.Thread) -> bool:
        return thread in self._ended


def _unwind_unless_soon(ready: Ready, ends_alone: bool) -> None:
    """The run is over, and what is waited for may have been stopped. Only a worker waits on."""
    if THREAD.is_worker:
        return
    for _ in range(_LAST_NAPS if ends_alone else 0):
        if ready():
            return
        nap(_NAP)
    raise Unwind


def _was_left_waiting(turn: Turn) -> bool:
    return turn.how == "outlived" and (turn.after == WAS_WAITING or not turn.place)


def _is_finished_task(work: object) -> bool:
    return isinstance(work, asyncio.Task) and (work.done() or not work.get_loop().is_running())
