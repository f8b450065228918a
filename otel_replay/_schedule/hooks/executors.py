"""concurrent.futures: each job carries the run along, and the pool's workers never do."""

from __future__ import annotations

import contextlib
import os
import threading
from concurrent import futures
from typing import Any

from otel_replay._patch.declaration import Integration, Target
from otel_replay._patch.guard import caller
from otel_replay._run import FLOW, carried, ordered, outside_the_run
from otel_replay._schedule.hooks.threads import Job, wake_for
from otel_replay._schedule.protocol import Wake

_LARGEST_DEFAULT = 32


def _submit(real: Any, pool: Any, /, *given: Any, **kwargs: Any) -> Any:
    flow = carried()
    if not given or flow is None or flow.mode == "opaque" or "Interpreter" in type(pool).__name__:
        return real(pool, *given, **kwargs)
    function, *args = given
    job = Job(flow, caller(), function, tuple(args))
    job.start.hurry = lambda: _grow(pool)

    def work() -> Any:
        return function(*args, **kwargs)

    if flow.mode != "ordered":
        return job.hand_over(lambda: real(pool, job.run, work))
    submit = flow.run.schedule.submit
    return job.hand_over(lambda: submit(job, pool, lambda run: real(pool, run), work))


def _grow(pool: Any) -> None:
    """A default pool is as large as the machine, and the recording one may have been larger."""
    default = min(_LARGEST_DEFAULT, (getattr(os, "process_cpu_count", os.cpu_count)() or 1) + 4)
    if pool._max_workers == default:
        pool._max_workers = _LARGEST_DEFAULT
    # Before Python 3.12 a pool counts workers as idle that are not, and each try forgets one.
    size = len(pool._threads)
    while len(pool._threads) == size < pool._max_workers:
        outside_the_run(pool._adjust_thread_count)


def _shutdown(real: Any, pool: Any, wait: bool = True, **options: Any) -> Any:
    if (flow := ordered()) is None:
        return real(pool, wait, **options)
    schedule = flow.run.schedule
    if options.get("cancel_futures"):
        options["cancel_futures"] = schedule.cancel_queued(pool)
    real(pool, False, **options)
    if wait:
        # One wait for all workers: how many there are is itself a race.
        def all_ended() -> bool:
            return not any(outside_the_run(each.is_alive) for each in list(pool._threads))

        def live() -> bool:
            for each in list(pool._threads):
                outside_the_run(each.join)
            return True

        schedule.wait(wake_for(flow, caller(), "shutdown"), live, contextlib.nullcontext(all_ended))
    return None


def _add_done_callback(real: Any, future: futures.Future[Any], fn: Any) -> Any:
    """Whether the worker or this thread calls it is a race, so it is a flow of its own."""
    flow = (parent := ordered()) and parent.run.schedule.flow_for_callback(parent)
    if not (parent and flow):
        return real(future, fn)
    # asyncio gives the result of a job that has ended already in fewer steps.
    parent.run.schedule.go_on(Wake(parent.next_id("done already"), "a job", ready=future.done))

    def callback(done: futures.Future[Any]) -> None:
        flow.thread, token = threading.get_ident(), FLOW.set(flow)
        try:
            fn(done)
        finally:
            flow.thread = 0
            FLOW.reset(token)

    return real(future, callback)


def _run_coroutine_threadsafe(real: Any, *args: Any, **kwargs: Any) -> Any:
    future = real(*args, **kwargs)
    if flow := ordered():
        flow.run.schedule.keep_hash(flow.next_id("threadsafe"), future)
    return future


_POOL = "concurrent.futures.thread:ThreadPoolExecutor"

INTEGRATIONS = [
    Integration(
        "concurrent.futures",
        [
            Target(f"{_POOL}.submit", _submit, "ordered"),
            Target(f"{_POOL}.shutdown", _shutdown, "ordered"),
            Target("concurrent.futures:Future.add_done_callback", _add_done_callback, "ordered"),
            Target("asyncio.tasks:run_coroutine_threadsafe", _run_coroutine_threadsafe, "ordered"),
        ],
        private=["concurrent.futures:Future._state", f"{_POOL}._adjust_thread_count"],
    )
]
