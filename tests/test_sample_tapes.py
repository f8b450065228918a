"""Tapes that earlier releases stored must open whole and replay. See tests/tapes/README.md."""

import json
import re
import shutil
from pathlib import Path

import pytest

from otel_replay import TapeError, load
from tests.tapes.record import SAMPLES
from tests.tapes.samples import KEY, NEWEST, STORED, V1, expected_file, listed, tape_file

EXITS = {"reproduced": 0, "diverged": 1, "partial": 4}


def expected(name, version):
    return json.loads(expected_file(name, version).read_text())


def test_every_sample_is_stored():
    newest = {name for name, version in STORED if version == NEWEST}
    assert newest == SAMPLES.keys() - {"real_model"}
    assert {name for name, _ in STORED} == SAMPLES.keys()


@pytest.mark.parametrize(("name", "version"), STORED)
def test_it_opens_whole(name, version):
    assert listed(load(tape_file(name, version), key=KEY)) == expected(name, version)["events"]


@pytest.mark.parametrize(("name", "version"), STORED)
def test_it_replays(app, name, version):
    module, wanted = expected(name, version)["app"], expected(name, version)["replay"]
    for agent in V1.parent.glob("v[0-9]/*.py"):
        shutil.copy(agent, app.folder)
    done = app.replay("--key", KEY, app=module, trace=tape_file(name, version))
    assert done.code == EXITS[wanted["status"]], done.out + done.err
    assert {field: done.json[field] for field in wanted} == wanted
    if name == "leak":
        assert "the subprocess true" in json.dumps(done.divergence)


def test_the_encrypted_one_needs_its_key(monkeypatch):
    monkeypatch.delenv("OTEL_REPLAY_KEY", raising=False)
    with pytest.raises(TapeError, match="encrypted"):
        load(tape_file("encrypted"))


@pytest.mark.parametrize(("name", "version"), STORED)
def test_it_says_nothing_of_the_machine_that_recorded_it(name, version):
    tape, text = load(tape_file(name, version), key=KEY), tape_file(name, version).read_text()
    assert (tape.header["variables"], tape.header["zone"]) == (["SAMPLE_API_KEY"], "Asia/Kolkata")
    [group] = json.loads(text)["resourceSpans"]
    assert [each["key"] for each in group["resource"]["attributes"]] == ["service.name"]
    events = [(event.input, event.output, event.steps) for event in tape.events]
    decoded = repr([tape.header, tape.labels, tape.leaks, tape.notes, tape.reads, events])
    assert not re.findall(r"/(?:home|root|tmp|usr|var|Users)/|site-packages|made-up", decoded)


def test_the_script_keeps_what_is_recorded(app):
    before = tape_file("tools", NEWEST).read_bytes()
    root = {"PYTHONPATH": str(Path(__file__).parents[1])}
    done = app.run("-m", "tests.tapes.record", "tools", env=root)
    assert done.code == 2
    assert "--overwrite" in done.err
    assert tape_file("tools", NEWEST).read_bytes() == before
