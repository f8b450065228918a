"""The application's `random` is its own, and runs that seed it alike stay apart."""

import re

import pytest

from otel_replay._sources import iter_traces
from otel_replay._wire.parts import find_runs
from tests.support.servers import Server

SIMPLE = "SimpleSpanProcessor(otel_replay.FileSpanExporter('tape.jsonl'))"
AGENT = """
import os, random, time, httpx
from otel_replay import replayable, tool

@tool
def echo(value):
    return value

@replayable
def run():
    first = random.randrange(10**6)
    random.seed(7)
    echo("x" * 200_000), time.time(), httpx.get(os.environ["SERVER"])
    return first, random.randrange(10**6), random.gauss(0, 1)

def seeded():
    random.seed(1)
    result = run()
    httpx.get(os.environ["SERVER"])
    return result, random.random()

def main():
    results = [seeded(), seeded()]
    for _ in range(2):
        if (pid := os.fork()) == 0:
            os._exit(seeded() != results[0])
        results.append(os.waitpid(pid, 0)[1])
    return results
"""
# As AWS X-Ray's, which starts a trace id with the time.
CUSTOM = """
import functools, random
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator

class Stamped(RandomIdGenerator):
    def generate_trace_id(self):
        return 0xABCDEF12 << 96 | random.getrandbits(48) << 48 | random.randint(1, 2**40)

TracerProvider = functools.partial(TracerProvider, id_generator=Stamped())
"""


@pytest.mark.parametrize(
    ("before", "options", "stamp"),
    [("", "", ""), (CUSTOM, "", "abcdef12"), (CUSTOM, "capture=['clock']", "abcdef12")],
    ids=["the SDK's ids", "custom ids", "custom ids, rng not captured"],
)
def test_seeded_runs_draw_what_they_would_unrecorded_and_share_no_id(app, before, options, stamp):
    script = "print(json.dumps(agent.main()))"
    options = f"instrument_httpx=True, {options}"
    app.write(AGENT)

    with Server() as server:
        app.env |= server.env
        recorded = app.record(script, before=before, options=options, exporter=SIMPLE).json
        unrecorded = app.python(f"import json, agent; {script}").json

    assert recorded == unrecorded
    spans = app.spans()
    assert len({span.span_id for span in spans}) == len(spans)
    runs = [run for trace in iter_traces(app.tape) for run in find_runs(trace)]
    assert len({run.run for run in runs}) == len({run.trace_id for run in runs}) == 4
    # The requests outside the runs have client spans, each in a trace of its own.
    traces = set(re.findall(r'"traceId":"(\w+)', app.tape.read_text()))
    assert len(traces) == 8
    assert all(each.startswith(stamp) for each in traces)
