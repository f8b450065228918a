"""Each thing that a pipeline does to a tape gets its own message, with the cause and the cure."""

from dataclasses import replace

import pytest

from otel_replay import TapeError, load
from otel_replay._core.spans import DATA, MANIFEST, PART
from tests.support import forging
from tests.support.app import App

AGENT = """
import os
from otel_replay import replayable, tool

@tool
def noise():
    return os.urandom(6000).hex()

@replayable
def run():
    return len(noise() + noise())

@replayable
def other():
    raise ValueError
"""
SCRIPT = """
import contextlib
agent.run()
with trace.get_tracer("app").start_as_current_span("several"), contextlib.suppress(ValueError):
    agent.run(), agent.run(), agent.other()
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("damage")).write(AGENT)
    app.record(SCRIPT)
    return app


@pytest.fixture(scope="module")
def several(recorded):
    return next(span.trace_id for span in recorded.spans() if span.name == "several")


@pytest.fixture
def after(recorded, several, tmp_path):
    """Loads the lone run, once each span's attributes have been through `change`."""

    def loaded(change):
        spans = [span for span in recorded.spans() if span.trace_id != several]
        changed = [replace(s, attributes=a) for s in spans for a in change(s.attributes)]
        return load(forging.save(changed, tmp_path / "changed.json"))

    return loaded


def values(change, start=DATA):
    return lambda given: [{k: change(v) if k.startswith(start) else v for k, v in given.items()}]


def without(*starts):
    return lambda given: [{k: v for k, v in given.items() if not k.startswith(starts)}]


def losing(*numbers):
    return lambda given: [] if int(given[PART].split(":")[2]) in numbers else [given]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (losing(2), r"1 of its 6 spans is missing \(part 3\).*OTEL_BSP_MAX_QUEUE_SIZE"),
        (losing(0, 1, 3), r"3 of its 6 spans are missing \(part 1-2, 4\)"),
        (values(lambda text: text[:1024]), "truncated.*OTEL_REPLAY_ATTRIBUTE_LENGTH=1024"),
        (values(lambda text: text[:997] + "..." * (len(text) > 997)), "truncated"),
        (values(lambda text: text[:9] + "****" + text[40:]), "altered.*ignored_key_patterns"),
        (values(str.lower), "altered"),
        (values(lambda text: "****", PART), "masked or cut short"),
        (values(lambda text: "3" + text[1:], PART), "format 3, which is newer.*Upgrade"),
        (without(DATA), "payload attributes .* were removed"),
        (lambda a: without(f"{DATA}1")(a) if f"{DATA}2" in a else [a], f"{DATA}1 was removed"),
        (without(f"{DATA}2"), "one attribute was dropped"),
        (without(DATA, PART), "payload attributes were removed"),
        (without("otel_replay."), "holds no tape.*ReplaySpanProcessor"),
        (lambda a: without(DATA, PART)(a) if MANIFEST in a else [a], "1 of its 6 spans is missing"),
        (
            lambda a: without(DATA, PART, MANIFEST)(a) if MANIFEST in a else [a],
            "end of its payload",
        ),
    ],
)
def test_damage_is_named(after, change, message):
    with pytest.raises(TapeError, match=message):
        after(change)


def test_duplicates_and_a_lost_manifest_do_no_harm(after):
    whole = after(lambda given: [given])
    assert after(lambda given: [given, given]).events == whole.events
    assert after(without(MANIFEST)).outcome == whole.outcome


def test_a_tape_whose_last_span_is_lost_says_so(after):
    assert "own span, which is exported last, is missing" in after(losing(5)).cut


def test_several_runs_are_listed_and_can_be_picked(recorded, several):
    with pytest.raises(TapeError, match=r"holds 3 runs\. Pick one with --run") as refusal:
        load(several, file=recorded.tape)
    rows = [line.split() for line in str(refusal.value).splitlines()[1:]]
    assert [(row[1], row[-1]) for row in rows] == [("agent:run", "ok")] * 2 + [
        ("agent:other", "error")
    ]
    second = load(several, file=recorded.tape, run=rows[1][0])
    assert load(several, file=recorded.tape, run=second.run_id).events == second.events
    assert load(several, file=recorded.tape, run="other").entry == "agent:other"
    for run, message in (("run", "holds 2 runs"), ("nope", "holds no run 'nope'")):
        with pytest.raises(TapeError, match=message):
            load(several, file=recorded.tape, run=run)
