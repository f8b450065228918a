"""Our spans for calls to other systems, and those that other instrumentations open for them."""

import weakref
from collections.abc import Callable
from typing import Any, cast
from urllib.parse import urlsplit

from opentelemetry.sdk.trace import Span
from opentelemetry.trace import SpanKind, Status, StatusCode

from otel_replay._core.calls import Label
from otel_replay._core.spans import PART_SPAN_NAME
from otel_replay._core.sql import is_query
from otel_replay._run.signals import PerRun
from otel_replay._wire.redact import statements

_KINDS = {"client": SpanKind.CLIENT, "producer": SpanKind.PRODUCER, "internal": SpanKind.INTERNAL}
_scopes: PerRun[set[str]] = PerRun()
"""For each run, the instrumentations that have opened a span for a call to another system."""
_shown: PerRun[dict[str, str]] = PerRun()
"""For each run, its queries as they stand on spans. They have no literals, and often repeat."""


def sdk_span(span: Any) -> Any:
    """Logfire hands out a wrapper, which passes on no assignment."""
    return getattr(span, "span", span)


def see(run: object, span: Span) -> None:
    if span.kind in (SpanKind.CLIENT, SpanKind.PRODUCER) and span.instrumentation_scope:
        _scopes.setdefault(run, set()).add(span.instrumentation_scope.name.lower())


def has_others(run: object, label: Label) -> bool:
    """Whether another instrumentation makes the spans of such calls.

    Theirs may stand above ours, beside it or below it, so this is known only at the call's end.
    """
    for scope in tuple(_scopes.get(run, ())):
        for library in label.libraries:
            if library in scope:
                return True
    return False


def describe(run: object, span: Any, label: Label, clear: Callable[[str], str]) -> None:
    """Make it the call's span, unless another instrumentation has made one."""
    if has_others(run, label):
        span.update_name(PART_SPAN_NAME)
        return
    name, kind, attributes = shown(run, label, clear)
    span.update_name(name)
    span.set_attributes(attributes)
    if "error.type" in attributes:
        span.set_status(StatusCode.ERROR)
    set_kind(span, kind)


def shown(
    run: object, label: Label, clear: Callable[[str], str]
) -> tuple[str, SpanKind, dict[str, Any]]:
    """A span's name, kind and attributes. `clear` gives a text as it may stand in the clear."""
    known = _shown.setdefault(run, {})

    def shown_as(text: str) -> str:
        if not is_query(text):
            return clear(text)
        if text not in known:
            known[text] = statements.searched(text, clear)
        return known[text]

    target = label.target and clear(label.target)
    content = {key: text for key, given in label.content.items() if (text := shown_as(given))}
    name = f"{label.operation} {target}" if target else label.operation
    return name, _KINDS[label.kind], {**label.attributes, **content}


def set_kind(span: Any, kind: SpanKind) -> None:
    sdk_span(span)._kind = kind  # The SDK has no public way to set it later.


def method_of(span: Span, name: str) -> Callable[..., None]:
    """For a function that is put on the span itself. In a cycle, the span would be freed late."""
    if earlier := vars(span).get(name):
        return cast(Callable[..., None], earlier)
    method, alive = getattr(type(span), name), weakref.ref(span)
    return lambda *args: None if (held := alive()) is None else method(held, *args)


def scrub(span: Span, url: str, message: Callable[[str], str]) -> None:
    """Give an HTTP instrumentation's span the redacted URL, and keep raw exception text off it."""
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
    set_status, add_event = method_of(span, "set_status"), method_of(span, "add_event")

    def record_exception(exception: BaseException, *args: Any, **kwargs: Any) -> None:
        described = {"exception.type": type(exception).__qualname__}
        add_event("exception", {**described, "exception.message": message(str(exception))})

    def set_scrubbed_status(status: Any, description: str | None = None) -> None:
        if isinstance(status, Status):
            status, description = status.status_code, status.description
        set_status(Status(status, message(description) if description else None))

    vars(span).update(record_exception=record_exception, set_status=set_scrubbed_status)
