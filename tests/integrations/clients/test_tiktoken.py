"""The download of a vocabulary is no part of a run, whether the process is warm or cold."""

import base64
import json

import pytest

import otel_replay
from tests.support.app import App
from tests.support.servers import Reply, Server

PLUG_IN = """
import os
from tiktoken.load import load_tiktoken_bpe

def tiny():
    ranks = load_tiktoken_bpe(os.environ["VOCABULARY"])
    return {"name": "tiny", "pat_str": r" ?\\S+", "mergeable_ranks": ranks, "special_tokens": {}}

ENCODING_CONSTRUCTORS = {"tiny": tiny}
"""
AGENT = """
import tiktoken
from otel_replay import replayable

@replayable
def run(text):
    encoding = tiktoken.get_encoding("tiny")
    tokens = encoding.encode(text)
    return len(tokens) > 2, encoding.decode(tokens[:2])
"""
RUNS = """
found = {}
for name, text in json.load(sys.stdin).items():
    with trace.get_tracer("test").start_as_current_span("request") as span:
        agent.run(text)
    found[name] = f"{span.get_span_context().trace_id:032x}"
print(json.dumps(found))
"""
TEXTS = {"cold": "tea time", "warm": "tea time", "secret": "tea password=swordfish9"}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("tiktoken")).write(AGENT)
    app.write(PLUG_IN, "tiktoken_ext/tiny.py")
    tokens = [*(bytes([byte]) for byte in range(256)), b"te", b"tea"]
    lines = b"\n".join(b"%s %d" % (base64.b64encode(each), n) for n, each in enumerate(tokens))
    with Server() as server:
        server.routes["/tiny"] = lambda request: Reply(lines)
        app.env |= {"VOCABULARY": f"{server.url}/tiny", "TIKTOKEN_CACHE_DIR": "empty"}
        production = {"TIKTOKEN_CACHE_DIR": str(app.folder / "filled")}
        app.runs = app.record(RUNS, stdin=json.dumps(TEXTS), env=production).json
        yield app
        assert len(server.requests) == 1


def replay(app, name, **env):
    return app.replay("--file", app.tape, trace=app.runs[name], env=env)


def events(app, name):
    return otel_replay.load(app.runs[name], file=app.tape).events


def test_a_cold_run_has_the_steps_of_a_warm_one(project):
    cold, warm = ([each.name for each in events(project, name)] for name in ("cold", "warm"))
    assert cold == warm == ["encode", "decode"]


def test_it_replays_on_a_machine_without_the_vocabulary(project):
    assert replay(project, "warm").reproduced == [True, "tea "]


def test_the_tokens_of_a_secret_are_not_stored_so_this_machine_works_them_out(project):
    assert "encode" not in [each.name for each in events(project, "secret")]
    assert replay(project, "secret", TIKTOKEN_CACHE_DIR="filled").reproduced == [True, "tea "]
    stopped = replay(project, "secret")
    assert "tiktoken's download" in stopped.divergence["message"]
    assert "TIKTOKEN_CACHE_DIR" in stopped.out
