import asyncio
import json
import os
import random
import time

import httpx2
from agents import (
    Agent,
    ApplyPatchTool,
    Computer,
    ComputerTool,
    CustomTool,
    FunctionTool,
    LocalShellTool,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    RunContextWrapper,
    Runner,
    RunState,
    ShellTool,
    SQLiteSession,
    function_tool,
)
from agents.memory import SessionABC, SessionSettings
from openai import AsyncOpenAI
from pydantic import BaseModel
from world import Shop, ToLoopback, case, live, script

import otel_replay

client = AsyncOpenAI(base_url=os.environ["OPENAI_BASE_URL"])
model = OpenAIResponsesModel("small", client)


@function_tool
def weather(city: str) -> str:
    time.sleep(random.random() / 100)
    return live(city)


@function_tool
async def news(topic: str) -> dict:
    await asyncio.sleep(random.random() / 100)
    return {"headline": live(topic)}


@function_tool
@otel_replay.tool
def decorated(ctx: RunContextWrapper[Shop], city: str) -> str:
    return live(city)


async def look_up(ctx, arguments):
    return live(json.loads(arguments)["word"])


schema = {"type": "object", "properties": {"word": {"type": "string"}}}
lookup = FunctionTool("lookup", "Made by hand.", schema, look_up)


@function_tool(failure_error_function=lambda ctx, error: f"It failed: {error}")
def broken() -> str:
    raise ConnectionError(live("down"))


@function_tool(failure_error_function=None)
def fatal() -> str:
    raise ConnectionError(live("down"))


@function_tool(timeout=0.05)
async def slow() -> str:
    live("slow")
    await asyncio.sleep(60)


@function_tool
def buy(ctx: RunContextWrapper[Shop], item: str) -> str:
    time.sleep(random.random() / 100)
    return ctx.context.buy(item)


@function_tool
def restock(ctx: RunContextWrapper[Shop]) -> str:
    ctx.context.catalogue.append(live("new"))
    return "done"


@function_tool(needs_approval=True)
def refund(order: str) -> str:
    return live(order)


class Forecast(BaseModel):
    city: str
    degrees: int


expert = Agent("expert", instructions="You know the sky.", model=model, tools=[weather])
TOOLS = [weather, news, decorated, lookup, broken, fatal, slow, buy, restock, refund]
TOOLS.append(expert.as_tool("consult", "Ask the expert."))
agent = Agent("front", instructions="Be brief.", model=model, tools=TOOLS, handoffs=[expert])
CITIES = [("weather", {"city": city}) for city in ("Oslo", "Lima", "Oslo")]


def outputs(result):
    return [item.output for item in result.new_items if item.type == "tool_call_output_item"]


@case
async def parallel():
    more = [("news", {"topic": "tides"}), ("lookup", {"word": "x"})]
    result = await Runner.run(agent, script(CITIES + more, {"decorated": {"city": "Rome"}}))
    return [*outputs(result), result.final_output]


@case
def blocking():
    own = AsyncOpenAI(base_url=os.environ["OPENAI_BASE_URL"])
    chat = agent.clone(model=OpenAIChatCompletionsModel("small", own), handoffs=[])
    return outputs(Runner.run_sync(chat, script(CITIES)))


@case
async def whole_result():
    turns = CITIES, {"transfer_to_expert": {}}
    return await Runner.run(agent, script(*turns), context=Shop())


@case
async def handled_errors():
    return outputs(await Runner.run(agent, script({"broken": {}, "weather": {"a": 1}, "slow": {}})))


@case
async def raised_error():
    await Runner.run(agent, script([("fatal", {}), *CITIES]), context=Shop())


@case
async def too_many_turns():
    await Runner.run(agent, script(CITIES, CITIES), max_turns=1, context=Shop())


@case
async def streamed():
    result = Runner.run_streamed(agent, script(CITIES, {"transfer_to_expert": {}}))
    async for event in result.stream_events():
        yield event
    yield result


@case
async def structured():
    result = await Runner.run(expert.clone(output_type=Forecast), script(CITIES))
    return result.final_output.model_dump()


@case
async def handoff():
    turns = {"consult": {"input": script(CITIES[:1])}}, {"transfer_to_expert": {}}, CITIES[:1]
    result = await Runner.run(agent, script(*turns))
    return [result.last_agent.name, result.final_output, result.context_wrapper.usage.requests]


@case
async def context():
    shop = Shop()
    calls = [("buy", {"item": item}) for item in "abc"]
    await Runner.run(agent, script(calls, {"decorated": {"city": "Rome"}}), context=shop)
    return shop.summary()


@case
async def large_context():
    shop = Shop(catalogue=list(range(20_000)))
    return (await Runner.run(agent, script({"restock": {}}), context=shop)).final_output


@case
async def approved():
    result = await Runner.run(agent, script({"refund": {"order": "o1"}}))
    state = await RunState.from_string(agent, result.to_state().to_string())
    state.approve(*state.get_interruptions())
    return await Runner.run(agent, state)


vendor = AsyncOpenAI(
    base_url="https://api.openai.com/v1",
    http_client=httpx2.AsyncClient(transport=ToLoopback(), trust_env=False),
)


@case
async def vendor_host():
    at_home = expert.clone(model=OpenAIResponsesModel("vendor", vendor))
    return (await Runner.run(at_home, script(CITIES))).final_output


class Editor:
    def create_file(self, operation):
        return live(operation.path)

    update_file = delete_file = create_file


class Screen(Computer):
    environment, dimensions = "browser", (800, 600)

    def screenshot(self):
        return live("picture")

    def click(self, *args):
        live("click")

    double_click = drag = keypress = move = scroll = type = wait = click


@case
async def local_tools():
    tools = [
        ShellTool(executor=lambda request: live(request.data.action.commands[0])),
        LocalShellTool(lambda request: live(request.data.action.command[0])),
        ComputerTool(Screen()),
        ApplyPatchTool(editor=Editor()),
        CustomTool("raw", "Takes free text.", lambda ctx, text: live(text)),
    ]
    local = client.with_options(base_url=f"{os.environ['SERVER']}/local")
    operator = Agent("operator", model=OpenAIResponsesModel("small", local), tools=tools)
    return outputs(await Runner.run(operator, "Go."))


class Duck:
    """A session that inherits from nothing."""

    session_settings = None
    rows = {}  # noqa: RUF012

    def __init__(self, session_id):
        self.session_id = session_id

    async def get_items(self, limit=None):
        live("read")
        return list(self.rows.get(self.session_id, []))

    async def add_items(self, items):
        live("write")
        self.rows.setdefault(self.session_id, []).extend(items)

    async def pop_item(self):
        return self.rows[self.session_id].pop()

    async def clear_session(self):
        self.rows.pop(self.session_id)


class Subclassed(Duck, SessionABC):
    pass


def sqlite(name):
    return SQLiteSession(name, "chats.db", session_settings=SessionSettings(limit=50))


async def turn(session):
    return (await Runner.run(agent, script(CITIES[:1]), session=session)).to_input_list()


@case(given=lambda name: turn(sqlite(name)))
async def second_turn(name):
    session = sqlite(name)
    return [await session.get_items(), await turn(session), await session.pop_item()]


@case(given=lambda name: turn(Subclassed(name)))
async def second_turn_subclass(name):
    return [await Subclassed(name).get_items(), await turn(Subclassed(name))]


@case(given=lambda name: turn(Duck(name)))
async def second_turn_duck(name):
    return await turn(Duck(name))
