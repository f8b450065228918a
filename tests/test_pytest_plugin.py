"""The plugin, in a project of its own."""

import re
import shutil
from xml.etree import ElementTree

import pytest

from otel_replay._core import spans as names
from otel_replay._sources import iter_traces, to_otlp_json
from tests.support.app import App

AGENT = """
import functools, random
from datetime import date, datetime
from otel_replay import replayable, tool

@tool
def seats(): return {"left": random.randint(1, 9), "day": date(2026, 1, 2)}

@tool
def book(day, cabins): return "booked"

@tool
def rate(): return random.random()

@functools.cache
def cached_rate(): return rate()

@replayable
def run():
    year, free = datetime.now().year, seats()
    return [year, free["left"], book(free["day"], ["first"])]

@replayable
def cached():
    return cached_rate(), book(None, list(set("abcdefgh")))

@replayable
def fails():
    raise LookupError(seats()["day"].year)
"""
TESTS = """
from datetime import date, datetime
import pytest
import agent
from fixed import agent as fixed

def test_reproduces(replay_tape):
    replay = replay_tape("tapes/run.json", agent.run)
    assert replay.result[2] == "booked"
    assert [call.name for call in replay.calls_to("tool")] == ["seats", "book"]

def test_entry_from_the_settings(replay_tape):
    assert replay_tape("tests/tapes/run.json").status == "reproduced"

def test_one_of_several_runs(replay_tape):
    with pytest.raises(LookupError, match="2026"):
        replay_tape("tapes/several.json", run="fails").result

def test_encrypted(replay_tape):
    assert replay_tape("tapes/locked.json").calls

def test_fixed_agent_leaves_the_tape(replay_tape):
    replay = replay_tape("tapes/run.json", fixed.run, expect="diverged")
    assert replay.calls_to("book")[0].input == {"day": date(2026, 1, 2), "cabins": ["economy"]}

def test_what_if(replay_tape):
    replay = replay_tape(
        "tapes/run.json", fixed.run, expect="altered", clock=datetime(2040, 6, 1),
        answers={"seats": {"left": 0, "day": date(2040, 1, 1)}, 4: "full"}, ignore=["input"],
    )
    assert replay.result == [2040, 0, "full"]

def test_what_if_it_raises(replay_tape):
    replay = replay_tape("tapes/run.json", answers={"book": OSError("down")}, expect="altered")
    with pytest.raises(OSError, match="down"):
        replay.result

def test_diverged(replay_tape): replay_tape("tapes/run.json", fixed.run)
def test_altered(replay_tape): replay_tape("tapes/run.json", fixed.run, ignore="cabins")
def test_partial(replay_tape): replay_tape("broken/partial.json")
def test_not_fixed(replay_tape): replay_tape("tapes/run.json", expect="diverged")
def test_missing(replay_tape): replay_tape("tapes/nonesuch.json", expect="diverged")
def test_wrong_step(replay_tape): replay_tape("tapes/run.json", answers={9: 1}, expect="altered")
"""
SETTINGS = """
[tool.otel-replay]
app = "agent"

[tool.pytest.ini_options]
pythonpath = ["src"]
testpaths = ["tests/test_other.py"]
replay_tapes = ["tests/tapes"]
replay_key = ["private.key"]
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("plugin")).write(AGENT)
    public = app.cli("keygen", "--out", "private.key").out.strip()
    several = """
        with trace.get_tracer("t").start_as_current_span("request"):
            for _ in range(2):
                agent.cached_rate.cache_clear()
                agent.cached()
            try: agent.fails()
            except LookupError: pass
    """
    for name, script, options in [
        ("several", several, ""),
        ("locked", "agent.run()", f"encrypt_to=[{public!r}]"),
        ("run", "agent.run()", ""),
    ]:
        app.record(script, options=options, env={"PYTHONHASHSEED": "5"})
        app.write(app.tape.read_text(), f"tests/tapes/{name}.json")
    (spans,) = iter_traces(app.tape)
    parts = sorted((s for s in spans if names.PART in s.attributes), key=lambda s: s.end_ns)
    app.write(to_otlp_json(parts[:-1]), "broken/partial.json")
    app.write(app.tape.read_text()[:300], "broken/cut.json")
    app.write(AGENT.replace('"first"', '"economy"'), "src/fixed/agent.py")
    shutil.move(app.folder / "agent.py", app.folder / "src")
    app.write(TESTS, "tests/test_agent.py").write("def test_other(): pass", "tests/test_other.py")
    app.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # The others here take seconds to load.
    return app.write(SETTINGS, "pyproject.toml")


def outcomes(project, *options):
    """For each test, the text of its failure."""
    done = project.run("-m", "pytest", "-p", "otel_replay", "--junitxml=out.xml", *options)
    assert done.code in (0, 1), done.out + done.err
    cases = ElementTree.parse(project.folder / "out.xml").iter("testcase")
    named = [(f"{case.get('classname')} {case.get('name')}", case) for case in cases]
    assert len(dict(named)) == len(named)
    return {name.removeprefix("tests."): "".join(e.text for e in case) for name, case in named}


@pytest.fixture(scope="module")
def with_the_fixture(project):
    found = outcomes(project, "tests/test_agent.py")
    return {name.removeprefix("test_agent test_"): text for name, text in found.items()}


FAILING = {
    "diverged": r'(?s)^Diverged at step 4.*fixed/agent.py:\d+ in run.*"economy".*expect="diverged"',
    "altered": r'(?s)^Altered.*cabins\[0\] was "first", is now "economy".*expect="altered"',
    "partial": r"^Partial",
    "not_fixed": r"(?s)^Reproduced.*expects the replay to be diverged",
    "missing": r"Cannot read .*nonesuch.json",
    "wrong_step": r"The tape has no step 9",
}


def test_the_fixture_passes_what_the_test_expects(with_the_fixture):
    passing = {name: text for name, text in with_the_fixture.items() if name not in FAILING}
    assert passing == dict.fromkeys(passing, "")
    assert len(passing) == 7


@pytest.mark.parametrize("name", FAILING)
def test_anything_else_fails_with_the_report(with_the_fixture, name):
    assert re.search(FAILING[name], with_the_fixture[name]), with_the_fixture[name]


def test_each_run_in_the_folder_is_a_test_under_xdist_too(project):
    found = outcomes(project, "-p", "xdist", "-n", "2")
    assert found == dict.fromkeys(found, "")
    assert sorted(name.split(".")[1] for name in found if "replay[" in name) == [
        *("locked", "run", "several", "several", "several")
    ]
    assert "test_other test_other" in found


def test_a_tape_that_does_not_reproduce_fails_alone(project):
    folders = "--replay-tapes", "tests/tapes", "--replay-tapes", "broken"
    found = outcomes(project, *folders, "--replay-app", "fixed.agent", "-o", "replay_key=")
    by_file = {name.split(".json")[0]: text for name, text in found.items()}
    assert by_file["tapes.several"] == ""
    assert by_file["tapes.run"].startswith("Diverged at step 4")
    assert "key" in by_file["tapes.locked"]
    assert "cut off" in by_file["broken.cut"]
    assert by_file["broken.partial"]


def test_a_folder_without_tapes_is_an_error(project):
    done = project.run("-m", "pytest", "-p", "otel_replay", "--replay-tapes", "typo")
    assert done.code == pytest.ExitCode.USAGE_ERROR
    assert "typo is no folder of tapes" in done.err


def test_loading_the_plugin_is_light(app):
    loaded = app.python("import sys, otel_replay.pytest_plugin; print(*sys.modules)").out.split()
    assert "otel_replay.pytest_plugin" in loaded
    assert not {"click", "httpx", "opentelemetry.sdk", "otel_replay._replay"} & set(loaded)


def test_the_fixture_imports_the_app_without_a_real_key(app):
    app.write(f"import os; os.environ['OPENAI_API_KEY']\n{AGENT}")
    app.record(env={"OPENAI_API_KEY": "made-up"})
    test = """
    import os

    def test_it(replay_tape):
        replay_tape("tape.jsonl")
        assert "OPENAI_API_KEY" not in os.environ
    """
    done = app.write(test, "test_it.py").run("-m", "pytest", "--replay-app", "agent")
    assert done.code == 0, done.out
