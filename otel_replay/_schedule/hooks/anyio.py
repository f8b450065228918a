"""AnyIO on asyncio: its worker threads carry the run, and its scopes cancel in a steady order."""

import asyncio
import functools
import math
from collections.abc import Iterator
from typing import Any

from otel_replay._patch.rebinding import replace_method
from otel_replay._run import PROCESS, carried, ordered
from otel_replay._schedule.hooks.threads import Job, start_apart


class _InOrder(dict[Any, None]):
    """As much of a set as a cancel scope uses, in the order of insertion."""

    def add(self, member: Any) -> None:
        self[member] = None

    def discard(self, member: Any) -> None:
        self.pop(member, None)

    def remove(self, member: Any) -> None:
        del self[member]

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self.keys()))


def hook(backend: Any) -> None:
    def init(real: Any) -> Any:
        def __init__(scope: Any, *args: Any, **kwargs: Any) -> None:
            real(scope, *args, **kwargs)
            if ordered():
                scope._tasks, scope._child_scopes = _InOrder(), _InOrder()

        return __init__

    run_sync = backend.AsyncIOBackend.run_sync_in_worker_thread.__func__

    @functools.wraps(run_sync)
    async def run_in_turn(cls: type, func: Any, args: Any, *more: Any, **options: Any) -> Any:
        flow = carried()
        if flow is None or flow.mode == "opaque":
            return await run_sync(cls, func, args, *more, **options)
        job, over = Job(flow, func, args), False
        task: Any = asyncio.current_task()
        # The worker looks for a cancellation too, but before its turn, which is a race.
        job.obsolete = lambda: over or bool((waited := task._fut_waiter) and waited.cancelled())
        try:
            return await run_sync(cls, job.run, (lambda: func(*args), True), *more, **options)
        finally:
            over = True
            job.drop()

    def cancellation_pending() -> bool:
        return bool(backend.AsyncIOBackend.current_effective_deadline() == -math.inf)

    PROCESS.cancellation_pending = cancellation_pending

    def start(real: Any) -> Any:
        # A worker serves every run on its loop, so only its jobs belong to one.
        return lambda worker: start_apart(lambda: real(worker))

    replace_method(backend.WorkerThread, "start", start)
    replace_method(backend.CancelScope, "__init__", init)
    backend.AsyncIOBackend.run_sync_in_worker_thread = classmethod(run_in_turn)
