"""Calls that overtake others, and inputs that a tool has only in part or by accident."""

import asyncio
import os
import secrets
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from otel_replay import replayable, tool

CHANGED = "CHANGED" in os.environ
ORDER = ["delete", "backup"] if CHANGED else ["backup", "delete"]
SETTINGS = dict(os.environ)
BOOT = time.time()


@tool
async def do(what):
    await asyncio.sleep(0.01)


@tool
def do_now(what):
    time.sleep(0.01)


class Box:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    @tool
    def go(self):
        return "ok"


@replayable
async def gathered():
    if CHANGED:
        await asyncio.gather(do("delete"), do("backup"))
    else:
        await do("backup")
        await do("delete")


@replayable
async def gathered_in_a_task():
    await asyncio.create_task(gathered.__wrapped__())


@replayable
async def await_moved():
    task = asyncio.create_task(do("backup"))
    if not CHANGED:
        await task
    await do("delete")
    await task


@replayable
def join_moved():
    (thread := threading.Thread(target=do_now, args=["backup"])).start()
    if not CHANGED:
        thread.join()
    do_now("delete")
    if CHANGED:
        thread.join()


@replayable
async def limited():
    limit = asyncio.Semaphore(2)

    async def work(number):
        async with limit:
            await do(number)
            await do(-number)

    await asyncio.gather(*map(work, range(1, 6)))


@replayable
async def swapped_tasks():
    for what in ORDER:
        await asyncio.create_task(do(what))


@replayable
async def swapped_threads():
    for what in ORDER:
        await asyncio.to_thread(do_now, what)


@replayable
def swapped_jobs():
    with ThreadPoolExecutor(2) as pool:
        for what in ORDER:
            pool.submit(do_now, what).result()


@replayable
def uses_sqlite():
    connection = sqlite3.connect("own.db")
    connection.execute("select 1")
    connection.close()


@replayable
def lambda_given():
    do_now([lambda: CHANGED])


@replayable
def lambda_held():
    Box(keep=lambda: CHANGED).go()


@replayable
def incidental():
    Box(
        pid=os.getpid(),
        started=BOOT,
        nonce=secrets.token_hex(8),
        timeout=int(SETTINGS.get("APP_TIMEOUT", "10")),
        debug="APP_DEBUG" in SETTINGS,
    ).go()


@replayable
def equal_to_a_setting_by_chance():
    Box(amount=31 if CHANGED else 30).go()
