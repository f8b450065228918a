"""For a framework that has the model's tool call only in a variable of its own loop."""

import sys
from itertools import islice
from traceback import walk_stack
from typing import Any

_FARTHEST = 25


def models_call(library: str, variable: str, name: str) -> Any:
    """That variable in the library's nearest frame that has it, if it is a call of this tool."""
    for frame, _ in islice(walk_stack(sys._getframe(1)), _FARTHEST):
        code = frame.f_code
        has_it = variable in (*code.co_varnames, *code.co_freevars, *code.co_cellvars)
        if has_it and str(frame.f_globals.get("__name__")).startswith(f"{library}."):
            call = frame.f_locals.get(variable)
            return call if getattr(call, "name", getattr(call, "tool_name", "")) == name else None
    return None


def models_call_id(library: str, variable: str, name: str) -> str | None:
    return getattr(models_call(library, variable, name), "id", None)
