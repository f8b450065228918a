"""Datadog. It sends from native threads, which pass by our sockets, so it is stopped earlier."""

import os
import sys
from collections.abc import Callable
from typing import Any

from otel_replay._boundaries.off_tape import nothing
from otel_replay._integrations.neighbours.reporting import reports
from otel_replay._patch import displacement
from otel_replay._patch.declaration import Effect, Integration, Target

_VERSIONS = "ddtrace>=3,<5"
_WRITER = "ddtrace.internal.writer.writer"
# These start to send as ddtrace is imported, before any hook on it could stand.
_SENDERS = (
    *("DD_INSTRUMENTATION_TELEMETRY_ENABLED", "DD_REMOTE_CONFIGURATION_ENABLED"),
    *("DD_CRASHTRACKING_ENABLED", "DD_PROFILING_ENABLED", "DD_RUNTIME_METRICS_ENABLED"),
    *("DD_TRACE_STATS_COMPUTATION_ENABLED", "DD_TRACE_STARTUP_LOGS", "DD_DATA_STREAMS_ENABLED"),
)


def _switch_off_senders() -> Callable[[], None]:
    """Only in the command's process, which ends with its replay."""
    os.environ.update(dict.fromkeys(_SENDERS, "false"))
    # A replay needs one copy of `threading` and `concurrent.futures`, and ddtrace then needs none.
    os.environ["DD_UNLOAD_MODULES_FROM_SITECUSTOMIZE"] = "false"
    return lambda: None


class _NoExporter:
    def __getattr__(self, name: str) -> Any:
        return nothing


def _unload_modules(real: Any) -> Any:
    """Where gevent is installed, ddtrace.auto has the application import fresh copies of these."""
    before = set(sys.modules)
    result = real()
    displacement.follow_fresh_copies(before - set(sys.modules))
    return result


def _declare(module: str, *targets: Target) -> Integration:
    return Integration(module, targets, versions=_VERSIONS, acts_past_the_seal=True)


def _never(path: str, result: Any) -> Integration:
    """These call Datadog's agent while the command imports the application."""
    target = Target(path, lambda *a, **k: result, "kept off the tape", optional=True, always=True)
    module = path.partition(":")[0]
    return Integration(module, [target], versions=_VERSIONS, needs=["the replay command"])


INTEGRATIONS = [
    Integration(
        "os",
        [Effect("os:environ", _switch_off_senders, "kept off the tape")],
        needs=["the replay command"],
    ),
    _declare(
        _WRITER,
        *(reports(f"{_WRITER}:HTTPWriter.{name}") for name in ("write", "flush_queue")),
        *(reports(f"{_WRITER}:NativeWriter.{n}", optional=True) for n in ("write", "flush_queue")),
    ),
    _never(f"{_WRITER}:NativeWriter._create_exporter", _NoExporter()),
    _never("ddtrace.internal.agent:info", None),
    _declare("ddtrace.llmobs._writer", reports("ddtrace.llmobs._writer:BaseLLMObsWriter._enqueue")),
    _declare("ddtrace.profiling.scheduler", reports("ddtrace.profiling.scheduler:Scheduler.flush")),
    _declare(
        "ddtrace.bootstrap.cloning",
        Target(
            "ddtrace.bootstrap.cloning:cleanup_loaded_modules",
            _unload_modules,
            "kept off the tape",
            always=True,
        ),
    ),
]
