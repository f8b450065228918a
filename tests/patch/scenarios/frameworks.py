"""Agent frameworks and MCP."""

import os
from typing import TypedDict

import agents
import langsmith
import mcp
import pydantic_ai
from agents.mcp import MCPServerStreamableHttp
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import tool
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import CachePolicy, Command, interrupt
from openai import AsyncOpenAI
from pydantic_ai.conversation_store import InMemoryConversationStore
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.test import TestModel

from tests.patch.scenarios.world import URL, act

MCP = os.environ["MCP_URL"]
agents.set_trace_processors([])


def look_up() -> str:
    """Look something up."""
    return act("looked up")


class Finder(BaseRetriever):
    def _get_relevant_documents(self, query):
        return [act("found")]


async def use_langchain_core():
    own = tool(look_up)
    events = [event["event"] async for event in own.astream_events({})]
    return own.invoke({}), await own.ainvoke({}), events, Finder().invoke("tea")


class State(TypedDict):
    answer: str


def use_langgraph():
    def ask(state):
        answer = interrupt("Sure?")
        get_store().put(("notes",), "last", {"answer": act(answer)})
        return {"answer": get_store().get(("notes",), "last").value["answer"]}

    builder = StateGraph(State).add_node(ask, cache_policy=CachePolicy()).add_edge(START, "ask")
    graph = builder.compile(InMemorySaver(), store=InMemoryStore(), cache=InMemoryCache())
    config = {"configurable": {"thread_id": "1"}}
    graph.invoke({"answer": ""}, config)
    return list(graph.stream(Command(resume="yes"), config, stream_mode=["values", "messages"]))


def use_langsmith():
    client = langsmith.Client(URL, api_key="key", auto_batch_tracing=False, info={})
    return client.create_run("run", {}, "chain"), client.flush()


async def use_mcp():
    async with mcp.Client(MCP) as client:
        return (await client.call_tool("note", {})).content[0].text


async def use_agents():
    async with AsyncOpenAI() as client, MCPServerStreamableHttp({"url": MCP}) as server:
        agent = agents.Agent(
            "helper",
            model=agents.OpenAIResponsesModel("m", client),
            tools=[agents.function_tool(look_up)],
            mcp_servers=[server],
        )
        session = agents.SQLiteSession("one")
        result = await agents.Runner.run(agent, "Hi", session=session)
        return result.final_output, len(await session.get_items())


async def use_pydantic_ai():
    agent = pydantic_ai.Agent(TestModel(), tools=[look_up], toolsets=[MCPToolset(MCP)])
    store, result = InMemoryConversationStore(), await agent.run("Hi", conversation_id="one")
    await store.save(result)
    return result.output, await store.load("one") is not None
