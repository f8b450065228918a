import otel_replay

AGENT = """
from concurrent.futures import ThreadPoolExecutor
from opentelemetry import trace
from otel_replay import flag, replayable, tool

@tool
def look(what):
    with trace.get_tracer("app").start_as_current_span("inside a tool"):
        return what * 2000

@replayable
def run():
    with ThreadPoolExecutor(1) as pool, trace.get_tracer("app").start_as_current_span("in a run"):
        pool.submit(flag, "from a thread").result()
        return len(pool.submit(look, "x").result())
"""
SCRIPT = """
import agent, otel_replay
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, sampling
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

provider = TracerProvider({sampler})
provider.add_span_processor(SimpleSpanProcessor(otel_replay.FileSpanExporter("tape.jsonl")))
provider.add_span_processor(otel_replay.ReplaySpanProcessor())
trace.set_tracer_provider(provider)
otel_replay.flag("outside any run")
with provider.get_tracer("app").start_as_current_span("request"):
    print(agent.run())
    provider.get_tracer("app").start_span("afterwards").end()
"""


def test_runs_are_kept_and_other_traffic_is_left_to_the_users_sampler(app):
    done = app.write(AGENT).python(
        SCRIPT.format(sampler="otel_replay.ReplaySampler(sampling.DEFAULT_OFF)")
    )
    assert (done.json, done.err) == (2000, "")
    spans = {span.name: span for span in app.spans()}
    assert {"in a run", "inside a tool"} <= spans.keys()
    assert not {"request", "afterwards"} & spans.keys()
    assert spans["invoke_agent run"].attributes["otel_replay.flag"] == "from a thread"
    assert otel_replay.load(app.tape).events[0].name == "look"
    assert app.replay().reproduced == 2000


def test_the_users_sampler_still_keeps_what_it_wants(app):
    app.write(AGENT).python(SCRIPT.format(sampler="otel_replay.ReplaySampler(sampling.DEFAULT_ON)"))
    assert {"request", "afterwards"} <= {span.name for span in app.spans()}


def test_without_it_an_unsampled_run_just_calls_through(app):
    done = app.write(AGENT).python(SCRIPT.format(sampler="sampling.DEFAULT_OFF"))
    assert (done.json, done.err, app.tape.exists()) == (2000, "", False)
