import itertools

import pytest
from opentelemetry import trace
from opentelemetry.context import Context, attach, detach
from opentelemetry.sdk.trace import sampling

import otel_replay
from otel_replay._record.unsampled import quick_refusal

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


def contexts():
    yield Context()
    yield trace.set_span_in_context("no span")
    yield trace.set_span_in_context(trace.INVALID_SPAN)
    for remote, flags in itertools.product([False, True], range(4)):
        parent = trace.SpanContext(7, 7, remote, trace.TraceFlags(flags))
        yield trace.set_span_in_context(trace.NonRecordingSpan(parent))


class Fickle(sampling.ParentBased):
    def should_sample(self, *args, **kwargs):
        return sampling.ALWAYS_ON.should_sample(*args, **kwargs)


class FickleRoot(sampling.TraceIdRatioBased):
    should_sample = Fickle.should_sample


@pytest.mark.parametrize(
    ("sampler", "refusals"),
    [
        (sampling.ALWAYS_OFF, 11),
        (sampling.TraceIdRatioBased(0.0), 11),
        (sampling.DEFAULT_OFF, 6),
        (sampling.ParentBasedTraceIdRatio(0), 6),
        (sampling.DEFAULT_ON, 4),
        (sampling.ParentBasedTraceIdRatio(0.5), 4),
        (sampling.ALWAYS_ON, 0),
        (sampling.TraceIdRatioBased(0.05), 0),
        (
            sampling.ParentBased(sampling.ALWAYS_OFF, remote_parent_not_sampled=sampling.ALWAYS_ON),
            0,
        ),
        (otel_replay.ReplaySampler(sampling.ALWAYS_OFF), 0),
        (Fickle(sampling.ALWAYS_OFF), 0),
        (sampling.ParentBased(FickleRoot(0.0)), 0),
    ],
)
def test_a_run_is_refused_unasked_only_where_the_sampler_would_drop_it(sampler, refusals):
    refuses, refused = quick_refusal(sampler), 0
    for context in contexts():
        token = attach(context)
        if refuses():
            refused += 1
            assert not sampler.should_sample(None, 1, "run").decision.is_sampled()
        detach(token)
    assert refused == refusals
