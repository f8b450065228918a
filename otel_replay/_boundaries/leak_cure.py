"""Which function to make a tool of, so that a leak goes away.

It is the outermost method of the library that made the call, such as a client's `search`. If that
library is an agent framework, the search stops short of the agent's loop: a tool there would hide
the model calls too.
"""

import inspect
import re
import sys
from collections.abc import Iterator
from types import CodeType, FrameType

from otel_replay._boundaries.named_tools import find
from otel_replay._run import at_boundary
from otel_replay._run.entry import MARK
from otel_replay._run.owner import begins_replay, site_of
from otel_replay._wire.header import TOOL_NAME

_AN_AGENTS = re.compile(
    r"(Agent|Assistant|Chain|Crew|Flow|Graph|LLM|LM|Module|Pipeline|Predict|Runner|Team|Workflow)"
    r"\.\w+$"
)
_DEEPEST = 60
_MOST_REMEMBERED = 10_000
_call_models: dict[int, CodeType] = {}


def see_model_call(frame: FrameType | None) -> None:
    """Whatever leads to a model call is part of an agent's loop."""
    for _ in range(_DEEPEST if len(_call_models) < _MOST_REMEMBERED else 0):
        if frame is None:
            return
        if (key := id(frame.f_code)) not in _call_models:
            _call_models[key] = frame.f_code
        frame = frame.f_back


def tool_to_add() -> str:
    """For the call that is going out now: a string for `tools=`, or "" if none would do."""
    if (flow := at_boundary()) is None:
        return ""
    found, library = "", ""
    for frame in _frames(sys._getframe(1)):
        site, name = site_of(frame), _name_of(frame)
        is_users = flow.run.owner.is_users(site)
        if not is_users and site.package in sys.stdlib_module_names:
            continue
        if (found and site.package != library) or (library and _is_an_agents(frame) and found):
            break
        if is_users:
            # A script's functions are made during its run, which is too late.
            return found or ("" if frame.f_globals.get("__name__") == "__main__" else name)
        if name and (not found or not _is_private(name) or _is_private(found)):
            found = name
        library = site.package
    return found


def cure(*tools: str) -> str:
    if not any(tools):
        return "Put @tool on the function, or use intercept()."
    names = ", ".join(f'"{tool}"' for tool in tools[:5])
    return (
        f"Add {names} to ReplaySpanProcessor(tools=[...]) or to OTEL_REPLAY_TOOLS. Or put @tool "
        "on a function of yours around it."
    )


def _frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None and not begins_replay(frame):
        if site_of(frame).package != "otel_replay":
            yield frame
        frame = frame.f_back


def _is_an_agents(frame: FrameType) -> bool:
    return id(frame.f_code) in _call_models or bool(_AN_AGENTS.search(frame.f_code.co_qualname))


def _is_private(name: str) -> bool:
    return re.search(r"[:.]_(?!_call__)\w*$", name) is not None


def _name_of(frame: FrameType) -> str:
    """Empty unless that name leads to this function, and skipping its body could do."""
    code = frame.f_code
    name = f"{site_of(frame).module}:{code.co_qualname}"
    if not TOOL_NAME.fullmatch(name) or re.fullmatch(r"__(?!call__)\w+__", code.co_name):
        return ""
    try:
        function = find(sys.modules.get(frame.f_globals["__name__"]), code.co_qualname)[1]
    except (AttributeError, KeyError):
        return ""
    return name if inspect.isfunction(function) and not hasattr(function, MARK) else ""
