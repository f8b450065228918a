"""Runs that do one thing again and again. Each gives the memory blocks that it has gained."""

import asyncio
import gc
import random
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

import httpx

from otel_replay import replayable, tool

TIMES = 500
POOL = ThreadPoolExecutor(1)


class _Endless(httpx.SyncByteStream):
    def __iter__(self):
        while True:
            yield b"data: a few words of an answer that never ends\n\n"


CLIENT = httpx.Client(
    transport=httpx.MockTransport(lambda _: httpx.Response(200, stream=_Endless()))
)


@tool
def echo(value):
    return value


@tool
def unread():
    return (each for each in "abc")


def _each_time(action):
    def repeat():
        for _ in range(TIMES):
            action()

    return lambda: repeat


def _on_a_loop(action, beside_a_stopped_loop=False):
    async def repeat():
        for _ in range(TIMES):
            await action()

    def start():
        if beside_a_stopped_loop:
            asyncio.new_event_loop().call_soon(print)
        loop = asyncio.new_event_loop()
        return lambda: loop.run_until_complete(repeat())

    return start


def _thread():
    thread = threading.Thread(target=int)
    thread.start()
    thread.join()


def _stream():
    chunks = CLIENT.send(httpx.Request("GET", "http://localhost/"), stream=True).iter_raw()
    return _each_time(lambda: next(chunks))()


def _reads():
    random.choices("ab", k=10_000)  # Redaction keeps this many of the latest draws.
    return _each_time(lambda: (time.time(), random.random()))()


async def _cancelled_timer():
    asyncio.get_running_loop().call_later(60, print).cancel()
    await asyncio.sleep(0)


SHAPES = {
    "waits": _each_time(lambda: threading.Event().wait(0)),
    "sleeps": _each_time(lambda: time.sleep(0)),
    "reads": _reads,
    "calls": _each_time(lambda: echo(1)),
    "unread streams": _each_time(unread),
    "one stream": _stream,
    "jobs": _each_time(lambda: POOL.submit(int).result()),
    "threads": _each_time(_thread),
    "callbacks": _each_time(lambda: Future().add_done_callback(print)),
    "tasks": _on_a_loop(lambda: asyncio.create_task(asyncio.sleep(0))),
    "timers": _on_a_loop(lambda: asyncio.sleep(1e-9)),
    "cancelled timers": _on_a_loop(_cancelled_timer),
    "ticks beside a stopped loop": _on_a_loop(lambda: asyncio.sleep(0), True),
}


@replayable
def run(name):
    """What waits to be written comes and goes, so this compares the lowest marks."""
    repeat, marks = SHAPES[name](), []
    for _ in range(6):
        repeat()
        echo(name)  # A call's end writes all that waits.
        gc.collect()
        marks.append(sys.getallocatedblocks())
    return min(marks[-2:]) - min(marks[1:3])


def growth():
    gc.freeze()
    return {name: run(name) for name in SHAPES}
