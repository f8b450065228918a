"""A run as most are: an id and the time, three model calls, and five tools in two groups."""

import asyncio
import gc
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import openai

from benchmarks.contenders import active
from benchmarks.text import passages

contender = active()
client = openai.AsyncOpenAI(base_url=f"{contender.url}/v1", api_key="stand-in-" + "key")
loop = asyncio.new_event_loop()
questions = passages()[::2]


@contender.tool
async def look_up(source: str, query: str) -> dict[str, Any]:
    await asyncio.sleep(0.001)
    return {"source": source, "query": query, "hits": 12, "score": 0.75}


@contender.entry
async def answer(question: str) -> dict[str, Any]:
    ticket = str(uuid.uuid4())
    messages = [{"role": "system", "content": f"Ticket {ticket}, opened {datetime.now(UTC)}."}]
    for sources in (("docs", "tickets", "forum"), ("code", "changes"), ()):
        asked = [*messages, {"role": "user", "content": question}]
        completion = await client.chat.completions.create(model="stand-in", messages=asked)
        found = await asyncio.gather(*(look_up(source, completion.id) for source in sources))
        messages += [{"role": "user", "content": str(each)} for each in found]
    return {"ticket": ticket, "answer": completion.choices[0].message.content}


def record(runs: int) -> float:
    """The CPU seconds of each run, with its share of the export."""

    def run_all() -> None:
        for question in questions[:runs]:
            loop.run_until_complete(answer(question))

    gc.collect()
    gc.freeze()
    start = time.process_time()
    contender.record(Path(), run_all)
    return (time.process_time() - start) / runs
