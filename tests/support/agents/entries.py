"""Entries in every shape."""

import asyncio
import contextlib
import functools
import os
from dataclasses import dataclass
from datetime import date

from otel_replay import replayable, tool

CHANGED = "CHANGED" in os.environ


@tool
def ask(question=None, client=None):
    return os.urandom(4).hex()


def passing(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def with_session(function):
    @functools.wraps(function)
    def wrapper(*args, tenant, **kwargs):
        return function(*args, session=f"{tenant}/{kwargs['user']}", **kwargs)

    return wrapper


@dataclass
class Order:
    day: date
    items: tuple


def function(order, /, *rest, urgent=False, **more):
    return order, rest, urgent, more, ask(order)


async def coroutine(text):
    await asyncio.sleep(0.001)
    return ask(text)


def generator(text):
    try:
        heard = yield ask(text)
        yield heard
    except KeyError as error:
        yield f"caught {error}"
    finally:
        ask("tidy up")


async def async_generator(text):
    try:
        heard = yield ask(text)
        yield heard
    except KeyError as error:
        yield f"caught {error}"
    finally:
        ask("tidy up")


class Chat:
    def __init__(self):
        self.history = []

    @replayable(state=["history"])
    def say(self, text):
        self.history.append(ask([*self.history, text]))
        return self.history

    @replayable
    @classmethod
    def over_class(cls, text):
        return cls.__name__, ask(text)

    @classmethod
    @replayable
    def under_class(cls, text):
        return cls.__name__, ask(text)

    @replayable
    @staticmethod
    def static(text):
        return ask(text)

    async def __call__(self, text):
        return ask(text)


def _case(function, *args, **kwargs):
    entry = function if hasattr(function, "__otel_replay__") else replayable(function)
    return entry, lambda: entry(*args, **kwargs)


def _consumed(function, consume):
    entry = replayable(function)
    return entry, lambda: consume(entry("hi"))


def _warm_chat():
    chat = Chat()
    chat.history = ["earlier"]
    return chat.say("hi")


def _closed(items):
    first = next(items)
    items.close()
    return [first]


async def _sent(items):
    return [await anext(items), await items.asend("back"), *[item async for item in items]]


async def _thrown(items):
    return [await anext(items), await items.athrow(KeyError("k")), *[item async for item in items]]


async def _left(items):
    async for item in items:
        return [item]
    return None


def _entered(manager):
    with manager as value:
        return [value]


@contextlib.contextmanager
def session(text):
    yield ask(text)
    ask("tidy up")


@replayable(skip=["client"])
def passes_handle(client, text):
    return ask(text, client)


@replayable(skip=["client"])
def uses_handle(client):
    return client.upper()


@replayable
def _inner(text):
    return ask(text)


@replayable
def nested():
    return _inner("a"), _inner("b")


@replayable
def raises():
    raise LookupError(ask())


def _with_defaults(limit=5 if CHANGED else 3):
    return ask()


def _asks_default(limit=5 if CHANGED else 3):
    return ask(limit)


def _renamed_now(prompt):
    return ask()


ORDER = Order(date(2026, 1, 2), ("tea", 2))
CASES = {
    "function": _case(function, ORDER, 1, 2, urgent=True, note="x"),
    "coroutine": _case(coroutine, text="hi"),
    "generator": _case(generator, "hi"),
    "async generator": _case(async_generator, "hi"),
    "method": (Chat().say, _warm_chat),
    "over classmethod": _case(Chat.over_class, "hi"),
    "under classmethod": _case(Chat.under_class, "hi"),
    "staticmethod": _case(Chat.static, "hi"),
    "callable object": _case(Chat(), "hi"),
    "bound method": _case(Chat().__call__, "hi"),
    "partial": _case(functools.partial(function, ORDER, urgent=True), 1),
    "over a decorator": _case(passing(coroutine), "hi"),
    "over a decorated generator": _case(passing(generator), "hi"),
    "over a decorated async generator": _case(passing(async_generator), "hi"),
    "under a decorator": _case(passing(replayable(generator)), "hi"),
    "over an injector": _case(
        with_session(lambda text, user, session: ask(session)), "hi", user="ann", tenant="t"
    ),
    "context manager": _consumed(session, _entered),
    "send": _consumed(generator, lambda items: [next(items), items.send("back"), *items]),
    "throw": _consumed(generator, lambda items: [next(items), items.throw(KeyError("k")), *items]),
    "close": _consumed(generator, _closed),
    "abandoned": _consumed(generator, lambda items: [next(items)]),
    "async send": _consumed(async_generator, _sent),
    "async throw": _consumed(async_generator, _thrown),
    "async abandoned": _consumed(async_generator, _left),
    "handle passed on": _case(passes_handle, object(), "hi"),
    "handle used": _case(uses_handle, "live client"),
    "handle supplied": _case(uses_handle, "live client"),
    "unused default": _case(_with_defaults),
    "used default": _case(_asks_default),
    "overridden default": _case(_asks_default, 1),
    "renamed parameter": _case(_renamed_now if CHANGED else lambda text: ask(), "hi"),
}
OPTIONS = {"handle supplied": {"arguments": {"client": "live client"}}}
