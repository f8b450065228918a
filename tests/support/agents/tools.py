"""Tools in every shape. Each body answers differently each time, and notes that it ran."""

import asyncio
import contextlib
import enum
import functools
import os
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple
from zoneinfo import ZoneInfo

import httpx
import pydantic

from otel_replay import aintercept, intercept, replayable, tool

CHANGED = "CHANGED" in os.environ


def live():
    assert not CHANGED, "a tool's body ran on replay"
    return os.urandom(4).hex()


def passing(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def injecting(function):
    @functools.wraps(function)
    def wrapper(*args, attempts=1, **kwargs):
        return function(*args, connection=object(), **kwargs)

    return wrapper


@tool
def function(a, /, b=2, *rest, c=3, **more):
    return live()


@tool
async def coroutine(a):
    await asyncio.sleep(0.001)
    return live()


class Calendar:
    @tool
    def delete(self, a):
        return live()

    @tool
    @classmethod
    def over_class(cls, a):
        return live()

    @classmethod
    @tool
    def under_class(cls, a):
        return live()

    @tool
    @staticmethod
    def over_static(a):
        return live()

    @tool
    @property
    def size(self):
        return live()

    def unmarked(self, a):
        return live()

    def __call__(self, a):
        return live()


class Mailbox:
    @tool
    def delete(self, a):
        return live()

    async def __call__(self, a):
        return live()


@replayable
def functions():
    calendar = Calendar()
    return [
        function(1, 2, 3, c=4, d=5),
        calendar.delete(1),
        Calendar.over_class(1),
        calendar.under_class(1),
        calendar.over_static(1),
        calendar.size,
        tool(calendar.unmarked)(1),
        tool(calendar)(1),
        tool(lambda a: live())(1),
        tool(functools.partial(Calendar.unmarked, calendar))(1),
        passing(tool(passing(calendar.unmarked)))(1),
        tool(injecting(lambda a, connection: live()))(1, attempts=2),
        intercept("db", "count", live, input={"table": "meetings"}),
    ]


@replayable
async def coroutines():
    return [
        await coroutine(1),
        await tool(Mailbox())(1),
        await tool(passing(coroutine.__wrapped__))(1),
        await tool(functools.partial(coroutine.__wrapped__, 1))(),
        await aintercept("db", "count", lambda: coroutine(2), input=(1, 2)),
        await intercept("db", "later", lambda: coroutine(3)),
    ]


@tool
@functools.cache
def cached():
    return live()


@replayable
def around_a_cache():
    cached.cache_clear()
    return cached(), cached()


@tool
def dialogue():
    heard = yield live()
    try:
        yield heard + live()
    except KeyError as error:
        yield f"{error} {live()}"
    return live()


@replayable
def iterators():
    return [*tool(lambda: map(str.upper, [live(), live()]))(), *tool(lambda: iter([live()]))()]


@tool
async def async_dialogue():
    heard = yield live()
    try:
        yield heard + live()
    except KeyError as error:
        yield f"{error} {live()}"


@replayable
def generators():
    talk, closed, dropped = dialogue(), dialogue(), dialogue()
    said = [next(talk), talk.send("hi"), talk.throw(KeyError("k")), next(closed), next(dropped)]
    closed.close()
    dialogue()
    try:
        next(talk)
    except StopIteration as stop:
        return [*said, stop.value, *intercept("db", "rows", lambda: (live() for _ in "ab"))]


@replayable
async def async_generators():
    talk, closed, dropped = async_dialogue(), async_dialogue(), async_dialogue()
    said = [await anext(talk), await talk.asend("hi"), await talk.athrow(KeyError("k"))]
    said += [await anext(closed), await anext(dropped), await anext(talk, "over")]
    await closed.aclose()
    del dropped
    return [*said, await coroutine(1)]


def transaction():
    with contextlib.suppress(KeyError):
        yield live()


async def async_transaction():
    with contextlib.suppress(KeyError):
        yield live()


@replayable
async def context_managers():
    seen = []
    plain, awaited = contextlib.contextmanager, contextlib.asynccontextmanager
    for manager in (tool(plain(transaction)), plain(tool(transaction))):
        with manager() as value:
            seen.append(value)
            raise KeyError("swallowed")
    for manager in (tool(awaited(async_transaction)), awaited(tool(async_transaction))):
        async with manager() as value:
            seen.append(value)
    return seen


class Room(enum.Enum):
    BLUE = 1


class Slot(NamedTuple):
    start: datetime
    price: Decimal


class Person(pydantic.BaseModel):
    name: str


@dataclass
class Meeting:
    room: Room
    slot: Slot
    people: frozenset
    owner: Person
    notes: bytes


@tool
def find_meeting():
    slot = Slot(datetime(2026, 3, 29, 2, tzinfo=ZoneInfo("Europe/Oslo")), Decimal("1.10"))
    return Meeting(Room.BLUE, slot, frozenset([1]), Person(name=live()), b"\xff"), {(1, 2): 0.1}


@replayable
def values():
    return find_meeting()


class Conflict(Exception):
    def __init__(self, room, *, until):
        super().__init__(f"{room} is taken")
        self.until = until


@tool
def book():
    raise Conflict(live(), until=(9, 30)) from OSError(5, live())


@replayable
def caught_exception():
    try:
        book()
    except Conflict as error:
        return str(error), error.until, error.__cause__.errno, error.__cause__.strerror


@replayable
def uncaught_exception():
    book()


@tool
def rows():
    return [live()]


@tool
def append_to(history, meeting):
    history.append(live())
    meeting.owner.name = live()


@replayable
def changed_afterwards():
    found = rows()
    function(found)
    found.append("later")
    return found


@replayable
def changed_by_the_tool():
    history, (meeting, _) = ["first"], find_meeting()
    append_to(history, meeting)
    return history, meeting.owner.name


@tool(skip=["connection"])
def query(connection, text):
    return live()


@replayable
def skipped_argument():
    return query(f"connection {os.getpid()}", "select")


@tool
def forecast(city):
    answer = httpx.get(f"{os.environ['SERVER']}/{city}").json()["fresh"]
    return answer, function(city), datetime.now().isoformat()


@replayable
def not_entered():
    return forecast("oslo")


@replayable
def entered():
    return forecast("oslo")


class Counter:
    calls = 0

    @tool
    def count(self):
        self.calls += 1


@replayable
def changed_self():
    counter = Counter()
    counter.count()
    return counter.calls


@tool
def faulty(city):
    return function(city), CHANGED


@replayable
def entered_and_changed():
    return faulty("oslo")


OPTIONS = {"entered": {"enter": ["forecast"]}, "entered_and_changed": {"enter": ["faulty"]}}


@replayable
def another_class():
    return (Mailbox() if CHANGED else Calendar()).delete(1)


@replayable
def another_bound_argument():
    return tool(functools.partial(lambda to: live(), "bob" if CHANGED else "ann"))()


@tool
def search(limit=5 if CHANGED else 3):
    return live()


@replayable
def another_default():
    return search()


@replayable
def another_message():
    talk = dialogue()
    return next(talk), talk.send("bye" if CHANGED else "hi")


@replayable
def another_spelling():
    return search(limit=1) if CHANGED else search(1)
