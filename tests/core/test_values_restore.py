"""A skipped tool's change to an object is repeated in place."""

import collections
import dataclasses
import io
import json
import threading

import pydantic
import pytest

from otel_replay._core.values import Codec


@dataclasses.dataclass
class Item:
    name: str
    tags: list = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True)
class Setting:
    level: int


class Cart(pydantic.BaseModel, extra="allow"):
    items: list = []
    _count: int = 0


class Log(list):
    pass


class Context:
    def __init__(self):
        self.items = [Item("a"), Item("b")]
        self.lock = threading.Lock()
        self._cache = {}


def after(make, change):
    twin = make()
    change(twin)
    return json.loads(json.dumps(Codec().encode(twin)[0]))


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (lambda: [3, 1, 2], list.sort),
        (lambda: {"a": 1, 2: [3]}, lambda d: (d.pop("a"), d[2].append(4), d.update(b=b"x"))),
        (lambda: {1, (2,)}, lambda s: s.symmetric_difference_update({1, 5})),
        (lambda: collections.deque([1], 2), lambda d: d.extend([2, 3])),
        (lambda: collections.Counter("ab"), lambda c: c.update("bc")),
        (lambda: collections.OrderedDict(a=1, b=2), lambda d: d.move_to_end("a")),
        (lambda: bytearray(b"a"), lambda b: b.extend(b"\xff")),
        (lambda: ([], 1), lambda t: t[0].append(1)),
        (lambda: Log([[1]]), lambda log: (log[0].append(2), log.append(3))),
        (lambda: Item("a"), lambda item: (item.tags.append(1), setattr(item, "name", "b"))),
        (Cart, lambda cart: (cart.items.append(Item("a")), setattr(cart, "note", 1))),
        (Cart, lambda cart: setattr(cart, "_count", 1)),
    ],
)
def test_equals_the_changed_twin(make, change):
    target, expected = make(), make()
    change(expected)
    assert Codec().restore(target, after(make, change))
    assert target == expected


def test_stream_position():
    stream = io.BytesIO(b"abc")
    assert Codec().restore(stream, after(lambda: io.BytesIO(b"abc"), lambda s: s.read(2)))
    assert stream.read() == b"c"


def test_nested_objects_keep_their_identity():
    def change(context):
        context.items[1].tags.append("x")
        context.items.insert(0, Item("new"))

    context = Context()
    items, (a, b), lock, cache = context.items, context.items, context.lock, context._cache
    tags = b.tags
    assert Codec().restore(context, after(Context, change))
    assert context.items is items
    assert items[1] is a and items[2] is b and b.tags is tags
    assert (items[0], tags) == (Item("new"), ["x"])
    assert context.lock is lock and context._cache is cache


def test_removed_and_frozen_objects_are_not_changed():
    first, setting = Item("a"), Setting(1)
    target = {"window": [first, Item("b")], "setting": setting}
    expected = {"window": [Item("b"), Item("c")], "setting": Setting(2)}
    assert Codec().restore(target, Codec().encode(expected)[0])
    assert (target, first, setting) == (expected, Item("a"), Setting(1))


def test_handles_and_cycles():
    client = object()
    codec = Codec({id(client): "db"})
    twin = {"old": client, "new": [client]}
    twin["self"] = twin
    target = {"old": client}
    assert codec.restore(target, codec.encode(twin)[0])
    assert target["old"] is target["new"][0] is client
    assert target["self"] is target


@pytest.mark.parametrize("wanted", [[[2], threading.Lock()], {"a": 1}, ([2],)])
def test_impossible_change_touches_nothing(wanted):
    target = [[1]]
    assert not Codec().restore(target, Codec().encode(wanted)[0])
    assert target == [[1]]
