"""redis-py against a real server, which the replay does not have."""

import pytest

from tests.integrations.clients.recording import play, stored, unrecorded
from tests.services.redis import redis_server
from tests.support.app import App
from tests.support.cases import differences

FAITHFUL = """
    commands error pipelines transaction lock_and_own_client subscription threads awaited in_a_tool
    entered secrets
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
    assert "PIPELINE" in cases["changed_pipeline"].divergence["call"]
    assert "MULTI" in cases["never_executed"].replay["report"]


def test_a_value_is_secret_by_its_key_or_field(cases):
    text = stored(cases["secrets"])
    for secret in "opensesame correcthorse Zq8vLm2 swordfish tr0ub4 letmein Hx72kQ".split():  # noqa: SIM905
        assert secret not in text
    assert "Bob" in text


def test_spans_follow_the_conventions(cases, live):
    span = cases["commands"].named("SET")[0]
    assert span.attributes["db.system.name"] == "redis"
    assert span.attributes["db.namespace"] == "2"
    assert span.attributes["db.query.text"] == "SET ? ? ? ?"
    assert live["ADDRESS"].endswith(f":{span.attributes['server.port']}")
    assert cases["pipelines"].named("MULTI")[0].attributes["db.operation.batch.size"] == 2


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


def test_capture_turns_it_off(app, live):
    done = app.write(AT_IMPORT).record(env=live, options="capture=['clock', 'rng']")
    assert "redis" in done.err
    assert not [span for span in app.spans() if span.name == "GET"]
