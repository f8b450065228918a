import re

from tests.corpus.family import Family
from tests.support.servers import Call, Turn, fresh


def model(request, turn):
    """It fills in the fields that the prompt asks for, or ends a loop with `submit`."""
    if request.json.get("tools"):
        return turn if turn.calls else Turn(calls=[Call("submit", {"answer": turn.text})])
    asked = str(request.json["input"][-1]).rpartition("Respond with")[2]
    fields = re.findall(r"\[\[ ## (\w+) ## \]\]", asked)
    return Turn("\n\n".join(f"[[ ## {name} ## ]]\n{fresh()}" for name in fields))


FAMILY = Family(
    "DSPy",
    ["dspy"],
    "dspy",
    "ReAct with parallel tools, sync and async; a batch on threads; the model cache; a history",
    env={"LITELLM_LOCAL_MODEL_COST_MAP": "True"},
    arguments={"submit": None},
    not_tools=["submit"],
    model=model,
)
