import asyncio
import os
import random
import time
from dataclasses import dataclass

from pydantic import BaseModel, TypeAdapter
from pydantic_ai import Agent, DeferredToolRequests, ModelRetry, RunContext, ToolDefinition
from pydantic_ai.conversation_store import InMemoryConversationStore
from pydantic_ai.exceptions import ApprovalRequired
from pydantic_ai.messages import CustomEvent
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
from world import Shop, case, live, script

import otel_replay


def new_model(kind=OpenAIChatModel):
    return kind("small", provider=OpenAIProvider(base_url=os.environ["OPENAI_BASE_URL"]))


class Dictionary(AbstractToolset):
    id = "dictionary"

    async def get_tools(self, ctx):
        validator = TypeAdapter(dict).validator
        definition = ToolDefinition(name="lookup")
        tool = ToolsetTool(
            toolset=self, tool_def=definition, max_retries=1, args_validator=validator
        )
        return {"lookup": tool}

    async def call_tool(self, name, tool_args, ctx, tool):
        return live(tool_args["word"])


model = new_model()
agent = Agent(model, name="front", instructions="Be brief.", toolsets=[Dictionary()], retries=2)
expert = Agent(model, name="expert")


@expert.tool_plain
@agent.tool_plain
def weather(city: str) -> str:
    time.sleep(random.random() / 100)
    return live(city)


@agent.tool_plain
async def news(topic: str) -> dict:
    await asyncio.sleep(random.random() / 100)
    return {"headline": live(topic)}


@agent.tool
@otel_replay.tool
def decorated(ctx: RunContext[Shop], city: str) -> str:
    return live(city)


@agent.tool
def picky(ctx: RunContext[Shop]) -> str:
    if not ctx.retry:
        raise ModelRetry(live("again"))
    return live("fine")


@agent.tool_plain
def broken() -> str:
    raise ConnectionError(live("down"))


@agent.tool_plain(timeout=0.05)
async def slow() -> str:
    live("slow")
    await asyncio.sleep(60)


@agent.tool
def buy(ctx: RunContext[Shop], item: str) -> str:
    time.sleep(random.random() / 100)
    return ctx.deps.buy(item)


@agent.tool
async def delegate(ctx: RunContext[Shop], task: str) -> str:
    return (await expert.run(script({"weather": {"city": task}}), usage=ctx.usage)).output


@dataclass(kw_only=True)
class Progress(CustomEvent):
    text: str


@agent.tool
async def report(ctx: RunContext[Shop], name: str) -> str:
    for _ in range(3):
        await ctx.emit(Progress(text=live(name)))
        await asyncio.sleep(random.random() / 100)
    return "reported"


@agent.tool
def nudge(ctx: RunContext[Shop]) -> str:
    ctx.enqueue(live("Hurry"))
    return "nudged"


@agent.tool
def refund(ctx: RunContext[Shop], order: str) -> str:
    if not ctx.tool_call_approved:
        raise ApprovalRequired({"why": live("large")})
    return live(order)


CITIES = [("weather", {"city": city}) for city in ("Oslo", "Lima", "Oslo")]


def returned(result):
    parts = [part for message in result.all_messages() for part in message.parts]
    return [part.content for part in parts if part.part_kind in ("tool-return", "retry-prompt")]


@case
async def parallel():
    more = [("news", {"topic": "tides"}), ("lookup", {"word": "x"})]
    result = await agent.run(script(CITIES + more, {"decorated": {"city": "Rome"}}))
    return [*returned(result), result.output]


@case
def blocking():
    return returned(agent.run_sync(script(CITIES), model=new_model(OpenAIResponsesModel)))


@case
async def whole_result():
    return await agent.run(script([(*call, "") for call in CITIES]), deps=Shop())


@case
async def retries():
    turns = {"picky": {}, "weather": {"town": 1}, "slow": {}}, {"picky": {}}
    return returned(await agent.run(script(*turns)))


@case
async def raised_error():
    await agent.run(script([("broken", {}), *CITIES]))


@case
async def streamed():
    async with agent.run_stream(script(CITIES)) as stream:
        async for text in stream.stream_text(delta=True, debounce_by=0.002):
            yield text


@case
async def events():
    calls = [*CITIES, *(("report", {"name": name}) for name in "ab")]
    async with agent.run_stream_events(script(calls)) as stream:
        async for event in stream:
            yield event


class Forecast(BaseModel):
    city: str
    degrees: int


@case
async def structured():
    wrong, right = ({"final_result": {"city": "Oslo", "degrees": d}} for d in ("warm", 21))
    result = await agent.run(script(CITIES, wrong, right), output_type=Forecast)
    return result.output.model_dump()


@case
async def delegation():
    result = await agent.run(script([("delegate", {"task": city}) for city in ("Kyiv", "Bern")]))
    return [result.output, result.usage.requests, result.usage.tool_calls]


@case
async def context():
    shop = Shop()
    calls = [("buy", {"item": item}) for item in "abc"]
    await agent.run(script(calls, {"decorated": {"city": "Rome"}}), deps=shop)
    return shop.summary()


@case
async def enqueued():
    return (await agent.run(script({"nudge": {}}))).all_messages()


@case
async def approved():
    kinds = [str, DeferredToolRequests]
    first = await agent.run(script({"refund": {"order": "o1"}}), output_type=kinds)
    answers = first.output.build_results(approve_all=True)
    history = first.all_messages()
    return returned(await agent.run(message_history=history, deferred_tool_results=answers))


class Audited(InMemoryConversationStore):
    async def write_record(self, record, **more):
        live("write")
        await super().write_record(record, **more)


store = Audited()


async def first_turn(name):
    await store.save(await agent.run(script(CITIES[:1]), conversation_id=name))


@case(given=first_turn)
async def second_turn(name):
    result = await agent.run(script(CITIES[:1]), conversation=await store.load(name))
    await store.save(result)
    return returned(result)
