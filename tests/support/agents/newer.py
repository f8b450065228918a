"""What Python 3.14 and 3.15 brought, used as an application would use it."""
# ruff: noqa: F821, I001

import asyncio
import atexit
import os
import random
import shutil
import uuid
from compression import zstd
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from otel_replay import replayable, tool

if TYPE_CHECKING:
    from decimal import Decimal

HERE = Path("files")
if "REMOVE" in os.environ:
    atexit.register(shutil.rmtree, HERE)


@tool
def price(item: Item, tax: Decimal | None = None) -> Item:
    return Item(item.name, os.urandom(4).hex())


@dataclass
class Item:
    name: str
    code: str = ""
    cost: Decimal | None = None


class Shop:
    @tool
    def twin(self, other: Shop | None = None) -> Decimal:
        return os.urandom(4).hex()


@replayable
def _order(name: Name) -> Decimal:
    return price(Item(name)), Shop().twin()


Name = str
CASES = {"names_that_are_defined_later": (_order, lambda: _order("tea"))}


@replayable
def ids():
    return uuid.uuid6(), uuid.uuid7(), uuid.uuid8(), random.binomialvariate(1000, 0.5)


@replayable
def path_info():
    return (HERE / "menu.txt").info.is_file(), [each.info.is_dir() for each in HERE.iterdir()]


@replayable
def path_copy():
    return (HERE / "menu.txt").copy(HERE / "copy.txt").read_text()


@replayable
def path_move():
    return (HERE / "copy.txt").move(HERE / "moved.txt").read_text()


@replayable
def compressed():
    with zstd.open(HERE / "menu.zst", "wt") as file:
        file.write((HERE / "menu.txt").read_text())
    return (HERE / "menu.zst").stat().st_size


@replayable
def read_into():
    buffer, descriptor = bytearray(8), os.open(HERE / "menu.txt", os.O_RDONLY)
    os.readinto(descriptor, buffer)
    os.close(descriptor)
    return buffer


@tool
async def wait(seconds):
    await asyncio.sleep(seconds)
    return os.urandom(4).hex()


@replayable
async def eager_tasks():
    tasks = [asyncio.create_task(wait(random.random() / 50), eager_start=True) for _ in range(3)]
    return [await task async for task in asyncio.as_completed(tasks)]


@tool
def rates(known):
    return frozendict(known, usd=os.urandom(4).hex(), password="open-sesame-7")


@replayable
def frozen():
    found = rates(frozendict(eur=1))
    return type(found).__name__, found["eur"], found["usd"]


@replayable
async def cancelled_group():
    async with asyncio.TaskGroup() as group:
        slow = group.create_task(wait(60))
        first = await wait(0)
        group.cancel()
    return first, slow.cancelled()
