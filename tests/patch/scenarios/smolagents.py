"""It runs in the corpus's environment for smolagents."""

from smolagents import OpenAIModel, ToolCallingAgent, tool

from tests.patch.scenarios.world import act


@tool
def look_up() -> str:
    """Look something up."""
    return act("looked up")


def use_smolagents():
    agent = ToolCallingAgent([look_up], OpenAIModel(model_id="gpt-4o"), verbosity_level=-1)
    agent.run("Hi", reset=False, stream=True).close()
    return look_up(), len(agent.memory.steps)
