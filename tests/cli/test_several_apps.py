"""A project with two web services and a worker, whose runs share one trace."""

import pytest

from tests.support.app import App

pytestmark = pytest.mark.slow

SERVICE = """
import time
from flask import Flask
from otel_replay import ReplayWSGIMiddleware

app = Flask(__name__)
app.wsgi_app = ReplayWSGIMiddleware(app.wsgi_app)

@app.get("/")
def index():
    return [__name__, time.time()]
"""
JOBS = """
import random
from otel_replay import replayable

@replayable
def first(): return ["first", random.random()]

@replayable
def second(): return ["second", random.random()]
"""
RECORD = """
from shop import admin, api
with trace.get_tracer("test").start_as_current_span("order"):
    for service in (api, admin):
        service.app.test_client().get("/").json
    agent.first(), agent.second()
"""
APPS = ["shop.admin:app", "shop/api.py", "shop.jobs:second", "shop.jobs:first"]
OPTIONS = [f"--app={name}" for name in APPS]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("shop")).write("", "shop/__init__.py")
    app.write(SERVICE, "shop/api.py").write(SERVICE, "shop/admin.py").write(JOBS, "shop/jobs.py")
    app.write(f"[tool.otel-replay]\napp = {APPS}", "pyproject.toml")
    app.record(RECORD, module="shop.jobs")
    app.write(app.tape.read_text(), "tapes/order.jsonl")
    return app


@pytest.mark.parametrize("options", [OPTIONS, []], ids=["options", "pyproject"])
def test_the_trace_replays_whole(shop, options):
    done = shop.cli("replay", shop.tape, *options, "--json")
    assert (done.code, done.json["counts"]["reproduced"]) == (0, 4), done.out + done.err


def test_one_run_imports_only_its_own_app(shop):
    options = ["--app=cannot.be.imported", *OPTIONS, "--run", "shop.api:GET /*", "--json"]
    assert shop.cli("replay", shop.tape, *options).reproduced["body"][0] == "shop.api"


def test_a_run_whose_app_is_not_named_fails_alone(shop):
    done = shop.cli("replay", shop.tape, *OPTIONS[:2], "--json")
    runs = {run["entry"]: run for run in done.json["runs"]}
    assert runs["shop.api:GET /*"]["status"] == runs["shop.admin:GET /*"]["status"] == "reproduced"
    assert "shop.jobs:first, which is in none of these apps" in runs["shop.jobs:first"]["reason"]


def test_pytest_replays_each_run_in_its_app(shop):
    test = "def test_one(replay_tape): replay_tape('tape.jsonl', run='shop.admin:GET /*')"
    shop.write(test, "test_admin.py")
    options = [f"--replay-app={name}" for name in APPS]
    how = ["-p", "otel_replay.pytest_plugin", "--replay-tapes=tapes", "test_admin.py"]
    done = shop.run("-m", "pytest", *how, *options, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert "5 passed" in done.out, done.out + done.err


def test_an_app_that_gevent_patches_replays_in_a_batch(app):
    patch = "from gevent import monkey\nmonkey.patch_all()\n"
    app.write(JOBS).record("agent.first(), agent.second()", before=patch)
    app.write(patch + JOBS)
    assert app.replay("--all").json["counts"]["reproduced"] == 2
