"""An agent on the OpenAI SDK, recorded and then replayed offline.

    pip install openai
    export OPENAI_API_KEY=...   # And OPENAI_BASE_URL and MODEL, for another provider.
    python examples/quickstart.py "Do I need a coat in Oslo?"

It prints the command that replays the run. Spans go to traces.jsonl or, if
OTEL_EXPORTER_OTLP_ENDPOINT is set, to that collector over OTLP/HTTP.
"""

import json
import os
import random
import sys
from datetime import datetime

from openai import OpenAI
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from otel_replay import FileSpanExporter, ReplaySpanProcessor, replayable, tool

client = OpenAI()
WEATHER = {
    "name": "weather",
    "description": "The weather in a city now.",
    "parameters": {
        "type": "object",
        "properties": {"city": {"type": "string"}},
        "required": ["city"],
    },
}


@tool  # On replay its body does not run: the answer comes from the tape.
def weather(city: str) -> dict:
    return {"city": city, "celsius": random.randint(-10, 30)}


@replayable  # Each call is one run. Model calls and the clock are recorded as they are.
def run_agent(question: str, model: str) -> str:
    messages = [
        {"role": "system", "content": f"Be brief. It is {datetime.now():%A %H:%M}."},
        {"role": "user", "content": question},
    ]
    for _ in range(5):
        completion = client.chat.completions.create(
            model=model, messages=messages, tools=[{"type": "function", "function": WEATHER}]
        )
        reply = completion.choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply)
        for call in reply.tool_calls:
            answer = json.dumps(weather(**json.loads(call.function.arguments)))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": answer})
    return "Sorry, I could not find out."


def main() -> None:
    if os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT"):
        exporter, source = OTLPSpanExporter(), "--jaeger http://localhost:16686"
    else:
        exporter, source = FileSpanExporter("traces.jsonl"), "--file traces.jsonl"
    provider = TracerProvider(resource=Resource.create({"service.name": "quickstart"}))
    provider.add_span_processor(BatchSpanProcessor(exporter))
    provider.add_span_processor(ReplaySpanProcessor(instrument_httpx=True))  # The one new line.
    trace.set_tracer_provider(provider)

    question = " ".join(sys.argv[1:]) or "Do I need a coat in Oslo?"
    with trace.get_tracer("quickstart").start_as_current_span("request") as span:
        # The model is an argument, so it is on the tape and replay needs no MODEL variable.
        print(run_agent(question, os.environ.get("MODEL", "gpt-4o-mini")))
    trace_id = trace.format_trace_id(span.get_span_context().trace_id)
    print(f"\notel-replay replay {trace_id} {source} --app {sys.argv[0]}")


if __name__ == "__main__":
    main()
