"""A Pydantic AI agent with a conversation store, recorded and then replayed offline.

    pip install "pydantic-ai-slim[openai]"
    export OPENAI_API_KEY=...   # And OPENAI_BASE_URL and MODEL, for another provider.
    python examples/pydantic_ai_agent.py "Do I need a coat in Oslo?"

The tool and the store need no decorator: replay takes both from the tape.
It prints the command that replays the second turn, and writes its spans to traces.jsonl.
"""

import asyncio
import os
import random
import sys
import uuid

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent
from pydantic_ai.conversation_store import InMemoryConversationStore
from pydantic_ai.models.openai import OpenAIChatModel

from otel_replay import FileSpanExporter, ReplaySpanProcessor, replayable

agent = Agent(name="forecaster", instructions="Be brief.")
store = InMemoryConversationStore()


@agent.tool_plain
def weather(city: str) -> dict:
    """The weather in a city now."""
    return {"city": city, "celsius": random.randint(-10, 30)}


@replayable
async def chat(chat_id: str, question: str, model: str) -> str:
    earlier = await store.load(chat_id)
    start = {"conversation": earlier} if earlier else {"conversation_id": chat_id}
    result = await agent.run(question, model=OpenAIChatModel(model), **start)
    await store.save(result)
    return result.output


async def main() -> None:
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(FileSpanExporter("traces.jsonl")))
    provider.add_span_processor(ReplaySpanProcessor(instrument_httpx=True))
    trace.set_tracer_provider(provider)

    chat_id, model = uuid.uuid4().hex, os.environ.get("MODEL", "gpt-4o-mini")
    for question in (" ".join(sys.argv[1:]) or "Do I need a coat in Oslo?", "And an umbrella?"):
        with trace.get_tracer("example").start_as_current_span("request") as span:
            print(await chat(chat_id, question, model))
    provider.shutdown()
    trace_id = trace.format_trace_id(span.get_span_context().trace_id)
    print(f"otel-replay replay {trace_id} --file traces.jsonl --app {sys.argv[0]}")


if __name__ == "__main__":
    asyncio.run(main())
