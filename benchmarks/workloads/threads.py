"""Threaded runs that spend their time waiting, which recording must not draw out."""

import asyncio
import ctypes
import hashlib
import queue
import select
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.contenders import active

contender = active()
_libc = ctypes.CDLL(None)
_BLOCK = bytes(64 * 1024)


@contender.tool
def echo(value: int) -> int:
    return value


@contender.tool
def tokens():
    for number in range(40):
        time.sleep(0.005)
        yield number


def _in_a_pool(job) -> None:
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(job, range(32)))


def _alternate(number: int) -> None:
    for _ in range(5):
        echo(number)
        _libc.usleep(10_000)


async def _to_threads() -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(16))
    await asyncio.gather(*(asyncio.to_thread(_libc.usleep, 50_000) for _ in range(16)))


def _stream_beside_hashing() -> None:
    over = threading.Event()

    def hash_on() -> None:
        while not over.is_set():
            hashlib.sha256(_BLOCK).digest()

    thread = threading.Thread(target=hash_on)
    thread.start()
    list(tokens())
    over.set()
    thread.join()


def _hand_over() -> None:
    there, back = queue.SimpleQueue(), queue.SimpleQueue()

    def answer() -> None:
        for _ in range(20):
            number = there.get()
            _libc.usleep(5000)
            back.put(echo(number))

    thread = threading.Thread(target=answer)
    thread.start()
    for number in range(20):
        there.put(number)
        back.get()
    thread.join()


SHAPES = {
    "32 pool jobs that each block 50 ms in `usleep`": lambda: _in_a_pool(
        lambda _: _libc.usleep(50_000)
    ),
    "32 pool jobs that each block 50 ms in `select`": lambda: _in_a_pool(
        lambda _: select.select([], [], [], 0.05)
    ),
    "32 threads that alternate a tool and a 10 ms C call": lambda: _in_a_pool(_alternate),
    "Sixteen 50 ms `to_thread` calls": lambda: asyncio.run(_to_threads()),
    "40 streamed tokens beside a thread that hashes": _stream_beside_hashing,
    "Two threads that hand over through `SimpleQueue`": _hand_over,
}


@contender.entry
def run(name: str) -> None:
    SHAPES[name]()


@contender.entry
def calls_alone(count: int) -> None:
    for number in range(count):
        echo(number)


def names() -> list[str]:
    return list(SHAPES)


def wall_and_cpu(name: str) -> tuple[float, float]:
    def timed() -> tuple[float, float]:
        wall, cpu = time.perf_counter(), time.process_time()
        run(name)
        return time.perf_counter() - wall, time.process_time() - cpu

    return contender.record(Path(), timed)


def cpu_of_calls(count: int) -> float:
    """What that many tool calls cost in a run with no threads."""

    def timed() -> float:
        start = time.thread_time()
        calls_alone(count)
        return time.thread_time() - start

    return contender.record(Path(), timed)
