import inspect

import pytest

from otel_replay import intercept, tool


@pytest.fixture(scope="module")
def cases(play):
    return play("tools")


@pytest.mark.parametrize(
    ("name", "answers"),
    [
        ("functions", 13),
        ("coroutines", 6),
        ("generators", 8),
        ("iterators", 3),
        ("async_generators", 7),
        ("context_managers", 4),
    ],
)
def test_every_shape_replays_without_its_body(cases, name, answers):
    assert len(set(cases[name].reproduced)) == answers


def test_a_cache_inside_a_tool_keeps_its_methods(cases):
    first, second = cases["around_a_cache"].reproduced
    assert first == second


def test_values_keep_their_types(cases):
    assert "ZoneInfo(key='Europe/Oslo')), price=Decimal('1.10')" in cases["values"].reproduced[0]


def test_exceptions_keep_class_attributes_and_cause(cases):
    assert cases["caught_exception"].reproduced[1:3] == [[9, 30], 5]
    assert cases["uncaught_exception"].reproduced["raised"] == "Conflict"


def test_a_value_is_stored_as_it_was_at_the_boundary(cases):
    case = cases["changed_afterwards"]
    found, passed = case.tape.events
    assert found.output == passed.input["a"] == case.reproduced[:1]


def test_what_a_tool_does_to_its_arguments_is_done_again(cases):
    history, _ = cases["changed_by_the_tool"].reproduced
    assert len(history) == 2


def test_a_skipped_change_to_self_is_named(cases):
    assert "any change to `self`" in cases["changed_self"].divergence["causes"][0]


def test_a_skipped_argument_is_neither_stored_nor_compared(cases):
    assert cases["skipped_argument"].reproduced
    assert cases["skipped_argument"].tape.events[0].input == {"text": "select"}


def test_calls_inside_a_tool_are_its_children(cases):
    assert cases["not_entered"].reproduced
    events = [(event.kind, event.parent) for event in cases["not_entered"].tape.events]
    assert events == [("tool", None), ("environment", 1), ("http", 1), ("tool", 1), ("clock", 1)]


def test_an_entered_tool_runs_against_its_children(cases):
    assert cases["entered"].reproduced
    assert cases["entered_and_changed"].divergence["differences"] == [
        {"path": "result[1]", "recorded": False, "replayed": True}
    ]


@pytest.mark.parametrize(
    ("name", "recorded", "replayed"),
    [
        ("another_class", "Calendar", "Mailbox"),
        ("another_bound_argument", "ann", "bob"),
        ("another_default", 3, 5),
        ("another_message", "hi", "bye"),
    ],
)
def test_whatever_reaches_a_tool_is_compared(cases, name, recorded, replayed):
    (difference,) = cases[name].divergence["differences"]
    assert (difference["recorded"], difference["replayed"]) == (recorded, replayed)


def test_how_an_argument_is_passed_does_not_count(cases):
    assert cases["another_spelling"].reproduced


def test_outside_a_run_a_tool_is_the_function():
    async def look_up(city: str, days: int = 1):
        """Frameworks read this."""
        yield city

    marked = tool(look_up)
    assert inspect.isasyncgenfunction(marked)
    assert (marked.__name__, marked.__doc__) == ("look_up", "Frameworks read this.")
    assert inspect.signature(marked) == inspect.signature(look_up)
    assert tool(max)(1, 2) == intercept("db", "count", lambda: 2) == 2


def test_wrong_use_says_what_to_do():
    with pytest.raises(TypeError, match="directly on a function"):
        tool("name")
    with pytest.raises(ValueError, match="The parameters are: connection"):
        tool(skip=["conection"])(lambda connection: None)
