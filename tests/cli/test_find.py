"""`find`, on an archive and on a real Jaeger."""

import json
import time
from dataclasses import replace
from datetime import datetime, timedelta

import httpx
import pytest
from click.testing import CliRunner

from otel_replay._cli import main
from otel_replay._cli.times import parse_period
from otel_replay._core import spans as names
from otel_replay._sources import iter_traces, to_otlp_json
from otel_replay._wire import encryption
from tests.services.fixtures import eventually
from tests.support.app import App

AGENT = """
import os, socket, sys, threading
from otel_replay import flag, replayable, tool

@tool
def fetch(what):
    return {"lock": threading.Lock, "large": lambda: os.urandom(200_000).hex()}.get(what, str)()

@replayable
def run(what):
    fetch(what)
    if what == "leak":
        socket.getaddrinfo("localhost", 80)
    if what == "flag":
        flag("thumbs \\x1b[2J down")
    if what == "error":
        raise ValueError("no")

@replayable
def other(what):
    fetch(what)
"""
SCRIPT = """
import contextlib
def call(entry, what):
    tracer = trace.get_tracer("web")
    with tracer.start_as_current_span("POST /chat", attributes={"user.id": what, "tenant": 7}):
        with contextlib.suppress(ValueError):
            entry(what)
"""
CASES = ["fine", "leak", "flag", "error", "lock", "large", "lost", "altered", "label", "killed"]


def harm(trace):
    """What pipelines do to a tape."""
    case = next(span.attributes["user.id"] for span in trace if "user.id" in span.attributes)
    own = next(span for span in trace if names.ENTRY in span.attributes)
    part = next(span for span in trace if names.PART in span.attributes and span is not own)
    if case == "altered":
        part.attributes[f"{names.DATA}0"] = "****" + part.attributes[f"{names.DATA}0"][4:]
    if case == "label":
        own.attributes[names.PART] = "****"
    gone = {"lost": part, "killed": own}.get(case)
    hours = 30 if case == "other" else 0
    return [
        replace(
            span,
            service="finder",
            start_ns=span.start_ns - hours * 3600 * 10**9,
            end_ns=span.end_ns - hours * 3600 * 10**9,
        )
        for span in trace
        if span is not gone
    ]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("find")).write(AGENT)
    calls = f"call(agent.other, 'other')\nfor case in {CASES}: call(agent.run, case)"
    app.record(SCRIPT + calls, env={"OTEL_REPLAY_MAX_BYTES": "100000"})
    traces = list(iter_traces(app.tape))
    private, public = encryption.generate()
    (app.folder / "replay.key").write_text(private)
    app.record(SCRIPT + "call(agent.run, 'secret')", options=f"encrypt_to=[{public!r}]")
    traces += iter_traces(app.tape)
    path = app.folder / "archive.json"
    path.write_text(to_otlp_json([span for trace in traces for span in harm(trace)]))
    return path


@pytest.fixture(scope="module", params=["archive", "jaeger"])
def source(request, archive):
    if request.param == "archive":
        return ["--file", str(archive)]
    jaeger = request.getfixturevalue("module_services").jaeger()
    httpx.post(
        f"{jaeger.otlp_http}/v1/traces", json=json.loads(archive.read_text()), trust_env=False
    ).raise_for_status()
    where = ["--jaeger", jaeger.query_url]
    eventually(lambda: len(runs(where)) == len(CASES) + 2)
    return where


def find(*arguments):
    return CliRunner().invoke(main, ["find", *arguments], catch_exceptions=False)


def runs(source, *filters):
    done = find(*source, "--json", *filters)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)["runs"]


def cases(source, *filters):
    return [(run["arguments"] or {}).get("what") for run in runs(source, *filters)]


def test_it_says_of_each_run_whether_it_will_replay_and_why_not(source):
    found = dict(zip(["secret", *reversed(CASES), "other"], runs(source), strict=True))
    assert {case: run["reason"] for case, run in found.items() if not run["replayable"]} == {
        "leak": "leak",
        "lock": "unstorable",
        "large": "budget",
        "lost": "lost",
        "altered": "damaged",
        "label": "damaged",
        "killed": "unfinished",
        "secret": "encrypted",
    }
    assert "agent.py:13 in run" in found["leak"]["detail"]
    assert "register_type" in found["lock"]["detail"]
    assert found["killed"]["entry"] == found["label"]["entry"] == "agent:run"


def test_a_run_that_drew_a_secret_is_not_promised_and_a_reason_gets_its_own_note(app):
    app.write("""
        import secrets, threading
        from otel_replay import intercept, replayable

        @replayable
        def run(keeps_a_lock):
            nonce = secrets.token_hex(4)
            intercept("db", "save", threading.Lock if keeps_a_lock else str, input=nonce)
    """).record("agent.run(True), agent.run(False)")
    done = find("--file", str(app.tape))
    doubted, spoiled = done.stdout.splitlines()
    assert "may replay" in doubted and "agent:run read secrets or os.urandom" in doubted
    assert "register_type" in spoiled and "secrets" not in spoiled
    assert done.stderr == "2 runs; 0 will replay, and 1 may.\n"


def test_a_key_opens_an_encrypted_run(source, archive):
    (run,) = runs(source, "--attr", "user.id=secret", "--key", str(archive.with_name("replay.key")))
    assert (run["replayable"], run["arguments"]) == (True, {"what": "secret"})


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ("--attr user.id=fine --attr tenant=7", ["fine"]),
        ("--attr user.id=fine --attr tenant=8", []),
        ("--attr user.id=killed --entry run", ["killed"]),
        ("--service finder --entry agent:other", ["other"]),
        ("--status error", ["error"]),
        ("--status unfinished --entry run", ["killed"]),
        ("--flagged", ["flag"]),
        ("--until 2h", ["other"]),
        ("--around 30h", ["other"]),
        ("--around 29h", []),
        ("--around 29h --within 90m", ["other"]),
        ("--since 1h --entry other", []),
        ("--limit 2", [None, "killed"]),
    ],
)
def test_filters(source, filters, expected):
    assert cases(source, *filters.split()) == expected


def test_a_run_is_one_line_of_text_in_a_pipe(archive):
    done = find("--file", str(archive), "--limit", "11")
    lines = done.stdout.splitlines()
    assert [line.split()[0] for line in lines] == [
        run["trace_id"] for run in runs(["--file", str(archive)])[:11]
    ]
    assert "\x1b" not in done.stdout
    assert "flagged: thumbs \\x1b[2J down" in done.stdout
    assert done.stderr == "11 runs; 3 will replay. There are more: raise --limit.\n"


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ("--since teatime", "Write 2h, yesterday"),
        ("--since 99999999999999w", "is not a time"),
        ("--since 1h --until 2h", "Swap them"),
        ("--around 1h --since 2h", "either --around"),
        ("--within 1h", "goes with --around"),
        ("--attr user.id", "KEY=VALUE"),
    ],
)
def test_wrong_usage(archive, filters, message):
    done = find("--file", str(archive), *filters.split())
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.parametrize(
    ("text", "start", "hours"),
    [
        ("1h30m", "2026-03-10T08:30+01:00", 0),
        ("2 days ago", "2026-03-08T10:00+01:00", 0),
        ("Yesterday", "2026-03-09T00:00+01:00", 24),
        ("yesterday 9:15", "2026-03-09T09:15+01:00", 0),
        ("9:15", "2026-03-10T09:15+01:00", 0),
        ("14:30", "2026-03-09T14:30+01:00", 0),
        ("08:00 UTC", "2026-03-10T08:00Z", 0),
        ("2025-07-01", "2025-07-01T00:00+02:00", 24),
        ("2025-07-01 12:00", "2025-07-01T12:00+02:00", 0),
        ("2025-07-01T12:00:05Z", "2025-07-01T12:00:05Z", 0),
    ],
)
def test_times_are_local_unless_they_say(monkeypatch, text, start, hours):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        period = parse_period(text, datetime.fromisoformat("2026-03-10T10:00+01:00"))
    time.tzset()
    assert period.start == datetime.fromisoformat(start)
    assert round((period.end - period.start) / timedelta(hours=1)) == hours
