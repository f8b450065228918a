"""AnyIO on asyncio: its worker threads carry the run, and its scopes cancel in a steady order."""

import asyncio
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

from otel_replay._patch.declaration import Effect, InOwnCode, Integration, Target
from otel_replay._patch.guard import caller
from otel_replay._run import PROCESS, carried, ordered, outside_the_run
from otel_replay._schedule.hooks.threads import Job

_BACKEND = "anyio._backends._asyncio"


class _InOrder(dict[Any, None]):
    """As much of a set as a cancel scope uses. Of the orders that a set may have, it keeps one."""

    def add(self, member: Any) -> None:
        self[member] = None

    def discard(self, member: Any) -> None:
        self.pop(member, None)

    def remove(self, member: Any) -> None:
        del self[member]

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self.keys()))


def _new_scope(real: Any, scope: Any, *args: Any, **kwargs: Any) -> None:
    real(scope, *args, **kwargs)
    if ordered():
        scope._tasks, scope._child_scopes = _InOrder(), _InOrder()


async def _run_sync(real: Any, cls: type, func: Any, args: Any, *more: Any, **options: Any) -> Any:
    flow = carried()
    if flow is None or flow.mode == "opaque":
        return await real(cls, func, args, *more, **options)
    job, over = Job(flow, caller(), func, args), False
    task: Any = asyncio.current_task()
    # The worker looks for a cancellation too, but on replay it does so before the job's turn.
    job.start.obsolete = lambda: over or bool((waited := task._fut_waiter) and waited.cancelled())
    try:
        return await real(cls, job.run, (lambda: func(*args), True), *more, **options)
    finally:
        over = True
        job.drop()


def _start_worker(real: Any, worker: Any) -> None:
    """A worker serves every run on its loop, so only its jobs belong to one."""
    outside_the_run(real, worker)


def _tell_of_cancellations() -> Callable[[], None]:
    deadline = sys.modules[_BACKEND].AsyncIOBackend.current_effective_deadline
    PROCESS.cancellation_pending = lambda: bool(deadline() == -math.inf)
    return lambda: setattr(PROCESS, "cancellation_pending", bool)


INTEGRATIONS = [
    Integration(
        _BACKEND,
        [
            Target(f"{_BACKEND}:WorkerThread.start", _start_worker, "ordered"),
            InOwnCode(f"{_BACKEND}:CancelScope.__init__", _new_scope, "ordered"),
            Target(f"{_BACKEND}:AsyncIOBackend.run_sync_in_worker_thread", _run_sync, "ordered"),
            Effect(
                f"{_BACKEND}:AsyncIOBackend.current_effective_deadline",
                _tell_of_cancellations,
                "ordered",
            ),
        ],
        versions="anyio>=4,<5",
    )
]
