"""The rows of an ORM, as a tool's arguments and results."""

import json

import pytest

from tests.integrations.data.edits import failures_after


@pytest.fixture
def rows(proofs):
    return proofs["rows"]


def test_every_case_reproduces_with_no_database(rows):
    assert not rows.warnings
    assert all(rows.reproduced(case) for case in rows.runs)


def test_a_row_belongs_to_the_session_that_the_tool_was_given(rows):
    assert rows.reproduced("one_object_for_a_row") == [True, True, True, False]
    assert rows.reproduced("changed_by_a_tool") == [-10, ["Ada", "Bo", "Di"]]
    assert rows.reproduced("rolled_back_after_a_tool")[:2] == [False, "draft"]


def test_attributes_come_in_the_recorded_order(rows):
    assert len(json.loads(rows.reproduced("dumped"))) == 5


def test_a_row_of_django_keeps_what_it_has_loaded(proofs):
    assert proofs["django"].reproduced("rows_of_tools")[1:] == ["Done!", True, ["Hello"]]


def test_a_later_edit_is_compared(rows):
    edits = [
        ("edited_after_a_tool", '"Bergen"', '"Tromsø"', "UPDATE team"),
        ("committed_by_a_tool", "= 500", "= 900", "session.changed[0].budget"),
        ("with_a_scoped_session", "+= 1", "+= 2", "UPDATE team"),
        ("rolled_back_after_a_tool", "session.commit()  # the draft", "pass", "COMMIT"),
        ("with_a_connection", "connection.commit()", "pass", "COMMIT"),
        ("at_once", " the first", " the last", "UPDATE hero"),
    ]
    failures = failures_after(rows, edits)
    for case, _, _, said in edits:
        assert said in failures[case], failures[case]
    line = rows.line_of('["moved"]') + 1
    assert f"agent.py:{line} in edited_after_a_tool" in failures["edited_after_a_tool"]


def test_a_secret_in_a_row_is_redacted(rows):
    for case in rows.runs:
        stored = [(event.input, event.steps) for event in rows.calls(case)]
        assert "open-sesame" not in repr(stored), case
