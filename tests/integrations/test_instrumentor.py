"""Under `opentelemetry-instrument`, and beside the OpenAI instrumentations that users have."""

import sys
from pathlib import Path

import pytest

from tests.support.exported import everything_in
from tests.support.servers import INPUT_TOKENS, Server

pytestmark = pytest.mark.slow

INSTRUMENT = str(Path(sys.executable).with_name("opentelemetry-instrument"))
AGENT = """
import asyncio, openai
from otel_replay import replayable

@replayable
async def run(prompt):
    ask = {"model": "small", "messages": [{"role": "user", "content": prompt}]}
    with openai.OpenAI() as client:
        first = client.chat.completions.create(**ask).choices[0].message.content
    async with openai.AsyncOpenAI() as client:
        chunks = await client.chat.completions.create(**ask, stream=True)
        words = [c.choices[0].delta.content or "" async for c in chunks if c.choices]
    return [first, "".join(words)]
"""
OWN_PROCESSOR = """
import otel_replay
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

provider = {provider}
provider.add_span_processor(otel_replay.ReplaySpanProcessor(redact_fields=["pin"]))
trace.set_tracer_provider(provider)
"""
SMALL = """
from otel_replay import replayable

@replayable
def run(ssn, pin):
    return "done"

if __name__ == "__main__":
    run("078-05-1120", "5550123")
"""


def instrumented(app, **env):
    """Runs agent.py, and leaves what it sent over OTLP in the tape file."""
    with Server() as server:
        server.routes["/v1/traces"] = lambda request: b""
        settings = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": server.url,
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
            "OTEL_METRICS_EXPORTER": "none",
            "OTEL_LOGS_EXPORTER": "none",
        }
        done = app.run(INSTRUMENT, sys.executable, "agent.py", env=settings | env)
    assert done.code == 0, done.err
    app.tape.write_bytes(b"".join(len(r.body).to_bytes(4) + r.body for r in server.requests))
    return done


def test_the_entry_point_records_with_options_from_variables(app):
    app.write(SMALL).write("def hide(text): return text.replace('done', '[X]')", "rules.py")
    app.env |= {"OTEL_REPLAY_REDACT_FIELDS": "ssn", "OTEL_REPLAY_REDACT": "rules:hide"}
    done = instrumented(app)
    assert "otel-replay" not in done.err
    text = everything_in(app.tape)
    assert "5550123" in text and "078-05-1120" not in text and "[X]" in text
    assert app.replay().reproduced == "done"


@pytest.mark.parametrize("provider", ["trace.get_tracer_provider()", "TracerProvider()"])
def test_the_applications_own_processor_wins_and_nothing_is_recorded_twice(app, provider):
    done = instrumented(app.write(OWN_PROCESSOR.format(provider=provider) + SMALL))
    assert "otel-replay" not in done.err
    assert sum("otel_replay.entry" in span.attributes for span in app.spans()) == 1
    assert "5550123" not in everything_in(app.tape)
    assert app.replay().reproduced == "done"


@pytest.mark.parametrize(
    "module", ["opentelemetry.instrumentation.openai_v2", "openinference.instrumentation.openai"]
)
def test_tokens_count_once_beside_an_openai_instrumentation(app, module):
    app.write(f"from {module} import OpenAIInstrumentor\nOpenAIInstrumentor().instrument(){AGENT}")
    script = """
        async def main():
            await agent.run("warm"), await agent.run("warmer")
            with trace.get_tracer("test").start_as_current_span("third") as span:
                third = asyncio.create_task(agent.run("third"))
            await asyncio.gather(third, agent.run("beside"))
            print(json.dumps([f"{span.context.trace_id:032x}", third.result()]))
        asyncio.run(main())
    """
    with Server() as server:
        trace, result = app.record(script, env=server.env).json
    app.env["OPENAI_BASE_URL"] = server.env["OPENAI_BASE_URL"]
    spans = [span.attributes for span in app.spans() if span.trace_id == trace]
    counted = [each for each in spans if {"gen_ai.usage.input_tokens", "llm.model_name"} & {*each}]
    ours = [each["gen_ai.usage.input_tokens"] for each in counted if "otel_replay.part" in each]
    assert (ours, len(counted)) == ([INPUT_TOKENS] * 2, 4)
    assert app.replay("--file", app.tape, trace=trace).reproduced == result
    app.edit("stream=True", "stream=True, seed=1")
    assert app.replay("--file", app.tape, trace=trace).divergence["step"] == 2
