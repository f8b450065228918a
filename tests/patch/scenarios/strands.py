"""It runs in the corpus's environment for Strands."""

import tempfile

import strands.multiagent  # noqa: F401
from strands import Agent, tool
from strands.models.openai import OpenAIModel
from strands.session import FileSessionManager
from strands.storage import InMemoryStorage

from tests.patch.scenarios.world import act


@tool
def look_up() -> str:
    """Look something up."""
    return act("looked up")


async def use_strands():
    await (storage := InMemoryStorage()).write("note", b"a note")
    with tempfile.TemporaryDirectory() as folder:
        sessions = FileSessionManager("ann", storage_dir=folder)
        agent = Agent(OpenAIModel(model_id="gpt-4o"), tools=[look_up], session_manager=sessions)
        return str(await agent.invoke_async("Hi")), await storage.read("note")
