"""A streamed Amazon Bedrock call through boto3. Its replay needs no AWS credentials.

    pip install boto3
    export AWS_DEFAULT_REGION=us-east-1   # With your usual credentials, and MODEL for another.
    python examples/bedrock_agent.py

It prints the command that replays the run, and writes its spans to traces.jsonl.
"""

import os
import sys

import boto3
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from otel_replay import FileSpanExporter, ReplaySpanProcessor, replayable

MODEL = os.environ.get("MODEL", "amazon.nova-lite-v1:0")
bedrock = boto3.client("bedrock-runtime")


@replayable
def ask(question: str, model: str) -> str:
    messages = [{"role": "user", "content": [{"text": question}]}]
    events = bedrock.converse_stream(modelId=model, messages=messages)["stream"]
    deltas = (event["contentBlockDelta"] for event in events if "contentBlockDelta" in event)
    return "".join(delta["delta"].get("text", "") for delta in deltas)


def main() -> None:
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(FileSpanExporter("traces.jsonl")))
    provider.add_span_processor(ReplaySpanProcessor())
    trace.set_tracer_provider(provider)

    with trace.get_tracer("example").start_as_current_span("request") as span:
        print(ask("Do I need a coat in Oslo?", MODEL))
    trace_id = trace.format_trace_id(span.get_span_context().trace_id)
    print(f"otel-replay replay {trace_id} --file traces.jsonl --app {sys.argv[0]}")


if __name__ == "__main__":
    main()
