"""Events that are neither tools nor HTTP, in reports and in what-if replays."""

import pytest

import otel_replay
from otel_replay._replay.options import BadOption, Options
from otel_replay._replay.what_if import WhatIf, Written
from tests.support.app import App

AGENT = """
from otel_replay import intercept, replayable

def ask(kind, name, given, result):
    return intercept(kind, name, lambda: result, input=given)

@replayable
def run():
    return [
        ask("db", "SELECT", {"statement": "SELECT id FROM orders"}, {"rows": [(1,)], "count": 1}),
        ask("redis", "GET", {"arguments": ["cart:1"]}, b"[]"),
        ask("redis", "GET", {"arguments": ["cart:2"]}, b"[]"),
        ask("process", "git", {"command": ["git", "status"]}, {"stdout": b"", "code": 0}),
    ]
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("kinds")).write(AGENT)
    app.record()
    return app


def replay(app, source=AGENT, **changes):
    scope = {"__name__": "agent"}
    exec(compile(source, str(app.folder / "agent.py"), "exec"), scope)
    written = {key: {n: Written(t) for n, t in each.items()} for key, each in changes.items()}
    tape = otel_replay.load(app.tape)
    return WhatIf(**written).replay(tape, scope["run"], Options(check_outcome=False))


@pytest.mark.parametrize(
    ("step", "answer", "at", "result"),
    [
        ("orders", "[[7], [8]]", 0, {"rows": [(7,), (8,)], "count": 1}),
        ("db", '{"count": 0}', 0, {"rows": [(1,)], "count": 0}),
        ("cart:2", '{"item": 1}', 2, b'{"item": 1}'),
        ("cart:2", "null", 2, None),
        ("git status", "[main] dirty", 3, {"stdout": b"[main] dirty", "code": 0}),
        ("git", '{"code": 1}', 3, {"stdout": b"", "code": 1}),
    ],
)
def test_a_step_goes_by_a_part_of_its_input_and_keeps_its_types(recorded, step, answer, at, result):
    assert replay(recorded, answers={step: answer}).result[at] == result


def test_a_name_that_fits_several_steps_is_refused(recorded):
    with pytest.raises(BadOption, match="at steps 2, 3"):
        replay(recorded, answers={"cart:": "x"})


def test_a_new_call_is_shown_with_its_input_and_can_be_supplied(recorded):
    edited = AGENT.replace('ask("db"', 'ask("redis", "TTL", {"arguments": ["lock"]}, 0), ask("db"')
    assert replay(recorded, edited).divergence.call == 'redis TTL(arguments=["lock"])'
    assert replay(recorded, edited, supply={"lock": "5"}).result[0] == 5
