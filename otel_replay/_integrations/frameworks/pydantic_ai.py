"""Pydantic AI: tools and toolsets, conversation stores, and run ids.

The boundary lies below validation, timeouts, retries and approval, which replay runs for real.
"""

import copy
import functools
import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from otel_replay._boundaries import stores
from otel_replay._boundaries.framework_tool import Repeats, ToolCall, tool_did, tool_does
from otel_replay._boundaries.results import store_only
from otel_replay._boundaries.rng import uuid_through_tape
from otel_replay._integrations import require
from otel_replay._patch.rebinding import rebind, replace_function, replace_method
from otel_replay._patch.subclasses import for_each_subclass
from otel_replay._run import at_boundary

# What a tool can do to its run through the RunContext.
_EFFECTS = (
    *("emit", "submit_output", "request_compaction", "cancel"),
    *("_queue_pending", "dequeue", "set_enqueue_priority"),
)
_STORAGE = (
    *("read_record", "read_records", "read_entry", "read_history"),
    *("write_record", "write_details", "delete_record"),
)


def hook(pydantic_ai: Any) -> None:
    from pydantic_ai import _uuid, toolsets

    require(toolsets, "AbstractToolset", "CombinedToolset", "FunctionToolset", "WrapperToolset")
    require(toolsets.function.FunctionToolsetTool, "__dataclass_fields__")
    require(pydantic_ai, "AgentRunResult", "RunContext")
    require(_uuid, "uuid7")
    delegating = (toolsets.CombinedToolset, toolsets.FunctionToolset, toolsets.WrapperToolset)

    def hook_toolset(cls: type) -> None:
        own = cls.__module__.partition(".")[0] != "pydantic_ai"
        if own and "call_tool" in vars(cls) and not issubclass(cls, delegating):
            replace_method(cls, "call_tool", _custom_tool)

    replace_method(toolsets.FunctionToolset, "call_tool", _function_tool)
    for_each_subclass(toolsets.AbstractToolset, hook_toolset)
    for name in _EFFECTS:
        replace_method(pydantic_ai.RunContext, name, _effect)
    # The rest of a result is the id of a span, which replay does not export, and a workspace.
    fields = ("output", "_output_tool_name", "_state", "_new_message_index")
    store_only(pydantic_ai.AgentRunResult, *fields, rebuilds=True)
    # Its counter is shared by every run of the process.
    replace_function(_uuid, "uuid7", uuid_through_tape)
    rebind()


def hook_store(module: Any) -> None:
    require(module.ConversationStore, *_STORAGE)
    stores.hook_stores(module.ConversationStore, "store", dict.fromkeys(_STORAGE, stores.arguments))


async def _call(
    name: str, arguments: Any, ctx: Any, function: Any, body: Callable[[], Awaitable[Any]]
) -> Any:
    if (flow := at_boundary()) is None:
        return await body()
    # A sub-agent that is given `usage=ctx.usage` counts towards this run's limits.
    contexts = {"deps": ctx.deps, "usage": ctx.usage, "metadata": ctx.metadata}
    repeats = Repeats(ctx.run_id, {n: getattr(ctx, n) for n in _EFFECTS if hasattr(ctx, n)})
    call = ToolCall(flow, name, arguments, ctx.tool_call_id, function, contexts, repeats)
    return await call.arun(body)


def _function_tool(real: Any) -> Any:
    async def call_tool(toolset: Any, name: str, tool_args: Any, ctx: Any, tool: Any) -> Any:
        if at_boundary() is not None:
            body = tool.call_func
            function = getattr(getattr(body, "__self__", None), "function", body)
            tool = copy.copy(tool)
            tool.call_func = lambda arguments, ctx: _call(
                name, arguments, ctx, function, functools.partial(body, arguments, ctx)
            )
        return await real(toolset, name, tool_args, ctx, tool)

    return call_tool


def _custom_tool(real: Any) -> Any:
    signature = inspect.signature(real)

    async def call_tool(*args: Any, **kwargs: Any) -> Any:
        body = functools.partial(real, *args, **kwargs)
        given = args if len(args) >= 4 else signature.bind(*args, **kwargs).arguments.values()
        _, name, arguments, ctx, *_ = given
        return await _call(name, arguments, ctx, real, body)

    return call_tool


def _effect(real: Any) -> Any:
    def called(ctx: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = real(ctx, *args, **kwargs)
        tool_did(ctx.run_id, real.__name__, *args, **kwargs)
        return result

    async def awaited(ctx: Any, /, *args: Any, **kwargs: Any) -> Any:
        bound = inspect.signature(real).bind(ctx, *args, **kwargs)
        if at_boundary() is None or bound.kwargs:
            return await called(ctx, *args, **kwargs)
        _, *given = bound.args
        return await tool_does(ctx.run_id, real.__name__, functools.partial(real, ctx), *given)

    return awaited if inspect.iscoroutinefunction(real) else called
