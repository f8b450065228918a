"""OpenTelemetry's SDK, where our spans would otherwise change what the application sees."""

import copy
import sys
from collections.abc import Callable
from typing import Any, cast

from opentelemetry import trace
from opentelemetry.sdk.trace import Tracer
from opentelemetry.sdk.trace.id_generator import IdGenerator, RandomIdGenerator

from otel_replay._boundaries import own_random
from otel_replay._core.errors import from_signal_handler
from otel_replay._patch.additions import assignment
from otel_replay._patch.declaration import Integration


class _OwnIds(IdGenerator):
    """The SDK draws ids from the application's `random`. Runs that seed it alike would merge."""

    def __init__(self, theirs: IdGenerator) -> None:
        self._theirs = theirs

    def generate_span_id(self) -> int:
        return own_random.generator().getrandbits(64) or 1

    def generate_trace_id(self) -> int:
        if type(self._theirs) is RandomIdGenerator:
            return own_random.generator().getrandbits(128) or 1
        # A store may want a form of its own, as X-Ray does.
        return own_random.diverted(self._theirs.generate_trace_id)

    def is_trace_id_random(self) -> bool:
        return bool(getattr(self._theirs, "is_trace_id_random", bool)())


class OwnTracer:
    """A tracer with ids of our own. The global provider may be set only after it is made."""

    def __init__(self, provider: trace.TracerProvider | None, *args: Any, **kwargs: Any) -> None:
        self._provider, self._args, self._kwargs = provider, args, kwargs
        self._tracer: Any = self._with_own_ids()

    def real(self) -> trace.Tracer:
        if isinstance(self._tracer, trace.ProxyTracer):
            self._tracer = self._with_own_ids()
        return cast(trace.Tracer, self._tracer)

    def _with_own_ids(self) -> Any:
        provider = self._provider or trace.get_tracer_provider()
        tracer: Any = provider.get_tracer(*self._args, **self._kwargs)
        # Logfire's and OpenInference's wrappers leave the application's `random` alone.
        if issubclass(type(tracer), Tracer):
            # The provider gives the same tracer to whoever asks for that name.
            tracer = copy.copy(tracer)
            tracer.id_generator = _OwnIds(tracer.id_generator)
        return tracer


def processors_of(tracer: Any) -> tuple[Any, ...]:
    """Those that the SDK gives this tracer's spans to."""
    return tuple(getattr(getattr(tracer, "span_processor", None), "_span_processors", ()))


def _passing_signals(log: Callable[..., None]) -> Callable[..., None]:
    """The SDK catches every exception there, and logs it. A filter misses a disabled logger."""

    def exception(*args: Any, stacklevel: int = 1, **kwargs: Any) -> None:
        if (error := sys.exception()) is not None and from_signal_handler(error):
            raise error
        log(*args, stacklevel=stacklevel + 1, **kwargs)

    return exception


INTEGRATIONS = [
    Integration(
        "opentelemetry.sdk.trace",
        [
            assignment(
                f"opentelemetry.{module}:logger.exception", _passing_signals, "kept off the tape"
            )
            for module in ("context", "sdk.trace", "sdk.trace.export")
        ],
    )
]
