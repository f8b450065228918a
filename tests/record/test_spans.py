"""How recording joins an application's own tracing."""

import pytest

import otel_replay
from tests.support.servers import Server

SECRET = "".join(["wx", "9Tq4", "Lm27", "Rb55"])
AGENT = f"""
    import asyncio, os
    import httpx
    from otel_replay import replayable, tool

    web = httpx.Client(base_url=os.environ["SERVER"])

    @tool
    def noise(size):
        return os.urandom(size).hex()

    @replayable
    def run(name="a"):
        return web.get(f"/{{name}}?api_key={SECRET}").json()["fresh"], noise(2000)[:8]

    @replayable
    async def slowly(name):
        async with httpx.AsyncClient(base_url=os.environ["SERVER"], verify=False) as client:
            return [(await client.get(f"/{{name}}")).json()["path"] + noise(2) for _ in range(3)]
"""
SET_UP = """
import json, otel_replay
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, sampling
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
exporter = SimpleSpanProcessor(otel_replay.FileSpanExporter("tape.jsonl"))
provider = TracerProvider()
provider.add_span_processor(exporter)
"""
IMPORT = "from opentelemetry.instrumentation.httpx import HTTPXClientInstrumentor as Instrumentor\n"
HOOKED = "Instrumentor().instrument(request_hook=lambda span, _: span.set_attribute('hook', 1))\n"


@pytest.fixture
def server(app):
    with Server() as server:
        app.write(AGENT).env.update(server.env)
        yield server


@pytest.mark.parametrize(
    ("before", "option", "after"),
    [
        ("", True, ""),
        (HOOKED, False, ""),
        ("", False, HOOKED),
        (HOOKED, True, ""),
        ("", True, HOOKED),
        ("", True, "Instrumentor().instrument_client(agent.web)\n"),
    ],
    ids=["ours", "theirs first", "theirs last", "theirs, ours", "ours, theirs", "one client"],
)
def test_client_spans_nest_under_ours_once(app, server, before, option, after):
    done = app.record(
        f"{after}agent.run()", before=IMPORT + before, options=f"instrument_httpx={option}"
    )
    assert done.err == ""
    spans = {span.span_id: span for span in app.spans()}
    (client,) = [span for span in spans.values() if span.name == "GET"]
    assert spans[client.parent_id].name == "GET 127.0.0.1"
    assert ("hook" in client.attributes) == (HOOKED in (before, after))
    assert "api_key=" in client.attributes["http.url"] and SECRET not in app.tape.read_text()
    assert client.span_id in server.requests[0].headers["traceparent"]


def test_runs_in_flight_together_in_one_trace_stay_apart(app, server):
    recorded = app.record("""
        async def main():
            with trace.get_tracer("app").start_as_current_span("request"):
                return await asyncio.gather(*map(agent.slowly, "abcd"))
        print(json.dumps(asyncio.run(main())))
    """).json
    server.stop()
    assert [request.headers["traceparent"] for request in server.requests] == [None] * 12
    runs = [span.span_id for span in app.spans() if span.name == "invoke_agent slowly"]
    with pytest.raises(otel_replay.TapeError, match="holds 4 runs"):
        otel_replay.load(app.tape)
    replayed = app.python(f"""
        import agent, json
        from otel_replay import load, replay
        print(json.dumps([replay(load("tape.jsonl", run=run), agent.slowly) for run in {runs}]))
    """).json
    assert sorted(replayed) == recorded


def test_without_a_processor_or_a_sampled_trace_the_decorators_call_through(app, server):
    done = app.python(f"""{SET_UP}
import agent
agent.run()
provider.sampler = sampling.ALWAYS_OFF
provider.add_span_processor(otel_replay.ReplaySpanProcessor())
trace.set_tracer_provider(provider)
agent.run()
""")
    assert (done.code, done.err, len(server.requests)) == (0, "", 2)
    assert not app.tape.exists() or not app.tape.read_text()


def test_a_provider_that_is_not_global_is_named_once_and_then_works(app, server):
    done = app.python(f"""{SET_UP}
import agent
provider.add_span_processor(otel_replay.ReplaySpanProcessor())
agent.run(), agent.run()
provider.add_span_processor(otel_replay.ReplaySpanProcessor(tracer_provider=provider))
print(json.dumps(agent.run()))
""")
    assert done.err.count("tracer_provider=") == 1
    server.stop()
    assert app.replay().reproduced == done.json


def test_a_low_attribute_limit_cuts_nothing(app, server):
    recorded = app.record(env={"OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "128"}).json
    server.stop()
    assert app.replay().reproduced == recorded


def test_an_exporter_that_sends_within_the_run_is_no_leak_and_is_silent_on_replay(app, server):
    app.write(f"""{SET_UP}
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
provider.add_span_processor(otel_replay.ReplaySpanProcessor(instrument_httpx=True))
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter("{server.url}/v1/traces")))
trace.set_tracer_provider(provider)
import agent

@otel_replay.replayable
def traced():
    with trace.get_tracer("app").start_as_current_span("step"):
        return agent.run()
""", "main.py")  # fmt: skip
    server.routes["/v1/traces"] = lambda _: b""
    done = app.python("import main; print(main.json.dumps(main.traced()))")
    tape = otel_replay.load(app.tape)
    assert (done.err, tape.leaks, len(tape.events)) == ("", (), 2)
    sent, written = len(server.requests), app.tape.read_bytes()
    assert sent > 4

    assert app.replay(app="main").reproduced == done.json
    replayed = app.python("""
        import json, main
        from otel_replay import load, replay
        print(json.dumps(replay(load("tape.jsonl"), main.traced)))
    """)
    assert (replayed.json, replayed.err) == (done.json, "")
    assert (len(server.requests), app.tape.read_bytes()) == (sent, written)
