"""OTLP as protobuf, which the Collector's file exporter writes with `format: proto`."""

from typing import Any

from google.protobuf import json_format, message  # type: ignore[import-untyped,unused-ignore]
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from otel_replay._core.errors import TapeError
from otel_replay._core.limits import MAX_SPANS
from otel_replay._sources.documents import too_many_spans
from otel_replay._sources.records import Damaged

# Parsed protobuf can take a hundred times its size. A Collector accepts 20 MiB at a time.
_MAX_MESSAGE_BYTES = 32 * 2**20


def parse_protobuf(record: bytes) -> Any:
    """The message in the shape of OTLP JSON."""
    if len(record) > _MAX_MESSAGE_BYTES:
        raise TapeError(
            f"it holds a protobuf message of over {_MAX_MESSAGE_BYTES // 2**20} MiB. "
            "Have the Collector write smaller batches, or `format: json`"
        )
    try:
        traces = TracesData.FromString(record)
        scopes = (scope for group in traces.resource_spans for scope in group.scope_spans)
        if len(traces.resource_spans) + sum(len(scope.spans) for scope in scopes) > 2 * MAX_SPANS:
            raise too_many_spans()
        return json_format.MessageToDict(traces)
    except (message.Error, json_format.Error, ValueError) as error:
        raise Damaged("bad protobuf") from error
