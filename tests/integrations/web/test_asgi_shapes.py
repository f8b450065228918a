"""Bare, wrapped and mounted applications, on uvloop, with FastAPI's own telemetry."""

import json
import secrets
from pathlib import Path

import pytest

from tests.support.app import App
from tests.support.exported import everything_in

SECRET = f"7{secrets.token_hex(16)}"
RECORD = f"""
import uvloop
bearer = [(b"authorization", b"Bearer {SECRET}")]
async def main():
    head, body = await agent.call(agent.raw, "POST", "/anything")
    await agent.call(agent.app, "GET", "/api/run/cut-off", sends=4)
    await agent.call(agent.app, "GET", "/api/run/half?api_key={SECRET}")
    await agent.call(agent.app, "GET", "/api/run/guarded", bearer)
    await agent.call(agent.app, "POST", "/api/run/timeout", delay=0.05)
    print(json.dumps([len(list(head["headers"])), body["body"].decode()]))
uvloop.run(main())
"""
REPLAY = """
import asyncio, json, pathlib, agent, otel_replay
from otel_replay._sources import iter_traces

def outcome(tape, app):
    try:
        return otel_replay.replay(tape, app)["body"]
    except Exception as error:
        return f"{type(error).__name__}: {error}"

async def in_a_loop():
    return outcome(tapes["timeout"], agent.app)

tapes = {}
for spans in iter_traces(pathlib.Path("tape.jsonl")):
    tape = otel_replay.load(spans[0].trace_id, file="tape.jsonl")
    target = tape.header["arguments"]["request"]["request"]["target"]
    tapes[target.partition("?")[0].rpartition("/")[2]] = tape
found = {"raw": outcome(tapes.pop("anything"), agent.raw)}
found |= {name: outcome(tape, agent.app) for name, tape in tapes.items()}
found["no middleware"] = outcome(tapes["timeout"], agent.plain)
agent.LIFESPAN.clear()
found["in a loop"] = asyncio.run(in_a_loop())
agent.load_a_native_driver()
outcome(tapes["timeout"], agent.app)
print(json.dumps(found | {"lifespan": agent.LIFESPAN}))
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("shapes"))
    app.write((Path(__file__).parent / "apps/bare_services.py").read_text())
    return app, app.record(RECORD).json


@pytest.fixture(scope="module")
def replayed(recorded):
    return recorded[0].python(REPLAY, env={"CHANGED": "1"}).json


def test_a_bare_application_behind_a_closure(recorded, replayed):
    assert recorded[1] == [1, replayed["raw"]]


def test_a_send_that_fails_fails_again(replayed):
    assert replayed["cut-off"] == "ClientDisconnect: "


def test_what_was_sent_before_an_exception_is_compared(replayed):
    assert replayed["half"].startswith("ReplayDivergence") and '"changed"' in replayed["half"]


def test_refused_placeholders_are_named_as_the_cause(replayed):
    assert "put @tool on the function that checks them" in " ".join(replayed["guarded"].split())


def test_a_receive_that_times_out_loses_nothing(replayed):
    assert replayed["timeout"] == replayed["in a loop"] == json.dumps("asked ")


def test_lifespan_runs_also_beside_a_database_driver(replayed):
    assert replayed["lifespan"] == ["up", "down"] * 2


def test_an_application_without_the_middleware_is_refused(replayed):
    assert replayed["no middleware"].startswith("TypeError: The tape is of the web request")


def test_fastapis_own_spans_hold_no_secret(recorded):
    app, _ = recorded
    assert any(span.kind == 2 for span in app.spans())
    assert SECRET not in everything_in(app.tape)
