"""A worker's child ends with `os._exit`, which would drop the spans that wait in a batch."""

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from typing import Any, NoReturn

from otel_replay._patch.additions import assignment
from otel_replay._patch.declaration import Integration
from otel_replay._run.log import log

# The worker takes no new job meanwhile, so a dead collector must not cost the SDK's 30 seconds.
_FLUSH_TIMEOUT_MS = 3000

_tracers: dict[int, Any] = {}
"""By process id, since a child has no business with its parent's spans."""


def flush_at_exit(tracer: Any) -> None:
    _tracers[os.getpid()] = tracer


def _flushing(real: Callable[[int], NoReturn]) -> Callable[[int], NoReturn]:
    def _exit(status: int) -> NoReturn:
        # Whatever a signal handler raises meanwhile, the process was about to end.
        with suppress(BaseException):
            if tracer := _tracers.pop(os.getpid(), None):
                Context().run(_flush, tracer.span_processor)
        real(status)

    return _exit


def _flush(processors: Any) -> None:
    """On a thread, since the SDK's flush takes no notice of its timeout."""
    given = os.environ.get("OTEL_BSP_EXPORT_TIMEOUT", "")
    seconds = (int(given) if given.isdecimal() else _FLUSH_TIMEOUT_MS) / 1000
    deadline = time.monotonic() + seconds
    with suppress(ValueError):  # Only the main thread may.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Celery sends it to a child that is leaving.
    flush = threading.Thread(target=processors.force_flush, name="otel-replay", daemon=True)
    flush.start()
    while flush.is_alive() and time.monotonic() < deadline:
        with suppress(BaseException):
            flush.join(deadline - time.monotonic())
    if flush.is_alive():
        log.warning(
            "otel-replay: this process exits with tapes unsent, since its exporter took more than "
            "%g seconds. OTEL_BSP_EXPORT_TIMEOUT sets that limit, in milliseconds.",
            seconds,
        )


INTEGRATIONS = [Integration("os", [assignment("os:_exit", _flushing, "kept off the tape")])]
