import itertools

import pytest

from tests.support.cases import differences

GUARDS = [
    "Exception",
    "BaseException",
    "retrying",
    "nested",
    "async_retrying",
    "gathering",
    "replacing",
]


@pytest.fixture(scope="module")
def cases(play):
    return play("matching")


def test_the_order_of_fields_and_volatile_headers_do_not_count(cases):
    assert cases["reordered_fields"].reproduced


def test_calls_match_by_identity_and_their_order_is_told(cases):
    case = cases["reordered_calls"]
    assert (case.replay["status"], case.replay["exact"]) == ("altered", case.exact)


def test_polling_gets_each_answer_in_turn(cases):
    assert len(set(cases["polling"].reproduced)) == 3


@pytest.mark.parametrize(
    ("name", "difference"),
    [
        ("If-Match", ("headers.if-match", "one", "two")),
        ("tenant", ("headers.x-tenant", "one", "two")),
        ("temperature", ("body.temperature", 0.2, 0.7)),
        ("inserted_message", ("body.messages[2]", None, "recorded", {"content": "X"})),
        ("json_in_a_string", ("input.text.day", "Monday", "Tuesday")),
        ("changed_type", ("input.to", "('ann',)", "['ann']")),
        ("changed_upload", ("body.file.content", "one", "two")),
        ("changed_path", ("path", "/meetings/4", "/meetings/5")),
        ("changed_method", ("method", "GET", "DELETE")),
        ("another_result", ("result.count", 1, 2)),
        ("another_item", ("yielded[1]", "a", "b")),
    ],
)
def test_a_report_holds_only_what_changed(cases, name, difference):
    assert differences(cases[name]) == [difference]
    assert cases[name].divergence["file"] == "agent.py"


def test_what_does_not_count_is_not_shown(cases):
    paths = [path for path, *_ in differences(cases["another_http_error"])]
    assert paths == ["error.message", "error.args[0]"]


def test_a_report_reads_well(cases):
    step, _, place, code, _, nearest, *rest = cases["temperature"].replay["report"].splitlines()
    assert step == "Diverged at step 1: the request to model small changed."
    assert place.startswith("  agent.py:") and "web.post(" in code and "POST http" in nearest
    assert rest == [
        "",
        "  body.temperature",
        "    - recorded: 0.2",
        "    + now:      0.7",
        "",
        "  To go on past this with the recorded answer: --ignore body.temperature",
        "",
        "  Help: docs/diverged.md#an-input-changed in otel-replay's manual",
    ]


def test_long_text_is_shown_around_the_change(cases):
    ((_, recorded, now),) = differences(cases["long_prompt"])
    assert "Be brief." in recorded and "Be thorough." in now and len(now) < 200


def test_likely_causes_are_named(cases):
    assert "as a set gives them" in cases["set_order"].replay["report"]
    assert "as a set gives them" not in cases["swapped_arguments"].replay["report"]
    assert "--ignore host" in cases["host"].divergence["causes"][0]
    assert "step 1 was redacted" in cases["derived_from_a_secret"].divergence["causes"][0]
    (cold,) = cases["cold_call"].divergence["causes"]
    assert "outside the cache" in cold and "--supply" in cold


def test_more_calls_fewer_calls_and_another_ending(cases):
    assert "the tape has only 1 call of it" in cases["one_call_more"].divergence["message"]
    fewer = cases["one_call_fewer"].divergence
    assert (fewer["kind"], fewer["step"]) == ("leftover", 2) and '"bob"' in fewer["details"][0]
    assert "1 / either" in cases["now_raises"].divergence["code"]
    assert cases["unchecked"].replay["result"]["count"] == 2


def test_an_ignored_change_is_still_told(cases):
    assert cases["temperature ignored"].replay["status"] == "altered"
    for name, field in (("tenant ignored", "x-tenant"), ("host ignored", "host")):
        assert cases[name].reproduced and field in cases[name].replay["notes"][0]


@pytest.mark.parametrize(
    ("kind", "guard"), list(itertools.product(["changed", "unrecorded", "outside"], GUARDS))
)
def test_a_divergence_cannot_be_swallowed(cases, kind, guard):
    divergence = cases[f"{kind}/{guard}"].divergence
    assert (divergence["kind"], divergence["function"]) == (kind, f"_{kind}")


AGENT = """
    import random
    from otel_replay import replayable, tool

    @tool
    def mail(to):
        return random.random()

    @replayable
    def run():
        print("the application's own output")
        recipient = "ann"
        mail(recipient)
        raise ValueError(random.randint(101, 106))
"""


def test_the_commands(app):
    app.write(AGENT)
    drawn = app.record("try: agent.run()\nexcept ValueError as e: print(e)").out.split()[-1]
    assert app.replay().reproduced == f"ValueError: {drawn}"
    shown = app.cli("show", app.tape).out
    assert 'mail(to="ann")' in shown and f"-> {drawn}" in shown
    assert app.replay(app="missing").code == 2

    def debugged():
        return app.cli("replay", app.tape, "--app", "agent", "--pdb", stdin="p recipient\nc\n")

    at_error = debugged()
    assert at_error.code == 0 and "-> raise ValueError" in at_error.out and "'ann'" in at_error.out

    app.edit('"ann"', '"bob"')
    at_change = debugged()
    assert at_change.code == 1 and "-> mail(recipient)" in at_change.out
    assert (
        "'bob'" in at_change.out and f"agent.py:{app.line_of('mail(recipient)')}" in at_change.out
    )
    assert app.replay("--ignore", "input.to").code == 5

    app.write("{}", "empty.json")
    assert app.replay(trace="empty.json").code == 3


def test_a_killed_run_replays_up_to_the_cut(app):
    app.write(
        AGENT.replace(
            "raise ValueError(", "import os; 'DIE' in list(os.environ) and os._exit(9); ("
        )
    )
    exporter = "SimpleSpanProcessor(otel_replay.FileSpanExporter('tape.jsonl'))"
    app.record(exporter=exporter, env={"DIE": "1"}, check=False)
    done = app.replay()
    assert (done.code, done.json["status"]) == (4, "partial")
