"""Threads carry the run along, and each start, sleep and wait of theirs is a turn."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from contextvars import Context
from types import FrameType, MethodType
from typing import Any, TypeVar

from otel_replay._patch.declaration import Integration, Target
from otel_replay._patch.guard import caller
from otel_replay._run import FLOW, THREAD, Flow, carried, ordered, outside_the_run
from otel_replay._run.generators import scope
from otel_replay._schedule.protocol import Ready, Wake, never

T = TypeVar("T")

_GREEN_THREADS = (
    "The run gave work to a thread, and threads are greenlets here, whose order is not recorded. "
    "Start it inside a @tool, or do that work in sequence."
)


class ThreadOfTheRun(threading.Thread):
    """An integration starts it for the application's code, so even a daemon is part of the run."""


class Job:
    """Work that a run hands to another thread. It is a flow of its own."""

    def __init__(self, parent: Flow, frame: FrameType, function: Any, args: Any = ()) -> None:
        self._schedule = schedule = parent.run.schedule
        self._ordered = parent.mode == "ordered"
        name = _name_of(function, args)
        self.flow = schedule.spawn(parent, "job", parent.run.owner.waiter(frame), name)
        self.start = Wake(self.flow.id, f"the start of {name}")
        self.start.apps_job = name if self.flow.app else ""
        self._handed_over = self.flow.next_id("handed over")
        if self._ordered:
            schedule.expect_job(self.start)
            if threading.get_ident.__module__ != "_thread":
                parent.run.note(_GREEN_THREADS, "greenlet")

    def run(self, work: Callable[[], T], posts_result: bool = False) -> T | None:
        """With `posts_result` the job lasts until its worker's next call_soon_threadsafe."""
        flow = self.flow
        flow.thread = threading.get_ident()
        token, outer, THREAD.flow = FLOW.set(flow), THREAD.flow, flow
        try:
            return work() if not self._ordered or self._schedule.start_job(self.start) else None
        finally:
            if self._ordered:
                self._schedule.seen()
            FLOW.reset(token)
            THREAD.flow, flow.thread = outer, 0
            if self._ordered and posts_result:
                THREAD.leaving = self
            else:
                self.end()

    def end(self) -> None:
        if self._ordered:
            self._schedule.end_job(self.start)

    def hand_over(self, start: Callable[[], T]) -> T:
        """Starting a thread blocks for a moment, in which the job may well run first."""
        if self._ordered:
            self._schedule.seen()
        try:
            started = outside_the_run(start)
        except BaseException:
            self.drop()
            raise
        if self._ordered:
            self._schedule.go_on(Wake(self._handed_over, "the start of a thread"))
        return started

    def drop(self) -> None:
        self._schedule.drop_job(self.start)


def _name_of(function: Any, args: tuple[Any, ...]) -> str:
    """What a job really runs, under any `partial` and `Context.run`."""
    while True:
        if isinstance(function, functools.partial):
            function, args = function.func, function.args + args
        elif args and isinstance(getattr(function, "__self__", None), Context):
            function, args = args[0], args[1:]
        else:
            return str(getattr(function, "__name__", "a thread"))


def wake_for(flow: Flow, frame: FrameType, what: str, timeout: Any = None) -> Wake:
    place = flow.run.owner.waiter(frame, flow.app)
    key = flow.next_id(f"{what} {place.site.key} {place.via}")
    delay = None if timeout is None else float(timeout)
    return Wake(
        key, place.via or what, flow.id, delay=delay, place=place, ends_alone=what != "wait"
    )


def is_timeout(value: Any) -> bool:
    """Anything else is for the real function to refuse."""
    return value is None or isinstance(value, int | float)


def _start(real: Any, thread: threading.Thread, *args: Any, **kwargs: Any) -> Any:
    def start() -> Any:
        return real(thread, *args, **kwargs)

    flow = carried()
    if flow is None or flow.mode == "opaque" or not hasattr(thread, "_started") or thread.ident:
        return start()
    starter = flow.run.owner.waiter(caller())
    # A library's daemon is a long-lived worker that this run only happened to start.
    by_user = flow.run.owner.is_users(starter.site) and starter.via in ("", "start")
    if thread.daemon and not (by_user or isinstance(thread, ThreadOfTheRun)):
        return outside_the_run(start)
    job, run = Job(flow, caller(), getattr(thread, "_target", None)), thread.run
    own_run = vars(thread).get("run")
    as_method: MethodType | None = None

    def work() -> None:
        THREAD.is_worker = thread.daemon
        try:
            run()
        finally:
            job.flow.run.schedule.thread_ends(thread)

    def run_as_job(*_: object) -> None:
        try:
            job.run(work)
        except BaseException:
            # A thread that a replay leaves behind has been stopped on purpose.
            if not (flow.run.schedule.closed and flow.run.after_end(flow)):
                raise
        finally:
            put_back()

    def put_back() -> None:
        nonlocal as_method
        if own_run is not None:
            vars(thread)["run"] = own_run
        elif as_method and vars(thread).get("run") is as_method:
            del vars(thread)["run"]
        as_method = None  # It closes a cycle, which would keep all that the thread has.

    # As a method, since Sentry takes the function out of it and passes the thread itself.
    vars(thread)["run"] = as_method = MethodType(run_as_job, thread)
    try:
        return job.hand_over(start)
    except BaseException:
        if not thread.ident:
            put_back()
        raise


def _is_alive(real: Any, thread: threading.Thread) -> bool:
    return not ((flow := ordered()) and flow.run.schedule.has_ended(thread)) and real(thread)


def _join(real: Any, thread: threading.Thread, timeout: Any = None) -> None:
    flow = ordered()
    if flow is None or not is_timeout(timeout) or thread.ident in (None, threading.get_ident()):
        real(thread, timeout)
        return

    def is_dead() -> bool:
        return not outside_the_run(thread.is_alive)

    def live() -> bool:
        outside_the_run(real, thread, timeout)
        return timeout is None or is_dead()

    schedule = flow.run.schedule
    waiting = contextlib.nullcontext(lambda: schedule.has_ended(thread) or is_dead())
    schedule.wait(wake_for(flow, caller(), "join", timeout), live, waiting)


def _wait(real: Any, condition: Any, timeout: Any = None) -> Any:
    """Under Event, Semaphore, Barrier, queue.Queue and concurrent.futures lies this one wait."""
    flow = carried()
    if (
        flow is None
        or flow.mode != "ordered"
        or not (is_timeout(timeout) and condition._is_owned())
    ):
        return real(condition, timeout)
    wake = wake_for(flow, caller(), "wait", timeout)
    return flow.run.schedule.wait(wake, lambda: real(condition, timeout), _among_waiters(condition))


@scope
def _among_waiters(condition: Any) -> Iterator[Ready]:
    """As `wait` itself, but the turn comes before the lock, which another thread may want."""
    signal = _Signal()
    condition._waiters.append(signal)
    saved = condition._release_save()
    try:
        yield lambda: signal.came
    finally:
        condition._acquire_restore(saved)
        with contextlib.suppress(ValueError):
            condition._waiters.remove(signal)


class _Signal:
    came = False

    def release(self) -> None:
        self.came = True


def _sleep(real: Any, *args: Any, **kwargs: Any) -> Any:
    flow, seconds = carried(), args[0] if len(args) == 1 and not kwargs else None
    if flow is None or flow.mode == "opaque" or not isinstance(seconds, int | float):
        return real(*args, **kwargs)
    run = flow.run
    if flow.mode == "inside" or not 0 <= seconds < float("inf"):
        return real(run.schedule.sleep_inside(seconds) if seconds > 0 else seconds)
    place = run.owner.waiter(caller(), flow.app)
    known = run.timer(flow, place._replace(via="sleep"), seconds)
    key = flow.next_id(f"sleep {place.site.key}")
    wake = Wake(key, f"a sleep of {seconds:g} s", flow.id, never, float(seconds), known, place)
    run.schedule.wait(wake, lambda: not real(seconds), contextlib.nullcontext(never))
    return None


INTEGRATIONS = [
    Integration(
        "threading",
        [
            Target("threading:Thread.start", _start, "ordered"),
            Target("threading:Thread.join", _join, "ordered"),
            Target("threading:Thread.is_alive", _is_alive, "ordered"),
            Target("threading:Condition.wait", _wait, "ordered"),
            Target("time:sleep", _sleep, "ordered"),
        ],
        private=[
            f"threading:Condition.{name}"
            for name in ("_is_owned", "_release_save", "_acquire_restore")
        ],
    )
]
