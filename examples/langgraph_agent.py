"""A LangGraph agent with a checkpointer, recorded and then replayed offline.

    pip install langchain langchain-openai
    export OPENAI_API_KEY=...   # And OPENAI_BASE_URL and MODEL, for another provider.
    python examples/langgraph_agent.py "Do I need a coat in Oslo?"

The tool and the checkpointer need no decorator: replay takes both from the tape.
It prints the command that replays the second turn, and writes its spans to traces.jsonl.
"""

import os
import random
import sys
import uuid

from langchain.agents import create_agent
from langchain.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from otel_replay import FileSpanExporter, ReplaySpanProcessor, replayable

checkpointer = InMemorySaver()


@tool
def weather(city: str) -> dict:
    """The weather in a city now."""
    return {"city": city, "celsius": random.randint(-10, 30)}


@replayable
def chat(chat_id: str, question: str, model: str) -> str:
    agent = create_agent(
        ChatOpenAI(model=model), [weather], system_prompt="Be brief.", checkpointer=checkpointer
    )
    state = agent.invoke(
        {"messages": [{"role": "user", "content": question}]},
        {"configurable": {"thread_id": chat_id}},
    )
    return state["messages"][-1].text


def main() -> None:
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(FileSpanExporter("traces.jsonl")))
    provider.add_span_processor(ReplaySpanProcessor(instrument_httpx=True))
    trace.set_tracer_provider(provider)

    chat_id, model = uuid.uuid4().hex, os.environ.get("MODEL", "gpt-4o-mini")
    for question in (" ".join(sys.argv[1:]) or "Do I need a coat in Oslo?", "And an umbrella?"):
        with trace.get_tracer("example").start_as_current_span("request") as span:
            print(chat(chat_id, question, model))
    provider.shutdown()
    trace_id = trace.format_trace_id(span.get_span_context().trace_id)
    print(f"otel-replay replay {trace_id} --file traces.jsonl --app {sys.argv[0]}")


if __name__ == "__main__":
    main()
