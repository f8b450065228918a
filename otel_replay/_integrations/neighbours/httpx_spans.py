"""opentelemetry-instrumentation-httpx, which the processor turns on for `instrument_httpx`."""

import importlib
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace
from typing import Any

from opentelemetry import trace
from opentelemetry.trace import TracerProvider

from otel_replay._integrations.neighbours.otel_sdk import OwnTracer
from otel_replay._patch.declaration import Effect, Integration

NEED = "instrument_httpx"
_MODULE = "opentelemetry.instrumentation.httpx"
_INSTRUMENTORS = {"httpx": "HTTPXClientInstrumentor", "httpx2": "HTTPX2ClientInstrumentor"}
_provider: TracerProvider | None = None


def prepare(tracer_provider: TracerProvider | None) -> None:
    global _provider
    _provider = tracer_provider
    importlib.import_module(_MODULE)  # Left until httpx is imported, it would be half loaded.


def _turn_on(name: str) -> Callable[[], None]:
    # Instrumentation before 0.63 does not know httpx2.
    kind = getattr(importlib.import_module(_MODULE), name, None)
    if kind is None or (instrumentor := kind()).is_instrumented_by_opentelemetry:
        return lambda: None
    instrumentor.instrument(tracer_provider=_Unrepeated(_provider))

    def turn_off() -> None:
        is_ours = vars(instrumentor).pop("instrument", None) is not None
        if is_ours and instrumentor.is_instrumented_by_opentelemetry:
            instrumentor.uninstrument()

    def give_way(**options: Any) -> Any:
        """The application's own call would be refused with a warning, and its hooks lost."""
        turn_off()
        return instrumentor.instrument(**options)

    instrumentor.instrument = give_way
    return turn_off


class _Unrepeated(TracerProvider):
    """Opens no second span for a client that the application has instrumented by itself."""

    def __init__(self, provider: TracerProvider | None) -> None:
        self._provider = provider

    def get_tracer(self, name: str, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        tracer = OwnTracer(self._provider, name, *args, **kwargs)

        def start_as_current_span(*args: Any, **kwargs: Any) -> Any:
            outer = trace.get_current_span()
            if getattr(getattr(outer, "instrumentation_scope", None), "name", "") == name:
                return nullcontext(trace.INVALID_SPAN)
            return tracer.real().start_as_current_span(*args, **kwargs)

        def start_span(*args: Any, **kwargs: Any) -> Any:
            return tracer.real().start_span(*args, **kwargs)

        return SimpleNamespace(start_as_current_span=start_as_current_span, start_span=start_span)


INTEGRATIONS = [
    Integration(
        module,
        [Effect(f"{_MODULE}:{name}", partial(_turn_on, name), "kept off the tape")],
        needs=[NEED],
    )
    for module, name in _INSTRUMENTORS.items()
]
