"""A service that compares a request's key with a variable by `==`, wherever the key stands."""

import json

import pytest

from tests.support.app import App

SERVICE = """
import base64, os
from urllib.parse import parse_qs
from otel_replay import ReplayWSGIMiddleware, tool

USER_KEY, ADMIN_KEY = os.environ["USER_API_KEY"], os.environ["ADMIN_API_KEY"]
HOOK_TOKEN, ROTATED = os.environ["HOOK_TOKEN"], os.environ["ROTATED_API_KEY"].split(",")

@tool
def look_up(name, api_key):
    return name.upper()

def is_known(environ):
    key, basic = environ.get("HTTP_X_API_KEY"), environ.get("HTTP_AUTHORIZATION", "")
    match environ["PATH_INFO"].split("/")[1:]:
        case ["user"]: return key == USER_KEY
        case ["admin"]: return key == ADMIN_KEY
        case ["late"]: return key == os.environ["USER_API_KEY"]
        case ["rotated"]: return key in ROTATED
        case ["bearer"]: return basic == f"Bearer {USER_KEY}"
        case ["basic"]: return base64.b64decode(basic[6:]).decode().partition(":")[2] == USER_KEY
        case ["query"]: return parse_qs(environ["QUERY_STRING"])["api_key"] == [USER_KEY]
        case ["unnamed"]: return environ["HTTP_X_DESK"] == USER_KEY
        case ["hook", token]: return token == HOOK_TOKEN
        case ["body"]:
            body = environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"]))
            return parse_qs(body.decode())["api_key"] == [USER_KEY]

def desk(environ, start_response):
    if not is_known(environ):
        start_response("401 Unauthorized", [])
        return [b""]
    start_response("200 OK", [])
    return [look_up("emma", ADMIN_KEY).encode()]

app = ReplayWSGIMiddleware(desk)
"""
SCRIPT = """
import base64, io, os
from wsgiref.util import setup_testing_defaults

def request(path, **more):
    setup_testing_defaults(environ := {"PATH_INFO": path, **more})
    response = agent.app(environ, lambda status, *_: print(status[:3]))
    list(response), response.close()

for key in os.environ["USER_API_KEY"], "wrong-4be1c07d93aa5f20":
    for path in "/user", "/late":
        request(path, HTTP_X_API_KEY=key)
    request("/bearer", HTTP_AUTHORIZATION=f"Bearer {key}")
    request("/basic", HTTP_AUTHORIZATION="Basic " + base64.b64encode(b"u:" + key.encode()).decode())
    request("/query", QUERY_STRING=f"api_key={key}")
    request("/unnamed", HTTP_X_DESK=key)
    body = f"api_key={key}".encode()
    form = {"CONTENT_TYPE": "application/x-www-form-urlencoded", "wsgi.input": io.BytesIO(body)}
    request("/body", REQUEST_METHOD="POST", CONTENT_LENGTH=str(len(body)), **form)
request("/admin", HTTP_X_API_KEY=os.environ["USER_API_KEY"])
request("/admin", HTTP_X_API_KEY=os.environ["ADMIN_API_KEY"])
request("/rotated", HTTP_X_API_KEY=agent.ROTATED[1])
request("/hook/" + agent.HOOK_TOKEN)
"""
PRODUCTION = {
    "A_COPY_OF_THE_KEY": "user-9f2c41d07be85a36",
    "USER_API_KEY": "user-9f2c41d07be85a36",
    "ADMIN_API_KEY": "admin-70c3e5a1d9b24f68",
    "HOOK_TOKEN": "hook-b81d6f03c47a92e5",
    "ROTATED_API_KEY": "old-5d0e7c29a4f1,new-e6a2b9047d3c",
}
LAPTOP = {
    "USER_API_KEY": "test",
    "ADMIN_API_KEY": "a+b&c",
    "HOOK_TOKEN": "mine-0a17c5e93b6d",
    "ROTATED_API_KEY": "one,two",
}
STATUSES = [200] * 7 + [401] * 8 + [200] * 3
IN_THE_BODY = 6
# As a test suite does it: one import, and then every tape.
REPLAY_ALL = """
import json, sys
from otel_replay import ReplayDivergence, load, replay
import agent
for trace in json.load(sys.stdin):
    try:
        print(replay(load(trace, file="tape.jsonl"), agent.app)["status"])
    except ReplayDivergence as error:
        print(" ".join(str(error).split()))
"""


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("desk")).write(SERVICE)
    assert app.record(SCRIPT, env=PRODUCTION).out.split() == list(map(str, STATUSES))
    spans = sorted(app.spans(), key=lambda span: span.start_ns)
    app.traces = [span.trace_id for span in spans if "otel_replay.entry" in span.attributes]
    return app


def test_right_and_wrong_keys_reproduce_with_no_variable_set(desk):
    runs = desk.replay("--all", app="agent:app").json["runs"]
    assert [(run["status"], run["unverified"]) for run in runs] == [("reproduced", [])] * 18


def test_they_reproduce_with_this_machines_own_keys(desk):
    done = desk.python(REPLAY_ALL, env=LAPTOP, stdin=json.dumps(desk.traces))
    lines = done.out.splitlines()
    assert len(lines) == len(STATUSES), done.err
    assert "compares one with USER_API_KEY, unset that variable" in lines.pop(IN_THE_BODY)
    assert lines == list(map(str, STATUSES[1:]))


def test_no_key_is_on_the_tape(desk):
    from otel_replay import load

    tapes = [load(trace, file=desk.tape) for trace in desk.traces]
    text = str([(tape.header, [(e.input, e.output) for e in tape.events]) for tape in tapes])
    assert "/hook/[REDACTED-" in text
    for key in ",".join(PRODUCTION.values()).split(","):
        assert key not in text + desk.tape.read_text()


def test_a_check_against_another_variable_diverges(desk, app):
    app.write(
        SERVICE.replace('["user"]: return key == USER_KEY', '["user"]: return key == ADMIN_KEY')
    )
    found = app.replay("--file", desk.tape, trace=desk.traces[0], app="agent:app").divergence
    assert "USER_API_KEY" in found["causes"][0]


def test_a_check_that_is_gone_diverges_and_is_named(desk, app):
    app.write(SERVICE.replace("if not is_known(environ)", "if False"))
    found = app.replay("--file", desk.tape, trace=desk.traces[7], app="agent:app").divergence
    [cause] = found["causes"]
    assert cause.startswith("The recorded request was refused")
