"""A FastAPI service that streams a model's answer. Each request to /chat is a run.

    pip install fastapi uvicorn openai
    export OPENAI_API_KEY=...   # And OPENAI_BASE_URL and MODEL, for another provider.
    uvicorn examples.web_service:app
    curl -i localhost:8000/chat --json '{"question": "Do I need a coat in Oslo?"}'

The response's x-trace-id header names the run:

    otel-replay replay TRACE_ID --file traces.jsonl --app examples.web_service:app
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import date

from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse
from openai import AsyncOpenAI
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic import BaseModel

from otel_replay import FileSpanExporter, ReplayMiddleware, ReplaySpanProcessor

provider = TracerProvider()
provider.add_span_processor(
    BatchSpanProcessor(FileSpanExporter("traces.jsonl"), schedule_delay_millis=200)
)
provider.add_span_processor(ReplaySpanProcessor(instrument_httpx=True))
trace.set_tracer_provider(provider)


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[dict]:
    async with AsyncOpenAI() as model:
        yield {"model": model}
    provider.force_flush()  # Uvicorn ends by a signal, so exit handlers do not run.


app = FastAPI(lifespan=lifespan)
app.add_middleware(ReplayMiddleware, routes=["POST /chat"])


class Chat(BaseModel):
    question: str


@app.post("/chat")
async def chat(body: Chat, request: Request) -> StreamingResponse:
    chunks = await request.state.model.chat.completions.create(
        model=os.environ.get("MODEL", "gpt-4o-mini"),
        messages=[{"role": "user", "content": f"Today is {date.today()}. {body.question}"}],
        stream=True,
    )
    words = (chunk.choices[0].delta.content or "" async for chunk in chunks if chunk.choices)
    trace_id = trace.format_trace_id(trace.get_current_span().get_span_context().trace_id)
    return StreamingResponse(words, media_type="text/plain", headers={"x-trace-id": trace_id})


@app.get("/health")
async def health() -> dict:
    return {"pid": os.getpid()}
