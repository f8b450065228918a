"""A model call made with requests, recorded and then replayed offline.

    pip install requests
    export OPENAI_API_KEY=...   # And OPENAI_BASE_URL and MODEL, for another provider.
    python examples/requests_agent.py

It prints the command that replays the run, and writes its spans to traces.jsonl.
"""

import os
import sys

import requests
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from otel_replay import FileSpanExporter, ReplaySpanProcessor, replayable

MODEL = os.environ.get("MODEL", "gpt-4o-mini")
BASE_URL = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1")
session = requests.Session()


@replayable
def ask(question: str, model: str, base_url: str) -> str:
    response = session.post(
        f"{base_url}/chat/completions",
        headers={"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"},
        json={"model": model, "messages": [{"role": "user", "content": question}]},
        timeout=60,
    )
    response.raise_for_status()
    return response.json()["choices"][0]["message"]["content"]


def main() -> None:
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(FileSpanExporter("traces.jsonl")))
    provider.add_span_processor(ReplaySpanProcessor())
    trace.set_tracer_provider(provider)

    with trace.get_tracer("example").start_as_current_span("request") as span:
        print(ask("Do I need a coat in Oslo?", MODEL, BASE_URL))
    trace_id = trace.format_trace_id(span.get_span_context().trace_id)
    print(f"otel-replay replay {trace_id} --file traces.jsonl --app {sys.argv[0]}")


if __name__ == "__main__":
    main()
