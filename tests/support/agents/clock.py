"""Every way to read the clock or draw at random. This file is older than the processor."""

import asyncio
import datetime as dt
import functools
import logging
import os
import pickle
import random
import secrets
import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from random import choice, getrandbits
from random import random as early_random
from time import monotonic, perf_counter
from time import time as early_time
from uuid import uuid4
from zoneinfo import ZoneInfo

import pydantic

import otel_replay
from otel_replay import replayable, tool

CHANGED = "CHANGED" in os.environ
SHARED = random.Random(7)
early_now = datetime.now
early_partial = functools.partial(random.randint, 1, 10**9)


@replayable
def wall():
    return [
        time.time(),
        time.time_ns(),
        time.strftime("%c %Z"),
        tuple(time.localtime()),
        tuple(time.gmtime()),
        time.clock_gettime(time.CLOCK_REALTIME),
        datetime.now(),
        datetime.now(ZoneInfo("Asia/Tokyo")),
        datetime.now(UTC).astimezone().isoformat(),
        dt.datetime.today(),
        date.today(),
    ]


@replayable
def ctime():
    return time.ctime(), time.asctime()


@replayable
def steady():
    return [time.monotonic(), time.monotonic_ns(), time.perf_counter(), time.perf_counter_ns()]


@replayable
async def loop_clock():
    start = asyncio.get_running_loop().time()
    await asyncio.sleep(0.01)
    return asyncio.get_running_loop().time() - start


@replayable
def draws():
    deck = list(range(20))
    random.shuffle(deck)
    return [
        deck,
        random.random(),
        random.randrange(0, 10**9, 7),
        random.randint(-(10**30), 10**30),
        random.uniform(1, 5),
        random.gauss(0, 1),
        random.normalvariate(0, 1),
        random.choices(deck, k=5),
        random.sample(deck, 5),
        random.randbytes(9),
        random.Random().random(),
        SHARED.randint(1, 10**9),
        uuid.uuid4(),
        uuid.uuid1(),
    ]


class Limiter:
    clock = time.monotonic

    def wait(self, jitter=random.random, *, timer=time.perf_counter):
        return self.clock(), jitter(), timer()


@dataclass
class Note:
    at: datetime = field(default_factory=datetime.now)
    id: uuid.UUID = field(default_factory=uuid4)
    tick: float = field(default_factory=time.monotonic)
    luck: float = field(default_factory=random.random)


class Message(pydantic.BaseModel):
    at: datetime = pydantic.Field(default_factory=datetime.now)
    id: uuid.UUID = pydantic.Field(default_factory=uuid4)
    stamp: float = pydantic.Field(default_factory=time.time)


class Timed(pydantic.BaseModel):
    tick: float = pydantic.Field(default_factory=time.monotonic)
    luck: float = pydantic.Field(default_factory=random.random)


@replayable
def early():
    clocks = [early_time(), early_now(), monotonic(), perf_counter()]
    return [
        *clocks,
        early_random(),
        choice(range(10**9)),
        getrandbits(80),
        early_partial(),
        uuid4(),
    ]


@replayable
def held():
    return Limiter().wait()


@replayable
def factories():
    return Note(), Message()


@replayable
def steady_factories():
    return Timed()


@replayable
def seeded():
    return random.Random(42).random()


@replayable
def reseeded():
    random.seed(2 if CHANGED else 1)
    drawn = random.random()
    random.seed()
    return drawn


@replayable
def die():
    return random.randint(101, 106)


@replayable
def explicit():
    return otel_replay.now(), otel_replay.random_id()


@tool
def send(text):
    pass


@replayable
def secret():
    send(secrets.token_hex(8))


@replayable
def logs():
    logging.getLogger("agent").error("plumbing reads the clock")
    return "done"


@replayable
def extra_read():
    return CHANGED and time.time() and False


@replayable
def tolerated_read():
    return CHANGED and random.randint(1, 6) > 6


@replayable
def missing_read():
    return not CHANGED and time.time() and False


@replayable
def warm_library():
    import library

    return library.connect(cold=CHANGED)


@replayable
def cold_library():
    import library

    return library.connect(cold=not CHANGED)


@replayable
def library_id_in_a_call():
    import library

    send(library.session(cold=CHANGED))


@replayable
def unchanged():
    functions = [time.monotonic, time.time, os.urandom, uuid.uuid1, uuid.uuid4]
    copies = pickle.loads(pickle.dumps([functions, random.Random(1), random.random]))
    return copies[0] == functions, copies[1].random(), type(datetime.now()) is dt.datetime


OPTIONS = {"tolerated_read": {"ignore": ["rng"]}}
