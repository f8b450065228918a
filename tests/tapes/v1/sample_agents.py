"""The agents of the sample tapes. They are as fixed as their tapes: add to them, never edit."""

import asyncio
import enum
import gzip
import hashlib
import os
import queue
import random
import secrets
import subprocess
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

import httpx

from otel_replay import aintercept, flag, intercept, now, random_id, replayable, tool


class Cabin(enum.Enum):
    ECONOMY = 1
    BUSINESS = 2


class Seat(NamedTuple):
    row: int
    letter: str


@dataclass
class Booking:
    id: uuid.UUID
    cabin: Cabin
    seat: Seat
    price: Decimal
    leaves: datetime
    extras: dict


class SoldOut(Exception):
    def __init__(self, day):
        super().__init__(f"no seats on {day}")
        self.day = day


@tool
def book(day, cabin=Cabin.ECONOMY):
    if day.weekday() == 6:
        raise SoldOut(day) from KeyError(day)
    leaves = datetime(day.year, day.month, day.day, 9, tzinfo=UTC)
    extras = {(1, 2): b"\xff\x00", "meals": {"tea"}, "wait": timedelta(hours=2), "big": 2**70}
    seat = Seat(random.randint(1, 30), "C")
    return Booking(uuid.uuid4(), cabin, seat, Decimal("129.90"), leaves, extras)


@tool
def add_insurance(basket):
    basket.append(f"insurance {random.randint(100, 999)}")


@tool
def haggle(price):
    offer = yield price
    yield (price + offer) / 2
    return "agreed"


@replayable
def tools(day):
    try:
        book(day)
    except SoldOut as error:
        refused = [str(error), repr(error.day), repr(error.__cause__)]
    basket = ["ticket"]
    add_insurance(basket)
    talks = haggle(100)
    prices = [next(talks), talks.send(80), *talks]
    rate = intercept("db", "rate", lambda: Decimal(random.randint(1, 99)), input=("EUR", "USD"))
    return [refused, repr(book(day + timedelta(days=1))), basket, prices, repr(rate)]


@replayable
def raises():
    flag("a sample of a failed run")
    book(date(2026, 3, 1))


class Assistant:
    def __init__(self, history=()):
        self.history = list(history)

    @replayable(skip=["log"], state=["history"])
    def answer(self, question, log, tone="plain"):
        return [*self.history, question, tone]


assistant = Assistant()


def fingerprint(content):
    return [len(content), hashlib.sha256(content).hexdigest()]


@tool
def look_up(url):
    return httpx.get(f"{url}/word").text


@replayable
def web(url):
    headers = {"Authorization": f"Bearer {os.environ['SAMPLE_API_KEY']}"}
    with httpx.Client(base_url=url, headers=headers, follow_redirects=True) as client:
        with client.stream("GET", "/stream") as response:
            streamed = [chunk.decode() for chunk in response.iter_raw()]
        with client.stream("GET", "/stream") as response:
            abandoned = next(response.iter_raw()).decode()
        try:
            client.get("/broken")
        except httpx.RemoteProtocolError as error:
            broken = type(error).__name__
        busy = client.get("/busy")
        return {
            "streamed": streamed,
            "abandoned": abandoned,
            "broken": broken,
            "busy": [busy.status_code, busy.headers.get_list("x-hint")],
            "gzip": client.get("/gzip").json(),
            "binary": fingerprint(client.get("/binary").content),
            "redirected": client.get("/moved").text,
            "uploaded": client.post("/word", content=iter([b"\x00\xfe", b"second"])).text,
            "inside a tool": look_up(url),
        }


@replayable
def conversation(url, turns):
    messages = [{"role": "system", "content": "Answer briefly and politely. " * 20}]
    with httpx.Client(base_url=url) as client:
        for turn in range(turns):
            messages.append({"role": "user", "content": f"Question {turn}?"})
            request = {"messages": messages, "model": "stand-in"}
            reply = client.post("/v1/chat/completions", json=request).json()
            messages.append(reply["choices"][0]["message"])
    return [message["content"] for message in messages[2::2]]


@tool
def count(text):
    return len(text)


@replayable
def digests(url):
    text = "The same line, again and again. " * 2000
    return [count(text), httpx.post(f"{url}/word", json={"text": text, "é": 1.5}).text]


@replayable
def reads():
    started = time.monotonic()
    secrets.token_hex(4)
    time.sleep(0.01)
    return [
        datetime.now().isoformat(),
        time.strftime("%z"),
        now().isoformat(),
        time.monotonic() - started,
        random.random(),
        random.randint(1, 6),
        f"{random.getrandbits(80):x}",
        random.gauss(),
        str(uuid.uuid4()),
        random_id(),
    ]


@tool
async def quote(seller, seconds):
    await asyncio.sleep(seconds + random.random() / 20)
    return f"{seller}: {random.randint(100, 999)}"


@replayable
async def race(url):
    arrived = []

    async def ask(seller, seconds, timeout):
        try:
            async with asyncio.timeout(timeout):
                arrived.append(await quote(seller, seconds))
        except TimeoutError:
            arrived.append(f"{seller}: too late")

    async def listen():
        async with httpx.AsyncClient() as client, client.stream("GET", f"{url}/stream") as response:
            async for chunk in response.aiter_raw():
                arrived.append(chunk.decode())

    await asyncio.gather(ask("north", 0.2, 60), ask("south", 0, 60), ask("west", 60, 0.1), listen())
    return [*arrived, await aintercept("queue", "next", lambda: asyncio.sleep(0, random.random()))]


@tool
def work(job):
    time.sleep((4 - job) / 20)
    return f"job {job}: {random.randint(100, 999)}"


@replayable
def threads():
    with ThreadPoolExecutor(3) as pool:
        done = [each.result() for each in as_completed(pool.submit(work, job) for job in range(3))]
    results = queue.Queue()
    thread = threading.Thread(target=lambda: results.put([work(3), random.random()]))
    thread.start()
    done.append(results.get())
    thread.join()
    return [*done, threading.Event().wait(0.01)]


@replayable
def generator():
    name = yield random.randint(100, 999)
    try:
        yield f"hello {name}"
    except ValueError as error:
        yield f"caught {error}"
    yield "never asked for"


@tool
async def ticks():
    for _ in range(2):
        yield random.randint(100, 999)


@replayable
async def async_generator():
    async for tick in ticks():
        yield tick


@replayable
def leak():
    count("before")
    subprocess.run(["true"], check=True)


@tool
def power_cut():
    os._exit(0)


@replayable
def killed():
    count("before")
    power_cut()


@tool
def noise(size):
    return random.randbytes(size)


@replayable
def over_budget():
    return [count("before"), len(noise(8000))]


@tool
def owner_of(account):
    return {"email": "owner@example.com", "pin": secrets.token_hex(6)}


@replayable
def confidential(account):
    owner = owner_of(account)
    return [account, sorted(owner), work(3)]


@tool
def deferred():
    return asyncio.sleep(0, random.random())


@replayable
async def edges(url):
    # The second copy is stored as a reference to the far end of its frame's dictionary.
    words = intercept("text", "far", lambda: os.urandom(200).hex() + "." * 64_000)
    again = intercept("text", "again", lambda: words)

    def upload():
        yield b"first"
        raise OSError("the disk went away")

    try:
        httpx.post(f"{url}/word", content=upload())
    except (OSError, httpx.TransportError) as error:
        broke_off = str(error)
    return [
        again == words,
        intercept("file", "caf\udce9", random.random),
        await deferred(),
        broke_off,
        gzip.compress(b"", mtime=None).hex()[8:16],  # A library reads the clock.
    ]


@replayable
def long_run():
    pages = [intercept("page", str(n), lambda: os.urandom(40).hex() * 50) for n in range(12)]
    return [page[:8] for page in pages]
