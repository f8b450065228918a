"""While recording: notes each wake-up as it happens, and holds nothing back."""

from __future__ import annotations

import asyncio
import sys
import threading
import types
import weakref
from _thread import RLock
from collections import deque
from collections.abc import Awaitable, Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from types import FrameType
from typing import TYPE_CHECKING, Any

from otel_replay._core.tape import MOST_UNCOUNTED, Hash, How, Turn
from otel_replay._run import PROCESS
from otel_replay._run.stacks import thread_frames
from otel_replay._schedule.positions import (
    BETWEEN_TASKS,
    ON_ITS_WAY,
    WAS_WAITING,
    Glance,
    Stacks,
    Trail,
    glance,
    inward,
    is_between_tasks,
    position,
)
from otel_replay._schedule.protocol import Callback, Ready, Scarce, Wake, spawn_at

if TYPE_CHECKING:
    from otel_replay._run import Flow
    from otel_replay._run.owner import Owner, Place
    from otel_replay._schedule.hooks.threads import Job

_MOST_LOOKS = 3
_FEW = 64

Moves = Sequence[tuple[int, int, Glance]]
"""For each thread that may have gone on: its id, its place now, and a glance at that place."""


class Watched:
    """A callback that says when it starts. To the event loop it looks like the function itself."""

    __slots__ = ("__wrapped__", "_key", "_watcher", "waiting")

    def __init__(self, watcher: Watcher, function: Any, key: int = 0) -> None:
        self._watcher, self.__wrapped__, self._key = watcher, function, key
        self.waiting: list[Any] = []
        """Its handle, until it starts. The watcher keeps this list, and so not the task alive."""

    def __call__(self, *args: Any) -> Any:
        self.waiting.clear()
        try:
            if self._key:
                self._watcher.note(self._key)
            else:
                self._watcher.count()
        except BaseException:  # A signal handler's. A task whose step is left out never ends.
            self.__wrapped__(*args)
            raise
        return self.__wrapped__(*args)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __eq__(self, other: object) -> bool:
        return bool(self.__wrapped__ == other)

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__wrapped__)


def _is_waiting(handles: list[Any]) -> bool:
    return bool(held := handles[:]) and not held[0].cancelled()


def _still_stand(frames: dict[int, FrameType], moves: Moves) -> bool:
    """If not, this thread was preempted while it read their stacks, and what it read is torn."""
    now = thread_frames()
    now.pop(threading.get_ident(), None)
    return all(now.get(thread) is frames.get(thread) for thread, _, _ in moves)


class Watcher:
    """`write` takes a turn or a hash. `spill` empties what it took, if that has grown."""

    def __init__(
        self, owner: Owner, write: Callable[[Any], None], spill: Callable[[], None]
    ) -> None:
        self.closed = False
        self._owner, self._write, self._spill = owner, write, spill
        # It is held only while a turn is written. Threads that queue for it lose their order.
        self._lock = RLock()
        self._version = 0
        """Goes up each time that the lock is let go, so a look from before that is out of date."""
        self._thread = threading.get_ident()
        """The one that took the last turn."""
        self._turns = 0
        self._last_turn_of = {self._thread: -1}
        self._in_code: dict[int, int | None] = {self._thread: None}
        """The threads that run the run's own code, and where others last found each standing."""
        self._stacks = Stacks(owner)
        self._glances: dict[int, Glance] = {}
        self._futures: dict[int, weakref.ref[Any]] = {}
        self._finishing: dict[int, weakref.ref[Any]] = {}
        """For a worker whose job has ended, the future that it has yet to fulfil."""
        self._woken_at: dict[int, Trail] = {}
        self._reads: dict[int, int] = {}
        """How many each thread has made since it was last woken."""
        self._started = 0
        """The run's callbacks since the last turn."""
        self._jobs: dict[int, int | None] = {}
        """By key, the jobs that have not ended, each with its thread once it has started."""
        self._ready: deque[list[Any]] = deque()
        self._most_ready = _FEW

    def note(
        self, key: int, how: How = "woken", timeout: float | None = None, starts_job: bool = False
    ) -> None:
        """A turn. The caller does nothing more that could let another thread in."""
        if self.closed:
            return
        if not self._turns & 255:
            self._spill()
        thread = threading.get_ident()
        here = self._stacks.trail(sys._getframe()) if self._jobs or starts_job else []
        version, moves = self._version, self._look_at_others(thread)
        with self._lock:
            self._note_moves(thread, version, moves)
            if self._in_code.get(thread):
                self._resume(thread)
            self._reads[thread], self._woken_at[thread] = 0, here
            self._add(thread, key, how, timeout)
            if starts_job:  # Any sooner, and its thread's last turn would be another job's.
                self._jobs[key] = thread
            self._version += 1

    def _add(
        self, thread: int, key: int, how: How, timeout: float | None = None, place: int = 0
    ) -> None:
        if self.closed:  # The run ended while this thread looked at the others.
            return
        idle = thread == self._thread and not (self._ready and self._any_ready())
        after = None if idle and self._started < MOST_UNCOUNTED else self._started
        plain = after is None and how == "woken" and timeout is None
        self._write((key if plain else Turn(key, after, how, timeout, place), None))
        self._thread, self._started, self._last_turn_of[thread] = thread, 0, self._turns
        self._turns += 1
        self._in_code[thread] = None
        if key >= 0:
            self._finishing.pop(thread, None)

    def _resume(self, thread: int) -> None:
        """It has gone on since the last turn, though nothing that we see woke it."""
        place = self._in_code.get(thread) or 0
        key = self._last_turn_of[thread] - self._turns
        self._add(thread, key, "interrupted" if place else "woken", place=place)

    def _look_at_others(self, thread: int) -> Moves:
        """Where the other threads stand that are in the middle of the run's own code.

        It changes nothing, and holds no lock: whoever preempts this thread takes a look of its own.
        """
        if len(self._in_code) == (thread in self._in_code):
            return ()
        glances, reads = self._glances, self._reads
        for _ in range(_MOST_LOOKS):
            frames, moves = thread_frames(), []
            frames.pop(thread, None)  # With this frame it is a cycle, which keeps all their locals.
            for other, known in self._in_code.copy().items():
                frame, read = frames.get(other), reads.get(other, 0)
                # Nearly all still stand where they did, and a run may have many.
                if known and frame and (last := glances.get(other)):
                    depth, then_read, offset, code, _, _ = last
                    is_same = frame.f_lasti == offset and frame.f_code is code and read == then_read
                    if is_same and (depth == 1 or last == glance(frame, depth, read)):
                        continue
                if other != thread:
                    place, depth = self._place_of(other, frame)
                    moves.append((other, place, glance(frame, depth, read)))
            if not moves or _still_stand(frames, moves):
                break
        return moves

    def _note_moves(self, thread: int, version: int, moves: Moves) -> None:
        if version != self._version:
            moves = self._look_at_others(thread)
        for other, place, look in moves:
            self._glances[other] = look
            if self._in_code.get(other) not in (None, place):
                self._resume(other)
            if place:
                self._in_code[other] = place
            else:
                self._in_code.pop(other, None)

    def _place_of(self, thread: int, frame: FrameType | None) -> tuple[int, int]:
        """With it, how many frames a glance has to take in."""
        if future := self._finishing.get(thread):  # It may be at another run's job by now.
            return ON_ITS_WAY if getattr(future(), "_state", "") == "RUNNING" else 0, 0
        reads, woken = self._reads.get(thread, 0), self._woken_at.get(thread, [])
        return self._stacks.place(frame, reads, woken)

    def _any_ready(self) -> bool:
        ready = self._ready
        while ready and not _is_waiting(ready[0]):
            ready.popleft()
        return bool(ready)

    def seen(self) -> None:
        if self.closed:
            return
        thread = threading.get_ident()
        version, moves = (
            (-1, ()) if thread == self._thread else (self._version, self._look_at_others(thread))
        )
        with self._lock:
            if thread != self._thread and thread in self._last_turn_of:
                self._note_moves(thread, version, moves)
                self._resume(thread)
            self._in_code.pop(thread, None)
            self._version += 1

    def goes_on(self) -> None:
        """This thread is in the middle of a stretch, and others may have run since it last did."""
        thread = threading.get_ident()
        if thread == self._thread or self.closed or thread not in self._in_code:
            return
        here = self._place_of(thread, sys._getframe())[0]
        version, moves = self._version, self._look_at_others(thread)
        with self._lock:
            self._note_moves(thread, version, moves)
            if thread != self._thread and (place := self._in_code.get(thread) or here):
                self._in_code[thread] = place
                self._resume(thread)
            self._version += 1

    def count(self) -> None:
        if self.closed:
            return
        thread = threading.get_ident()
        if self._started >= MOST_UNCOUNTED:
            self._spill()
        version, moves = self._version, self._look_at_others(thread)
        with self._lock:
            self._note_moves(thread, version, moves)
            if thread in self._last_turn_of:
                if thread != self._thread or self._started >= MOST_UNCOUNTED:
                    self._resume(thread)
                self._in_code[thread], self._woken_at[thread] = None, []
            self._started += 1
            self._version += 1

    def count_read(self) -> None:
        if (thread := threading.get_ident()) != self._thread:
            self.goes_on()
        self._reads[thread] = self._reads.get(thread, 0) + 1

    def finish(self) -> None:
        """The entry has ended. A replay must not let a job go further than it had come by now."""
        self.seen()
        if self.closed:
            return
        me = threading.get_ident()
        with self._lock:
            self._note_moves(me, self._version, self._look_at_others(me))
            self.seen()
            jobs = self._jobs.copy()
            threads = [each for each in self._last_turn_of if each != me and each in jobs.values()]
            for index, thread in enumerate(threads, self._turns):
                self._write((self._outlived(thread, index), None))
            for key in (key for key, thread in jobs.items() if thread is None):
                self._write((Turn(key, None, "outlived"), None))
            self.close()

    def _outlived(self, thread: int, index: int) -> Turn:
        key = self._last_turn_of[thread] - index
        if place := self._in_code.get(thread):
            return Turn(key, None, "outlived", None, place)
        frames = thread_frames()
        place = position(frames.get(thread), self._owner, self._reads.get(thread, 0))
        if not place and is_between_tasks(inward(frames.get(thread), self._owner)):
            place = BETWEEN_TASKS
        frames.clear()
        return Turn(key, WAS_WAITING, "outlived", None, place)

    def close(self) -> None:
        self.closed, self._spill = True, lambda: None
        self._ready.clear()
        self._jobs.clear()
        self._futures.clear()
        self._stacks.forget()

    def _note_hash(self, key: int, made: Any) -> Any:
        if not self.closed:
            self._spill()
            self._write((Hash(key, object.__hash__(made)), None))
        return made

    def spawn(self, parent: Flow, kind: str, place: Place, name: str) -> Flow:
        return spawn_at(parent.run.owner, parent, kind, place, name)

    def flow_for_callback(self, parent: Flow) -> Flow:
        return parent.spawn("callback")

    def go_on(self, wake: Wake) -> None:
        if wake.ready():
            self.note(wake.key)

    def wait(self, wake: Wake, live: Ready, waiting: AbstractContextManager[Ready]) -> bool:
        self.seen()
        came = True
        try:
            return (came := live())
        finally:
            if came and wake.delay is not None and wake.has_timeout_compared:
                self.note(wake.key, "in time", wake.delay)
            else:
                self.note(wake.key, timeout=None if came else wake.delay)

    def acquire(self, flow: Flow, frame: FrameType, wanted: Scarce, timeout: float) -> bool:
        return wanted.take(timeout)

    def sleep_inside(self, delay: float) -> float:
        return delay

    def expect_job(self, start: Wake) -> None:
        self._jobs[start.key] = None

    def drop_job(self, start: Wake) -> None:
        if self._jobs.get(start.key) is None:
            self._jobs.pop(start.key, None)

    def start_job(self, start: Wake) -> bool:
        self.note(start.key, starts_job=True)
        return True

    def end_job(self, start: Wake) -> None:
        self._jobs.pop(start.key, None)
        if (future := self._futures.pop(start.key, None)) and not self.closed:
            with self._lock:  # Others may still come between the job's end and its result.
                thread = threading.get_ident()
                self._in_code[thread], self._finishing[thread] = None, future
                self._version += 1
            self.goes_on()  # Or they did already, since it was seen.

    def submit(self, job: Job, pool: Any, submit: Callable[[Any], Any], work: Any) -> Any:
        future = submit(lambda: job.run(work))
        if job.start.key in self._jobs:
            self._futures[job.start.key] = weakref.ref(future)
        return self._note_hash(job.flow.id, future)

    def cancel_queued(self, pool: Any) -> bool:
        return True

    def thread_ends(self, thread: threading.Thread) -> None:
        pass

    def has_ended(self, thread: threading.Thread) -> bool:
        return False

    async def await_in_turn(self, wake: Wake, live: Callable[[], Awaitable[object]]) -> None:
        suspended: list[bool] = []
        try:
            await telling(live(), suspended)
        except asyncio.CancelledError:
            self.note(wake.key)
            raise
        if not suspended:
            self.note(wake.key, "at once")
        else:
            self.note(wake.key, "spared" if PROCESS.cancellation_pending() else "woken")

    async def await_resumption(self, wake: Wake) -> None:
        self.note(wake.key)

    def call_soon(self, callback: Callback) -> Any:
        watched = Watched(self, callback.function)
        watched.waiting.append(handle := callback.schedule(watched))
        with self._lock:
            self._any_ready()
            self._ready.append(watched.waiting)
            # One that waits on a loop that has stopped would keep all that come after it.
            if len(self._ready) > self._most_ready:
                self._ready = deque(filter(_is_waiting, self._ready.copy()))
                self._most_ready = 2 * len(self._ready) + _FEW
        return handle

    def call_at(self, wake: Wake, when: Callable[[], float], callback: Callback) -> Any:
        return self.post(wake, callback)

    def post(self, wake: Wake, callback: Callback) -> Any:
        return callback.schedule(Watched(self, callback.function, wake.key))

    def run_loop(self, loop: Any, key: int, live: Callable[[], object]) -> None:
        live()
        self.note(key)

    def stop_loop(self, loop: Any, live: Callable[[], object]) -> None:
        live()

    def join_loop(
        self, loop: Any, keys: Callable[[], int], cancel: Callable[[], object]
    ) -> Callable[[], None]:
        return lambda: self.note(keys())

    def create_task(
        self, key: int, live: Callable[[], Any], loop: Any, coro: Any, options: dict[str, Any]
    ) -> Any:
        return self._note_hash(key, live())

    def create_future(self, key: int, live: Callable[[], Any], loop: Any) -> Any:
        return self._note_hash(key, live())

    def keep_hash(self, key: int, future: Any) -> None:
        self._note_hash(key, future)

    def in_set_order(self, flow: Flow, awaitables: Iterable[Any]) -> Iterator[Any]:
        for each in awaitables:
            yield each if asyncio.isfuture(each) else self._note_hash(flow.next_id("set"), each)


@types.coroutine
def telling(awaitable: Awaitable[Any], suspended: list[bool]) -> Generator[Any, Any, Any]:
    """Awaits it, and appends to `suspended` if it does not finish at once."""
    steps = awaitable.__await__()
    advance, given = steps.send, None
    while True:
        try:
            awaited = advance(given)
        except StopIteration as stop:
            return stop.value
        finally:
            given = None  # An exception would hold this frame in a cycle.
        suspended[:] = [True]
        try:
            advance, given = steps.send, (yield awaited)
        except GeneratorExit:
            steps.close()
            raise
        except BaseException as error:
            advance, given = steps.throw, error
