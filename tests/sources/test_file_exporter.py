import subprocess
import sys

import httpx
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.trace import Link

from otel_replay._record.file_exporter import FileSpanExporter
from otel_replay._sources import Source, fetch_trace, iter_traces
from tests.services.runs import Run
from tests.sources.samples import read

WRITER = """
import sys
from concurrent.futures import ThreadPoolExecutor
from otel_replay._record.file_exporter import FileSpanExporter

assert not sys.modules.keys() & {"httpx", "google.protobuf"}
from tests.services.runs import Run

exporter = FileSpanExporter(sys.argv[1])
runs = [Run(steps=10).spans for _ in range(20)]
with ThreadPoolExecutor(4) as pool:
    list(pool.map(exporter.export, runs))
"""


def test_what_it_writes_is_read_back(tmp_path):
    run = Run(status="error")
    exporter = FileSpanExporter(tmp_path / "new" / "tapes.jsonl")
    for span in run.spans:
        assert exporter.export([span]) is SpanExportResult.SUCCESS
    spans = read(tmp_path)
    assert run.is_whole(spans)
    request, agent = spans[:2]
    assert (request.kind, request.parent_id, request.service) == (2, "", "agent")
    assert (agent.parent_id, agent.error, agent.status_message) == (
        request.span_id,
        True,
        "it broke",
    )


def test_a_real_collector_accepts_its_lines(tmp_path, pipeline):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(FileSpanExporter(tmp_path / "tapes")))
    attributes = {"text": "Zoë", "number": 2**62, "share": 0.5, "infinite": float("inf")}
    links = [Link(Run().root.context, {"why": "retry"})]
    span = provider.get_tracer("app", "1").start_span("s", attributes=attributes, links=links)
    span.add_event("noted", {"list": [1, 2]})
    span.end()

    headers = {"Content-Type": "application/json"}
    line = (tmp_path / "tapes").read_bytes()
    httpx.post(f"{pipeline.otlp_http}/v1/traces", content=line, headers=headers).raise_for_status()
    trace_id = f"{span.context.trace_id:032x}"
    (loaded,) = fetch_trace(trace_id, Source(jaeger=pipeline.jaeger_url, wait=30), bool)
    assert loaded.attributes == attributes
    stored = httpx.get(f"{pipeline.jaeger_url}/api/v3/traces/{trace_id}").text
    assert "noted" in stored and f"{links[0].context.span_id:016x}" in stored


def test_threads_and_processes_share_a_file(tmp_path, caplog, pytestconfig):
    command = [sys.executable, "-c", WRITER, tmp_path / "tapes"]
    writers = [subprocess.Popen(command, cwd=pytestconfig.rootpath) for _ in range(3)]
    assert [writer.wait(60) for writer in writers] == [0, 0, 0]
    assert [len(trace) for trace in iter_traces(tmp_path)] == [12] * 60
    assert not caplog.records


def test_it_starts_a_new_line_after_a_crash(tmp_path):
    path = tmp_path / "tapes"
    path.write_text('{"resourceSpans":[{"reso')
    run = Run()
    FileSpanExporter(path).export(run.spans)
    assert len(path.read_text().splitlines()) == 2
    assert run.is_whole(read(path))


def test_a_file_that_cannot_be_written_is_logged_once(tmp_path, caplog):
    exporter = FileSpanExporter(tmp_path)
    assert [exporter.export(Run().spans) for _ in range(2)] == [SpanExportResult.FAILURE] * 2
    assert caplog.text.count("Spans are being lost") == 1
