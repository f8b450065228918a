"""The method or callback through which a framework calls a tool. Replay does not run it."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from otel_replay._boundaries.framework_tool import Repeats, ToolCall
from otel_replay._boundaries.methods import Subclasses, async_stream, declared
from otel_replay._boundaries.tool import cross
from otel_replay._core.calls import Call
from otel_replay._patch.declaration import Change
from otel_replay._patch.guard import around
from otel_replay._patch.subclasses import Hook
from otel_replay._run import at_boundary
from otel_replay._run.entry import shape_of


@dataclass(frozen=True)
class ToolUse:
    """One call of a tool. Its name and arguments are recorded, and compared on replay."""

    name: str
    arguments: Any
    _: KW_ONLY
    call_id: str | None = None
    """The model's id for the call."""
    contexts: Mapping[str, Any] = field(default_factory=dict)
    """Objects that the tool may change, by name. Replay changes them again."""
    function: Any = None
    """The tool's own code, for reports, and so that a `@tool` on it adds no second event."""
    repeats: Repeats | None = None


DescribeUse = Callable[..., ToolUse | None]
"""Takes the method's arguments, `self` included. None means that this call is no tool's."""


def tool_method(
    path: str, describe: DescribeUse, *, subclasses: Subclasses = False, optional: bool = False
) -> Change:
    """A framework calls its tools through `module:Class.method`: plain, async or a generator."""
    return declared(path, _calling(describe), subclasses, optional)


def tool_callback(function: Any, describe: DescribeUse) -> Callable[..., Any]:
    """For a callback, plain or async, whose result the framework is about to await."""

    @functools.wraps(function, updated=())
    async def body(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        return await result if inspect.isawaitable(result) else result

    guarded = around(body, _calling(describe), "a tool's callback")
    return functools.update_wrapper(guarded, function, updated=())


def _calling(describe: DescribeUse) -> Hook:
    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (flow := at_boundary()) is None or (use := describe(*args, **kwargs)) is None:
            return real(*args, **kwargs)
        body, shape = functools.partial(real, *args, **kwargs), shape_of(real.__wrapped__)
        function = real.__wrapped__ if use.function is None else use.function
        if shape in ("generator", "async generator"):
            call = Call(
                "tool", use.name, use.arguments, None, use.call_id or "", use.contexts, function
            )
            is_async = shape == "async generator"
            return async_stream(call, body, at_boundary) if is_async else cross(flow, call, body)
        tool = ToolCall(
            flow, use.name, use.arguments, use.call_id, function, use.contexts, use.repeats
        )
        return tool.arun(body) if shape == "coroutine" else tool.run(body)

    return hook
