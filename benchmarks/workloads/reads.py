"""Clock and random reads, in a loop."""

import gc
import random
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.contenders import active

contender = active()
READS = {
    "time.time()": lambda: time.time(),
    "time.monotonic()": lambda: time.monotonic(),
    "datetime.now()": lambda: datetime.now(),
    "datetime.now(UTC)": lambda: datetime.now(UTC),
    "random.random()": lambda: random.random(),
    "random.randint(1, 6)": lambda: random.randint(1, 6),
    "uuid.uuid4()": lambda: uuid.uuid4(),
    "nothing": lambda: None,
}


@contender.tool
def step() -> None:
    pass


def _repeat(name: str, count: int, between_tools: bool) -> None:
    read = READS[name]
    for _ in range(count):
        read()
        if between_tools:
            step()


_in_run = contender.entry(_repeat)


def names() -> list[str]:
    return list(READS)


def per_read(name: str, count: int, inside: bool, between_tools: bool = False) -> float:
    """Microseconds for each turn of the loop, writing and export included."""
    repeat = _in_run if inside else _repeat
    gc.collect()
    gc.freeze()
    start = time.process_time()
    contender.record(Path(), lambda: repeat(name, count, between_tools))
    return (time.process_time() - start) / count * 1e6
