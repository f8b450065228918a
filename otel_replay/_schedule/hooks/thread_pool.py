"""`multiprocessing.pool.ThreadPool` (`multiprocessing.dummy.Pool`) carries the run along."""

import sys
from collections.abc import Callable, Iterator
from contextvars import Context
from typing import Any

import wrapt

from otel_replay._patch.rebinding import replace_method
from otel_replay._run import Flow, Unwind, carried, ordered
from otel_replay._schedule.hooks.threads import Job, pause

_AT_HAND = (list, tuple, range, str, set, dict)


def _as_job(parent: Flow, function: Any) -> Any:
    job = Job(parent, function, ())

    def run(*args: Any, **kwargs: Any) -> Any:
        try:
            return job.run(lambda: function(*args, **kwargs))
        except Unwind:  # It would end the worker, and the pool would wait for it for ever.
            raise RuntimeError("otel-replay: the replay is over.") from None

    return run


def _apply_async(real: Any) -> Any:
    def apply_async(pool: Any, func: Any, *args: Any, **kwargs: Any) -> Any:
        flow = carried()
        if flow is not None and flow.mode != "opaque":
            pool._check_running()
            func = _as_job(flow, func)
        return real(pool, func, *args, **kwargs)

    return apply_async


def _tasks(real: Any) -> Any:
    """Every kind of map makes its tasks here, and one of the pool's own threads takes them."""

    def tasks(*args: Any) -> Any:
        flow = carried()
        if flow is None or flow.mode == "opaque":
            return real(*args)
        jobs = _as_jobs(flow.spawn("map"), real(*args))
        # Jobs that are made here start in turn. What `imap` is given may be slow, or endless.
        at_hand = sys._getframe(1).f_code.co_name == "_map_async" or type(args[-1]) in _AT_HAND
        return iter(list(jobs)) if at_hand else jobs

    return tasks


def _as_jobs(parent: Flow, tasks: Iterator[Any]) -> Iterator[Any]:
    for result, index, function, *arguments in tasks:
        yield result, index, _as_job(parent, function), *arguments


def _after_one_turn(is_ready: Callable[[Any, float | None], bool]) -> Any:
    """Results come through a thread outside the run, so whether a reader must wait is a race."""

    def make(real: Any) -> Any:
        def read(result: Any, timeout: float | None = None) -> Any:
            if (flow := ordered()) is None:
                return real(result, timeout)

            def live(limit: float | None) -> bool:
                return Context().run(is_ready, result, limit)

            pause(flow, sys._getframe(1), "wait", timeout, live)
            return Context().run(real, result, 0)

        return read

    return make


def _has_item(items: Any, limit: float | None) -> bool:
    with items._cond:
        return bool(
            items._cond.wait_for(lambda: items._items or items._index == items._length, limit)
        )


def _hook(module: Any) -> None:
    replace_method(module.ThreadPool, "apply_async", _apply_async)
    replace_method(module.ThreadPool, "_guarded_task_generation", _tasks)
    replace_method(module.ApplyResult, "wait", _after_one_turn(lambda r, t: r._event.wait(t)))
    for name in ("next", "__next__"):
        replace_method(module.IMapIterator, name, _after_one_turn(_has_item))


def install() -> None:
    wrapt.register_post_import_hook(_hook, "multiprocessing.pool")
