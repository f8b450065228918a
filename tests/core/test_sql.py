"""What is told from a statement's text."""

import pytest

from otel_replay._core import sql


@pytest.mark.parametrize(
    ("text", "name", "effect"),
    [
        ('/* why */ select a from "My Table" where b = 1', "SELECT My Table", "read"),
        ("WITH old AS (SELECT 1) DELETE FROM shop.orders", "DELETE shop.orders", "write"),
        ("SELECT 'DROP TABLE a; --'", "SELECT", "read"),
        ("CREATE TABLE IF NOT EXISTS notes (id)", "CREATE notes", "set-up"),
        ("CREATE TABLE IF NOT EXISTS a (id); DELETE FROM a", "CREATE a", "write"),
        ("ROLLBACK TO SAVEPOINT s140_x1", "ROLLBACK", "other"),
        ("", "", "set-up"),
    ],
)
def test_its_name_and_effect(text, name, effect):
    found = sql.read(text)
    assert (f"{found.operation} {found.table}".strip(), found.effect) == (name, effect)


@pytest.mark.parametrize(
    "text",
    [
        "SAVEPOINT sa_savepoint_{}",
        "SELECT 1 /*db_driver='psycopg',traceparent='00-{}'*/;",
        "DECLARE c_7fc8{}_1 NO SCROLL CURSOR FOR SELECT 1",
        "FETCH FORWARD 150 FROM c_7fc8{}_1",
    ],
)
def test_what_differs_between_processes_is_left_out(text):
    assert sql.read(text.format(1)).text == sql.read(text.format(2)).text


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("INSERT INTO a (b, c) VALUES (?, lower(?)), (?, 'x')", ["b", "c", "b", "c"]),
        ('UPDATE a SET "b" = %(b)s WHERE a.c IN ($1, $2) LIMIT :n', ["b", "c", "c", ""]),
        ("ALTER ROLE ada PASSWORD 'x'", ["password"]),
    ],
)
def test_the_column_of_each_value(text, columns):
    assert [slot.column for slot in sql.slots(text)] == columns
