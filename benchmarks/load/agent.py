"""The agent under load.

Its result depends on the model, the clock, an id, a race of tools and, if it has one, its database.
"""

import asyncio
import random
import uuid
from datetime import UTC, datetime
from functools import partial
from typing import Any

import asyncpg
import httpx

from benchmarks.contenders import active

_CUSTOMER = "SELECT name, email, plan, since FROM customers WHERE id = $1"
_STORE = "INSERT INTO answers (ticket, customer_id, body) VALUES ($1, $2, $3) RETURNING id"

contender = active()


@contender.tool
async def look_up(source: str, query: str) -> dict[str, Any]:
    await asyncio.sleep(random.uniform(0.005, 0.05))
    return {"source": source, "hits": random.randrange(1000), "score": random.random()}


@partial(contender.entry, skip=["client", "pool"])
async def answer(
    client: httpx.AsyncClient, pool: asyncpg.Pool | None, customer: int, question: str
) -> dict[str, Any]:
    ticket = str(uuid.uuid4())
    messages = [
        {"role": "system", "content": f"Ticket {ticket}, opened {datetime.now(UTC):%F %T.%f}."},
        {"role": "user", "content": question},
    ]
    if pool:
        row = await pool.fetchrow(_CUSTOMER, customer)
        messages[0]["content"] += " {name} is on the {plan} plan since {since:%F}.".format_map(row)
    order, answers = [], []
    for sources in (("docs", "tickets", "forum"), ("code", "changes"), ()):
        request = {"model": "stand-in", "messages": messages}
        response = await client.post(f"{contender.url}/v1/chat/completions", json=request)
        completion = response.json()
        answers.append(completion["id"])
        reply = completion["choices"][0]["message"]
        messages.append(reply)
        for done in asyncio.as_completed([look_up(s, completion["id"]) for s in sources]):
            found = await done
            order.append(found["source"])
            messages.append({"role": "tool", "content": str(found)})
    stored = pool and await pool.fetchval(_STORE, ticket, customer, reply["content"])
    # No model text: redaction changes a few passages, and a true result must compare as equal.
    return {"ticket": ticket, "order": order, "answers": answers, "found": found, "stored": stored}
