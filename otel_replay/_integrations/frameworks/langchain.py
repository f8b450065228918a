"""LangChain: tools, run ids and the event stream.

The boundary is a tool's `_run` or `_arun`, so validation, callbacks and error handlers are the
real ones on replay.
"""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from otel_replay._boundaries.framework_tool import Repeats, outlet
from otel_replay._boundaries.rng import uuid_maker
from otel_replay._boundaries.tool_methods import ToolUse, tool_method
from otel_replay._patch.declaration import Integration, Target
from otel_replay._run import at_boundary
from otel_replay._run.setting import setting

_TOOLS = "langchain_core.tools.base"
_EVENTS = "langchain_core.tracers.event_stream"
_VERSIONS = "langchain-core>=1.9,<2"


class _Invocation(NamedTuple):
    tool: Any
    call_id: str | None
    config: Any


_INVOCATION: ContextVar[_Invocation | None] = ContextVar("otel_replay_langchain", default=None)


def _invoking(tool: Any, options: dict[str, Any]) -> setting:
    invocation = _Invocation(tool, options.get("tool_call_id"), options.get("config"))
    return setting(_INVOCATION, invocation)


def _run(real: Any, tool: Any, /, *args: Any, **kwargs: Any) -> Any:
    with _invoking(tool, kwargs):
        return real(tool, *args, **kwargs)


async def _arun(real: Any, tool: Any, /, *args: Any, **kwargs: Any) -> Any:
    with _invoking(tool, kwargs):
        return await real(tool, *args, **kwargs)


def _overrides(name: str) -> Callable[[type], bool]:
    """LangChain tests for the default `_arun`, which only hands `_run` to a thread."""
    return lambda cls: getattr(cls, name) is not getattr(sys.modules[_TOOLS].BaseTool, name)


def _use(tool: Any, /, *args: Any, **kwargs: Any) -> ToolUse | None:
    return _describe(tool, getattr(tool, "func", None), args, kwargs)


def _async_use(tool: Any, /, *args: Any, **kwargs: Any) -> ToolUse | None:
    function = getattr(tool, "coroutine", None) or getattr(tool, "func", None)
    return _describe(tool, function, args, kwargs)


def _describe(
    tool: Any, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> ToolUse | None:
    invocation = _INVOCATION.get()
    if invocation is None or invocation.tool is not tool:
        return None
    # The body has a context of its own, in which `super()._run` is part of the same call.
    _INVOCATION.set(None)
    config = _config_parameter(tool)
    given = {name: value for name, value in kwargs.items() if name not in config}
    arguments = tool._filter_injected_args(given)
    contexts = {
        name: _without_messages(getattr(value, "state", None) if _is_runtime(value) else value)
        for name, value in given.items()
        if name not in arguments and name != "run_manager"
    }
    configurable = (invocation.config or {}).get("configurable") or {}
    contexts |= {name: v for name, v in configurable.items() if not _is_internal(name)}
    contexts["context"] = getattr(configurable.get("__pregel_runtime"), "context", None)
    arguments = {"input": list(args), **arguments} if args else arguments
    repeats = Repeats(id(configurable.get("__pregel_scratchpad")), {"interrupt": _take_answer})
    return ToolUse(
        tool.name,
        arguments,
        call_id=invocation.call_id,
        contexts=contexts,
        function=function,
        repeats=repeats,
    )


def _take_answer() -> None:
    """Use up the answer that a tool's `interrupt` took, so that a later one does not get it."""
    if types := sys.modules.get("langgraph.types"):
        types.interrupt(None)


def _config_parameter(tool: Any) -> set[str | None]:
    parameter = sys.modules[_TOOLS]._get_runnable_config_param
    return {parameter(tool._run), parameter(tool._arun)}


def _is_runtime(value: Any) -> bool:
    return any(cls.__name__ == "ToolRuntime" for cls in type(value).__mro__)


def _is_internal(key: Any) -> bool:
    return not isinstance(key, str) or key.startswith(("__", "checkpoint_"))


def _without_messages(state: Any) -> Any:
    """The history is long, and a tool adds to it through its result."""
    if type(state) is dict and "messages" in state:
        return {key: value for key, value in state.items() if key != "messages"}
    return state


def _stream_events(real: Any, handler: Any, /, *args: Any, **kwargs: Any) -> None:
    real(handler, *args, **kwargs)
    if at_boundary():
        handler._send = outlet(handler._send)


INTEGRATIONS = [
    Integration(
        _TOOLS,
        [
            Target(f"{_TOOLS}:BaseTool.run", _run),
            Target(f"{_TOOLS}:BaseTool.arun", _arun),
            tool_method(f"{_TOOLS}:BaseTool._run", _use, subclasses=_overrides("_run")),
            tool_method(f"{_TOOLS}:BaseTool._arun", _async_use, subclasses=_overrides("_arun")),
        ],
        versions=_VERSIONS,
        private=[
            f"{_TOOLS}:_get_runnable_config_param",
            f"{_TOOLS}:BaseTool._filter_injected_args",
        ],
        acts_past_the_seal=True,
    ),
    Integration(
        _EVENTS,
        [Target(f"{_EVENTS}:_AstreamEventsCallbackHandler.__init__", _stream_events)],
        versions=_VERSIONS,
        private=[f"{_EVENTS}:_AstreamEventsCallbackHandler._send"],
    ),
    Integration(
        "langchain_core.utils.uuid",
        [uuid_maker("langchain_core.utils.uuid:uuid7")],
        versions=_VERSIONS,
    ),
]
