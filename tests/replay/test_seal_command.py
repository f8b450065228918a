"""The command's seal holds from before the import until the process has ended."""

import pytest

from tests.support.app import App
from tests.support.servers import Server

AGENT = """
    import atexit, logging, os, sqlite3, threading, time, urllib.request
    from pathlib import Path
    from otel_replay import replayable, tool

    logging.basicConfig(filename="agent.log")
    database = sqlite3.connect("shop.db")
    database.execute("CREATE TABLE IF NOT EXISTS orders (id)")

    def fetch():
        try:
            return urllib.request.urlopen(os.environ["SERVER"]).read()  # here
        except BaseException:
            return None

    def last_words():
        Path("goodbye").write_text("")
        fetch()

    if os.environ.get("AT") == "import":
        fetch()
    elif os.environ.get("AT") == "library":
        import prices
    elif os.environ.get("AT") == "exit":
        atexit.register(last_words)

    @tool
    def download():
        return "live"

    @tool
    def settings():
        return {"name": "answer.txt"}

    SETTINGS = settings()

    @replayable
    def run():
        os.makedirs("out", exist_ok=True)
        Path("out", SETTINGS["name"]).write_text(download())
        Path("cache").write_text("cached")
        return "done"
"""
PRICES = """
    import os, urllib.request
    try:
        urllib.request.urlopen(os.environ["SERVER"])
    except OSError:
        pass
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("recorded")).write(AGENT)
    app.record()
    return app.tape


@pytest.fixture
def server(app, recorded, tmp_path_factory):
    app.write(AGENT)
    app.tape = recorded
    library = App(tmp_path_factory.mktemp("library")).write(PRICES, "site-packages/prices.py")
    temporary = tmp_path_factory.mktemp("temporary")
    with Server() as server:
        app.env |= {"SERVER": server.url, "TMPDIR": str(temporary)}
        app.env["PYTHONPATH"] = str(library.folder / "site-packages")
        yield server
    assert not list(temporary.iterdir())


def files(app):
    return sorted(str(path.relative_to(app.folder)) for path in app.folder.rglob("*"))


@pytest.mark.parametrize("at", ["library", "exit"])
def test_an_application_that_writes_and_falls_back_still_replays(app, server, at):
    done = app.replay(env={"AT": at})

    assert done.reproduced == "done"
    written = ["agent.log", "cache", "out", "out/answer.txt", "shop.db"]
    assert done.json["writes"] == [str(app.folder / name) for name in written]
    assert (files(app), server.requests) == (["agent.py"], [])


@pytest.mark.parametrize("more", [[], ["--all"]])
def test_a_call_at_import_is_stopped_even_if_it_is_caught(app, server, more):
    done = app.replay(*more, env={"AT": "import"})

    assert (done.code, server.requests) == (2, [])
    for part in f"agent.py:{app.line_of('# here')}", "lazy", "--live-import":
        assert part in done.err
    assert "Traceback" not in done.err


def test_a_live_import_is_named_in_the_verdict(app, server):
    done = app.cli("replay", app.tape, "--app", "agent", "--live-import", env={"AT": "import"})

    assert (done.code, len(server.requests), files(app)) == (0, 1, ["agent.py"]), done.err
    assert "no live call" not in done.out
    assert f"a connection to {server.url.removeprefix('http://')}" in done.out
    assert f"agent.py:{app.line_of('# here')}" in done.out


def test_only_allowed_writes_happen_also_in_a_what_if(app, server):
    done = app.replay("--allow-write", "out", "--answer", "download=made up")

    assert done.code == 5, done.err
    assert files(app) == ["agent.py", "out", "out/answer.txt"]
    assert (app.folder / "out/answer.txt").read_text() == "made up"


def test_the_commands_own_files_are_written(app, server):
    view = "view", app.tape, "--app", "agent", "--out"
    assert "Replay: reproduced" in app.cli(*view, "page.html").err
    assert app.cli(*view, "failed.html", env={"AT": "import"}).code == 2
    assert app.replay("--junit", "junit.xml").code == 0

    assert files(app) == ["agent.py", "junit.xml", "page.html"]
    assert "</html>" in (app.folder / "page.html").read_text()


def test_a_recorded_script_writes_nothing_again(app):
    app.write("import atexit\natexit.register(open, 'late', 'w')\nopen('early', 'w')")
    assert app.cli("record", "--out", "tape.jsonl", "agent.py").code == 0
    for name in "early", "late":
        (app.folder / name).unlink()

    assert app.replay(app="agent.py").code == 0
    assert files(app) == ["agent.py", "tape.jsonl"]
