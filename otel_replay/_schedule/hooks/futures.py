"""Each task is a flow of its own, and tasks and futures lie in sets in the same order again."""

import asyncio
from itertools import chain
from typing import Any

from otel_replay._core.errors import ignoring
from otel_replay._patch.declaration import Target
from otel_replay._patch.guard import caller
from otel_replay._run import FLOW, current, ordered, outside_the_run
from otel_replay._run.collection import collecting

# Those that asyncio makes for any other purpose never reach a set.
_HANDED_OUT_BY = frozenset({"wrap_future", "shield", "gather"})


def create_task(real: Any, loop: Any, coro: Any, *args: Any, **options: Any) -> Any:
    flow = current()
    if flow is None or flow.mode == "opaque" or loop.is_closed() or args:
        return real(loop, coro, *args, **options)
    if collecting():  # As an unclosed client's finalizer does, at another point in every process.
        return outside_the_run(real, loop, coro, **options)
    run = flow.run
    place = run.owner.waiter(caller(), flow.app)
    child = run.schedule.spawn(flow, "task", place, getattr(coro, "__name__", ""))
    run.task_starts(child, flow)
    if (context := options.get("context")) is not None:
        with ignoring(RuntimeError):  # The caller passed the context that it runs in.
            context.run(FLOW.set, child)

    def live() -> Any:
        return real(loop, coro, **options)

    token = FLOW.set(child)  # The task takes a copy of this context.
    try:
        if flow.mode != "ordered":
            return live()
        return run.schedule.create_task(child.id, live, loop, coro, dict(options))
    finally:
        FLOW.reset(token)


def create_future(real: Any, loop: Any) -> Any:
    if (flow := ordered()) is None:
        return real(loop)
    frame = caller()
    by_asyncio = str(frame.f_globals.get("__name__")).startswith("asyncio.")
    if by_asyncio and frame.f_code.co_name not in _HANDED_OUT_BY:
        return real(loop)
    key = flow.next_id(frame.f_code.co_qualname)
    return flow.run.schedule.create_future(key, lambda: real(loop), loop)


def _gathering(real: Any, future: Any, *args: Any, **kwargs: Any) -> None:
    real(future, *args, **kwargs)
    if flow := ordered():
        flow.run.schedule.keep_hash(flow.next_id("gathering"), future)


def _as_completed(real: Any, fs: Any, *args: Any, **options: Any) -> Any:
    if (flow := ordered()) and not asyncio.isfuture(fs) and not asyncio.iscoroutine(fs):
        fs = chain(flow.run.schedule.in_set_order(flow, fs))  # 3.11 refuses a generator.
    return real(fs, *args, **options)


def _all_tasks(real: Any, *args: Any, **kwargs: Any) -> Any:
    tasks = real(*args, **kwargs)
    # A set's order also depends on the order in which it was filled.
    return set(sorted(tasks, key=hash)) if ordered() else tasks  # noqa: C414


TARGETS = [
    Target("asyncio.tasks:_GatheringFuture.__init__", _gathering, "ordered"),
    Target("asyncio.tasks:as_completed", _as_completed, "ordered"),
    Target("asyncio.tasks:all_tasks", _all_tasks, "ordered"),
]
