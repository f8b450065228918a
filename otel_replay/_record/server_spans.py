"""The span that a web instrumentation opens for a recorded request, which has its whole URL."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from threading import RLock
from typing import Any

from opentelemetry.sdk.trace import Span
from opentelemetry.trace import SpanKind

from otel_replay._core.errors import ignoring
from otel_replay._record import client_spans
from otel_replay._wire.redact import Redactor

_URLS = ("http.url", "http.target", "url.full", "url.path", "url.query")


def is_one(span: Any) -> bool:
    span = client_spans.sdk_span(span)
    has_url = isinstance(span, Span) and not (span.attributes or {}).keys().isdisjoint(_URLS)
    return has_url and span.kind is not SpanKind.CLIENT


def scrub(span: Span, redactor: Redactor, lock: Callable[[], RLock], encrypted: bool) -> None:
    """Redact the URL, also if it is set again later, and keep raw exception text off the span.

    The span outlives the run, so it holds the run's redactor itself. A fork replaces the lock.
    """
    span = client_spans.sdk_span(span)
    set_attribute = client_spans.method_of(span, "set_attribute")

    def redacted(redact: Callable[[str, str], str], text: str) -> str:
        with lock(), ignoring(Exception):
            return redact(text, "sub")
        return ""

    def url(text: str) -> str:
        return redacted(redactor.url, text.partition("?")[0] if encrypted else text)

    def message(text: str) -> str:
        return "" if encrypted else redacted(redactor.text, text)[:500]

    def set_scrubbed(key: str, value: Any) -> None:
        if key == "url.query":
            value = url(f"?{value}")[1:]
        elif key in _URLS:
            value = url(str(value))
        set_attribute(key, value)

    def set_all_scrubbed(attributes: Mapping[str, Any]) -> None:
        for key, value in attributes.items():
            set_scrubbed(key, value)

    urls = {key: value for key, value in (span.attributes or {}).items() if key in _URLS}
    client_spans.scrub(span, "", message)
    vars(span).update(set_attribute=set_scrubbed, set_attributes=set_all_scrubbed)
    set_all_scrubbed(urls)
