"""What a team meets when it first replays a service that reads its own API key at import."""

import pytest

from tests.support.app import App

SERVICE = """
import os
from otel_replay import ReplayWSGIMiddleware

DESK_API_KEY = os.environ["DESK_API_KEY"]

def desk(environ, start_response):
    is_known = environ["HTTP_X_API_KEY"] == DESK_API_KEY
    start_response("200 OK" if is_known else "401 Unauthorized", [])
    return [b""]

app = ReplayWSGIMiddleware(desk)
"""
SCRIPT = """
import os
from wsgiref.util import setup_testing_defaults
from otel_replay._cli._doctor.probe import probe

def request(key):
    setup_testing_defaults(environ := {"HTTP_X_API_KEY": key})
    response = agent.app(environ, lambda *arguments: None)
    list(response), response.close()

key = os.environ.pop("DESK_API_KEY")
request(key)  # A replay of this one gets no stand-in for the variable.
os.environ["DESK_API_KEY"] = key
request("wrong-4be1c07d93aa5f20")
request(key)
probe(10)
del os.environ["DESK_API_KEY"]
request(key)  # The newest, with which the batch begins.
"""


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("desk")).write(SERVICE)
    app.record(SCRIPT, env={"DESK_API_KEY": "right-9f2c41d07be85a36"})
    return app.cli("replay", "--file", app.tape, "--since", "1d", "--app", "agent:app", "--json")


def test_a_batch_passes_over_the_doctors_run_and_outlives_a_failed_import(batch):
    runs = batch.json["runs"]
    assert [run["status"] for run in runs] == ["error", "reproduced", "reproduced", "error"]
    assert "variable DESK_API_KEY. Set it on this machine." in runs[0]["reason"]
