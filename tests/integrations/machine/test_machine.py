"""Files, processes and variables: recorded warm in one folder, and replayed cold in another."""

import json
import os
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
UNNAMED = ("q9Xv2LmT7rKw4ZpB8sNd3HfJ", "Gx81kQ0pZr", "Tq47Lw9zXc")
NAMED_NEARBY = (
    "Lm38vQx7Rt52",
    "opensesame",
    "Xk59wPz3Jq71",
    "Vb27qZx9Lk40",
    "Rj62xQ8vKp3Zw7Tn5Ys1",
)
VARIABLES = {
    "TIER": "gold",
    "TENANT_ID": "7c9e6679-7425-40de-944b-e07fc1f90ae7",
    "MIXER": UNNAMED[0],
    "ERP": UNNAMED[1],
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
    "work/gh": f"echo {NAMED_NEARBY[2]}".encode(),
    "work/secrets.toml": f'stripe = "{NAMED_NEARBY[3]}"\n[db]\nuser = "shop"\n'.encode(),
    "work/.env.local": f"MAILGUN={NAMED_NEARBY[4]}\nDEBUG=1\n".encode(),
    "work/crm": UNNAMED[2].encode() + b"\n",
    "large.log": b"first\n" + (b"." * 99 + b"\n") * 300_000 + b"last\n",
    "data/rates.json": b'{"EUR": 1.1}',
}
UNVERIFIED = ("caches", "a_shelf", "secrets_that_a_file_or_a_command_names")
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
    assert bool(run["unverified"]) == (name in UNVERIFIED), run["unverified"]


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_diverges_at_its_line(edited, name):
    assert edited[name]["status"] == "diverged", edited[name]
    assert "# edit:" in edited[name]["divergence"]["code"], edited[name]["divergence"]
    assert edited[name]["divergence"]["kind"] == "changed", edited[name]["divergence"]


@pytest.mark.parametrize(
    ("name", "secrets"),
    [
        ("secrets", SECRETS),
        ("secrets_without_a_telling_name", UNNAMED),
        ("secrets_that_a_file_or_a_command_names", NAMED_NEARBY),
    ],
)
def test_no_secret_is_on_the_tape(recording, name, secrets):
    tape = recording.tape(name)
    stored = repr([tape.header, *((each.input, each.output) for each in tape.events)])
    assert stored.count("REDACTED") >= len(secrets)
    assert not [each for each in secrets if each in stored + recording.file.read_text()]


def test_a_copy_of_the_environment_is_not_stored(recording):
    names = [event.name for event in recording.tape("variables").events]
    assert names == ["PATH", "TIER", "ONLY_ON_THE_LAPTOP", "TENANT_ID", "platform.uname"]


def test_a_command_has_a_span_and_a_read_has_none(recording):
    def spans(name):
        return [each for each in recording.spans if each.trace_id == recording.traces[name]]

    (span,) = (each for each in spans("a_command") if each.name == "process ls")
    assert span.attributes["process.exit.code"] == 0
    assert not [each for each in spans("listings") if each.name.startswith("file")]


def test_a_file_of_this_machine_that_differs_is_named_and_not_used(recording):
    app = recording.laptop("differing").write("No refunds.", "work/policy.txt")
    done = recording.replay(app, "reads")
    assert done.reproduced == recording.results["reads"]
    assert "copy of work/policy.txt differs" in " ".join(done.json["notes"])


def test_other_answers(recording):
    app = recording.laptop("answers").write("41", "count.json")
    counted = recording.replay(app, "updates_in_place", "--answer", "1=@count.json")
    assert (counted.code, counted.json["result"]) == (5, 41)
    assert 'is now "42"' in " ".join(counted.json["changes"])
    assert recording.replay(app, "a_command", "--answer", "ls=z.md").json["result"] == "z.md"
    assert recording.replay(app, "variables", "--answer", "TIER=tin").json["result"][2] == "tin"


def test_an_entered_tool_gets_its_files_and_its_writes_can_be_kept(recording):
    app = recording.laptop("entered")
    how = "--enter", "archive_policy", "--allow-write", "work"
    done = recording.replay(app, "inside_a_tool", *how)
    assert (done.reproduced, done.json["unverified"]) == (recording.results["inside_a_tool"], [])
    assert (app.folder / "work/archived.txt").read_bytes() == recording.disk["archived.txt"]


SMALL = """
import os, subprocess
from otel_replay import replayable, tool

@tool
def digest():
    return len(open("noise", "rb").read())

@replayable
def run(size=1):
    subprocess.run(["true"])
    return digest(), len(open("noise", "rb").read() if size > 1 else ""), os.getenv("TIER")
"""


def test_capture_turns_each_kind_off_and_the_budget_ends_a_tape_cleanly(app):
    app.write(SMALL)
    (app.folder / "noise").write_bytes(os.urandom(300_000))
    script = """
        def kinds(size=1, **options):
            provider.add_span_processor(processor := otel_replay.ReplaySpanProcessor(**options))
            with trace.get_tracer("test").start_as_current_span("case") as span:
                assert agent.run(size)[0] == 300_000
            processor.shutdown()
            provider.force_flush()
            tape = otel_replay.load(f"{span.get_span_context().trace_id:032x}", file="tape.jsonl")
            return sorted({e.kind for e in tape.events}), tape.labels.get("otel_replay.reason")

        found = [kinds(capture=[each]) for each in ("files", "processes", "environment")]
        print(json.dumps([*found, kinds(max_bytes=100_000), kinds(2, max_bytes=100_000)]))
    """
    assert app.record(script, options="capture=['none']").json == [
        [["file", "tool"], "leak"],
        [["process", "tool"], None],
        [["environment", "tool"], "leak"],
        [["environment", "file", "process", "tool"], None],
        [["file", "process", "tool"], "budget"],
    ]


PACKAGE = """
from pathlib import Path
from otel_replay import replayable

@replayable
def run():
    return Path(__file__).with_name("prompt.md").read_text()
"""


def test_an_edited_file_of_an_installed_package_is_unverified(app):
    app.write(PACKAGE, "shop/__init__.py").write("Be brief.", "shop/prompt.md")
    before = "import shutil; shutil.copy('shop/prompt.md', sys.path[0] + '/shop')"
    app.record(module="shop", before=before)
    assert app.replay("--strict", app="shop").reproduced == "Be brief."
    done = app.write("Be thorough.", "shop/prompt.md").replay("--strict", app="shop")
    assert (done.code, done.json["result"]) == (5, "Be brief.")
    assert "prompt.md is part of the code" in done.json["unverified"][0]


FLAGS = """
import os
from otel_replay import replayable

FLAGS = {name: os.getenv(name) for name in ("FLAG_NEW", "FLAG_OLD", "FLAG_TOKEN_KEY", "PYTHONX")}

@replayable
def run():
    return FLAGS["FLAG_NEW"], FLAGS["FLAG_OLD"]
"""


def test_variables_that_are_read_at_import(app):
    for value in "ab":
        variables = {"FLAG_NEW": value, "FLAG_TOKEN_KEY": SECRETS[0], "PYTHONX": "1"}
        app.write(FLAGS).record(env=variables | {"OTEL_REPLAY_ENVIRONMENT": "FLAG_*,PYTHONX"})
        assert SECRETS[0] not in repr(otel_replay.load(app.tape).header)
        app.tape.rename(app.folder / f"{value}.jsonl")
    done = app.replay("b.jsonl", "--all", trace="a.jsonl", env={"FLAG_OLD": "only here"})
    assert done.json["counts"]["reproduced"] == 2, done.out
    assert "PYTHONX could choose what code runs" in " ".join(done.json["runs"][0]["notes"])
