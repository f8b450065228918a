"""Files, processes and variables: recorded warm in one folder, and replayed cold in another."""

import json
import re
import shutil
from pathlib import Path

import pytest

import otel_replay
from tests.support.app import App

SOURCE = Path(__file__).with_name("agent.py").read_text()
BODIES = dict(re.findall(r"@replayable\n(?:async )?def (\w+)(.*?)(?=\n\n\n|\Z)", SOURCE, re.DOTALL))
EDITS = {
    name: found
    for name, body in BODIES.items()
    if (found := re.search(r"(?m)^(.*)  # edit: (.*) -> (.*)$", body))
}
SECRETS = ("rk0Zq81mWb3Xv7Lp", "Hn4tY62cPq9Ls0Va", "Ue83kdPz61Qm", "Bw7rT20xNc5J")
VARIABLES = {
    "TIER": "gold",
    "STRIPE_KEY": SECRETS[0],
    "DATABASE_URL": f"postgresql://shop:{SECRETS[2]}@db/shop",
}
FILES = {
    "work/policy.txt": b"Refunds\r\nwithin 30 days \xe2\x82\xac\n",
    "work/orders.csv": b"\xef\xbb\xbfid,total\r\n7,12\r\n",
    "work/logo.bin": bytes(range(256)),
    "work/latin.txt": b"caf\xe9",
    "work/ledger.csv": b"kind,amount\r\n",
    "work/counter.json": b"99",
    "work/notes/a.md": b"a",
    "work/notes/old/b.md": b"b",
    "work/secrets/db": SECRETS[1].encode() + b"\n",
    "work/.env": f"DEBUG=1\nSMTP_PASSWORD={SECRETS[3]}\n".encode(),
    "data/rates.json": b'{"EUR": 1.1}',
}
TEMPLATES = {"templates/mail.txt": "Dear {{ name }}", "templates/greeting.txt": "Hello"}
RUN_ALL = f"""
import inspect, os, json, asyncio, agent
agent.caches.__wrapped__()
results = {{}}
for name in {list(BODIES)}:
    result = getattr(agent, name)()
    results[name] = asyncio.run(result) if inspect.iscoroutine(result) else result
print(json.dumps(results))
"""


def disk_of(folder):
    files = (each for each in folder.rglob("*") if "__pycache__" not in each.parts)
    return {str(each.relative_to(folder)): each.is_file() and each.read_bytes() for each in files}


def checkout(folder):
    folder.mkdir()
    app = App(folder).write(SOURCE)
    for name, text in TEMPLATES.items():
        app.write(text, name)
    return app


def production(folder):
    app = checkout(folder)
    for name, content in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    (folder / "work/latest").symlink_to("policy.txt")
    app.env |= VARIABLES | {"DATA": str(folder / "data")}
    return app


class Recording:
    def __init__(self, top):
        self.top, folder = top, top / "production"
        self.unrecorded = production(folder).python(RUN_ALL).json
        self.unrecorded_disk = disk_of(folder / "work")
        shutil.rmtree(folder)
        app = production(folder)
        done = app.record(RUN_ALL, options="environment=['DATA']", installed=False)
        self.results, self.log, self.disk = done.json, done.err, disk_of(folder / "work")
        self.spans, self.file = app.spans(), app.tape.rename(top / "tape.jsonl")
        shutil.rmtree(folder)
        own = [span for span in self.spans if span.name.startswith("invoke_agent")]
        self.traces = {span.name.split()[1]: span.trace_id for span in own}

    def tape(self, name):
        return otel_replay.load(self.traces[name], file=self.file)

    def laptop(self, name):
        app = checkout(self.top / name)
        app.env |= {"ONLY_ON_THE_LAPTOP": "1", "TIER": "free"}
        return app

    def replay_all(self, app):
        runs = app.replay("--all", trace=self.file, timeout=600).json["runs"]
        return {run["entry"].partition(":")[2]: run for run in runs}

    def replay(self, app, name, *more):
        return app.replay("--file", self.file, *more, trace=self.traces[name])


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return Recording(tmp_path_factory.mktemp("machine"))


@pytest.fixture(scope="module")
def replayed(recording):
    app = recording.laptop("laptop")
    before = disk_of(app.folder)
    runs = recording.replay_all(app)
    assert disk_of(app.folder) == before
    assert not (recording.top / "production").exists()
    return runs


@pytest.fixture(scope="module")
def edited(recording):
    app = recording.laptop("edited")
    for name, found in EDITS.items():
        app.edit(BODIES[name], BODIES[name].replace(found[2], found[3]))
    return recording.replay_all(app)


@pytest.mark.parametrize("name", [each for each in BODIES if each != "listings"])
def test_recording_changes_no_result(recording, name):
    assert recording.results[name] == recording.unrecorded[name]


def test_recording_changes_no_file(recording):
    timed = {"log.gz": None, "notes.zip": None}
    assert recording.disk | timed == recording.unrecorded_disk | timed
    assert recording.results["listings"][:4] == recording.unrecorded["listings"][:4]
    assert "otel-replay" not in recording.log


@pytest.mark.parametrize("name", BODIES)
def test_it_replays_with_none_of_the_files(replayed, name):
    run = replayed[name]
    assert run["status"] == "reproduced", json.dumps(run, indent=1)
    assert bool(run["unverified"]) == (name == "caches"), run["unverified"]


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_diverges_at_its_line(edited, name):
    assert edited[name]["status"] == "diverged", edited[name]
    assert "# edit:" in edited[name]["divergence"]["code"], edited[name]["divergence"]
    assert edited[name]["divergence"]["kind"] == "changed", edited[name]["divergence"]


def test_no_secret_is_on_the_tape(recording):
    tape = recording.tape("secrets")
    stored = repr([tape.header, *((each.input, each.output) for each in tape.events)])
    assert "SMTP_PASSWORD" in stored
    assert not [each for each in SECRETS if each in stored + recording.file.read_text()]
