"""An exception from a signal handler reaches the application, wherever in our code it is raised."""

import json
from pathlib import Path

import pytest

from otel_replay._report.listing import examine
from otel_replay._sources import iter_traces
from otel_replay._wire.parts import find_runs

AGENT = (Path(__file__).parents[1] / "support/agents/signalled.py").read_text()
SIMPLE = "SimpleSpanProcessor(otel_replay.FileSpanExporter('tape.jsonl'))"
BATCH = "BatchSpanProcessor(otel_replay.FileSpanExporter('tape.jsonl'), max_queue_size=99999)"
REPLAY = """
import json, pathlib, sys, agent
from otel_replay import _integrations
from otel_replay._replay import run_replay
from otel_replay._replay.options import Options
from otel_replay._sources import iter_traces
from otel_replay._wire.parts import find_runs
from otel_replay._wire.reader import read_tape
_integrations.install(["clock", "rng", "replay"])  # Once, as the command does.
traces = {spans[0].trace_id: spans for spans in iter_traces(pathlib.Path("tape.jsonl"))}
tapes = [read_tape(*find_runs(traces[each])) for each in json.load(sys.stdin)]
print(json.dumps([run_replay(tape, agent.blocking, Options()).status for tape in tapes]))
"""
LIMITED = """
import os, signal, time
from otel_replay import replayable, tool

class SoftTimeLimitExceeded(Exception):
    pass

def soft_timeout_sighandler(signum, frame):
    raise SoftTimeLimitExceeded()

signal.signal(signal.SIGALRM, soft_timeout_sighandler)

HAS_LIMIT = "LIMIT" in os.environ

def slow():
    if HAS_LIMIT:
        signal.raise_signal(signal.SIGALRM)

@tool
def clean_up():
    return "cleaned up"

@replayable
def run(inside_a_tool):
    try:
        (tool(slow) if inside_a_tool else slow)()
    except SoftTimeLimitExceeded:
        return clean_up()

@tool
def pages():
    yield "one"

@replayable
def thrown():
    next(generator := pages())
    try:
        slow()
    except SoftTimeLimitExceeded as error:
        generator.throw(error)
"""


def test_it_arrives_from_each_place_and_leaves_the_context_as_it_was(app):
    script = "print(json.dumps([agent.at_each_place(name, every=3) for name in agent.CALLS]))"

    results = app.write(AGENT).record(script, exporter=SIMPLE, timeout=300).json

    attempts = [wrong for found in results for wrong, _ in found]
    assert len(attempts) > 300
    assert [wrong for wrong in attempts if wrong] == []


@pytest.mark.parametrize("exporter", [SIMPLE, BATCH], ids=["simple", "batch"])
def test_it_arrives_at_any_moment_and_the_tape_does_not_mislead(app, exporter):
    script = "print(json.dumps(agent.at_random(100)))"
    app.write(AGENT)

    recorded = app.record(script, exporter=exporter).json
    unrecorded = app.python(f"import json, agent; {script}").json

    for attempts in (recorded, unrecorded):
        assert any(was_raised for _, _, was_raised in attempts)
        assert [wrong for wrong, _, _ in attempts if wrong] == []
    runs = {run.trace_id: run for spans in iter_traces(app.tape) for run in find_runs(spans)}
    facts = {each: examine(runs[each], []) for _, each, _ in recorded if each in runs}
    assert any(each["reason"] == "signal" for each in facts.values())
    assert all(each["replayable"] or each["detail"] for each in facts.values())
    promised = [trace for trace, each in facts.items() if each["replayable"]]
    assert app.python(REPLAY, stdin=json.dumps(promised)).json == ["reproduced"] * len(promised)


def test_a_time_limit_inside_a_tool_replays(app):
    done = app.write(LIMITED).record("print(agent.run(True))", env={"LIMIT": "1"})

    assert done.out == "cleaned up\n"
    assert app.replay().reproduced == "cleaned up"


def test_a_time_limit_in_the_runs_own_code_is_named(app):
    done = app.write(LIMITED).record("print(agent.run(False))", env={"LIMIT": "1"})

    assert done.out == "cleaned up\n"
    assert "A signal handler raised SoftTimeLimitExceeded outside any call" in done.err
    assert app.spans()[-1].attributes["otel_replay.reason"] == "signal"
    replayed = app.cli("replay", app.tape, "--app", "agent")
    assert replayed.code == 1
    assert "A signal handler raised SoftTimeLimitExceeded" in replayed.out + replayed.err


def test_a_time_limit_that_is_thrown_into_a_tool_is_named(app):
    script = "try: agent.thrown()\nexcept agent.SoftTimeLimitExceeded: pass"

    app.write(LIMITED).record(script, env={"LIMIT": "1"})

    assert app.spans()[-1].attributes["otel_replay.reason"] == "signal"


DROPPING = """
import json, signal, sqlite3, sys, time, httpx
from otel_replay import replayable, tool

class Limit(Exception):
    pass

def handler(number, frame):
    raise Limit

signal.signal(signal.SIGALRM, handler)

def at(function):
    def profile(frame, event, _):
        if event == "call" and frame.f_code.co_qualname == function:
            sys.setprofile(None)
            signal.raise_signal(signal.SIGALRM)
    sys.setprofile(profile)

@tool
def pages():
    yield from "abc"

def through_a_client():
    transport = httpx.MockTransport(lambda _: httpx.Response(200, content=iter([b"a", b"b"])))
    with httpx.Client(transport=transport).stream("GET", "http://localhost/") as response:
        for text in response.iter_text():
            yield text

@replayable
def items():
    yield from "abc"

def breaks_out(stream, where):
    for _ in stream():
        at(where)
        break

def closes(where):
    next(stream := pages())
    at(where)
    stream.close()

def leaves_a_file_open(where):
    file = open("log.txt", "w")
    at(where)
    del file

def reads_ahead():
    db = sqlite3.connect("shop.db")

    def in_the_fetch(frame, event, _):
        if event == "call" and frame.f_back.f_code.co_qualname == "Unread.read":
            signal.raise_signal(signal.SIGALRM)
    sys.setprofile(in_the_fetch)
    db.execute("select 1 union select 2").fetchone()

def catches_it_while_closing():
    def stream():
        try:
            yield
        finally:
            try:
                at("Watcher.wait")
                time.sleep(0)
            except Limit:
                seen.append("caught")
    seen = []
    for _ in stream():
        break
    return seen + [len("on")], sys.gettrace()

def counted(work):
    seen = []
    try:
        work()
        for _ in range(3):
            seen.append(len("on"))
    except Limit:
        seen = ["limit"]
    sys.setprofile(None)
    for _ in range(3):
        seen.append("after")
    return seen, sys.gettrace()
"""


@pytest.mark.parametrize(
    "work",
    [
        "replayable(counted)(lambda: breaks_out(pages, 'as_finalizer'))",
        "replayable(counted)(lambda: breaks_out(pages, 'CallWriter.end'))",
        "replayable(counted)(lambda: breaks_out(through_a_client, 'CallWriter.end'))",
        "replayable(counted)(lambda: leaves_a_file_open('CallWriter.end'))",
        "replayable(counted)(lambda: closes('CallWriter.end'))",
        "replayable(counted)(reads_ahead)",
        "counted(lambda: breaks_out(items, 'Recorder._write_end'))",
    ],
)
def test_it_arrives_once_from_work_whose_exceptions_are_dropped_or_put_off(app, work):
    done = app.write(DROPPING).record(f"from agent import *; print(json.dumps({work}))")

    assert done.json == [["limit", "after", "after", "after"], None]
    assert "Exception ignored" not in done.err


def test_one_that_a_closing_generator_caught_does_not_come_again(app):
    script = "from agent import *; print(json.dumps(replayable(catches_it_while_closing)()))"

    assert app.write(DROPPING).record(script).json == [["caught", 2], None]
