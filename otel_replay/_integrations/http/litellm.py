"""LiteLLM. Its requests pass through httpx; this keeps its logging callbacks out of the run.

They work in the background, on workers that all runs share, and they report to other services.
"""

from concurrent.futures import Future
from importlib import import_module
from typing import Any

from otel_replay._boundaries.off_tape import awaited_housekeeping, housekeeping
from otel_replay._integrations import require
from otel_replay._patch.rebinding import replace_method


def hook(litellm: Any) -> None:
    logging, worker, pool = (
        import_module(f"litellm.litellm_core_utils.{name}")
        for name in ("litellm_logging", "logging_worker", "thread_pool_executor")
    )
    require(logging.Logging, "success_handler", "async_success_handler")
    require(worker.LoggingWorker, "ensure_initialized_and_enqueue")
    require(pool, "executor")
    for outcome in ("success", "failure"):
        replace_method(logging.Logging, f"{outcome}_handler", housekeeping())
        replace_method(logging.Logging, f"async_{outcome}_handler", awaited_housekeeping())
    replace_method(worker.LoggingWorker, "ensure_initialized_and_enqueue", housekeeping(_discard))
    replace_method(pool.executor, "submit", housekeeping(_done))


def _discard(worker: Any, async_coroutine: Any) -> None:
    async_coroutine.close()


def _done(*args: Any, **kwargs: Any) -> Future[None]:
    future: Future[None] = Future()
    future.set_result(None)
    return future
