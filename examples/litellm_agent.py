"""A model call through LiteLLM, recorded and then replayed offline.

    pip install litellm
    export OPENAI_API_KEY=...   # And OPENAI_BASE_URL and MODEL, for another provider.
    export LITELLM_LOCAL_MODEL_COST_MAP=True   # Or importing it downloads a price list.
    python examples/litellm_agent.py

It prints the command that replays the run, and writes its spans to traces.jsonl.
"""

import asyncio
import os
import sys

import litellm
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from otel_replay import FileSpanExporter, ReplaySpanProcessor, replayable

MODEL = os.environ.get("MODEL", "openai/gpt-4o-mini")


@replayable
async def ask(question: str, model: str) -> str:
    messages = [{"role": "user", "content": question}]
    response = await litellm.acompletion(model=model, messages=messages)
    return response.choices[0].message.content


async def main() -> None:
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(FileSpanExporter("traces.jsonl")))
    provider.add_span_processor(ReplaySpanProcessor())
    trace.set_tracer_provider(provider)

    with trace.get_tracer("example").start_as_current_span("request") as span:
        print(await ask("Do I need a coat in Oslo?", MODEL))
    trace_id = trace.format_trace_id(span.get_span_context().trace_id)
    print(f"otel-replay replay {trace_id} --file traces.jsonl --app {sys.argv[0]}")


if __name__ == "__main__":
    asyncio.run(main())
