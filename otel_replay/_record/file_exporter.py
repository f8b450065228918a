"""An exporter for those who have no collector."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.trace import SpanContext

from otel_replay._core.errors import ours
from otel_replay._sources.otlp import KINDS, compact, without_empty, write_attributes

_log = logging.getLogger("otel_replay")


class FileSpanExporter(SpanExporter):
    """Appends each batch of spans to `path` as one line of OTLP JSON.

    Threads and processes may share a file. If it cannot be written, the spans are dropped and
    that is logged once; the application never sees an exception.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(os.path.expanduser(path)).absolute()
        self._failing = False

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        try:
            if spans:
                self._append(compact(_batch(spans)).encode() + b"\n")
        except ours(Exception) as error:
            if not self._failing:
                _log.warning("Spans are being lost: cannot write to %s: %s", self._path, error)
            self._failing = True
            return SpanExportResult.FAILURE
        self._failing = False
        return SpanExportResult.SUCCESS

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        return True

    def _append(self, line: bytes) -> None:
        # Opened for each batch, so a fork or a log rotation needs no care. One unbuffered write
        # in append mode lands whole, so there is no lock.
        if not os.access(self._path, os.F_OK):  # mkdir can swallow a signal's TimeoutError.
            self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab+", buffering=0) as file:
            if os.fstat(file.fileno()).st_size:
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # A crash cut the last line.
                    line = b"\n" + line
            if file.write(line) != len(line):
                raise OSError("the disk is full")


def _batch(spans: Sequence[ReadableSpan]) -> dict[str, Any]:
    # By identity: a resource's hash serialises all of it.
    groups: dict[int, list[ReadableSpan]] = defaultdict(list)
    for span in spans:
        groups[id(span.resource)].append(span)
    return {"resourceSpans": [_resource_spans(group) for group in groups.values()]}


def _resource_spans(spans: list[ReadableSpan]) -> dict[str, Any]:
    scopes = defaultdict(list)
    for span in spans:
        scope = span.instrumentation_scope
        scopes[(scope.name, scope.version) if scope else ("", "")].append(_span(span))
    return {
        "resource": {"attributes": write_attributes(spans[0].resource.attributes)},
        "scopeSpans": [
            {"scope": without_empty({"name": name, "version": version}), "spans": written}
            for (name, version), written in scopes.items()
        ],
    }


def _span(span: ReadableSpan) -> dict[str, Any]:
    status = {"code": span.status.status_code.value, "message": span.status.description}
    events = [
        {
            "timeUnixNano": str(event.timestamp),
            "name": event.name,
            "attributes": write_attributes(event.attributes),
        }
        for event in span.events
    ]
    links = [
        {**_context(link.context), "attributes": write_attributes(link.attributes)}
        for link in span.links
    ]
    return without_empty(
        {
            **_context(span.context),
            "parentSpanId": span.parent and f"{span.parent.span_id:016x}",
            "name": span.name,
            "kind": KINDS[span.kind.name.lower()],
            "startTimeUnixNano": str(span.start_time or 0),
            "endTimeUnixNano": str(span.end_time or 0),
            "attributes": write_attributes(span.attributes),
            "droppedAttributesCount": span.dropped_attributes,
            "events": events,
            "links": links,
            "status": without_empty(status),
        }
    )


def _context(context: SpanContext) -> dict[str, Any]:
    return without_empty(
        {
            "traceId": f"{context.trace_id:032x}",
            "spanId": f"{context.span_id:016x}",
            "traceState": context.trace_state and context.trace_state.to_header(),
        }
    )
