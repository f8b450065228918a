"""OTLP JSON, to and from plain spans."""

import base64
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import groupby
from typing import Any

from otel_replay._core.limits import MAX_NESTING
from otel_replay._core.spans import Span
from otel_replay._sources.fields import hex_id, nanoseconds, parent_id, text

KINDS = {"internal": 1, "server": 2, "client": 3, "producer": 4, "consumer": 5}
_STATUS_ERROR = 2
# Attributes that Jaeger adds: how a span came in, or that its parent had not arrived yet.
JAEGER_REMARKS = ("@jaeger@", "internal.span.format")


def read_spans(resource_spans: Any) -> Iterator[Span]:
    for group in resource_spans or ():
        resource = _read_attributes((group.get("resource") or {}).get("attributes"))
        service = str(resource.get("service.name", ""))
        for scope in group.get("scopeSpans") or group.get("instrumentationLibrarySpans") or ():
            for span in scope.get("spans") or ():
                yield read_span(span, service)


def in_camel_case(value: Any) -> Any:
    """Protobuf's JSON may keep the fields' own names, and Phoenix writes unused ones as null."""
    if isinstance(value, dict):
        return {_camel(key): in_camel_case(each) for key, each in value.items() if each is not None}
    return list(map(in_camel_case, value)) if isinstance(value, list) else value


@lru_cache(maxsize=100)
def _camel(name: str) -> str:
    return re.sub("_([a-z])", lambda found: found[1].upper(), name)


def read_span(span: Any, service: str = "") -> Span:
    status = span.get("status") or {}
    kind = span.get("kind") or 1
    if isinstance(kind, str):
        kind = KINDS.get(kind.removeprefix("SPAN_KIND_").lower(), 1)
    return Span(
        trace_id=hex_id(span["traceId"], 32),
        span_id=hex_id(span["spanId"], 16),
        parent_id=parent_id(span.get("parentSpanId")),
        name=text(span.get("name")),
        start_ns=nanoseconds(span.get("startTimeUnixNano")),
        end_ns=nanoseconds(span.get("endTimeUnixNano")),
        attributes=_read_attributes(span.get("attributes")),
        service=service,
        kind=int(kind) or 1,
        error=str(status.get("code")) in (str(_STATUS_ERROR), "STATUS_CODE_ERROR"),
        status_message=text(status.get("message")),
    )


def _read_attributes(pairs: Any, depth: int = 0) -> dict[str, Any]:
    return {
        key: _read_value(pair.get("value"), depth)
        for pair in pairs or ()
        if not (key := text(pair.get("key"))).startswith(JAEGER_REMARKS)
    }


def checked_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """With only the values that OTLP can hold."""
    return _read_attributes(write_attributes(attributes))


def _read_value(value: Any, depth: int) -> Any:
    if depth > MAX_NESTING:
        raise RecursionError
    if not value:
        return None
    if "stringValue" in value:
        return text(value["stringValue"])
    if "intValue" in value:
        return int(value["intValue"])
    if "boolValue" in value:
        return value["boolValue"] is True
    if "doubleValue" in value:
        return float(value["doubleValue"])
    if "bytesValue" in value:
        return base64.b64decode(value["bytesValue"])
    if "arrayValue" in value:
        return [_read_value(item, depth + 1) for item in value["arrayValue"].get("values") or ()]
    if "kvlistValue" in value:
        return _read_attributes(value["kvlistValue"].get("values"), depth + 1)
    return None


def to_otlp_json(spans: Iterable[Span]) -> str:
    """One line of OTLP JSON. The same spans give the same text, in any order and with repeats."""
    ordered = sorted({(span.service, span.start_ns, compact(_write_span(span))) for span in spans})
    groups = [
        {
            "resource": {"attributes": write_attributes({"service.name": service})},
            "scopeSpans": [{"spans": [json.loads(written) for _, _, written in group]}],
        }
        for service, group in groupby(ordered, key=lambda item: item[0])
    ]
    return compact({"resourceSpans": groups}) + "\n"


def compact(document: Any) -> str:
    return json.dumps(document, separators=(",", ":"))


def without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    """OTLP leaves out a field that has its default value."""
    return {name: value for name, value in fields.items() if value}


def _write_span(span: Span) -> dict[str, Any]:
    status = {"code": _STATUS_ERROR if span.error else 0, "message": span.status_message}
    return without_empty(
        {
            "traceId": span.trace_id,
            "spanId": span.span_id,
            "parentSpanId": span.parent_id,
            "name": span.name,
            "kind": span.kind,
            "startTimeUnixNano": str(span.start_ns),
            "endTimeUnixNano": str(span.end_ns),
            "attributes": write_attributes(span.attributes),
            "status": without_empty(status),
        }
    )


def write_attributes(attributes: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    return [
        {"key": key, "value": _write_value(value)}
        for key, value in sorted((attributes or {}).items())
    ]


def _write_value(value: Any) -> dict[str, Any]:
    match value:
        case None:
            return {}
        case str():
            return {"stringValue": value}
        case bool():
            return {"boolValue": value}
        case int() if -(2**63) <= value < 2**63:
            return {"intValue": str(int(value))}
        case float():
            return {"doubleValue": value if math.isfinite(value) else json.dumps(value)}
        case bytes():
            return {"bytesValue": base64.b64encode(value).decode()}
        case Mapping():
            return {"kvlistValue": {"values": write_attributes(value)}}
        case list() | tuple():
            return {"arrayValue": {"values": [_write_value(item) for item in value]}}
    return {"stringValue": str(value)}
