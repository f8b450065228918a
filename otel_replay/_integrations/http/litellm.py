"""LiteLLM. Its requests pass through httpx; this keeps its logging callbacks out of the run.

They work in the background, on workers that all runs share, and they report to other services.
"""

from concurrent.futures import Future
from typing import Any

from otel_replay._boundaries.off_tape import awaited_housekeeping, housekeeping
from otel_replay._patch.declaration import Integration, Target


def _discard(worker: Any, async_coroutine: Any, *args: Any, **kwargs: Any) -> None:
    async_coroutine.close()


def _done(*args: Any, **kwargs: Any) -> Future[None]:
    future: Future[None] = Future()
    future.set_result(None)
    return future


_HOOKS = {
    "litellm_logging:Logging.success_handler": housekeeping(),
    "litellm_logging:Logging.failure_handler": housekeeping(),
    "litellm_logging:Logging.async_success_handler": awaited_housekeeping(),
    "litellm_logging:Logging.async_failure_handler": awaited_housekeeping(),
    "logging_worker:LoggingWorker.ensure_initialized_and_enqueue": housekeeping(_discard),
    "thread_pool_executor:executor.submit": housekeeping(_done),
}

INTEGRATIONS = [
    Integration(
        "litellm",
        [
            Target(f"litellm.litellm_core_utils.{path}", hook, "kept off the tape")
            for path, hook in _HOOKS.items()
        ],
        versions="litellm>=1.80,<2",
    )
]
