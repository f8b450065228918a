"""Follows the README and the manual's pages as a reader would, and checks what is printed."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.servers import Server, Turn

ROOT = Path(__file__).parents[1]

# What the README's example leaves to its reader.
PROVIDER = """
from collections import namedtuple
from datetime import date
from uuid import uuid4
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from otel_replay import FileSpanExporter

Meeting = namedtuple("Meeting", "day")
provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(FileSpanExporter("tape.jsonl")))
trace.set_tracer_provider(provider)
"""
RUN_AGENT = """
    day, meeting_id = date.today(), uuid4().hex
    return str(move_meeting(meeting_id, day).day) + meeting_id
"""


def test_the_readmes_steps_work(app):
    steps = (ROOT / "README.md").read_text(encoding="utf-8").partition("**1. ")[2].split("\n## ")[0]
    (code,) = re.findall(r"(?s)```python\n(.*?)```", steps)
    code = code.replace("-> Meeting: ...", "-> Meeting:\n    return Meeting(day)")
    code = code.replace("-> str: ...", "-> str:\n" + RUN_AGENT)
    app.write("", "myapp/__init__.py").write(PROVIDER + code, "myapp/agent.py")
    recorded = app.python("from myapp.agent import run_agent; print(run_agent('Move it'))")
    assert recorded.code == 0, recorded.err

    # A file stands for Jaeger. tests/cli/test_doctor.py runs the doctor.
    trace = json.loads(app.tape.read_text())["resourceSpans"][0]["scopeSpans"][0]["spans"][0]
    steps = steps.replace("TRACE_ID", trace["traceId"])
    steps = steps.replace(":61=", f":{app.line_of('return str(', 'myapp/agent.py')}=")
    commands = re.findall(r"(?m)^otel-replay (?!doctor)(.*)", steps)
    found, watched, batch, _ = done = [app.cli(*c.split(), "--file", app.tape) for c in commands]
    assert [each.code for each in done] == [0] * 4, done
    assert "will replay" in found.out and "1 reproduced" in batch.out
    assert "day = datetime.date(" in watched.out and recorded.out.strip() in watched.out
    assert (app.folder / "wrong-day.json").exists()


class Reader:
    """Saves the files that a page says to save, and types its commands."""

    def __init__(self, app, model):
        self.app, self.folder, self.trace_id = app, app.folder, ""
        app.env |= {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "OPENAI_BASE_URL": f"{model.url}/v1",
            # The other plugins here take seconds to load.
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_ADDOPTS": "-p otel_replay",
        }

    def read(self, name):
        """Saves the page's files, and returns its commands."""
        self.page = (ROOT / "docs" / name).read_text(encoding="utf-8")
        for file, text in re.findall(r"(?s)Save this as\s`(.*?)`.*?```\w+\n(.*?)```", self.page):
            self.app.write(text, file)
        return "".join(self.blocks("sh")).replace("\\\n", "").splitlines()

    def blocks(self, language):
        blocks = re.findall(r"(?s)```(\w*)\n(.*?)```", self.page)
        return [text for kind, text in blocks if kind == language]

    def type(self, command, exits=0, **env):
        done = subprocess.run(
            command.replace("TRACE_ID", self.trace_id),
            cwd=self.folder,
            env=self.app.env | env,
            input="continue\n",
            shell=True,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == exits, command + done.stdout + done.stderr
        return done.stdout


@pytest.fixture
def reader(app):
    """A reader who has followed the page on setting up."""
    with Server(lambda request: Turn("19.99")) as model:
        reader = Reader(app, model)
        service, run, find = reader.read("recording.md")
        reader.type(f"{service}; {run}", OPENAI_API_KEY="made-up")
        found = reader.type(find)
        assert re.search(r'ok +will replay +shop run_agent\(order="A-17"', found)
        reader.trace_id = found.split()[0]
        yield reader
        assert all(request.path == "/v1/responses" for request in model.requests)
        assert len(model.requests) == 1 + (app.folder / "main.py").exists()


def test_the_path_leads_from_a_complaint_to_a_test_of_the_fix(reader):
    find, replay, pull, _ = reader.read("replay.md")
    assert reader.trace_id in reader.type(find)
    assert [reader.type(replay)] == reader.blocks("")
    reader.type(pull)

    show, watch, replay, batch, test = reader.read("fixing.md")
    steps, watched, diverged = reader.blocks("")
    assert steps.partition("tool ")[2] in reader.type(show)
    assert watched in reader.type(watch)
    reader.app.edit(*(line[1:] for line in reader.blocks("diff")[0].splitlines()))
    assert reader.type(replay, exits=1).startswith(diverged)
    assert "1 run diverged at agent.py:20" in reader.type(batch, exits=1)
    assert "1 passed" in reader.type(test)


@pytest.mark.slow
def test_the_task_pages_work_on_the_paths_agent(reader):
    *_, pull, replay = reader.read("replay.md")
    reader.type(pull)
    assert "Reproduced" in reader.type(replay)
    assert "assert 1998 == 1999" in reader.type(reader.read("fixing.md")[-1], exits=1)
    (reader.folder / "test_refund.py").unlink()

    watch, stop, answer, batch, enter, ignore = reader.read("debugging.md")
    assert "cents = 1998" in reader.type(watch)
    assert "(Pdb)" in reader.type(stop)
    assert "25000" in reader.type(answer, exits=1)
    assert "= False" in reader.type(batch)
    assert "Reproduced" in reader.type(enter)
    assert "Altered" in reader.type(ignore, exits=5)

    pull, everything, one, batch, *_ = reader.read("testing.md")
    reader.type(pull)
    assert "2 passed" in reader.type(everything)
    assert "1 passed" in reader.type(one)
    assert "1 reproduced" in reader.type(batch)

    (search,) = reader.read("redaction.md")
    assert reader.type(search, exits=1) == "0\n"
    assert int(reader.type(search.replace("ada@example.com", "lamp")))
    (keygen,) = reader.read("encryption.md")
    assert reader.type(keygen) and (reader.folder / "replay.key").exists()

    for page in ("redaction.md", "values.md", "reference/api.md"):
        reader.read(page)
        reader.app.write("\n".join(reader.blocks("python")), "example.py")
        reader.type("python example.py", OPENAI_API_KEY="made-up")

    replay, record, replay_script = reader.read("services.md")
    reader.app.write("import uuid; print(uuid.uuid4())", "report.py")
    reader.type(record)
    assert "Reproduced" in reader.type(replay_script)
    reader.app.write(REQUEST, "request.py")
    reader.type("python request.py", OPENAI_API_KEY="made-up")
    reader.trace_id = reader.type("otel-replay find --file runs.jsonl").split()[0]
    assert "Refunded 1998 cents on B-2" in reader.type(replay)


REQUEST = """
from fastapi.testclient import TestClient
from main import app

with TestClient(app) as client:
    client.post("/orders/B-2/refund", params={"message": "Broken."}).raise_for_status()
"""


@pytest.mark.slow
def test_the_page_on_inspecting_works_on_the_demo(app):
    with Server() as unused:
        reader = Reader(app, unused)
        demo, cd, find, show, view, diff = reader.read("inspecting.md")
        reader.type(demo)
        reader.folder /= cd.removeprefix("cd ")
        assert "will replay" in reader.type(find)
        assert "move_meeting" in reader.type(show)
        assert "bad.html" in reader.type(view)
        assert "move_meeting" in reader.type(diff, exits=1)
