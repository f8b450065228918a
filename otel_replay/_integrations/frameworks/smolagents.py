"""smolagents: tools, and what an agent keeps for `run(reset=False)`.

A code agent's own code runs again on replay, and the tools that it calls are boundaries.
"""

from typing import Any

from otel_replay._boundaries.call_ids import models_call_id
from otel_replay._boundaries.history import keeps_history
from otel_replay._boundaries.tool_methods import ToolUse, tool_method
from otel_replay._core.values import Codec
from otel_replay._patch.declaration import Integration, Target
from otel_replay._run import at_boundary

_AGENT = "smolagents.agents:MultiStepAgent"


def _tool(
    tool: Any, /, *args: Any, sanitize_inputs_outputs: bool = False, **kwargs: Any
) -> ToolUse | None:
    if getattr(tool.forward, "__qualname__", "") == "FinalAnswerTool.forward":
        return None  # It only hands its argument back.
    if len(args) == 1 and type(args[0]) is dict and args[0].keys() <= tool.inputs.keys():
        kwargs, args = args[0] | kwargs, ()
    names = [*tool.inputs, *map(str, range(len(tool.inputs), len(args)))]
    arguments = dict(zip(names, args, strict=False)) | kwargs
    call_id = models_call_id("smolagents", "tool_call", tool.name)
    return ToolUse(tool.name, arguments, call_id=call_id, function=tool.forward)


def _order_imports(holder: Any) -> None:
    """The list comes from a set, and the model is told it. A replay takes the recorded order."""
    names = getattr(holder, "authorized_imports", None)
    if type(names) is not list or (flow := at_boundary()) is None:
        return
    old, key = str(names), f"imports of {type(holder).__name__}: {sorted(names)}"
    recorded = flow.run.fact(key, names.copy)
    if type(recorded) is list and sorted(recorded) == sorted(names):
        names[:] = recorded
        if code := getattr(holder, "inputs", {}).get("code"):
            code["description"] = code["description"].replace(old, str(names))


class _Kept:
    def __init__(self, agent: Any) -> None:
        self.memory = agent.memory
        self._state = getattr(getattr(agent, "python_executor", None), "state", agent.state)

    @property
    def variables(self) -> tuple[tuple[str, Any], ...]:
        """The data that earlier code left. Its modules and functions cannot be stored."""
        public = (pair for pair in self._state.copy().items() if pair[0][:1] != "_")
        return tuple(pair for pair in public if not Codec().encode(pair)[1])

    @variables.setter
    def variables(self, pairs: Any) -> None:
        self._state.update(pairs)


_MADE, _USED = keeps_history(_AGENT, ["memory.steps", "variables"], "run", view=_Kept)


def _run(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    for holder in (getattr(args[0], "python_executor", None), *args[0].tools.values()):
        _order_imports(holder)
    resets = args[3] if len(args) > 3 else kwargs.get("reset", True)
    assert isinstance(_USED, Target)
    return real(*args, **kwargs) if resets else _USED.hook(real, *args, **kwargs)


INTEGRATIONS = [
    Integration(
        "smolagents",
        [
            tool_method("smolagents.tools:Tool.__call__", _tool, subclasses=True),
            _MADE,
            Target(f"{_AGENT}.run", _run, always=True),
        ],
        versions="smolagents>=1.26,<2",
        acts_past_the_seal=True,
        in_format_1=False,
    )
]
