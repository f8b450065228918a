"""Celery and RQ on a real Redis, which the replay does not have."""

import json

import pytest
import redis

from tests.integrations.clients.recording import calls, play, stored
from tests.services.redis import redis_server
from tests.support.app import App
from tests.support.cases import differences


@pytest.fixture(scope="module")
def broker():
    with redis_server() as url:
        yield url


@pytest.fixture(scope="module")
def cases(tmp_path_factory, broker):
    app = App(tmp_path_factory.mktemp("queues"))
    return play(app, "queue", {"ADDRESS": broker.removeprefix("redis://")})


@pytest.mark.parametrize(
    "name", ["sent", "canvas", "results", "revoked", "enqueued", "enqueued_in_a_pipeline"]
)
def test_it_replays_with_no_broker(cases, name):
    assert "raised" not in (cases[name].reproduced or ()), cases[name].recorded
    assert not cases[name].tape.leaks


def test_a_recorded_task_is_sent_once_and_is_one_step(cases, broker):
    with redis.Redis.from_url(broker) as client:
        ids = [json.loads(each)["headers"]["id"] for each in client.lrange("celery", 0, -1)]
        assert client.lrange("rq:queue:mail", 0, 0) == [cases["enqueued"].recorded[0].encode()]
    assert ids.count(cases["sent"].recorded[0][0]) == 1
    assert [each.name for each in calls(cases["sent"])] == ["add", "add", "other.task", "state"]


def test_results_keep_their_errors(cases):
    assert cases["results"].recorded == [3, True, 3, "no stock", [3]]
    assert cases["enqueued"].recorded[2] == ["queued", "deferred", "scheduled", "queued"]


def test_a_changed_task_diverges(cases):
    assert differences(cases["changed_argument"])[0][1:3] == (2, 3)
    assert differences(cases["changed_queue"])[0][1:3] == ("slow", "fast")
    assert differences(cases["changed_job"])[0][1:3] == ("ada", "bob")


def test_arguments_are_redacted(cases):
    assert "swordfish" not in stored(cases["secrets"])
    assert "opensesame" not in stored(cases["secrets"])


def test_spans_follow_the_conventions(cases):
    [span] = cases["sent"].named("send slow")
    assert span.attributes["messaging.system"] == "celery"
    assert span.attributes["messaging.destination.name"] == "slow"
