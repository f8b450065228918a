"""Pydantic AI: tools and toolsets, conversation stores, and run ids.

The boundary lies below validation, timeouts, retries and approval, which replay runs for real.
"""

import copy
import functools
import inspect
from typing import Any

from otel_replay._boundaries.framework_tool import Repeats, tool_did, tool_does
from otel_replay._boundaries.methods import recorded_method
from otel_replay._boundaries.results import stored_in_part
from otel_replay._boundaries.rng import uuid_maker
from otel_replay._boundaries.tool_methods import ToolUse, tool_callback, tool_method
from otel_replay._patch.declaration import Integration, Target
from otel_replay._run import at_boundary
from otel_replay._run.entry import signature_of

# What a tool can do to its run through the RunContext.
_EFFECTS = (
    *("emit", "submit_output", "request_compaction", "cancel"),
    *("_queue_pending", "dequeue", "set_enqueue_priority"),
)
_STORAGE = (
    *("read_record", "read_records", "read_entry", "read_history"),
    *("write_record", "write_details", "delete_record"),
)
# The rest of a result is the id of a span, which replay does not export, and a workspace.
_RESULT = ("output", "_output_tool_name", "_state", "_new_message_index")
_STORE = "pydantic_ai.conversation_store"


def _use(name: str, arguments: Any, ctx: Any, function: Any = None) -> ToolUse:
    return ToolUse(
        name,
        arguments,
        call_id=ctx.tool_call_id,
        # A sub-agent that is given `usage=ctx.usage` counts towards this run's limits.
        contexts={"deps": ctx.deps, "usage": ctx.usage, "metadata": ctx.metadata},
        function=function,
        repeats=Repeats(ctx.run_id, {n: getattr(ctx, n) for n in _EFFECTS if hasattr(ctx, n)}),
    )


async def _function_tool(
    real: Any, toolset: Any, /, name: str, tool_args: Any, ctx: Any, tool: Any
) -> Any:
    if at_boundary() is not None:
        body = tool.call_func
        function = getattr(getattr(body, "__self__", None), "function", body)
        tool = copy.copy(tool)
        tool.call_func = tool_callback(body, lambda given, ctx: _use(name, given, ctx, function))
    return await real(toolset, name, tool_args, ctx, tool)


def _custom_tool(toolset: Any, /, *args: Any, **kwargs: Any) -> ToolUse:
    if len(args) < 3:  # A subclass may have its own names for the parameters.
        args = tuple(signature_of(toolset.call_tool).bind(*args, **kwargs).arguments.values())
    return _use(*args[:3])


def _calls_tools_itself(cls: type) -> bool:
    from pydantic_ai.toolsets import CombinedToolset, FunctionToolset, WrapperToolset

    own = cls.__module__.partition(".")[0] != "pydantic_ai" and "call_tool" in vars(cls)
    return own and not issubclass(cls, CombinedToolset | FunctionToolset | WrapperToolset)


def _effect(name: str) -> Target:
    def hook(real: Any, ctx: Any, /, *args: Any, **kwargs: Any) -> Any:
        if at_boundary() is not None and inspect.iscoroutinefunction(real.__wrapped__):
            bound = signature_of(real.__wrapped__).bind(ctx, *args, **kwargs)
            if not bound.kwargs:
                return tool_does(ctx.run_id, name, functools.partial(real, ctx), *bound.args[1:])
        run_id, result = ctx.run_id, real(ctx, *args, **kwargs)
        tool_did(run_id, name, *args, **kwargs)
        return result

    return Target(f"pydantic_ai:RunContext.{name}", hook, optional=True)


VERSIONS = "pydantic-ai-slim>=2.82,<3"

INTEGRATIONS = [
    Integration(
        "pydantic_ai",
        [
            Target("pydantic_ai.toolsets:FunctionToolset.call_tool", _function_tool),
            tool_method(
                "pydantic_ai.toolsets:AbstractToolset.call_tool",
                _custom_tool,
                subclasses=_calls_tools_itself,
            ),
            *map(_effect, _EFFECTS),
            stored_in_part("pydantic_ai:AgentRunResult", *_RESULT, rebuilds=True),
            # Its counter is shared by every run of the process.
            uuid_maker("pydantic_ai._uuid:uuid7"),
        ],
        versions=VERSIONS,
        private=[f"pydantic_ai:AgentRunResult.{name}" for name in _RESULT[1:]],
        acts_past_the_seal=True,
    ),
    Integration(
        _STORE,
        [
            recorded_method(f"{_STORE}:ConversationStore.{name}", "store", subclasses=True)
            for name in _STORAGE
        ],
        versions=VERSIONS,
        acts_past_the_seal=True,
    ),
]
