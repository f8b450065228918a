"""redis-py against a real server, which the replay does not have."""

import pickle
import zlib

import pytest
import redis

from otel_replay._core.tape import parse_input
from otel_replay._core.values import Codec
from tests.integrations.clients.recording import calls, play, stored, unrecorded
from tests.services.fixtures import eventually, free_address
from tests.services.redis import redis_server
from tests.support.app import App
from tests.support.cases import differences

FAITHFUL = """
    commands error pipelines transaction lock_and_own_client subscription threads awaited in_a_tool
    entered secrets pickled many
""".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def live():
    with redis_server() as url:
        yield {"ADDRESS": url.removeprefix("redis://")}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return App(tmp_path_factory.mktemp("redis"))


@pytest.fixture(scope="module")
def cases(project, live):
    return play(project, "redis", live)


@pytest.fixture(scope="module")
def plainly(project, live, cases):
    return unrecorded(project, live)


@pytest.mark.parametrize("name", FAITHFUL)
def test_it_replays_and_recording_changes_nothing(cases, plainly, name):
    assert cases[name].reproduced == plainly[name]
    assert ("'raised'" in cases[name].exact) == (name == "error"), cases[name].exact
    assert not cases[name].tape.leaks


def test_a_transaction_is_tried_again(cases):
    assert cases["transaction"].recorded == [[True], [0, 5]]


def test_a_changed_or_missing_command_diverges(cases):
    assert differences(cases["changed_value"])[0][1:3] == (60, 30)
    assert "decode_responses" in cases["changed_decoding"].replay["report"]
    assert "PIPELINE" in cases["changed_pipeline"].divergence["call"]
    assert "MULTI" in cases["never_executed"].replay["report"]


def test_a_value_is_secret_by_its_key_or_field(cases):
    text = stored(cases["secrets"])
    for secret in "opensesame correcthorse Zq8vLm2 swordfish tr0ub4 letmein Hx72kQ".split():  # noqa: SIM905
        assert secret not in text
    assert "Bob" in text


def test_a_pickle_is_redacted_and_stays_one(cases):
    written, in_one_word, read = calls(cases["pickled"])
    [[_, users]] = Codec().decode(parse_input(written.body.read()))["command"][1:]
    assert [list(each.values()) for each in pickle.loads(users)] == [
        ["Ada", "[REDACTED]"],
        ["Bob", "[REDACTED]"],
    ]
    assert in_one_word.input == {"command": ["SET", ["api_key:9", "[REDACTED]"]]}
    job = pickle.loads(zlib.decompress(Codec().decode(read.steps[0].data)))
    assert (job["name"], job["api_key"][:9]) == ("Eve", "[REDACTED")


def test_a_long_loop_does_not_flood_the_exporter(cases):
    assert len(cases["many"].spans) < 400


def test_spans_follow_the_conventions(cases, live):
    span = cases["commands"].named("SET")[0]
    assert span.attributes["db.system.name"] == "redis"
    assert span.attributes["db.namespace"] == "2"
    assert span.attributes["db.query.text"] == "SET ? ? ? ?"
    assert live["ADDRESS"].endswith(f":{span.attributes['server.port']}")
    assert cases["pipelines"].named("MULTI")[0].attributes["db.operation.batch.size"] == 2


@pytest.mark.slow
def test_a_cluster_replays(app):
    bus = free_address().partition(":")[2]
    options = (
        "--cluster-enabled",
        "yes",
        "--cluster-port",
        bus,
        "--cluster-announce-ip",
        "127.0.0.1",
    )
    with redis_server(*options) as url, redis.Redis.from_url(url) as node:
        node.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        eventually(lambda: node.cluster("INFO")["cluster_state"] == "ok", timeout=90)
        cases = play(app, "cluster", {"ADDRESS": url.removeprefix("redis://")})
    assert cases["blocking"].reproduced == [1, [2, 1], [], ["a", "b"]]
    assert cases["awaited"].reproduced == [1, [2, 1]]


AT_IMPORT = """
import os, redis
from otel_replay import replayable

cache = redis.Redis.from_url("redis://" + os.environ["ADDRESS"])
assert cache.ping()

@replayable
def run():
    return int(cache.get("quota") or 0) + 1
"""


def test_the_command_imports_without_a_server_and_takes_an_answer(app, live):
    app.write(AT_IMPORT).record(env=live)
    elsewhere = {"ADDRESS": "127.0.0.1:1"}
    assert app.replay(env=elsewhere).reproduced == 1
    assert app.replay("--answer", "quota=41", env=elsewhere).json["result"] == 42


@pytest.mark.slow
def test_capture_turns_it_off(app, live):
    done = app.write(AT_IMPORT).record(env=live, options="capture=['clock', 'rng']")
    assert "redis" in done.err
    assert not [span for span in app.spans() if span.name == "GET"]


LISTENING = """
import asyncio, contextlib, os, redis.asyncio
from fastapi import FastAPI
from otel_replay import ReplayMiddleware

@contextlib.asynccontextmanager
async def lifespan(app):
    async def listen():
        async for message in news.listen():
            pass

    async with redis.asyncio.from_url("redis://" + os.environ["ADDRESS"]) as app.state.cache:
        await app.state.cache.ping()
        await (news := app.state.cache.pubsub()).subscribe("news")
        listener = asyncio.create_task(listen())
        yield
        listener.cancel()

app = FastAPI(lifespan=lifespan)
app.add_middleware(ReplayMiddleware)

@app.get("/")
async def count():
    return await app.state.cache.incr("requests")
"""
REQUEST = """
from fastapi.testclient import TestClient
from opentelemetry.instrumentation.redis import RedisInstrumentor
RedisInstrumentor().instrument()
with TestClient(agent.app) as client:
    client.get("/")
"""


@pytest.mark.slow
def test_a_service_with_a_listener_and_another_instrumentation(app, live):
    app.write(LISTENING).record(REQUEST, env=live)
    commands = [span for span in app.spans() if span.name == "INCRBY"]
    assert ["otel_replay.part" in str(span.attributes) for span in commands] == [False]
    replayed = app.replay(app="agent:app", env={"ADDRESS": "127.0.0.1:1"})
    assert replayed.reproduced["body"] == "1"
