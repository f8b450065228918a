"""What `otel_replay.extend` makes of each shape of method. test_extend.py has a whole plug-in."""

import pytest

from tests.support.app import App
from tests.support.exported import everything_in

LIBRARY = """
import uuid

def act(what):
    with open("world", "a") as world:
        world.write(what + "\\n")
    return uuid.uuid4().hex

class Client:
    def log_in(self, user, password): return act("log_in")
    async def ask(self, text, depth=1): return act("ask")
    async def stream(self, text):
        for _ in range(2):
            yield act("stream")
    @staticmethod
    def static(text): return act("static")
    @classmethod
    def of_class(cls, text): return act("of_class")
    async def refresh(self): return act("refresh") and "live"

class Special(Client):
    async def ask(self, text, depth=1, extra=None): return act("special")

class Runner:
    async def invoke(self, function, notes): return function(notes)

def function(text): return act("function")
"""
PLUG_IN = """
from otel_replay.extend import Integration, recorded, runs_tools, unrecorded

def use(runner, function, notes):
    return {"name": function.__name__, "arguments": {}, "contexts": {"notes": notes}}

methods = ["log_in", "stream", "static", "of_class"]
INTEGRATIONS = Integration("library", [
    *(recorded(f"library:Client.{name}", "client") for name in methods),
    recorded("library:Client.ask", "client", subclasses=True),
    recorded("library:Client.of_a_later_version", "client", optional=True),
    recorded("library:function", "client", lambda text: text.lower()),
    unrecorded("library:Client.refresh", lambda client: "offline"),
    runs_tools("library:Runner.invoke", use),
])
"""
AGENT = """
import os
from library import Client, Runner, Special, act, function
from otel_replay import replayable

def take_note(notes):
    notes["id"] = act("take_note")

@replayable
async def run():
    client, notes = Client(), {}
    assert await client.refresh() == dict(os.environ).get("REFRESHED", "offline")
    await Runner().invoke(take_note, notes)
    return [
        client.log_in("ann", "correct horse battery"),
        await client.ask("a", 1),
        await Special().ask("b", 1, "extra"),
        [each async for each in client.stream("c")],
        client.static("d"),
        Client.of_class("e"),
        function("f"),
        notes,
    ]
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    site = App(tmp_path_factory.mktemp("site")).write(LIBRARY, "library.py")
    site.write(PLUG_IN, "plug_in.py").write("Name: plug-in\n", "plug_in-1.dist-info/METADATA")
    points = "[otel_replay.integrations]\nlibrary = plug_in:INTEGRATIONS\n"
    site.write(points, "plug_in-1.dist-info/entry_points.txt")
    app = App(tmp_path_factory.mktemp("app")).write(AGENT)
    app.env |= {"PYTHONPATH": str(site.folder), "PYTHONDONTWRITEBYTECODE": "1"}
    done = app.record("print(json.dumps(asyncio.run(agent.run())))", env={"REFRESHED": "live"})
    assert done.err == ""
    assert len((app.folder / "world").read_text().split()) == 10
    (app.folder / "world").unlink()
    return app, done.json


def test_they_replay_however_their_arguments_are_written(recorded):
    app, live = recorded
    app.write(AGENT.replace('"a", 1', 'text="a"').replace('"f"', '"F"'))
    assert app.replay().reproduced == live
    assert not (app.folder / "world").exists()


@pytest.mark.parametrize("argument", ['"extra"', '"d"', '"e"'])
def test_a_changed_argument_diverges(recorded, argument):
    app, _ = recorded
    app.write(AGENT.replace(argument, '"changed"'))
    assert "changed" in str(app.replay().divergence)
    assert not (app.folder / "world").exists()


def test_a_password_that_is_passed_by_position_is_not_stored(recorded):
    stored = everything_in(recorded[0].tape)
    assert "ann" in stored
    assert "horse" not in stored
