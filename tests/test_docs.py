"""The manual's links lead somewhere, its quoted messages are real, and the README's steps work."""

import ast
import json
import re
from pathlib import Path

from otel_replay._core.divergence import Divergence

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]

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


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_a_report_points_to_the_page_that_explains_it():
    page = re.search(r"docs/\S+", str(Divergence("stall", "nothing can move.")))[0]
    assert prose(ROOT / page).startswith("# Why did my replay diverge?")


def test_the_symptoms_are_quoted_from_real_messages():
    messages = "\n".join(
        node.value
        for file in (ROOT / "otel_replay").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    _, sections = prose(ROOT / "docs/diverged.md").split("\n## ", 1)
    tables = re.findall(r"(?m)^\| The report says .*\n(?:\|.*\n)+", sections)
    cells = re.findall(r"(?m)^\| (.*?) \|", "".join(tables))
    quoted = re.findall(r"`(.*?)`", "".join(cells))
    assert len(quoted) > 30
    assert not [words for words in quoted if words not in messages]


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
