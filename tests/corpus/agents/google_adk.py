import asyncio

from google.adk.agents import Agent, ParallelAgent, SequentialAgent
from google.adk.memory import InMemoryMemoryService
from google.adk.runners import InMemoryRunner, Runner
from google.adk.sessions import DatabaseSessionService
from google.adk.tools import AgentTool, ToolContext, load_memory, preload_memory
from google.genai import types
from shop.world import STYLE, effect

from otel_replay import replayable

MODEL = "gemini-2.5-flash"


def track(order: str, tool_context: ToolContext) -> dict:
    """Say where an order is."""
    tool_context.state["place"] = effect(f"tracked {order}")
    return {"status": "success"}


async def add_to_cart(item: str, tool_context: ToolContext) -> dict:
    """Put an item in the cart."""
    tool_context.state["cart"].append(effect(f"reserved {item}"))
    await tool_context.save_artifact("receipt.txt", types.Part(text=item))
    return {"status": "success"}


async def pack(order: str):
    """Pack an order, box by box."""
    yield {"box": effect(f"packed {order}")}


async def ask(runner, session, question):
    message = types.Content(role="user", parts=[types.Part(text=question)])
    events = runner.run_async(user_id="ann", session_id=session, new_message=message)
    return [event async for event in events]


clerk = Agent(
    name="clerk",
    model=MODEL,
    instruction=STYLE + " The order is at {place?}, and the cart holds {cart}.",
    tools=[track, add_to_cart, pack, AgentTool(Agent(name="writer", model=MODEL))],
)
runner = InMemoryRunner(clerk, app_name="shop")


@replayable
async def parallel_tools(question):
    sessions, who = runner.session_service, {"app_name": "shop", "user_id": "ann"}
    session = await sessions.create_session(**who, state={"cart": []})
    events = await ask(runner, session.id, question)
    return events, await sessions.get_session(**who, session_id=session.id)


refunds = Agent(name="refunds", model=MODEL, description="Refunds.", output_key="refund")
research = ParallelAgent(
    name="research",
    sub_agents=[
        Agent(name="tracker", model=MODEL, instruction=STYLE, tools=[track], output_key="track"),
        Agent(name="poet", model=MODEL, output_key="poem"),
    ],
)
desk = Agent(name="desk", model=MODEL, instruction="Use {track} and {poem}.", sub_agents=[refunds])
pipeline = InMemoryRunner(SequentialAgent(name="pipeline", sub_agents=[research, desk]))


@replayable
def several_agents(question):
    made = pipeline.session_service.create_session(app_name=pipeline.app_name, user_id="ann")
    message = types.Content(role="user", parts=[types.Part(text=question)])
    return list(pipeline.run(user_id="ann", session_id=asyncio.run(made).id, new_message=message))


remembering = Runner(
    app_name="shop",
    agent=Agent(
        name="clerk", model=MODEL, instruction=STYLE, tools=[track, load_memory, preload_memory]
    ),
    session_service=DatabaseSessionService("sqlite+aiosqlite:///sessions.db"),
    memory_service=InMemoryMemoryService(),
    auto_create_session=True,
)


@replayable
async def memory(question):
    events = await ask(remembering, "chat", question)
    session = await remembering.session_service.get_session(
        app_name="shop", user_id="ann", session_id="chat"
    )
    await remembering.memory_service.add_session_to_memory(session)
    return events[-1]
