import os

import dspy
from shop.world import STYLE, effect

from otel_replay import replayable

lm = dspy.LM("openai/gpt-4o", api_base=os.environ["OPENAI_BASE_URL"])
dspy.configure(lm=lm, adapter=dspy.ChatAdapter(use_native_function_calling=True))
Answer = dspy.Signature("question -> answer", STYLE)


def track(order: str) -> str:
    """Say where an order is."""
    return effect(f"tracked {order}")


def refund(order: str, cents: int) -> str:
    """Refund an order."""
    return effect(f"refunded {cents} for {order}")


react = dspy.ReAct(Answer, tools=[track, refund])


@replayable
def parallel_tools(question):
    return react(question=question)


@replayable
async def asynchronous(question):
    return await react.acall(question=question)


@replayable
def batch(question):
    examples = [dspy.Example(question=f"{question} {n}").with_inputs("question") for n in range(3)]
    return dspy.ChainOfThought(Answer).batch(examples, num_threads=3)


history = dspy.History(messages=[])
chat = dspy.Predict(Answer.append("history", dspy.InputField(), dspy.History))


@replayable(state=["history.messages"])
def memory(question):
    greeting = dspy.Predict("language -> greeting")(language="Norwegian")  # Cached when warm.
    result = chat(question=question, history=history)
    history.messages.append({"question": question, **result})
    return greeting, result
