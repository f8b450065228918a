"""A model's answer in many small chunks. It is read with httpx, as an SDK's parsing is noisy."""

import asyncio
import gc
import time
from pathlib import Path
from typing import Any

import httpx

from benchmarks.contenders import active

contender = active()
client = httpx.Client(base_url=contender.url)
async_client = httpx.AsyncClient(base_url=contender.url)
loop = asyncio.new_event_loop()


def _request(chunks: int, acknowledges: bool) -> dict[str, Any]:
    body = {
        "model": "stand-in",
        "messages": [{"role": "user", "content": "Tell me about Python."}],
        "stream": True,
        "max_tokens": chunks - 1,  # The last is [DONE].
        "user": "acknowledges" if acknowledges else "reads",
    }
    return {"method": "POST", "url": "/v1/chat/completions", "json": body}


@contender.entry
def read(chunks: int, acknowledges: bool) -> int:
    events = 0
    with client.stream(**_request(chunks, acknowledges)) as response:
        for chunk in response.iter_bytes():
            events += chunk.count(b"\n")
            if acknowledges:
                client.get("/ack")
    return events // 2


@contender.entry
async def aread(chunks: int, acknowledges: bool) -> int:
    events = 0
    async with async_client.stream(**_request(chunks, acknowledges)) as response:
        async for chunk in response.aiter_bytes():
            events += chunk.count(b"\n")
            if acknowledges:
                await async_client.get("/ack")
    return events // 2


def record(shape: str, chunks: int, acknowledges: bool = False) -> dict[str, float]:
    def run() -> int:
        if shape == "sync":
            return read(chunks, acknowledges)
        return loop.run_until_complete(aread(chunks, acknowledges))

    gc.collect()
    gc.freeze()
    start = time.process_time()
    events = contender.record(Path(), run)
    return {"cpu": time.process_time() - start, "events": events}
