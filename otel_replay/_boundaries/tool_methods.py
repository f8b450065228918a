"""The method or callback through which a framework calls a tool. Replay does not run it."""

import copy
import functools
import inspect
import operator
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import wrapt

from otel_replay._boundaries.crossing import async_steps, athrough, through
from otel_replay._boundaries.framework_tool import Repeats, ToolCall
from otel_replay._boundaries.methods import Subclasses, hook_on
from otel_replay._patch.declaration import Change, Target
from otel_replay._patch.guard import around
from otel_replay._patch.subclasses import Hook
from otel_replay._run import at_boundary
from otel_replay._run.entry import shape_of
from otel_replay._run.generators import async_relay
from otel_replay._run.setting import setting

_CALL_IDS: ContextVar[list[str] | None] = ContextVar("otel_replay_call_ids", default=None)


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
    return hook_on(path, _calling(describe), subclasses, optional)


def tool_callback(function: Any, describe: DescribeUse) -> Callable[..., Any]:
    """For a callback, plain or async, whose result the framework is about to await."""

    @functools.wraps(function, updated=())
    async def body(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        return await result if inspect.isawaitable(result) else result

    guarded = around(body, _calling(describe), "a tool's callback")
    return functools.update_wrapper(guarded, function, updated=())


def tool_function(function: Any, describe: DescribeUse) -> Any:
    """For a function that the framework inspects before it calls it. The wrapper is a proxy."""
    if type(function) is _ToolFunction:
        return function
    guarded = around(function, _calling(describe), "a tool's function")
    return _ToolFunction(function, lambda _, __, args, kwargs: guarded(*args, **kwargs))


class _ToolFunction(wrapt.FunctionWrapper):  # type: ignore[type-arg]
    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        """A copy is the plain function, which the framework's next call wraps again."""
        return operator.getitem, ([self.__wrapped__], 0)

    def __deepcopy__(self, memo: object) -> Any:
        return copy.deepcopy(self.__wrapped__)


def gives_call_id(path: str, read: Callable[..., Any]) -> Target:
    """For a framework that keeps the model's id from the tool: a method further out has it.

    `read` takes that method's arguments. The first tool that is called within gets the id.
    """

    async def awaited(call_id: Any, call: Awaitable[Any]) -> Any:
        with _offering(call_id):
            return await call

    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        call_id = read(*args, **kwargs)
        if shape_of(real.__wrapped__) == "coroutine":
            return awaited(call_id, real(*args, **kwargs))
        with _offering(call_id):
            return real(*args, **kwargs)

    return Target(path, hook)


def _offering(call_id: Any) -> setting:
    return setting(_CALL_IDS, [str(call_id)] if call_id else [])


def _calling(describe: DescribeUse) -> Hook:
    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (flow := at_boundary()) is None or (use := describe(*args, **kwargs)) is None:
            return real(*args, **kwargs)
        body, shape = functools.partial(real, *args, **kwargs), shape_of(real.__wrapped__)
        function = real.__wrapped__ if use.function is None else use.function
        offered = _CALL_IDS.get()
        call_id = use.call_id or (offered.pop() if offered else None)
        begin = functools.partial(ToolCall, use=replace(use, function=function, call_id=call_id))
        if shape == "async generator":
            return async_relay(async_steps)(at_boundary, begin, body)
        return (athrough if shape == "coroutine" else through)(begin(flow), body)

    return hook
