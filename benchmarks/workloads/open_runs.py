"""Runs that talk for a while and then stay open."""

import asyncio
import gc
from pathlib import Path

import httpx

from benchmarks.contenders import active
from benchmarks.text import passages
from benchmarks.worker import resident

contender = active()
client = httpx.AsyncClient(base_url=contender.url)
waiting: asyncio.Queue[int] = asyncio.Queue()


@contender.entry
async def converse(steps: int) -> None:
    messages = []
    for question in passages()[: 2 * steps : 2]:
        messages.append({"role": "user", "content": question})
        request = {"model": "stand-in", "messages": messages}
        response = await client.post("/v1/chat/completions", json=request)
        messages.append(response.json()["choices"][0]["message"])
    waiting.put_nowait(len(response.request.content))
    del response
    await asyncio.Event().wait()


def hold(steps: int, count: int) -> dict[str, float]:
    """The resident bytes that each further open run takes, and the size of its last request."""
    runs = []

    async def open_more(more: int) -> int:
        for _ in range(more):
            runs.append(asyncio.create_task(converse(steps)))
            request = await waiting.get()
            contender.record(Path(), gc.collect)  # Spans in the queue are not the run's.
        return request

    loop = asyncio.new_event_loop()
    gc.freeze()
    loop.run_until_complete(open_more(5))
    before = resident()
    request = loop.run_until_complete(open_more(count))
    return {"held": (resident() - before) / count, "request": request}
