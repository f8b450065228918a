"""Redaction, end to end: no exported span holds a secret, and the tape replays without one."""

import gzip
import json
import secrets

import pytest

from tests.support.exported import everything_in
from tests.support.servers import API_KEY, Call, Reply, Server, Turn

PLACES = """
    argument bearer cookie exception field first form format granted header json multipart pattern
    positional query result second set_cookie ssn streamed
"""
SECRETS = {name: f"7{secrets.token_hex(8)}a" for name in PLACES.split()}
OPTIONS = """
    instrument_httpx=True, redact_fields=["ssn"], redact_patterns=["email", r"ACME-[0-9a-f]{18}"],
    redact=lambda text: text.replace("Falcon", "[PROJECT]")
"""


def granted(request):
    body = gzip.compress(json.dumps({"refresh_token": SECRETS["granted"], "ttl": 60}).encode())
    cookie = f"sid={SECRETS['set_cookie']}; HttpOnly"
    return Reply(body, headers={"Content-Encoding": "gzip", "Set-Cookie": cookie})


@pytest.fixture(scope="module")
def cases(play):
    call = Call("log_in", {"user": "ada", "password": SECRETS["streamed"]})
    with Server(lambda request: Turn(calls=[call])) as model:
        return play(
            "confidential",
            routes={"/granted": granted, "/v1/chat/completions": model.answer},
            record_env={f"MADE_UP_{name.upper()}": value for name, value in SECRETS.items()},
            options=OPTIONS,
        )


def test_no_secret_is_in_any_span_or_payload(cases, tmp_path):
    # The test's own span, above each run, is not ours to clean.
    batches = [json.loads(line) for line in cases["in_http"].file.read_text().splitlines()]
    for resource in (each for batch in batches for each in batch["resourceSpans"]):
        resource["scopeSpans"] = [s for s in resource["scopeSpans"] if s["scope"]["name"] != "test"]
    (tmp_path / "ours.jsonl").write_text("\n".join(map(json.dumps, batches)))
    text = everything_in(tmp_path / "ours.jsonl")
    wanted = SECRETS | {"key": API_KEY, "function": "Falcon"}
    assert [name for name, value in wanted.items() if value[-10:] in text] == []
    for kept in ("page=2", "'max_tokens': 512", "'max_tokens': 64", "db.example.com", "'ttl': 60"):
        assert kept in text


@pytest.mark.parametrize(
    "name", ["in_http", "in_tools", "in_a_streamed_tool_call", "in_arguments", "by_the_users_rules"]
)
def test_a_redacted_tape_replays_with_no_real_key(cases, name):
    assert cases[name].reproduced


def test_the_agent_sees_real_values_and_replay_sees_placeholders(cases):
    case = cases["in_an_exception"]
    assert SECRETS["exception"] in case.recorded["text"]
    assert case.replay["status"] == "reproduced"
    assert "app:REDACTED-1@db.example.com" in case.replay["error"]


def test_mailing_the_wrong_person_still_diverges(cases):
    [difference] = cases["mails_the_wrong_person"].divergence["differences"]
    assert (difference["recorded"], difference["replayed"]) == ("[EMAIL-1]", "[EMAIL-2]")


def test_a_flag_marks_the_run_with_its_redacted_reason(cases):
    [run] = cases["in_tools"].named("invoke_agent")
    assert run.attributes["otel_replay.flagged"] is True
    assert run.attributes["otel_replay.flag"] == "saw [REDACTED-1]"
    assert "otel_replay.flagged" not in cases["in_http"].named("invoke_agent")[0].attributes
