"""Values come back exactly, with their types."""

import array
import collections
import contextlib
import copy
import dataclasses
import datetime as dt
import enum
import functools
import io
import ipaddress
import json
import os
import pathlib
import re
import subprocess
import sys
import threading
import time
import types
import uuid
from decimal import Decimal
from fractions import Fraction
from typing import Generic, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

import httpx
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_replay._core.errors import TapeError
from otel_replay._core.limits import MAX_NESTING
from otel_replay._core.values import (
    Codec,
    UnknownType,
    canonical,
    fields_of,
    plain,
    plain_value,
    register_type,
)
from tests.core.storing import round_trip, stored

T = TypeVar("T")
constructed = []


@dataclasses.dataclass
class Meeting:
    id: str
    day: object
    note: str = dataclasses.field(default="", repr=False)


@dataclasses.dataclass(frozen=True, slots=True)
class Slot:
    hour: int
    scale: dataclasses.InitVar[int] = 1
    minutes: int = dataclasses.field(init=False)

    def __post_init__(self, scale):
        constructed.append(self.hour)
        object.__setattr__(self, "minutes", self.hour * 60 * scale)


class Colour(enum.Enum):
    RED = "red"


class Level(enum.IntEnum):
    HIGH = 3


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Point(NamedTuple):
    x: int
    y: object = 0


class Name(str):
    pass


class Stack(list):
    def append(self, item):
        constructed.append(item)


class Attributes(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


class User(pydantic.BaseModel, extra="allow"):
    name: str
    age: int = 0
    _visits: int = 0

    @pydantic.field_validator("name")
    @classmethod
    def shout(cls, name):
        constructed.append(name)
        return name + "!"


class Page(pydantic.BaseModel, Generic[T]):
    items: list[T]


class Ids(pydantic.RootModel[list[int]]):
    pass


@pydantic.dataclasses.dataclass
class Room:
    floor: int


class Dangerous:
    def __init__(self, *args):
        constructed.append(args)


@dataclasses.dataclass
class Finalised:
    path: str

    def __del__(self):
        constructed.append("finalised")


BERLIN = ZoneInfo("Europe/Berlin")
PRINTED_EXACTLY = [
    *(float("nan"), float("-inf"), 1 - 0j, b"\xff\x00", "é".encode(), bytearray(b"a"), ...),
    *(range(1, 2**70, 3), slice(1, None), Decimal("1.10"), Fraction(1, 3), uuid.UUID(int=7)),
    *(pathlib.Path("/a/b"), pathlib.PureWindowsPath("C:/a"), ipaddress.ip_network("10.0.0.0/8")),
    *(dt.date(2026, 1, 2), dt.time(1, 2, tzinfo=BERLIN), dt.timedelta(-1, 2, 3), BERLIN),
    dt.datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=BERLIN),
    dt.datetime(2026, 3, 29, 2, 30, tzinfo=BERLIN),
    dt.datetime(2026, 1, 2, tzinfo=dt.timezone(dt.timedelta(hours=-5), "EST")),
    pydantic.TypeAdapter(dt.datetime).validate_python("2026-01-02T03:04:05+02:00"),
    *({1: "a", (2,): None}, collections.ChainMap({"a": 1}, {}), types.SimpleNamespace(a=(1,))),
    *({"a": 1}.keys(), {"a": 1}.items(), array.array("d", [1.5]), re.compile("a+")),
    *(Meeting("m1", dt.date(2026, 1, 2), "n"), Slot(2, 3), Room(1), Meeting("m", Point(1))),
    *(Colour.RED, Level.HIGH, Access.READ | Access.WRITE, Access(0), ValueError("x")),
    *(User(name="a", pet="cat"), Page[int](items=[1]), Ids([1]), pydantic.HttpUrl("http://a.b/c")),
    httpx.URL("http://example.com/a?b=1"),
]
VALUES = [
    *PRINTED_EXACTLY,
    *(None, True, -0.0, 2**53 + 1, -(10**600), "a\ud83d\ude00b", {"\ud800": 1}, {"$": "set"}),
    *((), (1, [2]), {1, "a"}, frozenset({(1,)}), collections.deque([1], 3), Point(1, 2)),
    *(collections.OrderedDict(b=1, a=2), collections.defaultdict(list, a=[1])),
    *(collections.Counter("aab"), types.MappingProxyType({"a": 1}), {"a": 1}.values()),
    *(collections.OrderedDict(a=1).keys(), collections.UserDict(a=1), re.compile(b"a", re.I)),
    *(time.localtime(0), os.stat("."), array.array("u", "é"), Name("n"), Stack([1])),
    *(Attributes(a=1), subprocess.CompletedProcess(["ls"], 0, b"out")),
    httpx.Headers([("A", "1"), ("a", "é")], encoding="utf-8"),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_comes_back_exactly_and_runs_no_constructor(value):
    constructed.clear()
    back = round_trip(value)
    if isinstance(value, set):
        assert back == value
    else:
        assert repr(back) == repr(value)
    assert constructed == []


@pytest.mark.parametrize("value", PRINTED_EXACTLY, ids=lambda value: type(value).__name__)
def test_plain_is_the_real_repr(value):
    assert plain(stored(value)) == repr(value) == plain_value(value)


def test_plain_containers():
    value = {"a": (1, {2, 1}), "p": Point(1), "o": collections.OrderedDict(n=Name("x")), "$": 2**60}
    expected = {"a": [1, [1, 2]], "p": [1, 0], "o": {"n": "x"}, "$": 2**60}
    assert plain(stored(value)) == plain_value(value) == expected


def test_fields_of_opens_objects():
    assert fields_of(stored([Meeting("m", {1: Point(1)}), User(name="a", pet="cat")])) == [
        {"id": "m", "day": {"1": {"x": 1, "y": 0}}, "note": ""},
        {"name": "a!", "age": 0, "_visits": 0, "pet": "cat"},
    ]


def test_huge_int():
    assert round_trip(7**50_000) == 7**50_000


def test_buffers_keep_their_position_and_are_not_consumed():
    binary, text = io.BytesIO(b"ab\xff"), io.StringIO("a\r\nb")
    binary.read(1), text.read(1)
    assert round_trip(binary).read() == binary.read() == b"b\xff"
    assert round_trip(text).read() == text.read() == "\r\nb"
    assert round_trip(memoryview(array.array("i", [1, 2]))).tolist() == [1, 2]


def test_model_keeps_what_repr_hides():
    user = User(name="a", pet="cat")
    user._visits = 2
    back = round_trip(user)
    assert back == user
    assert (back._visits, back.model_fields_set) == (2, {"name", "pet"})
    assert round_trip(Ids([1])) == Ids([1])


@pytest.mark.parametrize("parameter", ["Room", "list[Room]"])
def test_generic_model_that_nobody_has_spelled(parameter):
    data = stored(Page[int](items=[]))
    data["type"] = data["type"].replace("[int]", f"[{parameter}]")
    data["parameters"] = [f"{__name__}:{parameter}"]
    back = Codec().decode(data)
    assert isinstance(back, Page)
    assert canonical(stored(back)) == canonical(data)


def test_generic_model_is_named_after_its_origin(monkeypatch):
    monkeypatch.setattr(Page[bytes], "__module__", "elsewhere")
    assert stored(Page[bytes](items=[]))["type"] == f"{__name__}:Page[bytes]"
    page = round_trip(Page[list[int]](items=[]))
    assert Codec().restore(page, stored(Page[list[int]](items=[[1]])))
    assert page.items == [[1]]


def test_secrets_are_never_stored():
    data = stored([pydantic.SecretStr("swordfish"), pydantic.SecretBytes(b"swordfish")])
    assert "swordfish" not in json.dumps(data)
    values = [secret.get_secret_value() for secret in Codec().decode(data)]
    assert values == ["[REDACTED]", b"[REDACTED]"]


def test_redacted_parts_decode():
    shared = [1]
    data = stored([Meeting("m", shared), shared, ipaddress.ip_address("10.0.0.1")])
    data[0]["fields"]["day"] = data[2]["text"] = "[REDACTED]"
    assert Codec().decode(data) == [Meeting("m", "[REDACTED]"), "[REDACTED]", "[REDACTED]"]


def test_is_a_snapshot():
    value = {"a": [1], "m": Meeting("m", {})}
    data, _ = Codec().encode(value)
    value["a"].append(2)
    value["m"].day["x"] = 1
    assert Codec().decode(data) == {"a": [1], "m": Meeting("m", {})}


def test_sharing_and_cycles():
    shared = {"a": []}
    meeting = Meeting("m", [shared, shared])
    meeting.day.append(meeting)
    back = round_trip(meeting)
    assert back.day[0] is back.day[1]
    assert back.day[2] is back
    assert plain(stored(meeting)) == repr(meeting)


def test_cycle_through_a_tuple_is_reported():
    cycle = ([],)
    cycle[0].append(cycle)
    assert Codec().encode(cycle)[1] == ["builtins:tuple"]


@pytest.mark.parametrize("double", [lambda x: [x, x], lambda x: frozenset({(1, x), (2, x)})])
def test_a_dag_does_not_blow_up(double):
    dag = functools.reduce(lambda x, _: double(x), range(40), 0)
    data, _ = Codec().encode(dag)
    assert len(canonical(data)) < 20_000_000


def test_nesting_limit():
    def nested(levels):
        return functools.reduce(lambda x, _: {1: x}, range(levels), b"leaf")

    assert round_trip(nested(MAX_NESTING)) == nested(MAX_NESTING)
    assert "leaf" in str(plain(stored(nested(MAX_NESTING))))
    assert Codec().encode(nested(5000))[1] == ["builtins:dict"]


def test_handles_are_looked_up_when_encoding():
    handles, client = {}, threading.Lock()
    codec = Codec(handles)
    handles[id(client)] = "db"
    data, unstorable = codec.encode([client])
    assert (data, unstorable) == ([{"$": "handle", "name": "db"}], [])
    assert codec.decode(data, str.upper) == ["DB"]
    with pytest.raises(TapeError, match="'db'"):
        codec.decode(data)


def test_renamed_module():
    codec = Codec(modules={__name__: "agent"})
    data, _ = codec.encode(Colour.RED)
    assert data["type"] == "agent:Colour"
    assert codec.decode(data) is Colour.RED
    with pytest.raises(UnknownType, match=r"'agent:Colour'.*--app") as caught:
        Codec().decode(data)
    assert str(copy.copy(caught.value)) == str(caught.value)  # As when it leaves a process pool.


def test_local_class():
    @dataclasses.dataclass
    class Local:
        a: int

    assert round_trip(Local(1)) == Local(1)


def test_opaque_values_are_described_and_untouched():
    class Query:
        def __init__(self, limit):
            self._limit = limit

    generator = (n for n in range(3))
    with httpx.Client() as client:
        data, unstorable = Codec().encode([generator, client, Query(1), len])
    assert list(generator) == [0, 1, 2]
    assert unstorable[:2] == ["builtins:generator", "httpx:Client"]
    assert data[1] == {"$": "opaque", "type": "httpx:Client"}
    assert data[2]["fields"] == {"_limit": 1}
    assert data[3]["value"] == "builtins:len"
    with pytest.raises(TapeError, match="register_type"):
        Codec().decode(data)


def test_description_leaves_out_machinery_and_bulk():
    class Store:
        pass

    store = Store()
    vars(store).update(name="a", _lock=threading.Lock(), _calls=3)
    assert Codec().encode(store)[0]["fields"] == {"name": "a"}
    store.rows = list(range(100_000))
    assert "fields" not in Codec().encode(store)[0]


def test_defaultdict_with_code_for_a_factory():
    data, unstorable = Codec().encode(collections.defaultdict(lambda: 1, a=2))
    assert (data["fields"], unstorable) == ({"a": 2}, ["builtins:function"])
    with pytest.raises(TapeError):
        Codec().decode(data)


def test_registered_type():
    class Money:
        def __init__(self, amount):
            self.amount = amount

    class Debt(Money):
        pass

    register_type(Money, lambda money: 1 / money.amount, lambda stored: Money(1 / stored))
    assert round_trip(Money(Decimal(4))).amount == 4
    assert Codec().encode(Money(0))[0]["$"] == Codec().encode(Debt(1))[0]["$"] == "opaque"
    with pytest.raises(UnknownType, match="register_type"):
        Codec().decode({"$": "registered", "type": "shop:Money", "items": [1]})


def test_canonical():
    def same(a, b):
        return canonical(stored(a)) == canonical(stored(b))

    shared = [1]
    assert same({"a": 1, "b": {1: 2, 3: 4}}, {"b": {3: 4, 1: 2}, "a": 1})
    assert same({"a": shared, "b": shared}, {"b": [1], "a": [1]})
    assert len({canonical(stored(value)) for value in (1, 1.0, True, "1", [1], (1,))}) == 6
    assert not same(collections.OrderedDict(a=1, b=2), collections.OrderedDict(b=2, a=1))


def test_data_does_not_depend_on_the_hash_seed_and_imports_stay_light():
    script = (
        "import sys; from otel_replay._core.values import Codec;"
        "print(Codec().encode({'a', 'b', 'c', frozenset('def')}));"
        "assert not {'pydantic', 'numpy', 'httpx'} & set(sys.modules)"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(outputs) == 1


def doubling_tuples(levels):
    node = {"$": "tuple", "items": [], "id": 0}
    for n in range(levels):
        node = {"$": "tuple", "items": [node, {"$": "ref", "id": n}], "id": n + 1}
    return node


@pytest.mark.parametrize(
    "data",
    [
        {"$": "object", "type": "antigravity:X", "fields": {}},
        {"$": "object", "type": "subprocess:Popen", "fields": {}},
        {"$": "object", "type": f"{__name__}:Finalised", "fields": {}},
        {"$": "structseq", "type": f"{__name__}:Dangerous", "items": [], "fields": {}},
        {"$": "defaultdict", "value": "exit", "fields": {}},
        {"$": "int", "value": "9" * 10**6},
        {"$": "fraction", "value": ["0x" + "f" * 10**6] * 2},
        {"$": "pattern", "items": ["[\0-\uffff]" * 5000], "value": 2},
        {"$": "tzinfo", "value": ["zoneinfo", "../../x"]},
        {"$": "deque", "value": None, "items": {"$": "range", "value": ["0", "9" * 18, "1"]}},
        {"$": "set", "items": [doubling_tuples(60)]},
        {"$": "set", "items": [{"$": "int", "value": str(n * (2**61 - 1))} for n in range(9000)]},
        {
            "$": "exception",
            "type": "builtins:UnicodeDecodeError",
            "items": [],
            "fields": {"start": -9},
        },
        {"$": "ref", "id": 1},
        {"$": "pickle"},
        functools.reduce(lambda x, _: [x], range(5000), []),
    ],
)
def test_forged_data_is_refused(data):
    constructed.clear()
    with pytest.raises(TapeError):
        Codec().decode(data)
    assert constructed == []
    assert "antigravity" not in sys.modules


HASHABLE = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text(st.characters(), max_size=4)
    | st.sampled_from(["$", "\udc80", Colour.RED])
    | st.binary(max_size=4)
    | st.decimals(allow_nan=False)
    | st.datetimes(timezones=st.sampled_from([None, dt.UTC])),
    lambda inner: st.tuples(inner, inner) | st.frozensets(inner, max_size=3),
    max_leaves=4,
)
ANY_VALUE = st.recursive(
    HASHABLE,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(HASHABLE, inner, max_size=3)
        | st.sets(HASHABLE, max_size=3)
        | st.builds(Meeting, st.just("m"), inner)
        | st.builds(Point, st.just(1), inner)
        | inner.map(lambda shared: collections.deque([shared, shared]))
    ),
    max_leaves=8,
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(ANY_VALUE)
def test_any_value_comes_back(value):
    assert round_trip(value) == value


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(ANY_VALUE, ANY_VALUE)
def test_any_list_is_restored_to_any_other(before, after):
    target = [Codec().decode(stored(before))]
    assert Codec().restore(target, stored([after]))
    assert target == [after]


def places(data):
    keys = range(len(data)) if type(data) is list else data if type(data) is dict else ()
    for key in keys:
        yield data, key
        yield from places(data[key])


SAMPLES = [
    stored(value)
    for value in (*VALUES, OSError(2, "a", "b"), ExceptionGroup("g", [KeyError(1)]), io.BytesIO())
]
PARTS = [holder[key] for holder, key in places(SAMPLES)]
PARTS += [
    -1,
    2**53,
    "[REDACTED]",
    f"{__name__}:Dangerous",
    f"{__name__}:Finalised",
    "ref",
    "opaque",
]


@settings(max_examples=1000, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=True))
def test_mutated_data_gives_a_value_or_a_tape_error(random):
    data = json.loads(json.dumps([random.choice(SAMPLES)]))
    for _ in range(random.randint(1, 3)):
        holder, key = random.choice(list(places(data)))
        if type(holder) is dict and random.random() < 0.2:
            del holder[key]
        else:
            holder[key] = json.loads(json.dumps(random.choice(PARTS)))
    constructed.clear()
    for read in (Codec().decode, canonical, lambda data: Codec().restore([], data)):
        with contextlib.suppress(TapeError):
            read(data)
    json.dumps([plain(data), fields_of(data)], allow_nan=False)
    assert constructed == []
