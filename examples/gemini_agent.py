"""A streamed Gemini call through google-genai, recorded and then replayed offline.

    pip install google-genai
    export GEMINI_API_KEY=...   # And MODEL, for another model.
    python examples/gemini_agent.py

It prints the command that replays the run, and writes its spans to traces.jsonl.
"""

import os
import sys

from google import genai
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from otel_replay import FileSpanExporter, ReplaySpanProcessor, replayable

MODEL = os.environ.get("MODEL", "gemini-2.5-flash")
client = genai.Client()


@replayable
def ask(question: str, model: str) -> str:
    parts = client.models.generate_content_stream(model=model, contents=question)
    return "".join(part.text or "" for part in parts)


def main() -> None:
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(FileSpanExporter("traces.jsonl")))
    provider.add_span_processor(ReplaySpanProcessor(instrument_httpx=True))
    trace.set_tracer_provider(provider)

    with trace.get_tracer("example").start_as_current_span("request") as span:
        print(ask("Do I need a coat in Oslo?", MODEL))
    trace_id = trace.format_trace_id(span.get_span_context().trace_id)
    print(f"otel-replay replay {trace_id} --file traces.jsonl --app {sys.argv[0]}")


if __name__ == "__main__":
    main()
