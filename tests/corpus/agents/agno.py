from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.models.openai import OpenAIChat
from agno.run import RunContext
from agno.team import Team
from agno.tools import tool
from agno.tools.shell import ShellTools
from shop.world import STYLE, effect

from otel_replay import replayable


def track(run_context: RunContext, order: str) -> str:
    """Say where an order is."""
    run_context.session_state.setdefault("seen", []).append(effect(f"tracked {order}"))
    return "On its way."


async def refund(order: str) -> str:
    """Refund an order."""
    raise LookupError(effect(f"no payment for {order}"))


def pack(order: str):
    """Pack an order, box by box."""
    yield "first box"
    yield effect(f"packed {order}")


@tool(cache_results=True)
def opening_hours() -> str:
    """Say when the shop is open."""
    return effect("looked at the door")


def shout(function_name, function_call, arguments):
    return str(function_call(**arguments)).upper()


clerk = Agent(
    model=OpenAIChat(id="gpt-4o"),
    tools=[track, refund, pack, ShellTools()],
    instructions=STYLE,
    session_state={"seen": []},
)


@replayable
async def parallel_tools(question):
    return await clerk.arun(question)


@replayable
def team(question):
    model = OpenAIChat(id="gpt-4o")
    member = Agent(name="clerk", model=model, tools=[pack], instructions=question)
    desk = Team(members=[member], model=model, instructions=STYLE, tools=[track])
    desk.print_response(question, stream=True)
    return desk.run(question)


remembering = Agent(
    model=OpenAIChat(id="gpt-4o"),
    db=SqliteDb(db_file="tmp/agents.db"),
    tools=[track],
    tool_hooks=[shout],
    instructions=[STYLE, "You have seen {seen}."],
    session_state={"seen": []},
    add_history_to_context=True,
    add_datetime_to_context=True,
    update_memory_on_run=True,
)


@replayable
def memory(question):
    return remembering.run(question, user_id="ann", session_id="chat")


@replayable
def caches(question):
    greeter = Agent(model=OpenAIChat(id="gpt-4o", cache_response=True))
    hours = Agent(model=OpenAIChat(id="gpt-4o"), tools=[opening_hours], instructions=STYLE)
    return greeter.run("Say hello.").content, hours.run(question).content
