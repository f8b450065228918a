"""LangChain: tools, run ids and the event stream.

The boundary is a tool's `_run` or `_arun`, so validation, callbacks and error handlers are the
real ones on replay.
"""

import functools
import inspect
import sys
from contextvars import ContextVar
from typing import Any, NamedTuple

from otel_replay._boundaries.framework_tool import Repeats, ToolCall, outlet
from otel_replay._boundaries.rng import uuid_through_tape
from otel_replay._integrations import require
from otel_replay._patch.rebinding import rebind, replace_function, replace_method
from otel_replay._patch.subclasses import (
    for_each_subclass,
    is_hooked,
    mark_hooked,
)
from otel_replay._run import at_boundary


class _Invocation(NamedTuple):
    tool: Any
    call_id: str | None
    config: Any


_INVOCATION: ContextVar[_Invocation | None] = ContextVar("otel_replay_langchain", default=None)


def hook_ids(module: Any) -> None:
    require(module, "uuid7")
    replace_function(module, "uuid7", uuid_through_tape)
    rebind()


def hook_events(module: Any) -> None:
    handler = module._AstreamEventsCallbackHandler
    require(handler, "_send")

    def init(real: Any) -> Any:
        def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
            real(self, *args, **kwargs)
            if at_boundary():
                self._send = outlet(self._send)

        return __init__

    replace_method(handler, "__init__", init)


def hook_tools(module: Any) -> None:
    base = module.BaseTool
    require(module, "_get_runnable_config_param")
    require(base, "run", "arun", "_run", "_arun", "_filter_injected_args")

    def hook_class(cls: type) -> None:
        for name, make in (("_run", _body), ("_arun", _async_body)):
            real = inspect.getattr_static(cls, name)
            # LangChain tests for the default `_arun`, which only hands `_run` to a thread.
            own = inspect.isfunction(real) and real is not getattr(base, name)
            if own and not is_hooked(real):
                replace_method(cls, name, make)
                mark_hooked(getattr(cls, name))

    for_each_subclass(base, hook_class)
    replace_method(base, "run", _run)
    replace_method(base, "arun", _arun)


def _run(real: Any) -> Any:
    def run(tool: Any, *args: Any, **kwargs: Any) -> Any:
        token = _INVOCATION.set(_Invocation(tool, kwargs.get("tool_call_id"), kwargs.get("config")))
        try:
            return real(tool, *args, **kwargs)
        finally:
            _INVOCATION.reset(token)

    return run


def _arun(real: Any) -> Any:
    async def arun(tool: Any, *args: Any, **kwargs: Any) -> Any:
        token = _INVOCATION.set(_Invocation(tool, kwargs.get("tool_call_id"), kwargs.get("config")))
        try:
            return await real(tool, *args, **kwargs)
        finally:
            _INVOCATION.reset(token)

    return arun


def _body(real: Any) -> Any:
    def _run(tool: Any, /, *args: Any, **kwargs: Any) -> Any:
        body = functools.partial(real, tool, *args, **kwargs)
        call = _open(tool, getattr(tool, "func", None) or real, args, kwargs)
        return call.run(body) if call else body()

    return _run


def _async_body(real: Any) -> Any:
    async def _arun(tool: Any, /, *args: Any, **kwargs: Any) -> Any:
        body = functools.partial(real, tool, *args, **kwargs)
        function = getattr(tool, "coroutine", None) or getattr(tool, "func", None) or real
        call = _open(tool, function, args, kwargs)
        return await (call.arun(body) if call else body())

    return _arun


def _open(
    tool: Any, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> ToolCall | None:
    flow, invocation = at_boundary(), _INVOCATION.get()
    if flow is None or invocation is None or invocation.tool is not tool:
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
    return ToolCall(flow, tool.name, arguments, invocation.call_id, function, contexts, repeats)


def _take_answer() -> None:
    """Use up the answer that a tool's `interrupt` took, so that a later one does not get it."""
    if types := sys.modules.get("langgraph.types"):
        types.interrupt(None)


def _config_parameter(tool: Any) -> set[str | None]:
    from langchain_core.tools.base import _get_runnable_config_param as parameter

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
