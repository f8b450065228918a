from anthropic import Anthropic, AsyncAnthropic, beta_async_tool, beta_tool
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool
from anthropic.types.beta import BetaMemoryTool20250818ViewCommand
from shop.world import STYLE, effect

from otel_replay import replayable

client, async_client = Anthropic(), AsyncAnthropic()
SETTINGS = {"model": "claude-test", "max_tokens": 1024, "system": STYLE}


@beta_tool
def track(order: str, express: bool = False) -> str:
    """Say where an order is."""
    return effect(f"tracked {order}")


@beta_tool
def refund(order: str, cents: int) -> str:
    """Refund an order."""
    raise LookupError(effect(f"no payment of {cents} for {order}"))


@beta_async_tool
async def notify(text: str) -> str:
    """Write to the customer."""
    return effect(f"sent {text}")


def asked(question):
    return SETTINGS | {"messages": [{"role": "user", "content": question}]}


@replayable
def parallel_tools(question):
    return client.beta.messages.tool_runner(tools=[track, refund], **asked(question)).until_done()


@replayable
async def streamed(question):
    runner = async_client.beta.messages.tool_runner(tools=[notify], stream=True, **asked(question))
    return [await stream.get_final_message() async for stream in runner]


@replayable
def memory(question):
    tools = [BetaLocalFilesystemMemoryTool(base_path="./memory"), track]
    return list(client.beta.messages.tool_runner(tools=tools, **asked(question)))


@replayable
def memory_read_by_the_application(question):
    notes = BetaLocalFilesystemMemoryTool(base_path="./notes")
    client.beta.messages.tool_runner(tools=[notes, track], **asked(question)).until_done()
    view = BetaMemoryTool20250818ViewCommand(command="view", path="/memories")
    return notes.execute(view), notes.clear_all_memory(), notes.view(view)
