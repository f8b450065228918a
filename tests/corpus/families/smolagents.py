import re

from tests.corpus.family import Family
from tests.support.servers import Call, Turn, fresh

_CODE = """\
import random, time
found = track(order="{number}")
seen = [*seen, found] if {has_past} else [found]
print(seen, random.random(), time.time())
import shutil
"""


def model(request, turn):
    """A code agent is answered in code. Its first try ends in an import that is not allowed."""
    if request.json.get("tools"):
        return turn if turn.calls else Turn(calls=[Call("final_answer", {"answer": turn.text})])
    last = str(request.json["messages"][-1])
    has_past = len(re.findall("New task", request.body.decode())) > 1
    is_new = "New task" in last
    code = _CODE.format(number=fresh(), has_past=has_past) if is_new else "final_answer(seen)"
    return Turn(f"Thought: {fresh()}\n<code>\n{code}\n</code>")


FAMILY = Family(
    "smolagents",
    ["smolagents[openai]"],
    "smolagents",
    "Parallel tools, a managed agent, the Python tool, a code agent that keeps its steps and "
    "variables",
    env={"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"},
    arguments={"final_answer": None, "python_interpreter": {"code": "print(6 * 7)"}},
    not_tools=["final_answer", "writer"],
    model=model,
)
