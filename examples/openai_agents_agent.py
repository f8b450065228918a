"""An agent on the OpenAI Agents SDK with a session, recorded and then replayed offline.

    pip install openai-agents
    export OPENAI_API_KEY=...   # And OPENAI_BASE_URL and MODEL, for another provider.
    python examples/openai_agents_agent.py "Do I need a coat in Oslo?"

The tool and the session need no decorator: replay takes both from the tape.
It prints the command that replays the second turn, and writes its spans to traces.jsonl.
"""

import asyncio
import os
import random
import sys
import uuid
from functools import cache

from agents import (
    Agent,
    OpenAIChatCompletionsModel,
    Runner,
    SQLiteSession,
    function_tool,
    set_tracing_disabled,
)
from openai import AsyncOpenAI
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from otel_replay import FileSpanExporter, ReplaySpanProcessor, replayable

set_tracing_disabled(True)  # The SDK's own traces go to OpenAI, whoever serves the model.
session_for = cache(SQLiteSession)


@function_tool
def weather(city: str) -> dict:
    """The weather in a city now."""
    return {"city": city, "celsius": random.randint(-10, 30)}


@replayable
async def chat(chat_id: str, question: str, model: str) -> str:
    agent = Agent(
        "forecaster",
        instructions="Be brief.",
        model=OpenAIChatCompletionsModel(model, AsyncOpenAI()),
        tools=[weather],
    )
    result = await Runner.run(agent, question, session=session_for(chat_id))
    return result.final_output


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
