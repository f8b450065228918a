"""It runs in the corpus's environment for AutoGen."""

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core.memory import ListMemory, MemoryContent
from autogen_ext.models.cache import ChatCompletionCache
from autogen_ext.models.openai import OpenAIChatCompletionClient

from tests.patch.scenarios.world import act


def look_up() -> str:
    """Look something up."""
    return act("looked up")


async def use_autogen_core():
    client, memory = ChatCompletionCache(OpenAIChatCompletionClient(model="gpt-4o")), ListMemory()
    await memory.add(MemoryContent(content="a note", mime_type="text/plain"))
    agent = AssistantAgent("helper", client, tools=[look_up], memory=[memory])
    result = await RoundRobinGroupChat([agent], max_turns=1).run(task="Hi")
    await client.close()
    return result.messages[-1].to_text(), len(memory.content)


use_autogen_agentchat = use_autogen_core
