"""The FastAPI service around the agent, traced as usual, with or without otel-replay on top."""

import asyncio
import logging
import socket
import threading
import time
from collections import Counter
from typing import Any

import asyncpg
import httpx
import uvicorn
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
from opentelemetry.instrumentation.httpx import HTTPXClientInstrumentor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from benchmarks import drivers
from benchmarks.load.agent import answer
from benchmarks.worker import resident
from otel_replay import ReplaySpanProcessor
from otel_replay._core.spans import MANIFEST, PART

_CONNECTIONS = 20


class _TapeSpans(SpanProcessor):
    """Counts the spans that carry each tape, so that a loss is known without asking the loader."""

    def __init__(self) -> None:
        self.counts: Counter[int] = Counter()

    def on_end(self, span: ReadableSpan) -> None:
        if PART in span.attributes or MANIFEST in span.attributes:
            self.counts[span.context.trace_id] += 1


app = FastAPI()
provider = TracerProvider(resource=Resource({"service.name": "agent"}), shutdown_on_exit=False)
tape_spans = _TapeSpans()
# One shared httpx pool of hundreds of connections would cost more than everything measured here.
idle_clients: list[httpx.AsyncClient] = []


@app.post("/ask")
async def ask(body: dict[str, Any]) -> JSONResponse:
    client = idle_clients.pop()
    try:
        result = await answer(client, app.state.pool, body["customer"], body["question"])
    finally:
        idle_clients.append(client)
    trace_id = trace.get_current_span().get_span_context().trace_id
    sent = tape_spans.counts.pop(trace_id, 0)
    return JSONResponse({"trace": f"{trace_id:032x}", "result": result, "tape_spans": sent})


def start(
    collector: str, database: str | None, records: bool, in_flight: int, queue: int | None
) -> int:
    """Returns the port. `queue` shrinks the SDK's queue of spans from its default."""
    if queue:  # It would log each span that it drops.
        logging.getLogger("opentelemetry").setLevel(logging.CRITICAL)
    exporter = OTLPSpanExporter(endpoint=collector)
    batch = queue and queue // 4
    provider.add_span_processor(BatchSpanProcessor(exporter, queue, max_export_batch_size=batch))
    provider.add_span_processor(tape_spans)
    trace.set_tracer_provider(provider)
    if records:
        provider.add_span_processor(ReplaySpanProcessor())
    FastAPIInstrumentor.instrument_app(app, exclude_spans=["send", "receive"])
    HTTPXClientInstrumentor().instrument()
    if database:
        drivers.instrument("asyncpg")
    tls = httpx.create_ssl_context()
    idle_clients.extend(httpx.AsyncClient(verify=tls, timeout=120) for _ in range(in_flight))
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_keep_alive=120))

    async def serve() -> None:
        size = {"min_size": _CONNECTIONS, "max_size": _CONNECTIONS}
        app.state.pool = database and await asyncpg.create_pool(database, **size)
        await server.serve([listener])

    runner = asyncio.Runner(loop_factory=server.config.get_loop_factory())
    threading.Thread(target=runner.run, args=(serve(),), daemon=True).start()
    return listener.getsockname()[1]


def usage() -> dict[str, Any]:
    return {"cpu": time.process_time(), "resident": resident()}


def flush() -> None:
    provider.force_flush()
