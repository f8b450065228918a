"""It runs in the corpus's environment for Microsoft Agent Framework."""

from agent_framework import Agent, SessionStore
from agent_framework.openai import OpenAIChatCompletionClient

from tests.patch.scenarios.world import act


def look_up() -> str:
    """Look something up."""
    return act("looked up")


async def use_agent_framework():
    agent = Agent(OpenAIChatCompletionClient(model="gpt-4o"), tools=[look_up])
    session = agent.create_session()
    await SessionStore().set("ann", session)
    return (await agent.run("Hi", session=session)).text
