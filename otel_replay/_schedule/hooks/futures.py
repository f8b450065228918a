"""Tasks and futures that hash the same in every process, since asyncio keeps them in sets."""

import asyncio
import contextlib
import sys
from contextvars import Context, copy_context
from typing import Any

from otel_replay._patch.rebinding import replace_function
from otel_replay._run import FLOW, Flow, current, ordered

_EAGER = getattr(asyncio, "eager_task_factory", None)


def steady_hash(flow: Flow, key: int) -> int:
    return (key ^ flow.run.salt) & (2**48 - 1)


class Task(asyncio.Task[Any]):
    def __init__(self, hashed: int, coro: Any, **options: Any) -> None:
        self._hashed = hashed
        super().__init__(coro, **options)

    def __hash__(self) -> int:
        return self._hashed


class Future(asyncio.Future[Any]):
    _hashed = 0

    def __hash__(self) -> int:
        return self._hashed


class _GatheringFuture(asyncio.tasks._GatheringFuture):  # type: ignore[name-defined,misc]
    def __hash__(self) -> int:
        return hash(self._children[0]) + 1


def create_task(real: Any) -> Any:
    def create_task(loop: Any, coro: Any, *, context: Context | None = None, **options: Any) -> Any:
        flow = current()
        if flow is None or flow.mode == "opaque" or loop.is_closed():
            if context is not None:
                options["context"] = context
            return real(loop, coro, **options)
        place = flow.run.owner.waiter(sys._getframe(1), flow.app)
        what = f"task {flow.run.owner.library_of(place.site)} {getattr(coro, '__name__', '')}"
        child = flow.spawn(what, place.role == "app")
        flow.run.task_starts(child, flow)
        given, context = context, copy_context() if context is None else context
        with contextlib.suppress(RuntimeError):  # The caller passed the context that it runs in.
            context.run(FLOW.set, child)
        factory = loop.get_task_factory()
        lane = flow.run.schedule.lane(loop)
        lane.pending += 1  # An eager task starts here, and must not be woken before we return.
        try:
            if factory is not None and factory is not _EAGER:
                # An older factory takes no context, so the task has to inherit ours.
                options |= {} if given is None else {"context": given}
                return context.copy().run(real, loop, coro, **options)
            if factory is not None and options.get("eager_start") is None:
                options["eager_start"] = True
            if options.get("eager_start") is None:
                options.pop("eager_start", None)
            return Task(steady_hash(flow, child.id), coro, loop=loop, context=context, **options)
        finally:
            lane.pending -= 1

    return create_task


def create_future(real: Any) -> Any:
    def create_future(loop: Any) -> Any:
        if FLOW.get() is None or (flow := ordered()) is None:
            return real(loop)
        future = Future(loop=loop)
        future._hashed = steady_hash(flow, flow.next_id(sys._getframe(1).f_code.co_qualname))
        return future

    return create_future


def _as_completed(real: Any) -> Any:
    def as_completed(fs: Any, **options: Any) -> Any:
        if ordered() and not asyncio.isfuture(fs) and not asyncio.iscoroutine(fs):
            # It would start coroutines in the order of a set.
            fs = [asyncio.ensure_future(awaitable) for awaitable in dict.fromkeys(fs)]
        return real(fs, **options)

    return as_completed


def _all_tasks(real: Any) -> Any:
    def all_tasks(loop: Any = None) -> Any:
        tasks = real(loop)
        # A set's order also depends on the order in which it was filled.
        return set(sorted(tasks, key=hash)) if ordered() else tasks  # noqa: C414

    return all_tasks


def install() -> None:
    vars(asyncio.tasks)["_GatheringFuture"] = _GatheringFuture
    replace_function(asyncio.tasks, "as_completed", _as_completed)
    replace_function(asyncio.tasks, "all_tasks", _all_tasks)
