import asyncio
import os
import random
import sqlite3
import time
from typing import Annotated

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
from langchain.agents.structured_output import ProviderStrategy
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolCallId, ToolException, tool
from langchain_openai import ChatOpenAI
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, tools_condition
from langgraph.store.memory import InMemoryStore
from langgraph.types import CachePolicy, Command, interrupt
from pydantic import BaseModel
from world import PRODUCTION, Shop, case, live, script

import otel_replay

model = ChatOpenAI(model="small", base_url=os.environ["OPENAI_BASE_URL"])


@tool
def weather(city: str) -> str:
    """Look at the sky."""
    time.sleep(random.random() / 100)
    return live(city)


@tool
async def news(topic: str) -> dict:
    """Read the paper."""
    await asyncio.sleep(random.random() / 100)
    return {"headline": live(topic)}


@tool
@otel_replay.tool
def decorated(city: str, runtime: ToolRuntime) -> str:
    """Wears both decorators."""
    return live(city)


class Lookup(BaseTool):
    name: str = "lookup"
    description: str = "A tool as a class."
    handle_tool_error: bool = True

    def _run(self, word: str, config: RunnableConfig) -> str:
        raise ToolException(live(word))


@tool
def broken() -> str:
    """Always fails."""
    raise ConnectionError(live("down"))


@tool
def buy(item: str, runtime: ToolRuntime[Shop]) -> str:
    """Changes the context."""
    time.sleep(random.random() / 100)
    return runtime.context.buy(item)


@tool
def report(name: str, runtime: ToolRuntime) -> str:
    """Streams its progress."""
    for _ in range(3):
        runtime.stream_writer(live(name))
        time.sleep(random.random() / 100)
    return model.invoke("Sum it up.").text


@tool
async def areport(name: str) -> str:
    """Streams its progress."""
    for _ in range(3):
        get_stream_writer()(live(name))
        await asyncio.sleep(random.random() / 100)
    return (await model.ainvoke("Sum it up.")).text


@tool
def confirm(what: str) -> str:
    """Asks twice."""
    return live(f"{interrupt(what)} {interrupt('Sure?')}")


@tool
def delegate(task: str) -> str:
    """A sub-agent."""
    get_stream_writer()(f"Asking about {task}.")
    return expert.invoke(ask({"weather": {"city": task}}))["messages"][-1].text


@tool
def transfer(state: Annotated[dict, InjectedState], call: Annotated[str, InjectedToolCallId]):
    """A handoff."""
    done = ToolMessage(live("transferred"), tool_call_id=call)
    update = {"messages": [*state["messages"], done]}
    return Command(goto="expert", update=update, graph=Command.PARENT)


@tool
def remember(fact: str, runtime: ToolRuntime) -> str:
    """Writes to the store."""
    runtime.store.put(("facts",), fact, {"said": live(fact)})
    return "noted"


TOOLS = [weather, news, decorated, Lookup(), broken, buy, report, areport]
TOOLS += [confirm, delegate, transfer, remember]
CITIES = [("weather", {"city": city}) for city in ("Oslo", "Lima", "Oslo")]
agent = create_agent(model, TOOLS, system_prompt="Be brief.")
expert = create_agent(model, [weather], name="expert")


def ask(*turns):
    return {"messages": [{"role": "user", "content": script(*turns)}]}


def said(state):
    return [message.text for message in state["messages"][1:] if message.text]


def thread(name):
    return {"configurable": {"thread_id": name}}


def think(state):
    return {"messages": [model.bind_tools(TOOLS).invoke(state["messages"])]}


def build(**options):
    graph = StateGraph(MessagesState).add_node(think).add_node(ToolNode(TOOLS))
    graph.add_edge(START, "think").add_edge("tools", "think")
    return graph.add_conditional_edges("think", tools_condition).compile(**options)


@case
def parallel():
    return agent.invoke(ask(CITIES, {"decorated": {"city": "Rome"}}))


@case
async def parallel_async():
    return await agent.ainvoke(ask([*CITIES, ("news", {"topic": "tides"})]))


@case
def graph():
    return build().invoke(ask(CITIES))


@case
def handled_errors():
    return said(agent.invoke(ask({"lookup": {"word": "x"}, "weather": {"town": 1}})))


@case
def raised_error():
    return agent.invoke(ask([("broken", {}), *CITIES]))


@case
async def retries():
    retry = ToolRetryMiddleware(max_retries=2, initial_delay=0.01)
    return said(await create_agent(model, TOOLS, middleware=[retry]).ainvoke(ask({"broken": {}})))


MODES = ["updates", "messages", "custom"]


@case
def streamed():
    calls = [("report", {"name": name}) for name in "ab"]
    return list(agent.stream(ask(calls, {"delegate": {"task": "Kyiv"}}), stream_mode=MODES))


@case
async def streamed_async():
    calls = [("report", {"name": "a"}), *(("areport", {"name": name}) for name in "bc")]
    question = ask([*calls, ("delegate", {"task": "Kyiv"})])
    async for chunk in agent.astream(question, stream_mode=MODES, subgraphs=True):
        yield chunk


@case
async def events():
    stream = agent.astream_events(ask([*CITIES, ("areport", {"name": "a"})]))
    return [(event["event"], event["name"], event["run_id"]) async for event in stream]


class Forecast(BaseModel):
    city: str
    degrees: int


@case
def structured():
    forecaster = create_agent(model, [weather], response_format=ProviderStrategy(Forecast))
    return forecaster.invoke(ask(CITIES))["structured_response"].model_dump()


@case
def handoff():
    team = StateGraph(MessagesState).add_node("front", agent).add_node("expert", expert)
    turns = {"delegate": {"task": "Kyiv"}}, {"transfer": {}}, {"weather": {"city": "Bern"}}
    return team.add_edge(START, "front").compile().invoke(ask(*turns))


@case
def context():
    shop = Shop()
    agent.invoke(ask([("buy", {"item": item}) for item in "abc"]), context=shop)
    return shop.summary()


class Audited(InMemorySaver):
    def put(self, config, checkpoint, metadata, new_versions):
        live("checkpoint")
        return super().put(config, checkpoint, metadata, new_versions)


database = sqlite3.connect("threads.db", check_same_thread=False)
on_disk = build(checkpointer=SqliteSaver(database), store=InMemoryStore())
audited = build(checkpointer=Audited())
# The laptop has another kind of checkpointer.
approving = create_agent(
    model,
    TOOLS,
    middleware=[HumanInTheLoopMiddleware({"weather": True})],
    checkpointer=on_disk.checkpointer if PRODUCTION else InMemorySaver(),
)


@case(given=lambda name: on_disk.invoke(ask({"remember": {"fact": name}}), thread(name)))
def second_turn(name):
    fact = on_disk.store.get(("facts",), name)
    found = on_disk.store.search(("facts",), limit=2)
    on_disk.store.put(("seen",), name, {"at": time.time()})
    state = on_disk.invoke(ask(CITIES), thread(name))
    history = list(on_disk.get_state_history(thread(name), limit=2))
    return [said(state), fact.value, len(found), history[0].config]


@case(given=lambda name: audited.invoke(ask({"confirm": {"what": "Send?"}}), thread(name)))
def resumed(name):
    again = audited.invoke(Command(resume="yes"), thread(name))
    return [again["__interrupt__"], said(audited.invoke(Command(resume="sure"), thread(name)))]


def double_check(state):
    return {"messages": [f"{confirm.invoke('Send?')}, {interrupt('Anything else?')}"]}


checking = StateGraph(MessagesState).add_node(double_check).add_edge(START, "double_check")
checking = checking.compile(checkpointer=InMemorySaver())


@case(given=lambda name: checking.invoke(ask(), thread(name)))
def interrupted_after_a_tool(name):
    for answer in ("one", "two", "three"):
        state = checking.invoke(Command(resume=answer), thread(name))
    return said(state)


@case(given=lambda name: None)
def approved(name):
    [asked] = approving.invoke(ask(CITIES[:1]), thread(name))["__interrupt__"]
    answer = {asked.id: {"decisions": [{"type": "approve"}]}}
    return approving.invoke(Command(resume=answer), thread(name))


BRANCHES = [f"branch{number}" for number in range(6)]
fan = StateGraph(MessagesState).add_node("split", lambda _: {}).add_edge(START, "split")
for branch in BRANCHES:
    fan.add_node(branch, lambda _, branch=branch: {"messages": [branch]}).add_edge("split", branch)
    fan.add_node(f"after_{branch}", lambda _: {}).add_edge(["split", branch], f"after_{branch}")
fan = fan.compile(checkpointer=InMemorySaver())


@case(given=lambda name: None)
def fanned_out(name):
    return said(fan.invoke(ask(), thread(name)))


def back_in_time(name):
    past = list(on_disk.get_state_history(thread(name)))[-2].config["configurable"]
    return {"configurable": {"thread_id": name, "checkpoint_id": past["checkpoint_id"]}}


@case(given=lambda name: on_disk.invoke(ask(CITIES[:1]), thread(name)))
def time_travel(name):
    config = back_in_time(name)
    return [said(on_disk.invoke(None, config)), on_disk.get_state(config).next]


@case(given=lambda name: fan.ainvoke(ask(), thread(name)))
async def time_travel_async(name):
    states = [state async for state in fan.aget_state_history(thread(name))]
    return said(await fan.ainvoke(None, states[-2].config))


async def async_turn(name):
    async with AsyncSqliteSaver.from_conn_string(f"{name}.db") as saver:
        chat = create_agent(model, TOOLS, checkpointer=saver)
        state = await chat.ainvoke(ask({"news": {"topic": "tides"}}), thread(name))
        return [said(state), len([_ async for _ in chat.aget_state_history(thread(name))])]


@case(given=async_turn)
async def second_turn_async(name):
    return await async_turn(name)


cached_graph = StateGraph(MessagesState).add_node(
    think, cache_policy=CachePolicy(key_func=lambda _: "key")
)
cached_graph = cached_graph.add_edge(START, "think").compile(cache=InMemoryCache())


@case
def cached():
    return said(cached_graph.invoke(ask()))
