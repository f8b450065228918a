"""Secrets that a run streams, draws or compares: none is on the tape, and the run replays."""

import random
import string

import pytest

from otel_replay import load
from tests.support.exported import everything_in
from tests.support.servers import Server, Turn

KEY = "sk-" + "".join(random.Random(5).choices(string.ascii_letters + string.digits, k=48))
STREAMS = [
    *("yields_a_models_pieces", "yields_events", "returns_events", "yields_its_own_key"),
    "joins_a_tools_items",
]


@pytest.fixture(scope="module")
def cases(play):
    with Server(lambda request: Turn(f"Use {KEY} now")) as model:
        routes = {"/v1/chat/completions": model.answer}
        return play("secret_streams", routes=routes, record_env={"MADE_UP": KEY})


def pieces_of_the_key(text):
    return [KEY[at : at + 3] for at in range(3, len(KEY) - 3) if KEY[at : at + 3] in text]


@pytest.mark.parametrize("name", STREAMS)
def test_a_streamed_key_is_not_on_the_tape_and_the_run_replays(cases, name):
    tape = cases[name].tape
    tools = [(event.input, event.output) for event in tape.events if event.kind == "tool"]
    stored = repr([tape.yields, tape.outcome.data, tools])
    assert "REDACTED" in stored and pieces_of_the_key(stored) == []
    assert cases[name].replay["status"] == "reproduced", cases[name].replay


def test_a_change_after_a_streamed_key_still_diverges(cases):
    assert "Goodbye" in str(cases["yields_more_after_the_key"].divergence["differences"])


def test_a_script_that_prints_a_key_in_pieces(app):
    app.write("import os\nfor each in os.environ.get('A_KEY', ''): print(each, end='', flush=True)")
    done = app.cli("record", "--out", "tape.json", "agent.py", env={"A_KEY": KEY})
    assert done.code == 0, done.err
    assert load(app.folder / "tape.json").outcome.data["stdout"] == "[REDACTED-1]"


def test_two_tokens_stay_two(cases):
    assert cases["compares_tokens"].reproduced == [False, True]
    assert "code supplied" not in str(cases["compares_tokens"].replay)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("sends_the_other_token", ("[REDACTED-1]", "[REDACTED-2]")),
        ("sells_another_token", ("ETH", "SOL")),
    ],
)
def test_another_token_diverges(cases, name, values):
    [difference] = cases[name].divergence["differences"]
    assert (difference["recorded"], difference["replayed"]) == values


def test_an_entered_tool_may_return_a_stand_in(cases):
    report = cases["enters_a_tool_that_returns_a_key"].replay
    assert report["status"] == "reproduced"
    assert "code supplied at details.token" in str(report)


@pytest.mark.parametrize(
    "name", ["draws_an_id", "draws_a_part_of_a_secret", "draws_a_number", "draws_characters"]
)
def test_a_run_that_draws_a_secret_replays(cases, name):
    assert cases[name].replay["status"] == "reproduced", cases[name].replay
    assert cases[name].tape.notes == ()


def test_a_drawn_secret_is_not_on_the_tape(cases):
    text = everything_in(cases["draws_an_id"].file)
    drawn = [value[::-1] for value in cases["what_was_drawn"].recorded]
    assert len(drawn) == 3
    assert [value for value in drawn if value[:8] in text or value[-8:] in text] == []


def test_a_drawn_id_that_is_no_secret_stays(cases):
    tape = cases["draws_an_id"].tape
    assert tape.reads[1].value[:8] in str(tape.events[-1].input)


def test_a_draw_that_was_exported_before_it_became_a_secret_is_named(cases):
    [note] = cases["draws_too_early"].tape.notes
    assert "in the clear" in note
    assert cases["draws_too_early"].replay["status"] == "reproduced"


def test_a_run_that_is_killed_while_items_are_held_back_replays_in_part(app):
    app.write("""
        import os
        from otel_replay import replayable, tool

        @tool
        def words():
            yield from ("one ", "two ", "three")

        @tool
        def show(word):
            if word == "three":
                os._exit(0)

        @replayable
        def run():
            show("first")
            for word in words():
                show(word)
                yield word
    """)
    exporter = "SimpleSpanProcessor(otel_replay.FileSpanExporter('tape.jsonl'))"
    app.record("list(agent.run())", exporter=exporter)
    assert app.replay().json["status"] == "partial"
