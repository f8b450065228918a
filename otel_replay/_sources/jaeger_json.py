"""The JSON of Jaeger's v1 API, which is also what its UI downloads."""

import base64
from collections.abc import Callable, Iterator
from typing import Any

from otel_replay._core.spans import Span
from otel_replay._sources.fields import hex_id, nanoseconds, parent_id, text
from otel_replay._sources.otlp import JAEGER_REMARKS, KINDS

_TAG_TYPES: dict[str, Callable[[Any], Any]] = {
    "bool": lambda value: value in (True, "true"),
    "int64": int,  # A string, when JavaScript could not hold the number.
    "float64": float,
    "binary": base64.b64decode,
}
# Tags that Jaeger makes out of a span's other fields.
_NOT_ATTRIBUTES = ("span.kind", "otel.status_", "otel.scope.", "otel.library.", *JAEGER_REMARKS)


def read_spans(trace: Any) -> Iterator[Span]:
    processes = trace.get("processes") or {}
    for span in trace.get("spans") or ():
        process = span.get("process") or processes.get(span.get("processID")) or {}
        tags = {text(tag["key"]): _value(tag) for tag in span.get("tags") or ()}
        error = tags.pop("error", None) in (True, "true") or tags.get("otel.status_code") == "ERROR"
        start_us = int(span.get("startTime") or 0)
        yield Span(
            trace_id=hex_id(span["traceID"], 32),
            span_id=hex_id(span["spanID"], 16),
            parent_id=_parent(span),
            name=text(span.get("operationName")),
            start_ns=nanoseconds(start_us * 1000),
            end_ns=nanoseconds((start_us + int(span.get("duration") or 0)) * 1000),
            attributes={k: v for k, v in tags.items() if not k.startswith(_NOT_ATTRIBUTES)},
            service=text(process.get("serviceName")),
            kind=KINDS.get(tags.get("span.kind", ""), 1),
            error=error,
            status_message=text(tags.get("otel.status_description")),
        )


def _value(tag: Any) -> Any:
    convert: Callable[[Any], Any] = _TAG_TYPES.get(tag.get("type")) or text
    return convert(tag.get("value"))


def _parent(span: Any) -> str:
    for reference in span.get("references") or ():
        if reference.get("refType") == "CHILD_OF":
            return parent_id(reference.get("spanID"))
    return parent_id(span.get("parentSpanID"))
