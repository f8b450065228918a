"""The verdict claims only what was compared."""

import json
from xml.etree import ElementTree

import pytest

from tests.support.cases import differences

# Recorded, they would be the same on both machines.
WITHOUT_VARIABLES = "capture=['clock', 'rng', 'db', 'files', 'processes']"
PRODUCTION = {
    "OPENAI_ORG_ID": "org-acme",
    "OPENAI_PROJECT_ID": "proj-agents",
    "CRM_API_KEY": "kT5mN8bV2cX7zL4qW9eR",
    "REGION": "eu-west.internal",
    "PYTHONHASHSEED": "7",
}


@pytest.fixture(scope="module")
def cases(play):
    return play("honest", record_env=PRODUCTION, options=WITHOUT_VARIABLES)


@pytest.mark.parametrize(
    "name", ["reordered", "reordered_in_a_task", "reordered_inside", "receivers_reordered"]
)
def test_calls_in_another_order_get_their_own_answers_and_are_altered(cases, name):
    replay = cases[name].replay
    assert (replay["status"], replay["result"]) == ("altered", cases[name].recorded)
    (change,) = replay["changes"]
    assert "came before step" in change


def test_another_order_excuses_no_other_difference(cases):
    assert cases["reordered_with_another_result"].divergence["kind"] == "outcome"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("leak_not_met", "a look-up of"),
        ("cookie added", "a cookie currency"),
        ("receiver_ignored", 'input.self.to was "ann"'),
    ],
)
def test_what_replay_went_past_is_altered(cases, name, words):
    assert cases[name].replay["status"] == "altered" and words in cases[name].replay["changes"][0]


@pytest.mark.parametrize(
    ("name", "difference"),
    [
        ("receiver", ("input.self.to", "ann", "bob")),
        ("receiver_edited", ("input.self.to", "bob", "eve")),
        ("receivers_side_by_side", ("input.self.to", "bob", "eve")),
        ("closure", ("input.amount", 10, 100)),
        ("appends another", ("history[1].role", "assistant", "user")),
        ("no longer sorts", ("names", ["a", "b"], ["b", "a"])),
        ("now sorts", ("names", ["b", "a"], ["a", "b"])),
        ("state", ("self.history[1]", "one", "two")),
    ],
)
def test_what_the_run_made_is_compared(cases, name, difference):
    assert differences(cases[name]) == [difference]


def test_a_long_part_is_compared_by_its_digest(cases):
    ((path, recorded, now),) = differences(cases["object_in_a_closure"])
    assert path == "input.order.lines" and "digest" in recorded and now[0]["count"] == 2


@pytest.mark.parametrize(
    "name",
    [
        "organisation",
        "session changed",
        "receiver_skipped",
        "receiver_from_an_answer",
        "client",
        "secret_under_any_name",
        "appends the same",
        "caught_from_a_job",
    ],
)
def test_unchanged_code_is_verified_in_full(cases, name):
    replay = cases[name].replay
    assert replay["status"] == "reproduced", replay
    assert replay["unverified"] == [] and "notes" not in replay


def test_an_object_with_plain_attributes_is_compared_in_full(cases):
    replay = cases["described"].replay
    assert (replay["status"], replay["unverified"]) == ("reproduced", [])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("older_receiver", ["`self.to` of tool deliver differs, and it is older than the run"]),
        ("older_part", ["older than the run"]),
        ("made_on_first_use", ["older than the run"]),
        ("at_another_path", ["of this machine"]),
        ("from_the_environment", ["of this machine"]),
        ("large_receiver", ["too large"]),
        ("changed_by_its_body", ["`self.calls`", "`self.seen`", "`self.last.lines`", "`seen`"]),
        ("changed_for_a_while", ["`self.busy`"]),
        ("state through a tool", ["`self.history` ends with another value"]),
        ("no_form", ["input of tool send holds a", "result holds a builtins:list_it"]),
        ("changed by the consumer", ["consumer may have made"]),
        ("shared with another run", ["Other runs had `seen`"]),
        ("cookie changed", ["cookie currency"]),
    ],
)
def test_what_cannot_be_compared_is_listed(cases, name, words):
    replay = cases[name].replay
    assert replay["status"] == "reproduced", replay.get("report") or replay
    assert [each for each in words if each not in " ".join(replay["unverified"])] == []


def test_a_changed_argument_is_redacted_by_its_name(cases):
    stored = str(cases["secret by name"].tape.changed)
    assert "REDACTED" in stored and "sesame" not in stored


def test_a_receivers_secrets_stay_off_the_tape(cases):
    names = ("client", "secret_under_any_name", "from_the_environment")
    prints = [cases[name].tape.events[0].implicit for name in names]
    assert {"self.api_key", "self.phrase", "self._other", "self.session"} <= prints[0].keys()
    for secret in ("sesame", "swordfish", "Zq8xW2", "kT5mN8", "eu-west"):
        assert secret not in repr(prints)


@pytest.mark.parametrize(
    "name", ["in_a_pool_job", "in_a_thread", "in_a_task", "in_a_task_group", "before_a_finally"]
)
def test_an_exception_is_the_finding_and_no_stall(cases, name):
    divergence, replay = cases[name].divergence, cases[name].replay
    assert divergence["kind"] != "stall" and "stall" not in replay["report"]
    assert replay["error"] == "KeyError: 'missing'" and replay["error"] in divergence["message"]
    assert divergence["function"] == "_fail"


@pytest.mark.parametrize("name", ["in_a_forgotten_task", "in_a_forgotten_job"])
def test_an_exception_that_nothing_waits_for_is_shown(cases, name):
    (note,) = cases[name].replay["notes"]
    assert "raised KeyError: 'missing'" in note and "in _fail" in note


def test_an_exception_is_shown_beside_the_call_that_its_handler_makes(cases):
    case = cases["reported_by_a_handler"]
    assert case.divergence["kind"] == "unrecorded"
    assert "raised KeyError: 'missing'" in case.replay["report"]


@pytest.mark.parametrize(
    "name",
    [
        "flag after a secret",
        "edit beside a secret",
        "flag_beside_a_read",
        "edit_beside_a_changed_self",
        "new_call",
        "call_gone",
    ],
)
def test_no_cause_is_given_without_evidence(cases, name):
    assert [each for each in cases[name].divergence["causes"] if not each.startswith("To ")] == []


@pytest.mark.parametrize("name", ["hash of a secret", "end of a secret"])
def test_a_value_made_of_a_placeholder_is_evidence(cases, name):
    assert "step 1 was redacted" in cases[name].divergence["causes"][0]


AGENT = """
    from otel_replay import replayable, tool

    RATE = 2

    def with_tax(amount):
        return amount * RATE

    @tool
    def price(amount):
        return with_tax(amount) + 1

    @replayable
    def run():
        return price(3)
"""


def test_a_changed_tool_is_named_and_strict_fails(app):
    app.write(AGENT).record(env={"GIT_COMMIT": "a" * 40})
    app.edit("return with_tax(amount) + 1", '"""Gross."""\n    return (with_tax(amount)+1)  # Fee.')
    tidied = app.replay("--strict", env={"GIT_COMMIT": "a" * 7})
    assert (tidied.code, tidied.json) == (
        0,
        {"status": "reproduced", "result": 7, "unverified": []},
    )

    app.edit("+1)", "+2)")
    done = app.cli("replay", app.tape, "--app", "agent", env={"GIT_COMMIT": "b" * 40})
    assert done.code == 0 and done.out.replace(" seen", "").startswith(
        "Reproduced: 1 step, no live call, 1 unverified."
    )
    assert "source of tool price has changed" in done.out and "--enter price" in done.out
    assert f"commit {'a' * 12}, and this code is at {'b' * 12}" in done.err
    strict = app.replay("--strict")
    assert (strict.code, strict.json["status"]) == (5, "reproduced")
    entered = app.replay("--enter", "price")
    assert entered.divergence["differences"][0]["replayed"] == 8 and not entered.json["unverified"]

    batch = app.replay("--strict", "--junit", "report.xml")
    assert batch.code == 5
    assert (
        batch.json["unverified"] == batch.json["runs"][0]["unverified"] == strict.json["unverified"]
    )
    case = ElementTree.parse(app.folder / "report.xml").find("*/testcase")
    assert case.find("failure").get("type") == "unverified"
    assert [each.get("value") for each in case.iter("property")] == strict.json["unverified"]


SERVICE = """
    from fastapi import FastAPI
    from fastapi.responses import StreamingResponse
    from otel_replay import ReplayMiddleware, tool
    import asyncio

    app = FastAPI()
    app.add_middleware(ReplayMiddleware)

    @tool
    async def word(number):
        await asyncio.sleep(0.001)
        return {"text": "hello"}

    @app.get("/chat")
    async def chat():
        async def events():
            for number in range(3):
                piece = await word(number)
                yield f"data: {piece['text']}\\n\\n"

        return StreamingResponse(events(), media_type="text/event-stream")
"""
REQUEST = """
    import httpx

    async def main():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(agent.app)) as client:
            assert (await client.get("http://service.test/chat")).text.count("hello") == 3

    asyncio.run(main())
"""


def test_an_exception_in_a_streamed_response_is_shown_and_pdb_stops_there(app):
    app.write(SERVICE).record(REQUEST)
    app.edit("piece['text']", "piece['txt']")
    done = app.replay("--pdb", stdin="p number, piece\nc\n")
    assert "(0, {'text': 'hello'})" in done.err + done.out
    report = json.loads(done.out[done.out.index('{"status"') :])
    assert (done.code, report["error"]) == (1, "KeyError: 'txt'")
    assert report["divergence"]["line"] == app.line_of("piece['txt']")
    assert "stall" not in done.out + done.err
