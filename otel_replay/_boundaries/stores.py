"""Checkpointers, stores and sessions: reads come from the tape, and writes are never repeated.

An event is named after the method and not the class, so a run that was recorded against a
database replays against an empty store of any other kind.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

from otel_replay._boundaries.tool import across, cross
from otel_replay._core.calls import Call
from otel_replay._patch.subclasses import (
    for_each_subclass,
    is_hooked,
    mark_hooked,
)
from otel_replay._run import Flow, at_boundary
from otel_replay._run.generators import apush, async_relay

Describe = Callable[..., Any]
"""Takes a method's arguments, `self` included, and gives the input to record and compare."""

_WITHIN: ContextVar[bool] = ContextVar("otel_replay_in_store", default=False)


def hook_stores(base: type, kind: str, methods: Mapping[str, Describe]) -> None:
    for_each_subclass(base, lambda cls: hook_store(cls, kind, methods))


def hook_store(cls: type, kind: str, methods: Mapping[str, Describe]) -> None:
    for name, describe in methods.items():
        real = inspect.getattr_static(cls, name, None)
        if inspect.isfunction(real) and not is_hooked(real):
            hooked = through_tape(real, kind, name, describe)
            # A class may know a method under two names, and test that they are the same.
            for alias in {name, *(key for key, value in vars(cls).items() if value is real)}:
                if alias == name or alias not in methods:
                    setattr(cls, alias, hooked)


def arguments(store: Any, /, *args: Any, **kwargs: Any) -> Any:
    return {"args": list(args), **kwargs}


def through_tape(real: Any, kind: str, name: str, describe: Describe) -> Any:
    def call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        try:
            return Call(kind, name, describe(*args, **kwargs))
        except Exception:  # The arguments are wrong, and the real method will say so.
            return Call(kind, name)

    def called(*args: Any, **kwargs: Any) -> Any:
        if (flow := _flow()) is None:
            return real(*args, **kwargs)

        def live() -> Any:
            token = _WITHIN.set(True)
            try:
                return real(*args, **kwargs)
            finally:
                _WITHIN.reset(token)

        return cross(flow, call(args, kwargs), live)

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        if (flow := _flow()) is None:
            return await real(*args, **kwargs)

        async def live() -> Any:
            token = _WITHIN.set(True)
            try:
                return await real(*args, **kwargs)
            finally:
                _WITHIN.reset(token)

        return await across(flow, call(args, kwargs), live)

    def begin(*args: Any, **kwargs: Any) -> Any:
        generator: Any = None

        async def make() -> Any:
            return real(*args, **kwargs)

        async def advance(how: str, value: Any) -> Any:
            nonlocal generator
            if generator is None:
                flow = _flow()
                generator = await (across(flow, call(args, kwargs), make) if flow else make())
            return await apush(generator, how, value)

        return advance

    hooked: Any = called
    if inspect.iscoroutinefunction(real):
        hooked = awaited
    elif inspect.isasyncgenfunction(real):
        hooked = async_relay(begin)
    functools.update_wrapper(hooked, real)
    mark_hooked(hooked)
    return hooked


def _flow() -> Flow | None:
    """None where one method of a store calls another: the outer event stands for both."""
    flow = at_boundary()
    return None if flow is None or (_WITHIN.get() and flow.mode == "inside") else flow
