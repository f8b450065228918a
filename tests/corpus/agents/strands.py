from shop.world import STYLE, effect
from strands import Agent, ToolContext, tool
from strands.models.openai import OpenAIModel
from strands.multiagent import GraphBuilder
from strands.session import FileSessionManager, SnapshotSessionManager
from strands.storage import LocalFileStorage
from strands_tools import current_time, file_write

from otel_replay import replayable

model = OpenAIModel(model_id="gpt-4o")


@tool(context=True)
def track(order: str, tool_context: ToolContext) -> str:
    """Say where an order is."""
    seen = tool_context.agent.state.get("seen") or []
    tool_context.agent.state.set("seen", [*seen, effect(f"tracked {order}")])
    return "On its way."


@tool
async def pack(order: str):
    """Pack an order, box by box."""
    yield "first box"
    yield effect(f"packed {order}")


@tool
def refund(order: str) -> str:
    """Refund an order."""
    raise LookupError(effect(f"no payment for {order}"))


@tool(context=True)
def cancel(order: str, tool_context: ToolContext) -> str:
    """Cancel an order, if a person agrees."""
    return effect(f"{tool_context.interrupt('approval', reason=order)} to cancelling")


@replayable
def parallel_tools(question):
    writer = Agent(model, name="writer", description="Writes letters.")
    tools = [track, pack, refund, current_time, file_write, writer.as_tool()]
    agent = Agent(model, tools=tools, system_prompt=STYLE)
    return agent(question), agent.state.get()


@replayable
async def graph(question):
    builder = GraphBuilder()
    builder.add_node(Agent(model, tools=[track], system_prompt=STYLE), "clerk")
    for name in ("critic", "poet"):
        builder.add_node(Agent(model, system_prompt=f"You are a {name}."), name)
        builder.add_edge("clerk", name)
    return await builder.build().invoke_async(question)


@replayable
def approval(question):
    sessions = SnapshotSessionManager("ann", storage=LocalFileStorage("snapshots"))
    agent = Agent(model, tools=[cancel], session_manager=sessions)
    [asked] = agent(f"{question} {STYLE}").interrupts
    return agent([{"interruptResponse": {"interruptId": asked.id, "response": "yes"}}])


standing = Agent(
    model,
    tools=[track],
    system_prompt=STYLE,
    session_manager=FileSessionManager("ann", storage_dir="sessions"),
)


@replayable
def memory(question):
    return standing(question), standing.state.get("seen")
