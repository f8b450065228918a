"""A fixed number of callers, each asking again as soon as it has its answer."""

import asyncio
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from benchmarks.load.database import CUSTOMERS
from benchmarks.load.model import message, read_message
from benchmarks.text import passages


@dataclass
class Traffic:
    answers: list[dict[str, Any]] = field(default_factory=list)
    latencies: list[float] = field(default_factory=list)
    seconds: float = 0.0


def drive(port: int, runs: int, in_flight: int, progress: Callable[[int], object]) -> Traffic:
    traffic, numbers = Traffic(), iter(range(runs))

    async def caller() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for number in numbers:
            asked = {
                "customer": number % CUSTOMERS,
                "question": passages()[number % len(passages())],
            }
            start = time.perf_counter()
            writer.write(message("POST /ask HTTP/1.1\r\nHost: 127.0.0.1", asked))
            head, body = await read_message(reader)
            assert head.startswith(b"HTTP/1.1 200"), f"the agent failed: {body!r}"
            traffic.latencies.append(time.perf_counter() - start)
            traffic.answers.append(json.loads(body))
            progress(len(traffic.answers))
        writer.close()

    async def callers() -> None:
        await asyncio.gather(*(caller() for _ in range(in_flight)))

    start = time.perf_counter()
    asyncio.run(callers())
    traffic.seconds = time.perf_counter() - start
    return traffic
