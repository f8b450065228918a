"""AutoGen has no telemetry of its own."""

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat, Swarm
from autogen_agentchat.tools import AgentTool
from autogen_agentchat.ui import Console
from autogen_core.memory import ListMemory, MemoryContent
from autogen_ext.cache_store.diskcache import DiskCacheStore
from autogen_ext.code_executors.local import LocalCommandLineCodeExecutor
from autogen_ext.models.cache import ChatCompletionCache
from autogen_ext.models.openai import OpenAIChatCompletionClient
from autogen_ext.tools.code_execution import PythonCodeExecutionTool
from diskcache import Cache
from shop.world import STYLE, effect

from otel_replay import replayable

client = OpenAIChatCompletionClient(model="gpt-4o")


def track(order: str) -> str:
    """Say where an order is."""
    return effect(f"tracked {order}")


async def refund(order: str, cents: int) -> str:
    """Refund an order."""
    raise LookupError(effect(f"no payment of {cents} for {order}"))


@replayable
async def parallel_tools(question):
    writer = AssistantAgent("writer", client, description="Writes letters.")
    python = PythonCodeExecutionTool(LocalCommandLineCodeExecutor(work_dir="coding"))
    agent = AssistantAgent(
        "clerk",
        client,
        tools=[track, refund, python, AgentTool(writer)],
        system_message=STYLE,
        max_tool_iterations=3,
        model_client_stream=True,
    )
    return await Console(agent.run_stream(task=question))


@replayable
async def swarm(question):
    desk = AssistantAgent("desk", client, tools=[track], handoffs=["refunds"], system_message=STYLE)
    refunds = AssistantAgent("refunds", client, tools=[refund], reflect_on_tool_use=True)
    team = Swarm([desk, refunds], termination_condition=TextMentionTermination("The answer"))
    return await team.run(task=question)


notes = ListMemory()
cached = ChatCompletionCache(client, DiskCacheStore(Cache("model-cache")))


@replayable
async def memory(question):
    await AssistantAgent("greeter", cached).run(task="Say hello.")
    agent = AssistantAgent("clerk", client, tools=[track], memory=[notes], system_message=STYLE)
    result = await agent.run(task=question)
    await notes.add(MemoryContent(content=result.messages[-1].to_text(), mime_type="text/plain"))
    return result


staff = [
    AssistantAgent("clerk", client, tools=[track], system_message=STYLE),
    AssistantAgent("critic", client, system_message=f"Find faults. {STYLE}"),
    AssistantAgent("editor", client),
]
standing_team = RoundRobinGroupChat(staff, max_turns=2)


@replayable
async def team_with_history(question):
    return await standing_team.run(task=question)
