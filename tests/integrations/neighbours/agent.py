"""An application that uses what its neighbours patch. `neighbour.py` sets one of them up."""

import asyncio
import http.client
import os
import queue
import random
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from operator import attrgetter
from urllib.parse import urlsplit
from urllib.request import urlopen

import neighbour
import requests

from otel_replay import replayable, tool

SERVER = os.environ["SERVER"]


@tool
def double(number):
    time.sleep(0.001)
    return number * 2


@tool
def shell(word):
    command = [sys.executable, "-Sc", f"print({word!r})"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@tool
def status_of(path):
    connection = http.client.HTTPConnection(urlsplit(SERVER).netloc)
    connection.request("GET", path)
    with closing(connection):
        return connection.getresponse().status


def in_sequence():
    """What is the same each time, and what never is."""
    with urlopen(f"{SERVER}/low") as low:
        answers = [low.read().decode(), requests.get(f"{SERVER}/high", timeout=30).text]
    time.sleep(0.001)
    with threading.Lock():
        steady = [low.status, status_of("/"), double(2), shell("hello"), neighbour.use()]
    reads = [time.time(), time.monotonic(), str(datetime.now()), random.random(), str(uuid.uuid4())]
    return steady, [answers, reads]


def in_threads():
    done = queue.Queue()
    thread = threading.Thread(target=lambda: done.put((double(1), neighbour.use())))
    thread.start()
    thread.join()
    with ThreadPoolExecutor(2) as pool:
        return [done.get(timeout=30), list(pool.map(double, range(4)))], time.time()


def in_tasks():
    async def job(number):
        await asyncio.sleep(0.001 * number)
        return await asyncio.to_thread(double, number), neighbour.use()

    async def main():
        neighbour.on_loop()
        return await asyncio.wait_for(asyncio.gather(job(1), job(2)), 30)

    return asyncio.run(main()), time.time()


def work(name):
    return attrgetter(name)(sys.modules[__name__])()


@replayable
def run(name):
    return work(name)
