"""The spans that HTTP instrumentations open under ours, which would export the whole URL."""

from collections.abc import Callable
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

import wrapt
from opentelemetry import trace
from opentelemetry.sdk.trace import Span
from opentelemetry.trace import Status, TracerProvider

_INSTRUMENTORS = {"httpx": "HTTPXClientInstrumentor", "httpx2": "HTTPX2ClientInstrumentor"}


def instrument_httpx(tracer_provider: TracerProvider | None) -> None:
    from opentelemetry.instrumentation import httpx as instrumentation

    def turn_on(module: Any) -> None:
        # Instrumentation before 0.63 does not know httpx2.
        if kind := getattr(instrumentation, _INSTRUMENTORS[module.__name__], None):
            instrumentor = kind()
            if not instrumentor.is_instrumented_by_opentelemetry:
                instrumentor.instrument(tracer_provider=_Unrepeated(tracer_provider))
                _give_way(instrumentor)

    for package in _INSTRUMENTORS:
        wrapt.register_post_import_hook(turn_on, package)


def _give_way(instrumentor: Any) -> None:
    """The application's own later call would be refused with a warning, and its hooks lost."""

    def instrument(**options: Any) -> Any:
        del instrumentor.instrument
        if instrumentor.is_instrumented_by_opentelemetry:
            instrumentor.uninstrument()
        return instrumentor.instrument(**options)

    instrumentor.instrument = instrument


class _Unrepeated(TracerProvider):
    """Opens no second span for a client that the application has instrumented by itself."""

    def __init__(self, provider: TracerProvider | None) -> None:
        self._provider = provider

    def get_tracer(self, name: str, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        tracer = (self._provider or trace.get_tracer_provider()).get_tracer(name, *args, **kwargs)

        def start_as_current_span(*args: Any, **kwargs: Any) -> Any:
            outer = trace.get_current_span()
            if getattr(getattr(outer, "instrumentation_scope", None), "name", "") == name:
                return nullcontext(trace.INVALID_SPAN)
            return tracer.start_as_current_span(*args, **kwargs)

        return SimpleNamespace(
            start_as_current_span=start_as_current_span, start_span=tracer.start_span
        )


def scrub(span: Span, url: str, message: Callable[[str], str]) -> None:
    """Give a client span the redacted URL, and keep raw exception text off it."""
    parts = urlsplit(url)
    safe = {
        "http.url": url,
        "url.full": url,
        "url.path": parts.path,
        "url.query": parts.query,
        "http.target": parts.path,
    }
    for key in safe.keys() & (span.attributes or {}).keys():
        span.set_attribute(key, safe[key])
    set_status = span.set_status

    def record_exception(exception: BaseException, *args: Any, **kwargs: Any) -> None:
        described = {"exception.type": type(exception).__qualname__}
        span.add_event("exception", {**described, "exception.message": message(str(exception))})

    def set_scrubbed_status(status: Any, description: str | None = None) -> None:
        if isinstance(status, Status):
            status, description = status.status_code, status.description
        set_status(Status(status, message(description) if description else None))

    vars(span).update(record_exception=record_exception, set_status=set_scrubbed_status)
