"""It runs in the corpus's environment for DSPy."""

import os

import dspy

from tests.patch.scenarios.world import act

dspy.configure_cache(enable_disk_cache=False, enable_memory_cache=False)
look_up = dspy.Tool(lambda: act("looked up"), name="look_up")


async def use_dspy():
    lm = dspy.LM("openai/gpt-4o", api_base=os.environ["OPENAI_BASE_URL"])
    return lm("Hi"), await lm.acall("Hello"), look_up(), await look_up.acall()
