"""A service whose tools return megabytes, and what that does to its event loop and its spans."""

import asyncio
import functools
import json
import random
import sqlite3
import time
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import httpx
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

from benchmarks import text
from otel_replay import ReplaySpanProcessor, replayable, tool

_CITIES = ("Oslo", "Lima", "Accra", "Pune", "Kyoto", "Porto", "Quito", "Perth")
_PIECE = 65_536


class Exporter(SpanExporter):
    """Takes its time, and keeps only what tells whether anything was lost."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.own = 0
        self.parts: set[tuple[str, ...]] = set()
        self.runs: list[dict[str, Any]] = []

    def export(self, spans: Any) -> SpanExportResult:
        time.sleep(self._seconds)
        for span in spans:
            self.own += span.instrumentation_scope.name == "application"
            if label := span.attributes.get("otel_replay.part"):
                self.parts.add(tuple(label.split(":")[1:3]))
            if "otel_replay.manifest" in span.attributes:
                self.runs.append(dict(span.attributes))
        return SpanExportResult.SUCCESS

    def is_whole(self, run: dict[str, Any]) -> bool:
        _, name, count = run["otel_replay.manifest"].split(":")
        has_all = all((name, str(part)) in self.parts for part in range(int(count)))
        return has_all and run["otel_replay.replayable"]


_provider = TracerProvider(shutdown_on_exit=False)
_exporters: list[Exporter] = []
_held: dict[str, Any] = {}


def start(seconds_an_export: float, max_bytes: int | None = None) -> None:
    _exporters.append(Exporter(seconds_an_export))
    _provider.add_span_processor(BatchSpanProcessor(_exporters[0]))
    _provider.add_span_processor(ReplaySpanProcessor(max_bytes=max_bytes))
    trace.set_tracer_provider(_provider)


def _row(at: int, chance: random.Random) -> dict[str, Any]:
    return {
        "id": at,
        "name": f"Customer {chance.randrange(10**6)}",
        "email": f"user{chance.randrange(10**8)}@example.com",
        "city": chance.choice(_CITIES),
        "total": chance.randrange(10**5) / 100,
        "paid": chance.random() < 0.5,
        "reference": f"{chance.getrandbits(48):012x}",
    }


def _typed_row(at: int, chance: random.Random) -> dict[str, Any]:
    created = datetime(2025, 1, 1) + timedelta(seconds=chance.randrange(10**7))
    return _row(at, chance) | {"created": created, "total": Decimal(chance.randrange(10**5)) / 100}


def _rows(size: float, row: Any = _row) -> list[dict[str, Any]]:
    chance = random.Random(0)
    each = len(json.dumps(row(10_000, chance), default=str)) + 2
    return [row(at, chance) for at in range(int(size / each))]


def _prose(size: float) -> str:
    passages = random.Random(0).choices(text.passages(), k=int(size / text.PASSAGE))
    return "\n".join(passages)


@tool
async def query() -> Any:
    await asyncio.sleep(0.002)
    return _held["value"]


async def _select() -> Any:
    return _held["database"].execute("SELECT * FROM orders").fetchall()


async def _download() -> Any:
    async def pieces() -> Any:
        for at in range(0, len(body := _held["body"]), _PIECE):
            await asyncio.sleep(0)  # As a socket would.
            yield body[at : at + _PIECE]

    headers = {"content-type": "application/json"}
    transport = httpx.MockTransport(
        lambda _: httpx.Response(200, headers=headers, content=pieces())
    )
    async with httpx.AsyncClient(transport=transport) as client:
        return (await client.get("http://localhost/orders")).content


_SHAPES: dict[str, tuple[Any, Any]] = {
    "rows": (_rows, query),
    "rows with dates and decimals": (functools.partial(_rows, row=_typed_row), query),
    "one text": (_prose, query),
    "SQL result": (_rows, _select),
    "HTTP body": (_rows, _download),
}


@replayable
async def agent(shape: str) -> int:
    return len(await _SHAPES[shape][1]())


async def _longest_hold(work: Any) -> float:
    """The longest wait of a ticking task, until all spans have been exported."""
    task = asyncio.ensure_future(work)
    task.add_done_callback(lambda _: flushes.append(loop.run_in_executor(None, flush)))
    loop, flush, flushes = asyncio.get_running_loop(), _provider.force_flush, []
    longest, last = 0.0, time.perf_counter()
    while not (flushes and flushes[0].done()):
        await asyncio.sleep(0)
        longest, last = max(longest, (now := time.perf_counter()) - last), now
    task.result()
    return longest


def hold(shape: str, size: float, rounds: int) -> dict[str, Any]:
    """The best round of each, in seconds."""
    _held.clear()
    make, fetch = _SHAPES[shape]
    value = _held["value"] = make(size)
    if fetch is _download:
        _held["body"] = json.dumps(value).encode()
    if fetch is _select:
        database = _held["database"] = sqlite3.connect(":memory:")
        database.execute(f"CREATE TABLE orders ({', '.join(value[0])})")
        rows = [tuple(row.values()) for row in value]
        database.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    dumps, plain, ours = [], [], []
    for _ in range(rounds):
        started = time.perf_counter()
        json.dumps(value, default=str)
        dumps.append(time.perf_counter() - started)
        plain.append(asyncio.run(_longest_hold(fetch())))
        ours.append(asyncio.run(_longest_hold(agent(shape))))
    exporter = _exporters[0]
    tape = "whole" if exporter.is_whole(run := exporter.runs[-1]) else "incomplete"
    tape = run.get("otel_replay.reason", tape)
    return {"dumps": min(dumps), "plain": min(plain), "ours": min(ours), "tape": tape}


def burst(runs: int, size: int) -> dict[str, int]:
    """Each request has ten spans of its own, and a result that does not compress."""
    tracer, chance = trace.get_tracer("application"), random.Random(0)
    _held["value"] = chance.randbytes(size)

    async def request() -> None:
        with tracer.start_as_current_span("request"):
            for step in range(9):
                tracer.start_span("step").end()
                if step == 4:
                    await agent("rows")

    async def all_at_once() -> None:
        await asyncio.gather(*(request() for _ in range(runs)))

    asyncio.run(all_at_once())
    _provider.force_flush()
    exporter = _exporters[0]
    whole = sum(map(exporter.is_whole, exporter.runs))
    return {"made": 10 * runs, "arrived": exporter.own, "whole": whole, "ours": len(exporter.parts)}
