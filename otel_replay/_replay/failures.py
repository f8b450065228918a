"""Exceptions in a run's tasks, jobs and threads, which may never reach its entry."""

import asyncio
import gc
import sys
import traceback
import weakref
from collections.abc import Callable, Iterator
from types import TracebackType
from typing import Any, NamedTuple

from otel_replay._run import FLOW, came_through_a_call, is_unwinding
from otel_replay._run.owner import Owner
from otel_replay._schedule.format1 import Format1Steering
from otel_replay._schedule.protocol import Wake
from otel_replay._schedule.steering import Steering


class Failure(NamedTuple):
    error: BaseException
    who: str
    flow: int | None = None
    unnoticed: bool = False
    """No other code has asked for its result."""

    @property
    def is_own(self) -> bool:
        """One that a call raised is on the tape, so the recorded run had it too."""
        return not came_through_a_call(self.error)

    def __str__(self) -> str:
        return f"{self.who} raised {error_text(self.error)[:300]}"


def error_text(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


def first_member(error: BaseException) -> BaseException:
    """A task group wraps what was raised, and its own traceback leads only to the group."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


class FailureTracking(Steering):
    """Steering that also remembers how each task, job and thread ended."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._callers = sys.exception()
        """`replay()` may itself be called from an `except` block."""
        self._tasks: list[tuple[int, asyncio.Task[Any]]] = []
        self._futures: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._raised: list[tuple[Failure, TracebackType | None]] = []

    def create_task(self, key: int, *args: Any) -> Any:
        task = super().create_task(key, *args)
        if len(self._tasks) % 1024 == 1023:  # Now and then, forget those that ended well.
            self._tasks = [pair for pair in self._tasks if not pair[1].done() or pair[1]._exception]
        self._tasks.append((key, task))
        return task

    def create_future(self, key: int, *args: Any) -> Any:
        future = super().create_future(key, *args)
        self._futures[id(future)] = future
        return future

    def keep_hash(self, key: int, future: Any) -> None:
        super().keep_hash(key, future)
        self._futures[id(future)] = future

    def forget_unwinding(self) -> None:
        """asyncio would log it as never retrieved, whenever it collects what a replay stopped."""
        futures = [each() for each in self._futures.valuerefs()]
        for each in (*futures, *(task for _, task in self._tasks)):
            if isinstance(each, asyncio.Future) and is_unwinding(each._exception):
                each._log_traceback = False

    def submit(self, job: Any, pool: Any, submit: Callable[[Any], Any], work: Any) -> Any:
        def noticed() -> Any:
            try:
                return work()
            finally:
                self._notice("a pool job")

        return super().submit(job, pool, submit, noticed)

    def thread_ends(self, thread: Any) -> None:
        self._notice("a thread")
        super().thread_ends(thread)

    def end_job(self, start: Wake) -> None:
        self._notice("a pool job")
        super().end_job(start)

    def _notice(self, who: str) -> None:
        error, flow = sys.exception(), FLOW.get()
        if isinstance(error, Exception) and all(
            error is not each.error for each, _ in self._raised
        ):
            self._raised.append(
                (
                    Failure(error, who, flow.id if flow else None),
                    _outermost_user_frame(error, self._owner),
                )
            )

    def failures(self) -> list[Failure]:
        """Those of the work that has ended, in the order in which it began."""
        # Not `task.exception()`, which would count as having asked for it.
        found = [
            Failure(task._exception, "a task", flow, task._log_traceback)
            for flow, task in list(self._tasks)
            if isinstance(task._exception, Exception)
        ]
        for failure, head in list(self._raised):
            # Raising it again, as `result()` does, adds the caller's frames to its traceback.
            found.append(
                failure._replace(
                    unnoticed=_outermost_user_frame(failure.error, self._owner) is head
                )
            )
        return [
            each for each in found if _outermost_user_frame(first_member(each.error), self._owner)
        ]

    def under_way(self) -> list[Failure]:
        """Those that a `finally`, an `except` or the end of a `with` block is busy with."""
        found: list[object] = [sys.exception()]
        for thread, each in sys._current_exceptions().items():
            if thread in self.dispatcher.native_ids:
                found += each if isinstance(each, tuple) else [each]  # A tuple before Python 3.12.
        for loop in list(self.queues):
            for task in asyncio.all_tasks(loop):
                found += _handled_in(task)
        return [
            Failure(error, "the application", unnoticed=True)
            for error in found
            if isinstance(error, Exception) and error is not self._callers
            if _outermost_user_frame(first_member(error), self._owner)
        ]


class FailureTrackingFormat1(FailureTracking, Format1Steering):
    pass


def _handled_in(task: asyncio.Task[Any]) -> Iterator[object]:
    """What may be the exceptions that a suspended task is handling.

    Python has no API for that, but `gc.get_referents` lists a coroutine's exception last.
    """
    link: Any = task.get_coro()
    while hasattr(link, "cr_await"):
        yield from gc.get_referents(link)[-1:]
        link = link.cr_await


def _outermost_user_frame(error: BaseException, owner: Owner) -> TracebackType | None:
    """The outermost part of its traceback that is in the user's code."""
    link = error.__traceback__
    while link is not None and not owner.shows(link.tb_frame):
        link = link.tb_next
    return link
