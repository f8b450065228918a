"""A library's method as a recorded call: on replay it answers from the tape, and does not run.

An event is named after the method and not the class, so a run that was recorded against a
database replays against an empty store of any other kind.
"""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from otel_replay._boundaries.crossing import across, async_steps, cross
from otel_replay._core.calls import Call
from otel_replay._core.errors import ours
from otel_replay._patch.declaration import Change, Target
from otel_replay._patch.subclasses import Hook, in_subclasses
from otel_replay._run import Flow, at_boundary
from otel_replay._run.entry import named_arguments, shape_of, signature_of
from otel_replay._run.generators import async_relay
from otel_replay._run.setting import setting

Describe = Callable[..., Any]
"""Takes a method's arguments, `self` included, and gives the input to record and compare."""
Subclasses = bool | Callable[[type], bool]
"""Whether the hook goes on each subclass's own method too, or on which of them."""

_WITHIN: ContextVar[bool] = ContextVar("otel_replay_in_method", default=False)


def arguments(*args: Any, **kwargs: Any) -> Any:
    """All but `self`."""
    return {"args": list(args[1:]), **kwargs}


def recorded_method(
    path: str,
    kind: str,
    input: Describe | None = None,
    *,
    name: str = "",
    subclasses: Subclasses = False,
    optional: bool = False,
    capture: str = "",
) -> Change:
    """Each call of `module:Class.method`, or of `module:function`, is an event of this kind.

    The method may be plain, async or a generator. `input` takes its arguments and gives what is
    recorded and compared: by default all of them but `self`. `name` defaults to the method's.
    With `capture`, it is an event only in runs that were recorded with that value of the option.
    """
    holder, _, method = path.partition(":")[2].rpartition(".")
    describe = input or (arguments if holder else _function_arguments)
    hook = recording_hook(kind, name or method, describe, capture)
    return hook_on(path, hook, subclasses, optional)


def _function_arguments(*args: Any, **kwargs: Any) -> Any:
    return arguments(None, *args, **kwargs)


def hook_on(path: str, hook: Hook, subclasses: Subclasses, optional: bool = False) -> Change:
    target = Target(path, hook, optional=optional)
    if callable(subclasses):
        return in_subclasses(target, subclasses)
    return in_subclasses(target) if subclasses else target


@functools.cache
def recording_hook(kind: str, name: str, describe: Describe, capture: str = "") -> Hook:
    """Equal arguments give the same hook, so that an inherited method is not hooked twice."""

    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (flow := _flow()) is None or (capture and capture not in flow.run.captures):
            return real(*args, **kwargs)
        try:
            call = Call(kind, name, describe(*args, **kwargs))
        except ours(TypeError):
            if named_arguments(signature_of(real.__wrapped__), args, kwargs) is not None:
                raise
            call = Call(kind, name)  # The arguments are wrong, and the real method will say so.
        live, shape = functools.partial(real, *args, **kwargs), shape_of(real.__wrapped__)
        if shape == "coroutine":
            return across(flow, call, lambda: _awaited_within(live))
        if shape == "async generator":
            return async_relay(async_steps)(_flow, lambda flow: flow.run.open(flow, call), live)
        return cross(flow, call, lambda: _within(live))

    return hook


def _within(live: Callable[[], Any]) -> Any:
    with setting(_WITHIN, True):
        return live()


async def _awaited_within(live: Callable[[], Any]) -> Any:
    with setting(_WITHIN, True):
        return await live()


def _flow() -> Flow | None:
    """None where one recorded method calls another: the outer event stands for both."""
    flow = at_boundary()
    return None if flow is None or (_WITHIN.get() and flow.mode == "inside") else flow
