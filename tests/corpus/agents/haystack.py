from haystack import Document, Pipeline, component
from haystack.components.agents import Agent, State
from haystack.components.builders import ChatPromptBuilder
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.components.retrievers.in_memory import InMemoryBM25Retriever
from haystack.dataclasses import ChatMessage
from haystack.document_stores.in_memory import InMemoryDocumentStore
from haystack.tools import AgentTool, ComponentTool, tool
from shop.world import STYLE, effect

from otel_replay import replayable


@tool
def track(order: str, state: State) -> str:
    """Say where an order is."""
    state.set("tracked", [effect(f"tracked {order}")])
    return "On its way."


@tool
async def refund(order: str, cents: int) -> str:
    """Refund an order."""
    raise LookupError(effect(f"no payment of {cents} for {order}"))


@component
class Stock:
    """Count what is in stock."""

    @component.output_types(left=str)
    def run(self, item: str):
        return {"left": effect(f"counted {item}")}


stock = ComponentTool(component=Stock(), outputs_to_state={"left": {"source": "left"}})


def clerk(*tools):
    return Agent(
        chat_generator=OpenAIChatGenerator(model="gpt-4o"),
        tools=[track, stock, *tools],
        system_prompt=STYLE,
        state_schema={"tracked": {"type": list[str]}, "left": {"type": str}},
    )


writer = Agent(chat_generator=OpenAIChatGenerator(model="gpt-4o"))
standing = clerk(AgentTool(agent=writer, name="writer", description="Writes letters."))


@replayable
def parallel_tools(question):
    return standing.run(messages=[ChatMessage.from_user(question)])


@replayable
async def asynchronous(question):
    return await clerk(refund).run_async(messages=[ChatMessage.from_user(question)])


store = InMemoryDocumentStore()
template = STYLE + "{% for each in documents %} {{ each.content }}{% endfor %} {{ question }}"
pipeline = Pipeline()
pipeline.add_component("retriever", InMemoryBM25Retriever(store))
pipeline.add_component(
    "prompt", ChatPromptBuilder([ChatMessage.from_user(template)], required_variables="*")
)
pipeline.add_component("model", OpenAIChatGenerator(model="gpt-4o"))
pipeline.connect("retriever.documents", "prompt.documents")
pipeline.connect("prompt.prompt", "model.messages")


@replayable
def memory(question):
    result = pipeline.run({"retriever": {"query": question}, "prompt": {"question": question}})
    store.write_documents([Document(content=f"{question} {result['model']['replies'][0].text}")])
    return result
