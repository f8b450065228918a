"""concurrent.futures: each job carries the run along, and the pool's workers never do."""

from __future__ import annotations

import asyncio
import os
import sys
import weakref
from collections.abc import Callable
from concurrent import futures
from typing import Any

from otel_replay._patch.rebinding import replace_function, replace_method
from otel_replay._run import carried, ordered
from otel_replay._schedule.hooks.futures import steady_hash
from otel_replay._schedule.hooks.threads import Job, joined, pause


class Future(futures.Future[Any]):
    """Its result is set within the job's turn, and it hashes the same in every process."""

    def __init__(self, hashed: int) -> None:
        super().__init__()
        self._hashed = hashed

    def __hash__(self) -> int:
        return self._hashed

    def fulfil(self, work: Callable[[], Any]) -> None:
        if self.set_running_or_notify_cancel():
            try:
                result = work()
            except BaseException as error:
                self.set_exception(error)
            else:
                self.set_result(result)


_unstarted: weakref.WeakKeyDictionary[Any, dict[Future, None]] = weakref.WeakKeyDictionary()


def _submit(real: Any) -> Any:
    def submit(pool: Any, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
        flow = carried()
        if flow is None or flow.mode == "opaque" or "Interpreter" in type(pool).__name__:
            return real(pool, fn, *args, **kwargs)
        job = Job(flow, fn, args, lambda: _grow(pool))
        future = Future(steady_hash(flow, job.flow.id))
        queued = _unstarted.setdefault(pool, {})

        def work() -> None:
            queued.pop(future, None)
            future.fulfil(lambda: fn(*args, **kwargs))

        def never_ran(inner: futures.Future[Any]) -> None:
            if future in queued:
                del queued[future]
                job.drop()
                if not inner.cancelled() and (error := inner.exception()) and not future.done():
                    future.set_exception(error)
                future.cancel()

        queued[future] = None
        try:
            job.hand_over(lambda: real(pool, job.run, work).add_done_callback(never_ran))
        except BaseException:
            del queued[future]
            raise
        return future

    return submit


def _grow(pool: Any) -> None:
    """A default pool is as large as the machine, and the recording one may have been larger."""
    default = min(32, (getattr(os, "process_cpu_count", os.cpu_count)() or 1) + 4)
    if pool._max_workers == default:
        pool._max_workers = 32
    if pool._max_workers == 32:
        pool._adjust_thread_count()


def _shutdown(real: Any) -> Any:
    def shutdown(pool: Any, wait: bool = True, *, cancel_futures: bool = False) -> None:
        flow = ordered()
        if flow is None:
            real(pool, wait, cancel_futures=cancel_futures)
            return
        if cancel_futures:
            for future in list(_unstarted.get(pool, ())):
                future.cancel()
        real(pool, False, cancel_futures=cancel_futures)
        if wait:
            # One wait for all workers: how many there are is itself a race.
            workers = list(pool._threads)
            pause(flow, sys._getframe(1), "shutdown", None, lambda limit: joined(workers, limit))

    return shutdown


def _threadsafe(real: Any) -> Any:
    def run_coroutine_threadsafe(coro: Any, loop: Any) -> Any:
        future = real(coro, loop)
        if flow := ordered():
            future._hashed = steady_hash(flow, flow.next_id("threadsafe"))
            future.__class__ = Future
        return future

    return run_coroutine_threadsafe


def install() -> None:
    replace_method(futures.ThreadPoolExecutor, "submit", _submit)
    replace_method(futures.ThreadPoolExecutor, "shutdown", _shutdown)
    replace_function(asyncio.tasks, "run_coroutine_threadsafe", _threadsafe)
