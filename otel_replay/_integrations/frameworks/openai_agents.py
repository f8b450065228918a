"""The OpenAI Agents SDK: tools that run in this process, sessions, and its trace uploads."""

import functools
import inspect
import json
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from otel_replay._boundaries import stores
from otel_replay._boundaries.framework_tool import ToolCall
from otel_replay._boundaries.off_tape import housekeeping
from otel_replay._boundaries.results import store_only
from otel_replay._integrations import require
from otel_replay._patch.rebinding import rebind, replace_function, replace_method
from otel_replay._patch.subclasses import for_each_subclass, is_hooked
from otel_replay._run import at_boundary

_TRACING = ("on_trace_start", "on_trace_end", "on_span_start", "on_span_end", "force_flush")
_RESULT = (
    *("input", "new_items", "raw_responses", "final_output", "interruptions", "context_wrapper"),
    *("_last_agent", "current_agent", "input_guardrail_results", "output_guardrail_results"),
)
_EDITS = ("create_file", "update_file", "delete_file")


def hook(agents: Any) -> None:
    from agents import tool
    from agents.memory import session
    from agents.run_internal import tool_actions
    from agents.tracing.provider import SynchronousMultiTracingProcessor as Processors

    require(tool, "_FailureHandlingFunctionToolInvoker", "_invoke_function_tool_with_metadata")
    require(session, "Session", "SessionABC", "_call_session_method")
    require(tool_actions.ComputerAction, "_execute_action_and_capture")
    require(Processors, *_TRACING)
    require(agents, "Agent", "RunContextWrapper", "RunResult", "RunResultStreaming")
    require(agents, "ShellTool", "LocalShellTool", "ApplyPatchTool", "CustomTool")

    replace_method(tool._FailureHandlingFunctionToolInvoker, "__call__", _decorated_tool)
    replace_function(tool, "_invoke_function_tool_with_metadata", _handmade_tool)
    _hook_local_tools(agents, tool_actions)
    for base in (session.Session, session.SessionABC):
        for_each_subclass(base, _hook_session)
    replace_function(session, "_call_session_method", _any_session)
    for name in _TRACING:
        replace_method(Processors, name, housekeeping())
    for_each_subclass(agents.Agent, lambda cls: store_only(cls, "name"))
    for_each_subclass(agents.RunContextWrapper, lambda cls: store_only(cls, "usage"))
    for cls in (agents.RunResult, agents.RunResultStreaming):
        store_only(cls, *_RESULT)
    rebind()


async def _call(name: str, given: Any, ctx: Any, function: Any, *args: Any) -> Any:
    async def body() -> Any:
        result = function(*args)
        return await result if inspect.isawaitable(result) else result

    if (flow := at_boundary()) is None:
        return await body()
    own = getattr(function, "__agents_function_tool_wrapped_callable__", function)
    contexts = {"context": getattr(ctx, "context", None)}
    call_id = getattr(ctx, "tool_call_id", None)
    return await ToolCall(flow, name, given, call_id, own, contexts).arun(body)


def _as_boundary(name: str, function: Any) -> Any:
    @functools.wraps(function, updated=())
    async def invoke(ctx: Any, text: str) -> Any:
        try:
            given = json.loads(text)
        except (ValueError, TypeError, RecursionError):
            given = text
        return await _call(name, given, ctx, function, ctx, text)

    return invoke


def _with(original: Any, **changes: Any) -> Any:
    """A copy for one call. Other runs share the original."""
    copy = object.__new__(type(original))
    vars(copy).update(vars(original), **changes)
    return copy


def _decorated_tool(real: Any) -> Any:
    """The boundary lies below the SDK's error handler, which replay then runs for real."""

    async def __call__(invoker: Any, ctx: Any, input: str) -> Any:
        tool = invoker._function_tool
        # An agent that serves as a tool is replayed call by call, like one reached by a handoff.
        if at_boundary() is not None and tool is not None and not tool._is_agent_tool:
            body = _as_boundary(tool.name, invoker._invoke_tool_impl)
            invoker = _with(invoker, _invoke_tool_impl=body)
        return await real(invoker, ctx, input)

    return __call__


def _handmade_tool(real: Any) -> Any:
    async def invoke(*, function_tool: Any, **more: Any) -> Any:
        body = function_tool.on_invoke_tool
        decorated = hasattr(body, "__agents_bind_function_tool__")
        if at_boundary() is not None and not decorated and not function_tool._is_agent_tool:
            body = _as_boundary(function_tool.name, body)
            function_tool = _with(function_tool, on_invoke_tool=body)
        return await real(function_tool=function_tool, **more)

    return invoke


def _hook_local_tools(agents: Any, actions: Any) -> None:
    def shell(tool: Any, executor: Any) -> Any:
        return lambda request: _call(
            tool.name, {"action": request.data.action}, request.ctx_wrapper, executor, request
        )

    def editor(tool: Any, real: Any) -> Any:
        def edit(method: str, operation: Any) -> Any:
            given = {name: getattr(operation, name) for name in ("type", "path", "diff", "move_to")}
            return _call(tool.name, given, operation.ctx_wrapper, getattr(real, method), operation)

        return SimpleNamespace(**{name: functools.partial(edit, name) for name in _EDITS})

    def custom(tool: Any, function: Any) -> Any:
        return lambda ctx, text: _call(tool.name, {"input": text}, ctx, function, ctx, text)

    for cls, field, wrap in (
        (agents.ShellTool, "executor", shell),
        (agents.LocalShellTool, "executor", shell),
        (agents.ApplyPatchTool, "editor", editor),
        (agents.CustomTool, "on_invoke_tool", custom),
    ):
        setattr(cls, field, _Callback(field, wrap, actions))

    act = actions.ComputerAction._execute_action_and_capture
    actions.ComputerAction._execute_action_and_capture = staticmethod(
        lambda computer, call: _call("computer", {"call": call}, None, act, computer, call)
    )


class _Callback:
    """A tool's field that is a boundary only to the code that calls it.

    Approvals are bound to the identity of both the tool and its callback, so neither may change.
    """

    def __init__(self, name: str, wrap: Callable[[Any, Any], Any], caller: Any) -> None:
        self._name, self._wrap, self._caller = name, wrap, vars(caller)

    def __get__(self, tool: Any, owner: Any = None) -> Any:
        value = None if tool is None else vars(tool).get(self._name)
        if value is not None and sys._getframe(1).f_globals is self._caller and at_boundary():
            return self._wrap(tool, value)
        return value

    def __set__(self, tool: Any, value: Any) -> None:
        vars(tool)[self._name] = value


def _request(session: Any, /, *args: Any, wrapper: Any = None, **kwargs: Any) -> Any:
    return {"session": session.session_id, **stores.arguments(session, *args, **kwargs)}


def _whose(session: Any, /, *args: Any, **kwargs: Any) -> Any:
    return {"session": session.session_id}


_SESSION: dict[str, stores.Describe] = {
    **dict.fromkeys(("get_items", "add_items", "pop_item", "clear_session"), _request),
    # What these are asked depends on counts that a warm session keeps.
    **dict.fromkeys(("run_compaction", "_defer_compaction"), _whose),
}


def _is_remote(cls: type) -> bool:
    """Its HTTP calls are recorded as they are, and it needs their answers to learn its id."""
    return any(base.__name__ == "OpenAIConversationsSession" for base in cls.__mro__)


def _hook_session(cls: type) -> None:
    if _is_remote(cls) or vars(cls).get("_is_protocol"):
        return
    more = {
        name: _whose
        for name, member in vars(cls).items()
        if cls.__module__.startswith("agents.") and inspect.iscoroutinefunction(member)
        if name[0] != "_" and name != "close"
    }
    stores.hook_store(cls, "session", more | _SESSION)


def _any_session(real: Any) -> Any:
    """A session need not inherit from anything, and then only the runner's calls are seen."""

    async def call(method: Any, /, *args: Any, **kwargs: Any) -> Any:
        name, session = getattr(method, "__name__", ""), getattr(method, "__self__", None)
        if name not in _SESSION or is_hooked(method) or _is_remote(type(session)):
            return await real(method, *args, **kwargs)

        async def live(session: Any, /, *args: Any, **kwargs: Any) -> Any:
            return await real(method, *args, **kwargs)

        hooked = stores.through_tape(live, "session", name, _SESSION[name])
        return await hooked(session, *args, **kwargs)

    return call
