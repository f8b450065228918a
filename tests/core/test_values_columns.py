"""A long list is encoded column by column, and must give what the walk of each item gives."""

import enum
import random
import threading
import uuid
from collections import OrderedDict
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from otel_replay._core.values import Codec, register_for_now
from otel_replay._core.values.encoder import Encoder


class Name(enum.StrEnum):
    A = "a"


HANDLE, SHARED = {"a": 1}, ["shared"]
COMMON = [
    lambda r: r.randrange(100),
    lambda r: r.random(),
    lambda r: r.choice(["text", "é", ""]),
    lambda r: r.choice([None, True, False]),
    lambda r: r.choice([None, "text"]),
    lambda r: datetime(2024, 1, 1, tzinfo=r.choice([None, UTC])) + timedelta(r.random()),
    lambda r: r.choice([Decimal("1.50"), date(2024, 5, 6), uuid.UUID(int=7)]),
]
RARE = [
    *(2**60, -(2**60), float("nan"), float("-inf"), 1e308, "\ud800", b"\xff", Name.A),
    *(HANDLE, SHARED, (), {"$": 1}, {1: 2}, {Name.A: 1}, OrderedDict(a=1), {3}, threading.Lock()),
]


def shape(r, depth=0):
    """A maker of values that are mostly alike."""
    kind = r.choice(["cell"] * 2 * depth + ["dict", "sparse", "list", "tuple", "uneven"])
    if kind == "cell" or depth > 2:
        usual = r.choice(COMMON)
    else:
        inner = [shape(r, depth + 1) for _ in range(r.randint(1, 3))]
        named = list(zip("abc", inner, strict=False))
        usual = {
            "dict": lambda r: {name: make(r) for name, make in named},
            "sparse": lambda r: {name: make(r) for name, make in r.sample(named, 1)},
            "list": lambda r: [make(r) for make in inner],
            "tuple": lambda r: tuple(make(r) for make in inner),
            "uneven": lambda r: [inner[0](r) for _ in range(r.randrange(3))],
        }[kind]
    odds = r.choice([0, 0, 0.02])
    return lambda r: r.choice(RARE) if r.random() < odds else usual(r)


def both_ways(value, monkeypatch):
    codec = Codec({id(HANDLE): "handle"})
    data, unstorable = codec.encode(value)
    with monkeypatch.context() as patch:
        patch.setattr(Encoder, "_takes_columns", lambda _: False)
        expected, expected_unstorable = codec.encode(value)
    assert (repr(data), set(unstorable)) == (repr(expected), set(expected_unstorable))
    return data


def test_random_tables_give_the_same_data_either_way(monkeypatch):
    for seed in range(100):
        make = shape(r := random.Random(seed))
        rows = [make(r) for _ in range(70)]
        both_ways(
            rows if seed % 4 else {f"row {at}": row for at, row in enumerate(rows)}, monkeypatch
        )


def test_rows_that_refer_to_each_other_come_back_so(monkeypatch):
    rows = [{"id": at} for at in range(40)]
    for row in rows:
        row |= {"first": rows[0], "all": rows}
    back = Codec().decode(both_ways(rows, monkeypatch))
    assert back[39]["first"] is back[0] and back[39]["all"] is back


def test_rows_are_cut_at_the_same_depth(monkeypatch):
    rows = [{} for _ in range(40)]
    for _ in range(105):
        rows = [{"inner": row} for row in rows]
    assert "opaque" in repr(both_ways(rows, monkeypatch))


@pytest.mark.parametrize("cls", [tuple, Decimal])
def test_a_registered_type_is_stored_in_its_own_way(cls, monkeypatch):
    undo = register_for_now(cls, str, cls)
    try:
        assert both_ways([cls(str(at)) for at in range(40)], monkeypatch)[0]["$"] == "registered"
    finally:
        undo()


def test_the_data_shares_nothing_that_can_change():
    rows = [{"tags": ["new"], "place": {"city": "Oslo"}, "pair": ([1], 2)} for _ in range(40)]
    data = Codec().encode(rows)[0]
    before = repr(data)
    for row in rows:
        row["tags"].clear(), row["place"].clear(), row["pair"][0].clear(), row.clear()
    rows.clear()
    assert repr(data) == before
