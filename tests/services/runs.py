"""Plain SDK spans in the shape of a recorded run, for testing what carries and stores them."""

import base64
import os

from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, Status, StatusCode, set_span_in_context

from otel_replay._core import spans as names


class Run:
    """`spans` are in the order they end: the steps, the run's own span, the request around it."""

    def __init__(
        self,
        *,
        service="agent",
        entry="myapp.agent:run_agent",
        steps=2,
        status="ok",
        flagged=False,
        request=None,
        start_ns=None,
        parent=None,
    ):
        memory = InMemorySpanExporter()
        provider = TracerProvider(
            resource=Resource({"service.name": service}), shutdown_on_exit=False
        )
        provider.add_span_processor(SimpleSpanProcessor(memory))
        tracer = provider.get_tracer("otel_replay")

        def span(name, inside, attributes, **options):
            context = inside and set_span_in_context(inside)
            return tracer.start_span(
                name, context, attributes=attributes, start_time=start_ns, **options
            )

        end_ns = start_ns and start_ns + 10**6
        self.root = span("POST /chat", parent, request, kind=SpanKind.SERVER)
        run = span(f"invoke_agent {entry.split(':')[1]}", self.root, {names.ENTRY: entry})
        for step in range(steps):
            data = {
                f"{names.DATA}{n}": base64.b64encode(os.urandom(1500)).decode() for n in range(3)
            }
            name = "chat small-model" if step else names.PART_SPAN_NAME
            span(name, run, {names.PART: f"part {step}", **data}).end(end_ns)
        run.set_attributes({names.STATUS: status, names.MANIFEST: f"{steps} parts"})
        if flagged:
            run.set_attribute(names.FLAGGED, True)
        if status == "error":
            run.set_status(Status(StatusCode.ERROR, "it broke"))
        run.end(end_ns)
        self.root.end(end_ns)

        self.spans = list(memory.get_finished_spans())
        self.trace_id = f"{self.root.context.trace_id:032x}"

    def is_whole(self, loaded):
        """Whether these loaded spans hold each of the run's, with its attributes unchanged."""
        found = {span.span_id: span.attributes for span in loaded}
        return all(found.get(f"{s.context.span_id:016x}") == dict(s.attributes) for s in self.spans)


def send(service, spans, protocol="http"):
    if protocol == "http":
        exporter = HttpExporter(endpoint=f"{service.otlp_http}/v1/traces", timeout=30)
    else:
        exporter = GrpcExporter(endpoint=service.otlp_grpc, timeout=30)
    assert exporter.export(spans) is SpanExportResult.SUCCESS
    exporter.shutdown()
