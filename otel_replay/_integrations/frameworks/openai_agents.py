"""The OpenAI Agents SDK: tools that run in this process, sessions, and its trace uploads."""

import inspect
import json
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from otel_replay._boundaries.methods import Describe, arguments, recording_hook
from otel_replay._boundaries.off_tape import kept_off
from otel_replay._boundaries.results import stored_in_part
from otel_replay._boundaries.tool_methods import ToolUse, tool_callback, tool_method
from otel_replay._core.errors import ours
from otel_replay._patch.additions import assignment
from otel_replay._patch.declaration import Change, Integration, Target
from otel_replay._patch.guard import around
from otel_replay._patch.subclasses import chosen_methods, is_hooked
from otel_replay._run import at_boundary

_TRACING = ("on_trace_start", "on_trace_end", "on_span_start", "on_span_end", "force_flush")
_RESULT = (
    *("input", "new_items", "raw_responses", "final_output", "interruptions", "context_wrapper"),
    *("_last_agent", "current_agent", "input_guardrail_results", "output_guardrail_results"),
)
_EDITS = ("create_file", "update_file", "delete_file")
_ACTIONS = "agents.run_internal.tool_actions"
_INVOKER = "agents.tool:_FailureHandlingFunctionToolInvoker"
_PROCESSORS = "agents.tracing.provider:SynchronousMultiTracingProcessor"


def _use(name: str, given: Any, ctx: Any, function: Any) -> ToolUse:
    return ToolUse(
        name,
        given,
        call_id=getattr(ctx, "tool_call_id", None),
        contexts={"context": getattr(ctx, "context", None)},
        function=getattr(function, "__agents_function_tool_wrapped_callable__", function),
    )


def _as_boundary(name: str, function: Any) -> Any:
    def describe(ctx: Any, text: str) -> ToolUse:
        try:
            given = json.loads(text)
        except ours(ValueError, TypeError, RecursionError):
            given = text
        return _use(name, given, ctx, function)

    return tool_callback(function, describe)


def _copy_with(original: Any, **changes: Any) -> Any:
    """A copy for one call. Other runs share the original."""
    copy = object.__new__(type(original))
    vars(copy).update(vars(original), **changes)
    return copy


async def _decorated_tool(real: Any, invoker: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The boundary lies below the SDK's error handler, which replay then runs for real."""
    tool = invoker._function_tool
    # An agent that serves as a tool is replayed call by call, like one reached by a handoff.
    if at_boundary() is not None and tool is not None and not tool._is_agent_tool:
        body = _as_boundary(tool.name, invoker._invoke_tool_impl)
        invoker = _copy_with(invoker, _invoke_tool_impl=body)
    return await real(invoker, *args, **kwargs)


async def _handmade_tool(real: Any, /, *, function_tool: Any, **more: Any) -> Any:
    body = function_tool.on_invoke_tool
    decorated = hasattr(body, "__agents_bind_function_tool__")
    if at_boundary() is not None and not decorated and not function_tool._is_agent_tool:
        body = _as_boundary(function_tool.name, body)
        function_tool = _copy_with(function_tool, on_invoke_tool=body)
    return await real(function_tool=function_tool, **more)


def _computer(cls: type, computer: Any, tool_call: Any) -> ToolUse:
    return _use("computer", {"call": tool_call}, None, None)


def _shell(tool: Any, executor: Any) -> Any:
    def describe(request: Any) -> ToolUse:
        return _use(tool.name, {"action": request.data.action}, request.ctx_wrapper, executor)

    return tool_callback(executor, describe)


def _editor(tool: Any, editor: Any) -> Any:
    def as_boundary(edit: Any) -> Any:
        def describe(operation: Any) -> ToolUse:
            given = {name: getattr(operation, name) for name in ("type", "path", "diff", "move_to")}
            return _use(tool.name, given, operation.ctx_wrapper, edit)

        return tool_callback(edit, describe)

    edits = {name: getattr(editor, name) for name in _EDITS if hasattr(editor, name)}
    return SimpleNamespace(**{name: as_boundary(edit) for name, edit in edits.items()})


def _custom(tool: Any, function: Any) -> Any:
    return tool_callback(
        function, lambda ctx, text: _use(tool.name, {"input": text}, ctx, function)
    )


def _callback(field: str, wrap: Callable[[Any, Any], Any]) -> Change:
    return assignment(f"agents:{field}", lambda _: _Callback(field.partition(".")[2], wrap))


class _Callback:
    """A tool's field that is a boundary only to the code that calls it.

    Approvals are bound to the identity of both the tool and its callback, so neither may change.
    """

    def __init__(self, name: str, wrap: Callable[[Any, Any], Any]) -> None:
        self._name, self._wrap = name, wrap

    def __get__(self, tool: Any, owner: Any = None) -> Any:
        value = None if tool is None else vars(tool).get(self._name)
        called = sys._getframe(1).f_globals.get("__name__") == _ACTIONS
        return self._wrap(tool, value) if value is not None and called and at_boundary() else value

    def __set__(self, tool: Any, value: Any) -> None:
        vars(tool)[self._name] = value


def _request(session: Any, /, *args: Any, wrapper: Any = None, **kwargs: Any) -> Any:
    return {"session": session.session_id, **arguments(session, *args, **kwargs)}


def _whose(session: Any, /, *args: Any, **kwargs: Any) -> Any:
    return {"session": session.session_id}


_SESSION: dict[str, Describe] = {
    **dict.fromkeys(("get_items", "add_items", "pop_item", "clear_session"), _request),
    # What these are asked depends on counts that a warm session keeps.
    **dict.fromkeys(("run_compaction", "_defer_compaction"), _whose),
}


def _is_remote(cls: type) -> bool:
    """Its HTTP calls are recorded as they are, and it needs their answers to learn its id."""
    return any(base.__name__ == "OpenAIConversationsSession" for base in cls.__mro__)


def _session_methods(cls: type) -> dict[str, Target]:
    if _is_remote(cls) or vars(cls).get("_is_protocol"):
        return {}
    more = {
        name: _whose
        for name, member in vars(cls).items()
        if cls.__module__.startswith("agents.") and inspect.iscoroutinefunction(member)
        if name[0] != "_" and name != "close"
    }
    return {
        name: Target(f"{cls.__name__}.{name}", recording_hook("session", name, each))
        for name, each in (more | _SESSION).items()
    }


async def _any_session(real: Any, method: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A session need not inherit from anything, and then only the runner's calls are seen."""
    name, session = getattr(method, "__name__", ""), getattr(method, "__self__", None)
    if name not in _SESSION or is_hooked(method) or _is_remote(type(session)):
        return await real(method, *args, **kwargs)

    async def live(session: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await real(method, *args, **kwargs)

    recorded = around(live, recording_hook("session", name, _SESSION[name]), f"a session's {name}")
    return await recorded(session, *args, **kwargs)


VERSIONS = "openai-agents>=0.28,<0.31"

INTEGRATIONS = [
    Integration(
        "agents",
        [
            Target(f"{_INVOKER}.__call__", _decorated_tool),
            Target("agents.tool:_invoke_function_tool_with_metadata", _handmade_tool),
            tool_method(f"{_ACTIONS}:ComputerAction._execute_action_and_capture", _computer),
            _callback("ShellTool.executor", _shell),
            _callback("LocalShellTool.executor", _shell),
            _callback("ApplyPatchTool.editor", _editor),
            _callback("CustomTool.on_invoke_tool", _custom),
            chosen_methods("agents.memory.session:Session", _session_methods),
            chosen_methods("agents.memory.session:SessionABC", _session_methods),
            Target("agents.memory.session:_call_session_method", _any_session),
            *kept_off(_PROCESSORS, *_TRACING),
            stored_in_part("agents:Agent", "name", subclasses=True),
            stored_in_part("agents:RunContextWrapper", "usage", subclasses=True),
            stored_in_part("agents:RunResult", *_RESULT),
            stored_in_part("agents:RunResultStreaming", *_RESULT),
        ],
        versions=VERSIONS,
        private=[
            f"{_INVOKER}._function_tool",
            f"{_INVOKER}._invoke_tool_impl",
            f"{_INVOKER}.__agents_bind_function_tool__",
            "agents.tool:FunctionTool._is_agent_tool",
            "agents.tool:_FUNCTION_TOOL_WRAPPED_CALLABLE_MARKER",
            "agents:RunResult._last_agent",
        ],
        acts_past_the_seal=True,
        common_name=True,
    )
]
