"""Statements are events, through each ORM and driver, and replay needs no database."""

from unittest.mock import Mock

import pytest

from otel_replay._boundaries.sql.database import Database
from otel_replay._boundaries.sql.dbapi import Cursor
from tests.integrations.data.edits import failures_after

SYNC, ASYNC = ("sqlite", "psycopg", "psycopg2"), ("aiosqlite", "asyncpg", "async_psycopg")
LEAKS = {
    "psycopg_copy": "Cursor.copy",
    "asyncpg_listen": "LISTEN",
    "with_the_drivers_cursor": "own scroll",
}
# By file: the case, a text, its replacement, what is then said, and the line that is named.
EDITS = {
    "orm": [
        ("buy_psycopg", "=Status.PAID", "=Status.OPEN", "UPDATE orders", "paid.values"),
        ("buy_at_once_asyncpg", "(most))", "(most + 1))", "SELECT customers", ".limit(most)"),
        ("autocommit", '"AUTOCOMMIT"', '"SERIALIZABLE"', "input.autocommit", "DELETE FROM"),
    ],
    "driver": [
        ("sqlite_error", '"body": "twice"', '"body": "thrice"', "thrice", "(:body)"),
        ("sqlite_rows", "db.commit()  # the note", "pass", "writes", "with db:"),
        ("sqlite_in_a_tool", "db.commit()  # the tool's", "pass", "COMMIT", "def sqlite_in_a_tool"),
        (
            "aiosqlite_rows",
            "await db.commit()",
            "await db.rollback()",
            "ROLLBACK",
            "await db.commit",
        ),
        ("psycopg_rows", '{"a": 1}', '{"a": 2}', "parameters[1].a", "insert.format"),
        ("asyncpg_rows", "(-2,)", "(-3,)", "batch[1][0]", "(-2,)"),
    ],
    "django": [("on_postgres", '") * 2', '") * 3', "UPDATE desk_ticket", '") * 2')],
}


def names(proof, case):
    return [event.name for event in proof.calls(case) if event.kind == "db"]


@pytest.mark.parametrize("name", ["orm", "driver", "django"])
def test_every_case_reproduces_with_no_database(proofs, name):
    proof = proofs[name]
    assert len(proof.runs) > 3
    for case in proof.runs.keys() - LEAKS.keys():
        assert proof.reproduced(case) is not None
        assert proof.tape_of(case).labels["otel_replay.replayable"], case


@pytest.mark.parametrize("driver", SYNC)
def test_values_keep_their_types(proofs, driver):
    count, first, _ = proofs["orm"].reproduced(f"buy_{driver}")
    assert count == 2
    for text in ("Decimal('9.90')", "Status.PAID", "UUID(", "datetime(", "{'gift': True}", r"\xff"):
        assert text in first


def test_errors_keep_their_types(proofs):
    orm, drivers = proofs["orm"], proofs["driver"]
    assert orm.reproduced("duplicate_psycopg")[:2] == ["UniqueViolation", "23505"]
    assert orm.reproduced("duplicate_psycopg2")[:2] == ["UniqueViolation", "23505"]
    assert orm.reproduced("duplicate_awaited_asyncpg")[1] == "23505"
    assert orm.reproduced("cut_off_psycopg")[0] is True
    assert "unable to open database file" in orm.reproduced("database_is_down")
    assert drivers.reproduced("sqlite_error")[1] == "SQLITE_CONSTRAINT_UNIQUE"
    assert drivers.reproduced("psycopg_error")[:2] == ["23505", "notes_body_key"]
    assert drivers.reproduced("asyncpg_pool")[1] == "notes_body_key"
    assert "UniqueViolation" in proofs["django"].reproduced("on_postgres")[0]


def test_connecting_and_pinging_are_no_part_of_a_run(proofs):
    """Only the engine on SQLite was warm."""
    expected = ["INSERT customers", "INSERT orders", "COMMIT", "SELECT customers"]
    expected += ["UPDATE orders", "COMMIT", "SELECT customers", "SELECT orders"]
    for driver in SYNC:
        assert list(dict.fromkeys(names(proofs["orm"], f"buy_{driver}"))) == [
            *dict.fromkeys(expected)
        ]
    for driver in ASYNC:
        assert set(names(proofs["orm"], f"buy_at_once_{driver}")) <= set(expected)


def test_a_drivers_cursor_does_what_it_does_unrecorded(proofs):
    assert proofs["orm"].recorded("with_the_drivers_cursor") is True


@pytest.mark.parametrize("listing", [list, tuple])
def test_rows_come_in_the_drivers_own_kind_of_sequence(listing):
    """On MySQL, Django reads until it gets an empty tuple."""
    inner = Mock(description=[("a", 3)], rowcount=1, **{"fetchall.return_value": listing([(1,)])})
    inner.execute.return_value = 1
    cursor = Cursor(inner, Database("mysql", None))
    assert cursor.execute("SELECT a FROM b") == 1
    assert [cursor.fetchmany(9), cursor.fetchmany(9)] == [listing([(1,)]), listing()]


def test_a_generator_of_parameters_is_read_as_the_driver_reads_it(proofs):
    assert proofs["driver"].reproduced("sqlite_batch_that_reads") == [2, 1]


def test_an_endless_result_is_read_only_as_far_as_the_code_reads(proofs):
    assert names(proofs["driver"], "sqlite_shared") == ["SELECT n", "FETCH n"]


@pytest.mark.parametrize(
    "name", ["driver", *(pytest.param(name, marks=pytest.mark.slow) for name in ("orm", "django"))]
)
def test_an_edit_diverges(proofs, name):
    proof = proofs[name]
    failures = failures_after(proof, EDITS[name])
    for case, _, _, said, line in EDITS[name]:
        assert said in failures[case], failures[case]
        assert f"agent.py:{proof.line_of(line)} in" in failures[case], failures[case]


@pytest.mark.parametrize("case", LEAKS)
def test_what_is_rare_is_a_named_leak(proofs, case):
    proof = next(each for each in proofs.values() if case in each.runs)
    assert LEAKS[case] in proof.tape_of(case).leaks[0].what
    assert LEAKS[case] in proof.outcomes[case]["failure"]


def test_a_statement_that_names_a_secret_column_is_kept_whole(proofs):
    statements = [event.input["statement"] for event in proofs["driver"].calls("sqlite_secrets")]
    assert "UPDATE users SET password=? WHERE name=?" in statements
    assert "UPDATE users SET password = '[REDACTED]' WHERE name = 'Bo'" in statements


def test_spans_follow_the_conventions(proofs):
    proof = proofs["driver"]
    spans = [span for span in proof.spans() if span.name == "UPDATE users"]
    assert {span.attributes["db.system.name"] for span in spans} == {"sqlite"}
    texts = [span.attributes["db.query.text"] for span in spans]
    assert "UPDATE users SET password = ? WHERE name = ?" in texts


def test_secrets_are_known_by_their_columns(proofs):
    for name, case in ("driver", "sqlite_secrets"), ("orm", "buy_sqlite"), ("orm", "buy_psycopg"):
        proof = proofs[name]
        stored = repr([(event.input, event.output) for event in proof.calls(case)])
        assert "REDACTED" in stored
        for secret in ("correct-horse", "battery-staple", b"zebra".hex(), "hunter2"):
            assert secret not in stored + proof.tape.read_text()


def test_a_secret_is_known_under_an_alias_and_in_a_table_of_settings(proofs):
    calls = proofs["driver"].calls("sqlite_secrets_under_other_names")
    stored = repr([(event.input, event.output) for event in calls])
    assert "a note" in stored
    assert "letmeinplease" not in stored
    for secret in (b"mole".hex().upper(), b"newt".hex().upper(), "opensesame", "abracadabra"):
        assert secret not in stored


def test_rows_that_were_read_ahead_go_with_their_connection(proofs):
    assert "closed database" in proofs["driver"].reproduced("sqlite_read_after_closing")


def test_the_names_of_parameters_are_plain_text(proofs):
    events = proofs["orm"].calls("edit_a_row_psycopg")
    (update,) = (event for event in events if event.name == "UPDATE customers")
    assert update.input["parameters"].keys() == {"name", "customers_id"}
