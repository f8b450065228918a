import ollama
from shop.world import STYLE, effect

from otel_replay import replayable, tool


@tool
def track(order: str | int | float | bool) -> str:
    """Say where an order is.

    Args:
        order: The order's number.
    """
    return effect(f"tracked {order}")


@tool
def refund(order: str, cents: int) -> str:
    """Refund an order."""
    return effect(f"refunded {cents} for {order}")


TOOLS = {"track": track, "refund": refund}


def answers(message):
    for call in message.tool_calls or ():
        result = TOOLS[call.function.name](**call.function.arguments)
        yield {"role": "tool", "tool_name": call.function.name, "content": result}


@replayable
def parallel_tools(question):
    messages = [{"role": "system", "content": STYLE}, {"role": "user", "content": question}]
    while (response := ollama.chat("qwen3", messages, tools=[track, refund])).message.tool_calls:
        messages += [response.message, *answers(response.message)]
    return response, ollama.embed("all-minilm", response.message.content)


client, history = ollama.AsyncClient(), []


@replayable(state=["history"])
async def memory(question):
    history.append({"role": "user", "content": question})
    while history[-1]["role"] != "assistant":
        messages = [{"role": "system", "content": STYLE}, *history]
        stream = await client.chat("qwen3", messages, tools=[track], stream=True)
        last = [part async for part in stream][-1]
        history.extend([last.message, *answers(last.message)])
    return last
