from llama_index.core import Document, VectorStoreIndex
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.core.memory import Memory
from llama_index.core.tools import QueryEngineTool
from llama_index.core.workflow import Context, Event, HumanResponseEvent, InputRequiredEvent
from llama_index.llms.openai import OpenAI
from shop.world import STYLE, effect

from otel_replay import replayable

llm = OpenAI(model="gpt-4o")


class Progress(Event):
    text: str


async def track(ctx: Context, order: str) -> str:
    """Say where an order is."""
    ctx.write_event_to_stream(Progress(text=effect(f"looking for {order}")))
    async with ctx.store.edit_state() as store:
        store["state"]["seen"].append(effect(f"tracked {order}"))
    return "On its way."


def refund(order: str) -> str:
    """Refund an order."""
    raise LookupError(effect(f"no payment for {order}"))


async def cancel(ctx: Context, order: str) -> str:
    """Cancel an order, if a person agrees."""
    question = InputRequiredEvent(prefix=f"Cancel {order}?")
    answer = await ctx.wait_for_event(HumanResponseEvent, waiter_id=order, waiter_event=question)
    await ctx.store.set("cancelled", effect(f"{answer.response} to cancelling"))
    return "Done."


def clerk(*tools, **more):
    return FunctionAgent(llm=llm, tools=list(tools), system_prompt=STYLE, **more)


@replayable
async def parallel_tools(question):
    handler, progress = clerk(track, refund, cancel, initial_state={"seen": []}).run(question), []
    async for event in handler.stream_events():
        if isinstance(event, Progress):
            progress.append(event.text)
        elif isinstance(event, InputRequiredEvent):
            handler.ctx.send_event(HumanResponseEvent(response="yes"))
    store = handler.ctx.store
    return await handler, progress, await store.get("state"), await store.get("cancelled")


@replayable
async def handoff(question):
    desk = clerk(track, name="desk", description="Greets.")
    refunds = clerk(refund, name="refunds", description="Refunds.", can_handoff_to=[])
    team = AgentWorkflow([desk, refunds], root_agent="desk", initial_state={"seen": []})
    return await team.run(user_msg=question)


@replayable
def retrieval(question):
    index = VectorStoreIndex.from_documents([Document(text=f"Orders take a week. {STYLE}")])
    return index.as_query_engine(llm=llm).query(question)


notes = Memory.from_defaults(session_id="ann", async_database_uri="sqlite+aiosqlite:///notes.db")


@replayable
async def memory(question):
    index = VectorStoreIndex.from_documents([Document(text="Orders take a week.")])
    handbook = QueryEngineTool.from_defaults(index.as_query_engine(llm=llm), name="handbook")
    return await clerk(refund, handbook).run(question, memory=notes)


standing = clerk(track, initial_state={"seen": []})
context = Context(standing)


@replayable
async def standing_context(question):
    return await standing.run(question, ctx=context), await context.store.get("state")
