"""`multiprocessing.pool.ThreadPool` (`multiprocessing.dummy.Pool`) carries the run along."""

import contextlib
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from otel_replay._patch.declaration import Integration, Target
from otel_replay._patch.guard import caller
from otel_replay._run import Flow, Unwind, carried, ordered, outside_the_run, passes_errors
from otel_replay._schedule.hooks.threads import Job, is_timeout, wake_for

_AT_HAND = (list, tuple, range, str, set, dict)


def _as_job(parent: Flow, frame: FrameType, function: Any) -> Any:
    job = Job(parent, frame, function)

    def run(*args: Any, **kwargs: Any) -> Any:
        try:
            return job.run(lambda: function(*args, **kwargs))
        except Unwind:  # It would end the worker, and the pool would wait for it for ever.
            raise RuntimeError("otel-replay: the replay is over.") from None

    return run


@passes_errors
def _refuse_if_closed(pool: Any) -> None:
    pool._check_running()


def _apply_async(real: Any, pool: Any, func: Any, *args: Any, **kwargs: Any) -> Any:
    flow = carried()
    if flow is not None and flow.mode != "opaque":
        _refuse_if_closed(pool)
        func = _as_job(flow, caller(), func)
    return real(pool, func, *args, **kwargs)


def _tasks(real: Any, *args: Any) -> Any:
    """Every kind of map makes its tasks here, and one of the pool's own threads takes them."""
    flow = carried()
    if flow is None or flow.mode == "opaque":
        return real(*args)
    jobs = _as_jobs(flow.spawn("map"), real(*args))
    # A replay has to know of a job before its turn. What `imap` is given may be slow, or endless.
    at_hand = caller().f_code.co_name == "_map_async" or type(args[-1]) in _AT_HAND
    return iter(list(jobs)) if at_hand else jobs


def _as_jobs(parent: Flow, tasks: Iterator[Any]) -> Iterator[Any]:
    for result, index, function, *arguments in tasks:
        yield result, index, _as_job(parent, caller(), function), *arguments


def _after_one_turn(is_ready: Callable[[Any, float | None], bool]) -> Any:
    """Results come through a thread outside the run, so whether a reader must wait is a race."""

    def read(real: Any, result: Any, timeout: Any = None) -> Any:
        if (flow := ordered()) is None or not is_timeout(timeout):
            return real(result, timeout)
        flow.run.schedule.wait(
            wake_for(flow, caller(), "wait", timeout),
            lambda: outside_the_run(is_ready, result, timeout),
            contextlib.nullcontext(lambda: outside_the_run(is_ready, result, 0)),
        )
        return outside_the_run(real, result, 0)

    return read


def _has_item(items: Any, limit: float | None) -> bool:
    with items._cond:
        return bool(
            items._cond.wait_for(lambda: items._items or items._index == items._length, limit)
        )


def _has_result(result: Any, limit: float | None) -> bool:
    return bool(result._event.wait(limit))


INTEGRATIONS = [
    Integration(
        "multiprocessing.pool",
        [
            Target(f"multiprocessing.pool:{name}", hook, "ordered")
            for name, hook in {
                "ThreadPool.apply_async": _apply_async,
                "ThreadPool._guarded_task_generation": _tasks,
                "ApplyResult.wait": _after_one_turn(_has_result),
                "IMapIterator.next": _after_one_turn(_has_item),
                "IMapIterator.__next__": _after_one_turn(_has_item),
            }.items()
        ],
        private=["multiprocessing.pool:ThreadPool._check_running"],
    )
]
