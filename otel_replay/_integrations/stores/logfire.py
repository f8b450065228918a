"""Pydantic Logfire, whose scrubber replaces any value that spells a word such as "auth"."""

import sys
from collections.abc import Callable
from typing import Any

from otel_replay._core import spans as names
from otel_replay._integrations.neighbours.reporting import reports
from otel_replay._patch.declaration import Effect, Integration, Target
from otel_replay._run import PROCESS
from otel_replay._run.log import warn_once

MODULE = "logfire"
_SCRUBBING = "logfire._internal.scrubbing"
_CONFIG = "logfire._internal.config:LogfireConfig"
# Payload is redacted and then compressed, so a match in it is chance. The rest are names in code.
_UNSCRUBBED = {
    *(f"{names.DATA}{index}" for index in range(128)),  # As many as the SDK lets a span have.
    *(names.PART, names.MANIFEST, names.ENTRY, names.LEAK_PLACE, names.TRACE),
}


def labels(agent: str) -> dict[str, Any]:
    """Logfire would print each of our spans among the application's output."""
    return {"logfire.disable_console_log": True}


def _exempt() -> Callable[[], None]:
    scrubber = sys.modules[_SCRUBBING].BaseScrubber
    scrubber.SAFE_KEYS.update(_UNSCRUBBED)
    if hasattr(scrubber, "NO_TRANSFORM_KEYS"):
        scrubber.NO_TRANSFORM_KEYS.update(_UNSCRUBBED)
    return lambda: None  # The last spans may still wait in the scrubber's queue.


def _configure(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    if PROCESS.for_replay:  # It would ask for a token, and then call the server to check it.
        return real(*args, **kwargs | {"send_to_logfire": False})
    was_on = PROCESS.begin is not None
    result = real(*args, **kwargs)
    if was_on and PROCESS.begin is None:
        warn_once(
            MODULE,
            "records no more: logfire.configure() has shut down the processors that were there. "
            "Give each call of it additional_span_processors=[ReplaySpanProcessor()].",
        )
    return result


def _announce(real: Any, processor: Any, span: Any, /, *args: Any, **kwargs: Any) -> None:
    """A placeholder repeats its span's attributes. Those of a large tape would fill the queue."""
    if names.PART not in (span.attributes or ()):
        real(processor, span, *args, **kwargs)


INTEGRATIONS = [
    Integration(
        MODULE,
        [
            Effect(f"{_SCRUBBING}:BaseScrubber.SAFE_KEYS", _exempt),
            Target(f"{_CONFIG}.configure", _configure, always=True),
            Target("logfire._internal.tracer:PendingSpanProcessor.on_start", _announce),
            reports(f"{_CONFIG}.force_flush", optional=True),
            reports("logfire._internal.config:get_git_revision_hash", optional=True),
        ],
        versions="logfire>=3,<7",
        common_name=True,
    )
]
