"""It runs in the corpus's environment for Microsoft Agent Framework."""

from agent_framework import Agent, FunctionInvocationContext, SessionStore
from agent_framework.openai import OpenAIChatCompletionClient

from tests.patch.scenarios.world import act


def spare() -> None:
    """Do nothing."""


def look_up(context: FunctionInvocationContext) -> str:
    """Look something up."""
    context.add_tools([spare])
    context.remove_tools("spare")
    return act("looked up")


async def use_agent_framework():
    agent = Agent(OpenAIChatCompletionClient(model="gpt-4o"), tools=[look_up])
    session = agent.create_session()
    await SessionStore().set("ann", session)
    return (await agent.run("Hi", session=session)).text
