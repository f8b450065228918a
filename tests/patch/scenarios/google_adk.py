"""It runs in the corpus's environment for Google ADK."""

from google.adk.agents import Agent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools import ToolContext
from google.genai import types

from tests.patch.scenarios.world import act


class Scripted(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        calls = [types.Part.from_function_call(name=name, args={}) for name in ("look_up", "count")]
        parts = calls if len(llm_request.contents) == 1 else [types.Part(text="Done.")]
        yield LlmResponse(content=types.ModelContent(parts))


async def look_up(tool_context: ToolContext) -> str:
    """Look something up."""
    tool_context.state.setdefault("seen", [])
    tool_context.state["seen"].append(await tool_context.list_artifacts())
    await tool_context.search_memory("anything")
    return act("looked up")


async def count():
    """Count."""
    yield act("counted")


async def use_google_adk():
    agent = Agent(name="helper", model=Scripted(model="scripted"), tools=[look_up, count])
    events = await InMemoryRunner(agent).run_debug("Hi", quiet=True)
    return events[-1].content.parts[0].text
