"""It runs in the corpus's environment for LlamaIndex."""

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI

from tests.patch.scenarios.world import act


def look_up() -> str:
    """Look something up."""
    return act("looked up")


async def use_llama_index():
    return str(await FunctionAgent(llm=OpenAI(model="gpt-4o"), tools=[look_up]).run("Hi"))


use_workflows = use_llama_index
