"""A first agent with SQLAlchemy and a setting: what the reports name, and what they do not."""

import re
from pathlib import Path

import pytest

from otel_replay._core.diff import Difference
from otel_replay._core.divergence import SECTIONS
from otel_replay._replay import causes, import_settings
from tests.support.app import App

AGENT = """
import os
from datetime import date, timedelta
from sqlalchemy import create_engine, text
from otel_replay import replayable, tool

MODEL = os.getenv("DESK_MODEL", "small")
engine = create_engine("sqlite://")

@tool
def notify(model, days):
    return days[0]

@replayable
def run(start):
    with engine.connect() as connection:
        weeks = connection.scalar(text("SELECT 1"))
    return str(notify(MODEL, [start + timedelta(weeks=weeks)]))
"""
PRODUCTION = {"DESK_MODEL": "large one"}


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("desk")).write(AGENT)
    app.record("for _ in 1, 2: agent.run(agent.date(2001, 1, 5))", env=PRODUCTION)
    runs = [span for span in app.spans() if "otel_replay.entry" in span.attributes]
    app.warm = max(runs, key=lambda span: span.start_ns).trace_id
    return app


def replay(app, desk, **how):
    return app.replay("--file", desk.tape, trace=desk.warm, **how)


def test_a_librarys_stopwatch_gets_no_note(desk):
    done = replay(desk, desk, env=PRODUCTION)
    assert done.reproduced == "2001-01-12" and "perf_counter" not in done.out


def test_a_changed_date_is_not_put_down_to_a_librarys_clock(desk, app):
    app.write(AGENT.replace("weeks=weeks", "weeks=2"))
    found = replay(app, desk, env=PRODUCTION).divergence
    assert found["kind"] == "changed" and "cause" not in str(found["causes"])


def test_a_variable_that_is_read_at_import_is_named_with_its_value(desk):
    cause = replay(desk, desk).divergence["causes"][0]
    assert "not set here" in cause and cause.endswith("DESK_MODEL='large one'")


def test_show_does_not_make_text_of_a_date(desk):
    out = desk.cli("show", desk.warm, "--file", desk.tape).out
    assert "run(start=datetime.date(2001, 1, 5))" in out
    assert re.search(r"days=\[(datetime.date\(2001, 1, 12\))\]\)\s+-> \1", out)


@pytest.mark.parametrize(
    ("kind", "old", "now", "is_suspect"),
    [
        ("stopwatch", "2027-01-05", "2027-01-17", False),
        ("stopwatch", "1.5", "2.5", False),
        ("stopwatch", "0.0312", "0.001", True),
        ("clock", "2027-01-05", "2027-01-17", False),
        ("clock", "2027-01-05T10:00:00", "2027-01-05T10:30:00", False),
        ("clock", "2027-01-05T10:00:07.120", "2027-01-05T10:00:07.001", True),
        ("clock", "1798761607", "1798761609", True),
    ],
)
def test_a_clock_is_suspected_only_of_what_it_could_cause(kind, old, now, is_suspect):
    assert causes._may_have_made(kind, [(old, now)]) is is_suspect


@pytest.mark.parametrize(
    ("old", "now", "recorded"),
    [
        ("You work at Acme.", "You work at Test.", "Acme"),
        ("You work at Test.", "You now work at Test.", ""),
        ("Resting", "Testing", ""),
    ],
)
def test_a_setting_is_suspected_only_if_it_is_all_that_differs(old, now, recorded):
    assert import_settings._in_place_of("Test", Difference("body", old, now)) == recorded


def test_each_help_line_points_at_a_heading():
    page = (Path(__file__).parents[2] / "docs/diverged.md").read_text().lower()
    assert all(f"## {each.replace('-', ' ')}\n" in page for each in SECTIONS.values())
