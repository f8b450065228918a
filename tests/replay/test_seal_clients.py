"""Each known C client is a leak while recording and is stopped on replay, as are other ways out."""

import importlib.util
from pathlib import Path

import pytest

from tests.support.app import App
from tests.support.servers import Server

CLIENTS = ["MySQLdb", "pymssql", "pyodbc", "oracledb", "curl_cffi", "confluent_kafka", "zmq"]
AGENT = """
    import importlib, sqlite3, threading
    from otel_replay import replayable
    from tests.patch.scenarios import data

    go = threading.Event()

    @replayable
    def run(name):
        return (globals().get(name) or getattr(data, f"use_{name}"))()

    def interpreter():
        importlib.import_module(INTERPRETERS).create()

    def count():
        return sqlite3.connect("shop.db").execute("SELECT count(*) FROM sqlite_master").fetchone()

    def late():
        global straggler
        straggler = threading.Thread(target=lambda: go.wait() and open("late", "w"), daemon=True)
        straggler.start()
"""
RECORD = """
    from opentelemetry import trace
    for name in json.load(sys.stdin):
        with trace.get_tracer("test").start_as_current_span(name) as span:
            agent.run(name)
        print(name, f"{span.get_span_context().trace_id:032x}")
"""
REPLAY = """
    import dataclasses, json, sys, agent, otel_replay
    from otel_replay._replay import run_replay
    from otel_replay._replay.options import Options

    found = {}
    for name, trace in map(str.split, sys.stdin):
        tape = otel_replay.load(trace, file="tape.jsonl")
        if name == "count":
            tape = dataclasses.replace(tape, version=1, leaks=())
        report = run_replay(tape, agent.run, Options())
        said = report.divergence.message if report.divergence else " ".join(report.notes)
        found[name] = [report.status, said, [leak.what for leak in tape.leaks]]
    agent.go.set()
    agent.straggler.join()
    print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("clients"))
    module = "_interpreters" if importlib.util.find_spec("_interpreters") else "_xxsubinterpreters"
    app.write(AGENT.replace("INTERPRETERS", repr(module)))
    app.env |= {"PYTHONPATH": str(Path(__file__).parents[2])}
    app.env["TMPDIR"] = str(tmp_path_factory.mktemp("temporary"))
    with Server() as server:
        app.env["SERVER"] = server.url
        names = repr([*CLIENTS, "interpreter", "count", "late"]).replace("'", '"')
        done = app.python(REPLAY, stdin=app.record(RECORD, stdin=names, options="capture=[]").out)
        assert len(server.requests) == 1
    return app, done.json


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_is_a_leak_and_is_stopped(replayed, client):
    status, said, leaks = replayed[1][client]
    assert status == "diverged"
    assert f" by {client}." in said
    assert f" by {client}." in leaks[0]


def test_another_interpreter_is_stopped(replayed):
    status, said, _ = replayed[1]["interpreter"]
    assert (status, "another interpreter" in said) == ("diverged", True)


def test_a_format_1_tape_may_rest_on_a_copy_of_its_database(replayed):
    status, said, _ = replayed[1]["count"]
    assert (status, "scratch copy" in said) == ("reproduced", True)


def test_a_thread_that_outlives_the_replay_writes_nothing(replayed):
    assert not (replayed[0].folder / "late").exists()
