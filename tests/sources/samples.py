"""Small traces, and the containers that they come in."""

import base64
import json

from google.protobuf import json_format
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from otel_replay._core import spans as names
from otel_replay._core.spans import Span
from otel_replay._sources import Source, fetch_trace, to_otlp_json

TRACE_ID = "00f92f3577b34da6a3ce929d0e0e4736"


def trace(trace_id=TRACE_ID, start_ns=10**18, taped=True):
    labels = {names.ENTRY: "myapp.agent:run_agent", names.STATUS: "error"} if taped else {}
    data = {names.PART: "1", f"{names.DATA}0": "KLUv/Q=="} if taped else {}
    common = {"trace_id": trace_id, "service": "agent", "end_ns": start_ns + 5000}
    return [
        Span(
            span_id="00000000000000a1",
            name="invoke_agent run_agent",
            start_ns=start_ns,
            attributes={**labels, "user": "Zoë", "tokens": 7, "share": 0.5, "paid": True},
            error=True,
            status_message="it broke",
            **common,
        ),
        Span(
            span_id="00000000000000b2",
            parent_id="00000000000000a1",
            name="chat small-model",
            start_ns=start_ns + 1000,
            attributes=data,
            kind=3,
            **common,
        ),
    ]


def read(trace, **source):
    spans = fetch_trace(trace, Source(**{"wait": 0, **source}), lambda _: True)
    return sorted(spans, key=lambda span: (span.start_ns, span.span_id))


def lines(spans):
    return "".join(to_otlp_json([span]) for span in spans)


def with_base64_ids(spans):
    document = json.loads(to_otlp_json(spans))
    for span in document["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for key in span.keys() & {"traceId", "spanId", "parentSpanId"}:
            span[key] = base64.b64encode(bytes.fromhex(span[key])).decode()
    return document


def protobuf(spans):
    return json_format.ParseDict(with_base64_ids(spans), TracesData()).SerializeToString()


def protobuf_json(spans):
    """Base64 ids and enums by name, as Tempo writes them."""
    return json_format.MessageToDict(TracesData.FromString(protobuf(spans)))


def framed(*messages):
    return b"".join(len(message).to_bytes(4) + message for message in messages)


def v3(spans):
    return f'{{"result":{to_otlp_json(spans)}}}'


def v1(spans):
    types = {str: "string", int: "int64", float: "float64", bool: "bool"}

    def written(span):
        tags = {**span.attributes, "span.kind": {1: "internal", 3: "client"}[span.kind]}
        if span.error:
            tags |= {"error": True, "otel.status_description": span.status_message}
        return {
            "traceID": span.trace_id.lstrip("0"),
            "spanID": span.span_id,
            "operationName": span.name,
            "references": [{"refType": "CHILD_OF", "spanID": span.parent_id}]
            * bool(span.parent_id),
            "startTime": span.start_ns // 1000,
            "duration": (span.end_ns - span.start_ns) // 1000,
            "tags": [{"key": k, "type": types[type(v)], "value": v} for k, v in tags.items()],
            "processID": "p1",
        }

    one = {"spans": list(map(written, spans)), "processes": {"p1": {"serviceName": "agent"}}}
    return json.dumps({"data": [one], "errors": None}, indent=4, ensure_ascii=False)
