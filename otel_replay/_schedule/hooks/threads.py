"""Threads carry the run along, and go on from a wait only in their turn."""

from __future__ import annotations

import _thread
import contextlib
import functools
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextvars import Context
from types import FrameType
from typing import Any

from otel_replay._patch.rebinding import replace_function, replace_method
from otel_replay._run import FLOW, THREAD, Flow, carried, ordered
from otel_replay._schedule.protocol import Wake

_real_join, _real_is_alive = threading.Thread.join, threading.Thread.is_alive
_finished: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


class Job:
    """Work that a run hands to another thread. It is a flow of its own, and starts in turn."""

    def __init__(
        self,
        parent: Flow,
        function: Any,
        args: tuple[Any, ...],
        hurry: Callable[[], None] | None = None,
    ) -> None:
        what, place = _name_of(function, args), parent.run.owner.waiter(sys._getframe(1))
        self.flow = parent.spawn(f"job {parent.run.owner.library_of(place.site)} {what}")
        self._schedule = parent.run.schedule
        self._start = Wake(self.flow.id, f"the start of {what}", ready=False, hurry=hurry)
        self.obsolete: Callable[[], bool] = bool
        """True once nobody wants the job any more."""
        self._ordered = parent.mode == "ordered"
        if self._ordered:
            self._schedule.share()
            self._schedule.expect(self._start)

    def run(self, work: Callable[[], Any], posts_result: bool = False) -> Any:
        """With `posts_result` the turn lasts until the worker's next call_soon_threadsafe."""
        if self._ordered and not self._schedule.take(self._start, self.obsolete):
            return None
        flow = self.flow
        flow.thread = threading.get_ident()
        token, outer, THREAD.flow = FLOW.set(flow), THREAD.flow, flow
        try:
            return work()
        finally:
            FLOW.reset(token)
            THREAD.flow, flow.thread = outer, 0
            if self._ordered and posts_result:
                THREAD.leaving = flow
            elif self._ordered:
                self._schedule.release()

    def hand_over(self, start: Callable[[], object]) -> None:
        try:
            start_apart(start)
        except BaseException:
            self.drop()
            raise

    def drop(self) -> None:
        self._schedule.withdraw(self._start)


def _name_of(function: Any, args: tuple[Any, ...]) -> str:
    """What a job really runs, under any `partial` and `Context.run`."""
    while True:
        if isinstance(function, functools.partial):
            function, args = function.func, function.args + args
        elif args and isinstance(getattr(function, "__self__", None), Context):
            function, args = args[0], args[1:]
        else:
            return str(getattr(function, "__name__", "a thread"))


def start_apart(start: Callable[[], object]) -> None:
    """Start a thread that takes nothing of the run along. That blocks the starter for a moment."""
    schedule = (flow := FLOW.get()) and flow.run.schedule
    token = FLOW.set(None)
    if schedule:
        schedule.starting.add(threading.get_ident())
    try:
        start()
    finally:
        FLOW.reset(token)
        if schedule:
            schedule.starting.discard(threading.get_ident())


def pause(
    flow: Flow, frame: FrameType, what: str, timeout: Any, live: Callable[[Any], bool]
) -> bool:
    place = flow.run.owner.waiter(frame, False)
    key = flow.next_id(f"{what} {place.site.key} {place.via}")
    wake = Wake(
        key,
        place.via or what,
        flow.id,
        ready=False,
        delay=None if timeout is None else float(timeout),
        place=place,
    )
    wake.ends_alone = what != "wait"
    return flow.run.schedule.wait_for(wake, live)


def _start(real: Any) -> Any:
    def start(thread: threading.Thread) -> None:
        flow = carried()
        if flow is None or flow.mode == "opaque" or thread.ident is not None:
            real(thread)
            return
        starter = flow.run.owner.waiter(sys._getframe(1), False)
        # A library's daemon is a long-lived worker that this run only happened to start.
        by_library = not flow.run.owner.is_users(starter.site)
        if thread.daemon and (by_library or starter.via not in ("", "start")):
            start_apart(lambda: real(thread))
            return
        job, run = Job(flow, getattr(thread, "_target", None), ()), thread.run

        def work() -> None:
            try:
                run()
            finally:
                _finished.add(thread)

        def run_in_turn() -> None:
            vars(thread).pop("run", None)
            try:
                job.run(work)
            except BaseException:
                # A thread that a replay leaves behind has been stopped on purpose.
                stopped = flow.run.schedule.closed and flow.run.after_end(flow)
                if not stopped:
                    raise

        vars(thread)["run"] = run_in_turn
        job.hand_over(lambda: real(thread))

    return start


def _is_alive(real: Any) -> Any:
    # A thread lets go of the baton a moment before it dies, and the next in turn may look.
    return lambda thread: not (ordered() and thread in _finished) and real(thread)


def _join(real: Any) -> Any:
    def join(thread: threading.Thread, timeout: float | None = None) -> None:
        flow = ordered()
        if flow is None or thread.ident in (None, threading.get_ident()):
            real(thread, timeout)
        else:
            pause(flow, sys._getframe(1), "join", timeout, lambda limit: joined([thread], limit))

    return join


def joined(threads: list[threading.Thread], timeout: float | None) -> bool:
    for thread in threads:
        _real_join(thread, timeout)
        if _real_is_alive(thread):
            return False
    return True


def _wait(real: Any) -> Any:
    """Under Event, Semaphore, Barrier, queue.Queue and concurrent.futures lies this one wait."""

    def wait(condition: Any, timeout: float | None = None) -> Any:
        flow = carried()
        if flow is None or flow.mode != "ordered" or not condition._is_owned():
            return real(condition, timeout)
        # As the original, but the turn comes before the lock, which the baton's holder may want.
        signal = _thread.allocate_lock()
        signal.acquire()
        condition._waiters.append(signal)
        saved = condition._release_save()
        notified = False

        def live(limit: float | None) -> bool:
            return signal.acquire(True, -1 if limit is None else max(limit, 0))

        try:
            notified = pause(flow, sys._getframe(1), "wait", timeout, live)
            return notified
        finally:
            condition._acquire_restore(saved)
            if not notified:
                with contextlib.suppress(ValueError):
                    condition._waiters.remove(signal)

    return wait


def _sleep(real: Any) -> Any:
    def sleep(seconds: float, /) -> None:
        flow = carried()
        if flow is None or flow.mode == "opaque" or not seconds >= 0:
            real(seconds)
            return
        run = flow.run
        if flow.mode == "inside":
            real(run.schedule.sleep_unordered(seconds))
            return
        place = run.owner.waiter(sys._getframe(1), False)
        known = run.timer(flow, place._replace(via="sleep"), seconds)
        key = flow.next_id(f"sleep {place.site.key}")
        wake = Wake(key, f"a sleep of {seconds:g} s", flow.id, delay=float(seconds), known=known)
        run.schedule.wait_for(wake, lambda limit: bool(real(limit)))

    return sleep


def install() -> None:
    replace_method(threading.Thread, "start", _start)
    replace_method(threading.Thread, "join", _join)
    replace_method(threading.Thread, "is_alive", _is_alive)
    replace_method(threading.Condition, "wait", _wait)
    replace_function(time, "sleep", _sleep)
