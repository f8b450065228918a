"""Model calls made side by side with aiohttp, recorded and then replayed in the same order.

    pip install aiohttp
    export OPENAI_API_KEY=...   # And OPENAI_BASE_URL and MODEL, for another provider.
    python examples/aiohttp_agent.py

It prints the command that replays the run, and writes its spans to traces.jsonl.
"""

import asyncio
import os
import sys

import aiohttp
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from otel_replay import FileSpanExporter, ReplaySpanProcessor, replayable

MODEL = os.environ.get("MODEL", "gpt-4o-mini")
BASE_URL = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1")


@replayable
async def survey(cities: list[str], model: str, base_url: str) -> list[str]:
    async def ask(city: str) -> str:
        messages = [{"role": "user", "content": f"Do I need a coat in {city}?"}]
        body = {"model": model, "messages": messages}
        async with session.post(f"{base_url}/chat/completions", json=body) as response:
            return (await response.json())["choices"][0]["message"]["content"]

    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    async with aiohttp.ClientSession(headers=headers, raise_for_status=True) as session:
        return [await answer for answer in asyncio.as_completed([ask(city) for city in cities])]


async def main() -> None:
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(FileSpanExporter("traces.jsonl")))
    provider.add_span_processor(ReplaySpanProcessor())
    trace.set_tracer_provider(provider)

    with trace.get_tracer("example").start_as_current_span("request") as span:
        print(await survey(["Oslo", "Rome", "Lima"], MODEL, BASE_URL))
    trace_id = trace.format_trace_id(span.get_span_context().trace_id)
    print(f"otel-replay replay {trace_id} --file traces.jsonl --app {sys.argv[0]}")


if __name__ == "__main__":
    asyncio.run(main())
