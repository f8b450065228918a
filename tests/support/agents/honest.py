"""Changes that a replay must see, and differences between machines that it must bear."""

import asyncio
import contextlib
import contextvars
import functools
import hashlib
import os
import socket
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import httpx
import openai

from otel_replay import replayable, tool

CHANGED = "CHANGED" in os.environ
web = httpx.Client(base_url=os.environ["SERVER"])


def either(recorded, now):
    return now if CHANGED else recorded


def live():
    assert not CHANGED, "a tool's body ran on replay"
    return uuid.uuid4().hex[:6]


@tool
def send(what):
    return live()


@tool
async def asend(what):
    await asyncio.sleep(0.001)
    return live()


# Order, leaks and credentials.


@replayable
def reordered():
    return {what: send(what) for what in either(["backup", "delete"], ["delete", "backup"])}


@replayable
async def reordered_in_a_task():
    return {what: await asend(what) for what in either("ab", "ba")}


@replayable
def reordered_with_another_result():
    return [send(what) for what in either("ab", "ba")]


@tool
def both():
    return {what: send(what) for what in either("ab", "ba")}


@replayable
def reordered_inside():
    return both()


@replayable
def leak_not_met():
    if not CHANGED:
        socket.getaddrinfo("localhost", 80)


@replayable
def organisation():
    client = openai.OpenAI(api_key="none", base_url=os.environ["SERVER"])
    return client.get("/x", cast_to=httpx.Response).json()


def _cookies(recorded, now):
    return lambda: web.get("/x", headers={"cookie": either(recorded, now)}).json()


# Receivers and closures.


class Mail:
    def __init__(self, to):
        self.to = to
        self.lock_free = True

    @tool
    def deliver(self):
        return live()

    @tool(skip=["self.to"])
    def count(self):
        return live()

    @tool
    async def post(self):
        await asyncio.sleep(0.001)
        return live()


@replayable
def receiver():
    return Mail(either("ann", "bob")).deliver()


@replayable
def receiver_ignored():
    return Mail(either("ann", "bob")).deliver()


@replayable
def receiver_skipped():
    return Mail(either("ann", "bob")).count()


@replayable
def receiver_edited():
    mail = Mail("ann")
    mail.deliver()
    mail.to = either("bob", "eve")
    return mail.deliver()


@replayable
def receivers_reordered():
    return {to: Mail(to).deliver() for to in either(["ann", "bob"], ["bob", "ann"])}


@replayable
async def receivers_side_by_side():
    return await asyncio.gather(Mail("ann").post(), Mail(either("bob", "eve")).post())


@replayable
def receiver_from_an_answer():
    return Mail([log_in(), send("who")]).deliver()


@replayable
def closure():
    amount = either(10, 100)

    @tool
    def refund():
        return live(), amount

    return refund()


@dataclass
class Order:
    lines: list


@replayable
def object_in_a_closure():
    order = Order([{"sku": "tea " * 100, "count": either(1, 2)}])
    return tool(lambda: (live(), len(order.lines)))()


OLDER = Mail(either("production", "laptop"))
SETTINGS = {"region": either("eu", "us")}


@replayable
def older_receiver():
    return OLDER.deliver()


@replayable
def older_part():
    return Mail(SETTINGS).deliver()


@functools.cache
def on_first_use():
    return Mail(either("warm", "cold"))


@replayable
def made_on_first_use():
    return on_first_use().deliver()


@replayable
def at_another_path():
    return Mail(Path(__file__).parent / "prompts").deliver()


@replayable
def from_the_environment():
    return Mail(os.environ.get("REGION", "localhost")).deliver()


@replayable
def large_receiver():
    return Mail(list(range(100_000))).deliver()


class Client:
    def __init__(self):
        self.api_key = os.environ.get("CRM_API_KEY", "none")
        self.session = httpx.Client(headers={"x": "open sesame"})
        self.phrase = "open sesame"
        self._other = "swordfish"
        self.calls, self.seen, self.busy = 0, [], False

    @property
    def trap(self):
        raise AssertionError("the recorder ran a property")

    @tool
    def ask(self):
        self.calls += 1
        self.seen.append(live())
        self.last = Order([live()])
        return self.calls

    @tool
    async def wait(self, seconds):
        self.busy = True
        await asyncio.sleep(seconds)
        self.busy = False
        return live()


@replayable
def client():
    return Client().ask()


@replayable
def secret_under_any_name():
    return Mail("Zq8xW2pL9vR4tY7u").deliver()


@replayable
def changed_by_its_body():
    made = Client()
    seen = made.seen
    return made.ask(), made.ask(), tool(lambda: len(seen))()


@replayable
async def changed_for_a_while():
    made = Client()
    return await asyncio.gather(made.wait(0.05), made.wait(0.001))


# What the entry does to its arguments.


@replayable
def _appends(history, text):
    history.append({"reply": send(text), "role": either("assistant", text)})


@replayable
def _sorts(names, recorded, now):
    if either(recorded, now):
        names.sort()


@replayable
def _collects(passwords):
    passwords.append("open sesame")


@replayable
def _streams(history):
    yield send("x")


def _consume():
    history = []
    for item in _streams(history):
        history.append(item)


@replayable
async def _counts(seen):
    seen.append(await asend("x"))


async def _beside_another_run():
    seen = []
    other = contextvars.Context().run(asyncio.create_task, _counts(seen))
    await asyncio.sleep(0)
    await _counts(seen)
    await other


class Agent:
    def __init__(self):
        self.history = ["earlier"]

    @tool
    def remember(self):
        self.history.append(live())

    @replayable(state=["history"])
    def edits(self):
        self.history = [*self.history, either("one", "two")]

    @replayable(state=["history"])
    def through_a_tool(self):
        self.remember()


# Values.


@replayable
def no_form():
    send(threading.Lock())
    return iter([either(1, 2)])


class Query:
    def __init__(self, text):
        self.text = text


@replayable
def described():
    send(Query("a"))
    return Query("b"), either


# Exceptions.


def _fail():
    return {"there": 1}[either("there", "missing")]


@replayable
def in_a_pool_job():
    def job(number):
        if number:
            _fail()
        else:
            threading.Event().wait(0.05)
        return send(number)

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(job, [0, 1]))


@replayable
def in_a_thread():
    done = threading.Event()
    threading.Thread(target=lambda: (_fail(), send("x"), done.set())).start()
    done.wait()
    return send("y")


async def _failing():
    _fail()
    return await asend("x")


async def _slow():
    await asend("first")
    await asend("second")
    await asend("third")


@replayable
async def in_a_task():
    return await asyncio.gather(_slow(), _failing(), return_exceptions=True)


@replayable
async def in_a_task_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(_slow())
        group.create_task(_failing())


@replayable
async def before_a_finally():
    task = asyncio.create_task(_slow())
    try:
        await _failing()
    finally:
        await task


@replayable
async def in_a_forgotten_task():
    async def background():
        _fail()

    task = asyncio.create_task(background())
    return await asend("x"), task.done()


@replayable
def in_a_forgotten_job():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(_fail)


@replayable
def caught_from_a_job():
    with ThreadPoolExecutor(1) as pool, contextlib.suppress(ZeroDivisionError):
        pool.submit(lambda: 1 / 0).result()


@replayable
def reported_by_a_handler():
    try:
        _fail()
    except KeyError:
        send("alarm")


# Causes.


@tool
def log_in():
    return {"password": os.urandom(12).hex()}


def _after_a_secret(make):
    return lambda: send(make(log_in()["password"]))


@replayable
def flag_beside_a_read():
    os.urandom(4)
    send(either("experimental_planner_enabled", "experimental_planner_disabled"))


@replayable
def edit_beside_a_changed_self():
    Client().ask()
    return either("one", "two")


@replayable
def new_call():
    return CHANGED and send("x")


@replayable
def call_gone():
    return CHANGED or send("x")


_ENTRIES = {
    "cookie added": _cookies("session=1", "session=1; currency=EUR"),
    "cookie changed": _cookies("currency=USD", "currency=EUR"),
    "session changed": _cookies("session=1; __cf_bm=2", "session=3"),
    "flag after a secret": _after_a_secret(lambda secret: either("on", "off")),
    "edit beside a secret": _after_a_secret(lambda secret: f"{secret} {either('on', 'off')}"),
    "hash of a secret": _after_a_secret(lambda secret: hashlib.md5(secret.encode()).hexdigest()),
    "end of a secret": _after_a_secret(lambda secret: secret[-4:]),
}
agent = Agent()
CASES = {name: (replayable(entry),) * 2 for name, entry in _ENTRIES.items()} | {
    "appends the same": (_appends, lambda: _appends(["earlier"], "assistant")),
    "appends another": (_appends, lambda: _appends(["earlier"], "user")),
    "no longer sorts": (_sorts, lambda: _sorts(["b", "a"], True, False)),
    "now sorts": (_sorts, lambda: _sorts(["b", "a"], False, True)),
    "secret by name": (_collects, lambda: _collects([])),
    "changed by the consumer": (_streams, _consume),
    "shared with another run": (_counts, _beside_another_run),
    "state": (agent.edits,) * 2,
    "state through a tool": (agent.through_a_tool,) * 2,
}
OPTIONS = {"reordered_inside": {"enter": ["both"]}, "receiver_ignored": {"ignore": ["self.to"]}}
threading.excepthook = lambda failure: print(failure, file=sys.stderr)
