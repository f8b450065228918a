"""Through a real Collector into a real Jaeger, with default limits everywhere."""

import os

import pytest

from tests.support.servers import Server, Turn

AGENT = """
    import hashlib, os
    import httpx, openai
    from otel_replay import replayable

    client = openai.OpenAI()

    @replayable
    def run(steps):
        messages = [{"role": "user", "content": "Go on."}]
        for _ in range(steps):
            # As a body, since the SDK takes seconds to walk long lists of messages.
            reply = client.chat.completions.create(
                model="small", messages=[], extra_body={"messages": messages}
            )
            messages.append({"role": "assistant", "content": reply.choices[0].message.content})
        large = httpx.get(os.environ["SERVER"] + "/large").content
        return len(messages), messages[-1]["content"], hashlib.sha256(large).hexdigest()
"""
SCRIPT = """
    with trace.get_tracer("app").start_as_current_span("request") as span:
        print(json.dumps([f"{span.get_span_context().trace_id:032x}", agent.run(200)]))
"""


@pytest.mark.parametrize("protocol", ["grpc", pytest.param("http", marks=pytest.mark.slow)])
def test_a_long_conversation_and_a_megabyte_replay_by_trace_id(app, pipeline, protocol):
    endpoint = pipeline.otlp_grpc if protocol == "grpc" else f"{pipeline.otlp_http}/v1/traces"
    exporters = f"opentelemetry.exporter.otlp.proto.{protocol}.trace_exporter"
    with Server(lambda _: Turn(os.urandom(1000).hex())) as server:
        server.routes["/large"] = lambda _: os.urandom(2**20)
        app.write(AGENT).env.update(SERVER=server.url, OPENAI_BASE_URL=f"{server.url}/v1")
        done = app.record(
            SCRIPT,
            before=f"from {exporters} import OTLPSpanExporter",
            exporter=f"BatchSpanProcessor(OTLPSpanExporter(endpoint={endpoint!r}))",
            options="instrument_httpx=True",
            env=server.env,
        )
    trace_id, recorded = done.json
    assert (recorded[0], done.err) == (201, "")
    assert app.replay("--jaeger", pipeline.jaeger_url, trace=trace_id).reproduced == recorded

    app.cli("pull", trace_id, "--jaeger", pipeline.jaeger_url, "--out", app.tape)
    shown = app.cli("show", app.tape, "--json").json
    calls = [event for event in shown["events"] if event["kind"] != "environment"]
    assert (shown["result"], len(calls)) == (recorded, 201)
