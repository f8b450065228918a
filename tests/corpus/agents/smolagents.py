from shop.world import STYLE, effect
from smolagents import CodeAgent, OpenAIModel, PythonInterpreterTool, Tool, ToolCallingAgent, tool

from otel_replay import replayable

model = OpenAIModel(model_id="gpt-4o")


@tool
def track(order: str) -> str:
    """Say where an order is.

    Args:
        order: The order's number.
    """
    return effect(f"tracked {order}")


class Refund(Tool):
    name = "refund"
    description = "Refund an order."
    inputs = {"cents": {"type": "integer", "description": "How much."}}  # noqa: RUF012
    output_type = "string"

    def forward(self, cents):
        return effect(f"refunded {cents}")


@replayable
def parallel_tools(question):
    writer = ToolCallingAgent([], model, name="writer", description="Writes letters.")
    tools = [track, Refund(), PythonInterpreterTool()]
    agent = ToolCallingAgent(tools, model, instructions=STYLE, managed_agents=[writer])
    return agent.run(question, return_full_result=True)


@replayable
def code_agent(question):
    agent = CodeAgent([track], model, instructions=STYLE, stream_outputs=True)
    return agent.run(question, return_full_result=True)


standing = CodeAgent([track], model, instructions=STYLE)


@replayable
def memory(question):
    return standing.run(question, reset=False)
