from agent_framework import (
    Agent,
    FileCheckpointStorage,
    FileHistoryProvider,
    FunctionInvocationContext,
    tool,
)
from agent_framework.openai import OpenAIChatClient, OpenAIChatCompletionClient
from agent_framework.orchestrations import ConcurrentBuilder, SequentialBuilder
from shop.world import STYLE, effect

from otel_replay import replayable

client = OpenAIChatCompletionClient(model="gpt-4o")


@tool
def track(order: str, context: FunctionInvocationContext) -> str:
    """Say where an order is."""
    context.session.state.setdefault("seen", []).append(effect(f"tracked {order}"))
    return "On its way."


async def refund(order: str, cents: int) -> str:
    """Refund an order."""
    raise LookupError(effect(f"no payment of {cents} for {order}"))


@replayable
async def parallel_tools(question):
    writer = Agent(client, name="writer", description="Writes letters.")
    agent = Agent(OpenAIChatClient(model="gpt-4o"), STYLE, tools=[track, refund, writer.as_tool()])
    session = agent.create_session()
    stream = agent.run(question, session=session, stream=True)
    async for update in stream:
        print(update.text, end="")
    return await stream.get_final_response(), session.state["seen"]


def cancel(order: str) -> str:
    """Cancel an order."""
    return effect(f"cancelled {order}")


LOCKED = {"clerk": [tool(name="void", description="Void an order.")(cancel), refund]}


def unlock(context: FunctionInvocationContext) -> str:
    """Get the clerk's tools."""
    context.add_tools(LOCKED["clerk"])
    context.remove_tools("unlock")
    return effect("unlocked")


@replayable
async def changing_tools(question):
    return (await Agent(client, STYLE, tools=[unlock]).run(question)).text


def staff():
    return [Agent(client, STYLE, name="clerk", tools=[track]), Agent(client, name="critic")]


@replayable
async def workflow(question):
    checkpoints = FileCheckpointStorage("checkpoints")
    flow = ConcurrentBuilder(participants=staff(), checkpoint_storage=checkpoints).build()
    return await flow.run(question)


pipeline = SequentialBuilder(participants=staff()).build()


@replayable
async def standing_workflow(question):
    return (await pipeline.run(question)).get_outputs()


clerk = Agent(client, STYLE, tools=[track])
chat = clerk.create_session()


@replayable
async def standing_session(question):
    return await clerk.run(question, session=chat), chat.state["seen"]


remembering = Agent(client, STYLE, tools=[track], context_providers=[FileHistoryProvider("chats")])


@replayable
async def memory(question):
    return await remembering.run(question, session=remembering.create_session(session_id="ann"))
