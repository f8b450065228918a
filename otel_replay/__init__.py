"""Record an LLM agent's run on OpenTelemetry spans, and replay it offline."""

import importlib
from typing import TYPE_CHECKING, Any

from otel_replay._boundaries.entry import replayable
from otel_replay._boundaries.explicit import flag, now, random_id
from otel_replay._boundaries.tool import aintercept, intercept, tool
from otel_replay._core.errors import TapeError

if TYPE_CHECKING:
    from otel_replay._core.divergence import ReplayDivergence
    from otel_replay._core.tape import Tape
    from otel_replay._core.values import register_type
    from otel_replay._integrations.web.asgi import ReplayMiddleware
    from otel_replay._integrations.web.wsgi import ReplayWSGIMiddleware
    from otel_replay._record.file_exporter import FileSpanExporter
    from otel_replay._record.processor import ReplaySpanProcessor
    from otel_replay._record.sampler import ReplaySampler
    from otel_replay._replay import replay
    from otel_replay._sources.loading import load

__all__ = [
    "FileSpanExporter",
    "ReplayDivergence",
    "ReplayMiddleware",
    "ReplaySampler",
    "ReplaySpanProcessor",
    "ReplayWSGIMiddleware",
    "Tape",
    "TapeError",
    "aintercept",
    "flag",
    "intercept",
    "load",
    "now",
    "random_id",
    "register_type",
    "replay",
    "replayable",
    "tool",
]

# A module that only wears the decorators should not pay for these.
_LAZY = {
    "FileSpanExporter": "_record.file_exporter",
    "ReplayDivergence": "_core.divergence",
    "ReplayMiddleware": "_integrations.web.asgi",
    "ReplaySampler": "_record.sampler",
    "ReplaySpanProcessor": "_record.processor",
    "ReplayWSGIMiddleware": "_integrations.web.wsgi",
    "Tape": "_core.tape",
    "load": "_sources.loading",
    "register_type": "_core.values",
    "replay": "_replay",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
