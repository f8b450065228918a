"""Tapes that earlier releases stored must open whole and replay. See tests/tapes/README.md."""

import ast
import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from otel_replay import TapeError, load
from otel_replay._integrations.kinds import _kinds
from tests.tapes.record import SAMPLES
from tests.tapes.samples import KEY, NEWEST, STORED, V1, expected_file, frames_of, listed, tape_file

EXITS = {"reproduced": 0, "diverged": 1, "partial": 4}
ROOT = Path(__file__).parents[1]
# These need more than the `test` extra. The slow ones import or install large libraries.
OF_LIBRARIES = ("celery_job", "rq_job", "flask_view", "clients", "mcp", "history")
SLOW = ("vectors", "prompt")


def expected(name, version):
    return json.loads(expected_file(name, version).read_text())


def test_every_sample_is_stored():
    newest = {name for name, version in STORED if version == NEWEST}
    assert newest == SAMPLES.keys() - {"real_model"}
    assert {name for name, _ in STORED} == SAMPLES.keys()


@pytest.mark.parametrize(("name", "version"), STORED)
def test_it_opens_whole(name, version):
    assert listed(load(tape_file(name, version), key=KEY)) == expected(name, version)["events"]


def check_replay(app, name, version):
    module, wanted = expected(name, version)["app"], expected(name, version)["replay"]
    for agent in V1.parent.glob("v[0-9]/*.py"):
        shutil.copy(agent, app.folder)
    how = {"python": SAMPLES[name].python, "env": {"PYTHONPATH": str(ROOT)}}
    done = app.replay("--key", KEY, app=module, trace=tape_file(name, version), **how)
    assert done.code == EXITS[wanted["status"]], done.out + done.err
    found = {field: done.json[field] for field in wanted}
    if SAMPLES[name].app:
        found["result"] = {part: found["result"][part] for part in wanted["result"]}
    assert found == wanted
    return done


@pytest.mark.parametrize(
    ("name", "version"), [each for each in STORED if each[0] not in OF_LIBRARIES + SLOW]
)
def test_it_replays(app, name, version):
    if name == "edges" and sys.version_info >= (3, 13):
        pytest.skip("gzip now reads the clock in another function, and gets a stand-in")
    done = check_replay(app, name, version)
    if name == "leak":
        assert "the subprocess true" in json.dumps(done.divergence)


@pytest.mark.parametrize(
    ("name", "version"),
    [
        pytest.param(name, version, marks=[pytest.mark.slow] * (name in SLOW))
        for name, version in STORED
        if name in OF_LIBRARIES + SLOW
    ],
)
def test_it_replays_with_its_libraries(app, name, version):
    check_replay(app, name, version)


def records(version):
    files = (tape_file(name, each) for name, each in STORED if each == version)
    frames = (frame.partition(b"\n")[0] for file in files for frame in frames_of(file))
    return [each for text in frames for each in json.loads(text.decode(errors="surrogatepass"))]


def test_every_type_of_record_has_a_sample():
    reader = ast.parse((ROOT / "otel_replay/_wire/reader.py").read_text())
    [matcher] = (each for each in ast.walk(reader) if getattr(each, "name", "") == "_record")
    patterns = (each.pattern for each in ast.walk(matcher) if isinstance(each, ast.match_case))
    firsts = (each.patterns[0] for each in patterns if isinstance(each, ast.MatchSequence))
    known = {each.value for first in firsts for each in ast.walk(first) if is_text(each)}
    of_format_1 = {"turn", "turns"}
    assert {each[0] for each in records(NEWEST)} == known - of_format_1
    assert {each[0] for each in records(1)} >= of_format_1


def is_text(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def named_kinds(file):
    """The kinds of event that a file of the source makes under a name of its own."""
    for node in ast.walk(ast.parse(file.read_text())):
        match node:
            case ast.Call(ast.Name("Call" | "Look" | "Client"), [kind, *_]) if is_text(kind):
                yield kind.value
            case ast.Assign([ast.Name("KIND")], kind) if is_text(kind):
                yield kind.value


def test_every_kind_of_event_has_a_sample():
    """A framework's stores are one kind here, whatever word each has: "session" stands for all."""
    known = {kind for file in (ROOT / "otel_replay").rglob("*.py") for kind in named_kinds(file)}
    assert known > {"tool", "db", "file", "redis", "memory"}, "The search no longer finds them."
    known |= {"model", "http", "clock", "rng", "timer", "session"}
    assert known - {each[1] for each in records(NEWEST) if each[0] in ("call", "site")} == set()


def test_every_worker_and_every_key_of_the_header_has_a_sample():
    headers = [each[1] for each in records(NEWEST) if each[0] == "run"]
    workers = {each.module for each in _kinds() if hasattr(each, "perform")}
    assert {header["job"][0] for header in headers if "job" in header} == workers
    table = (ROOT / "docs/tape-format.md").read_text().partition("### The header")[2]
    cells = re.findall(r"^\| (`.+?) \|", table.partition("\n#")[0], re.MULTILINE)
    # Only a second distribution, with its entry points, puts `plug_ins` there.
    assert set(re.findall(r"\w+", " ".join(cells))) - set().union(*headers) == {"plug_ins"}


def test_the_encrypted_one_needs_its_key(monkeypatch):
    monkeypatch.delenv("OTEL_REPLAY_KEY", raising=False)
    with pytest.raises(TapeError, match="encrypted"):
        load(tape_file("encrypted"))


@pytest.mark.parametrize(("name", "version"), STORED)
def test_it_says_nothing_of_the_machine_that_recorded_it(name, version):
    tape, text = load(tape_file(name, version), key=KEY), tape_file(name, version).read_text()
    assert set(tape.header["variables"]) - {"SAMPLE_TOKEN"} == {"SAMPLE_API_KEY"}
    assert tape.header["zone"] == "Asia/Kolkata"
    [group] = json.loads(text)["resourceSpans"]
    assert [each["key"] for each in group["resource"]["attributes"]] == ["service.name"]
    events = [(event.input, event.output, event.steps) for event in tape.events]
    decoded = repr([tape.header, tape.labels, tape.leaks, tape.notes, tape.reads, events])
    assert not re.findall(r"/(?:home|root|tmp|usr|var|Users)/|site-packages|made-up", decoded)


def test_the_script_keeps_what_is_recorded(app):
    before = tape_file("tools", NEWEST).read_bytes()
    root = {"PYTHONPATH": str(ROOT)}
    done = app.run("-m", "tests.tapes.record", "tools", env=root)
    assert done.code == 2
    assert "--overwrite" in done.err
    assert tape_file("tools", NEWEST).read_bytes() == before
