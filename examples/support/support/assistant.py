"""The agent: a model that may look up and refund the customer's orders."""

import asyncio
import json
from collections.abc import AsyncIterator
from datetime import UTC, datetime

from openai import AsyncOpenAI, pydantic_function_tool
from pydantic import BaseModel
from sqlalchemy import select

from support.database import Session
from support.models import Customer, Order
from support.settings import settings


class ListOrders(BaseModel):
    """Lists the customer's latest orders."""

    async def run(self, customer: Customer) -> object:
        latest = select(Order).filter_by(customer_id=customer.id).order_by(Order.id.desc()).limit(5)
        async with Session() as session:
            orders = await session.scalars(latest)
            return [{"id": each.id, "item": each.item, "total": each.total} for each in orders]


class Refund(BaseModel):
    """Refunds an order in full."""

    order_id: int

    async def run(self, customer: Customer) -> object:
        async with Session.begin() as session:
            order = await session.get(Order, self.order_id, with_for_update=True)
            if order is None or order.customer_id != customer.id or order.refunded_at:
                return "That order cannot be refunded."
            order.refunded_at = datetime.now(UTC)
            return {"refunded": order.total}


TOOLS = {each.__name__: each for each in (ListOrders, Refund)}


async def answer(model: AsyncOpenAI, customer: Customer, messages: list) -> AsyncIterator[str]:
    tools = [pydantic_function_tool(each) for each in TOOLS.values()]
    for _ in range(5):
        async with model.chat.completions.stream(
            model=settings.model, messages=messages, tools=tools
        ) as stream:
            async for event in stream:
                if event.type == "content.delta":
                    yield event.delta
            reply = (await stream.get_final_completion()).choices[0].message
        if not (calls := reply.tool_calls):
            return
        results = await asyncio.gather(
            *(call.function.parsed_arguments.run(customer) for call in calls)
        )
        messages.append(reply)
        for call, result in zip(calls, results, strict=True):
            content = json.dumps(result, default=str)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": content})
