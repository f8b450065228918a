"""Rows that are tuples with named columns."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextvars import Context
from typing import TYPE_CHECKING, Any

from otel_replay._core.values.classes import library_name, loaded_module
from otel_replay._core.values.form import Kind, Node, expect

if TYPE_CHECKING:
    from otel_replay._core.values.decoder import Decoder
    from otel_replay._core.values.encoder import Encoder


def name_columns(cursor: Any, columns: list[str]) -> None:
    """Give SQLite's cursor a description, which only a statement can."""
    names = ", ".join('NULL "{}"'.format(name.replace('"', '""')) for name in columns)
    execute = inspect.unwrap(loaded_module("_sqlite3", "Cursor").Cursor.execute)
    execute(cursor, names and f"SELECT {names} WHERE 0")


def _sqlite_row(columns: list[str], values: Any) -> Any:
    import sqlite3

    connection = Context().run(sqlite3.connect, ":memory:")  # It is no connection of the run's.
    try:
        name_columns(cursor := connection.cursor(), columns)
        return sqlite3.Row(cursor, tuple(values))
    finally:
        connection.close()


def asyncpg_record(columns: list[str], values: Any) -> Any:
    make = loaded_module("asyncpg.protocol.protocol", "Record")._create_record
    return make({name: at for at, name in enumerate(columns)}, tuple(values))


def _sqlalchemy_row(columns: list[str], values: Any) -> Any:
    return loaded_module("sqlalchemy", "Row").result_tuple(columns)(tuple(values))


RECORDS: dict[str, Callable[[list[str], Any], Any]] = {
    "sqlite3:Row": _sqlite_row,
    "asyncpg:Record": asyncpg_record,
    "sqlalchemy:Row": _sqlalchemy_row,
    "sqlalchemy:RowMapping": lambda columns, values: _sqlalchemy_row(columns, values)._mapping,
}


def _store_record(encoder: Encoder, row: Any) -> Node:
    name = library_name(type(row))
    if name not in RECORDS:
        raise TypeError("a subclass may hold more")
    columns = row._fields if name == "sqlalchemy:Row" else row.keys()
    values = row.values() if name == "sqlalchemy:RowMapping" else row
    return {"type": name, "pairs": encoder.pairs(zip(map(str, columns), values, strict=True))}


def _record(decoder: Decoder, node: Node) -> Any:
    pairs = decoder.pairs(node["pairs"])
    return RECORDS[node["type"]]([expect(str, name) for name, _ in pairs], [v for _, v in pairs])


def _uuid(_: Decoder, node: Node) -> Any:
    return loaded_module("asyncpg.pgproto.pgproto", "UUID").UUID(expect(str, node["value"]))


RECORD = Kind("record", _store_record, _record, shared=True, in_format_1=False)
ASYNCPG_UUID = Kind(
    "asyncpg_uuid", lambda _, value: {"value": str(value)}, _uuid, in_format_1=False
)
