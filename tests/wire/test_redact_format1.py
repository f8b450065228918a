"""A format 1 tape is compared under the rules that it was redacted with."""

import shutil
from pathlib import Path

import pytest

from otel_replay import load

SAMPLE = Path(__file__).parents[1] / "tapes/v1_redaction"


def replayed(app, **env):
    shutil.copy(SAMPLE / "agent.py", app.folder)
    return app.replay(trace=SAMPLE / "tape.json", env=env)


def test_the_sample_was_redacted_otherwise_than_it_would_be_today():
    tape = load(SAMPLE / "tape.json")
    answer = tape.events[0].output
    assert (tape.version, answer["source"], answer["token"]) == (
        1,
        "pwd = [REDACTED])\n",
        "[REDACTED]",
    )
    assert answer["fernet_key"].startswith("q7Zk")


def test_unchanged_code_reproduces(app):
    assert replayed(app).reproduced == ["password=", "ab", "c123"]


@pytest.mark.parametrize(("change", "field"), [("key", "jwt_key"), ("code", "code")])
def test_changed_code_diverges(app, change, field):
    [difference] = replayed(app, CHANGE=change).divergence["differences"]
    assert field in difference["path"]
