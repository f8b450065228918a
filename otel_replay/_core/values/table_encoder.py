"""Encodes a long list column by column, to the same data as the walk of each item would give."""

from __future__ import annotations

from itertools import chain, islice
from math import isfinite
from types import NoneType
from typing import TYPE_CHECKING, Any

from otel_replay._core.errors import ignoring
from otel_replay._core.values import columns
from otel_replay._core.values.form import MAX_EXACT_INT, are_names, is_text

if TYPE_CHECKING:
    from otel_replay._core.values.encoder import Encoder

_LEAVES = ("date", "time", "datetime", "timedelta", "decimal", "uuid")
"""Kinds that hold no other values, and are never stored as a `ref`."""


def encode_all(encoder: Encoder, values: list[Any]) -> list[Any]:
    """`values` is our own list. If each value is its own tagged form, it is given back."""
    if len(values) < columns.LONG:
        return list(map(encoder.value, values))
    data = values
    for cls, (places, cells) in columns.by_type(values):
        encoded = _of_one_type(encoder, cls, cells)
        if encoded is None:
            encoded = list(map(encoder.value, cells))
        if cells is values:
            return encoded
        if encoded is not cells:
            data = data.copy() if data is values else data
            for at, each in zip(places, encoded, strict=True):
                data[at] = each
    return data


def _of_one_type(encoder: Encoder, cls: type, values: list[Any]) -> list[Any] | None:
    """None if they have to be taken one by one."""
    if cls in (str, int, float, bool, NoneType):
        return values if _are_plain(cls, values) else None
    if len(values) < columns.LONG or not (kind := encoder.kind_of_all(cls, values)):
        return None
    if kind.tag in _LEAVES:
        with ignoring(Exception):
            return [{"$": kind.tag, **kind.encode(encoder, each)} for each in values]
    if cls is dict:
        return _dicts(encoder, values)
    if cls is list:
        return _lists(encoder, values)
    if kind.tag == "tuple" and (rows := _lists(encoder, values)):
        return [{"$": "tuple", "items": row} for row in rows]
    return None


def _are_plain(cls: type, values: list[Any]) -> bool:
    if cls is str:
        text = "".join(values)
        return text.isascii() or is_text(text)
    if cls is int:
        return bool(min(values) >= -MAX_EXACT_INT and max(values) <= MAX_EXACT_INT)
    return cls is not float or isfinite(sum(values))


def _dicts(encoder: Encoder, values: list[Any]) -> list[Any] | None:
    rows = list(map(dict.copy, values))
    # Each key, since a member of a StrEnum would pass for the text that another row has.
    if not {str}.issuperset(map(type, chain.from_iterable(rows))):
        return None
    names = columns.names_of(rows)
    if names is None or not are_names(names) or not encoder.meets_first(values):
        return None
    with encoder.inside(rows):
        for name in names:
            places, cells = columns.column_of(rows, name)
            if (encoded := encode_all(encoder, cells)) is not cells:
                for at, each in zip(places, encoded, strict=True):
                    rows[at][name] = each
    return rows


def _lists(encoder: Encoder, values: list[Any]) -> list[Any] | None:
    if not encoder.meets_first(values):
        return None
    rows = list(map(list, values))
    items, width = list(chain.from_iterable(rows)), columns.width_of(rows)
    is_plain = True
    with encoder.inside(rows):
        for at in range(width):
            cells = items[at::width]
            if (encoded := encode_all(encoder, cells)) is not cells:
                items[at::width], is_plain = encoded, False
    if not is_plain:
        rest = iter(items)
        for row in rows:
            row[:] = islice(rest, len(row))
    return rows
