"""A hook cannot hurt: if it fails, the tape ends and the application's call is made exactly once.

An exception that comes out of a hook is the application's if it came through `real`, through a
step of a call, or from a signal handler. Any other is a fault of the hook's own.
"""

import inspect
import sys
from collections.abc import Callable
from contextvars import copy_context
from types import FrameType
from typing import Any

from otel_replay._core.errors import from_signal_handler
from otel_replay._patch.declaration import Target
from otel_replay._run import FLOW, PROCESS, Flow, at_boundary, came_through_a_call
from otel_replay._run.collection import collecting
from otel_replay._run.log import warn_once
from otel_replay._run.lost_signals import see_that_it_arrives


class Switch:
    """A wrapper that others have wrapped in turn cannot be removed, so it is switched off."""

    on = False


def caller() -> FrameType:
    """For a hook: the frame that called the patched function."""
    return sys._getframe(3)


class _Real:
    """The patched function, which remembers how its call ended."""

    # One is made for every hooked call, so it has no `__init__`.
    __wrapped__: Any
    returned = False
    error: BaseException | None = None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            self.result = self.__wrapped__(*args, **kwargs)
        except BaseException as error:
            self.error = error
            raise
        self.returned = True
        return self.result

    def blames_hook(self, error: BaseException, target: Target) -> bool:
        """If so, the run is told. A replay then unwinds, since it may not make the call."""
        is_theirs = error is self.error or from_signal_handler(error) or came_through_a_call(error)
        if is_theirs or not isinstance(error, Exception):
            self.error = None
            return False
        if (flow := at_boundary()) is not None:
            flow.run.fault(f"the hook on {target.path}", error)
        else:
            warn_once(target.path, f"met {type(error).__name__} in its hook on {target.path}.")
        return True

    def take_error(self) -> BaseException | None:
        error, self.error = self.error, None  # It would keep its frames alive in a cycle.
        return error


class _AwaitedReal(_Real):
    async def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            self.result = await self.__wrapped__(*args, **kwargs)
        except BaseException as error:
            self.error = error
            raise
        self.returned = True
        return self.result


def _after(error: BaseException, flow: Flow | None) -> None:
    """A signal handler may have interrupted the hook while it had set another flow."""
    if FLOW.get() is not flow:
        FLOW.set(flow)
    if flow is not None and flow.mode == "ordered":
        flow.run.see_error(error)
        see_that_it_arrives(error)


def guarded(function: Any, target: Target, switch: Switch) -> Callable[..., Any]:
    always, modes, get_flow = target.always, target.modes, FLOW.get

    def called(*args: Any, **kwargs: Any) -> Any:
        flow = get_flow()
        if not (switch.on and (flow.mode in modes if flow else always or PROCESS.seal)):
            return function(*args, **kwargs)
        real = _Real()
        real.__wrapped__ = function
        try:
            if collecting():  # As `as_finalizer`, but with no frame between a hook and its caller.
                return copy_context().run(target.hook, real, *args, **kwargs)
            return target.hook(real, *args, **kwargs)
        except BaseException as error:
            _after(error, flow)
            if not real.blames_hook(error, target):
                raise
        if real.error is not None:
            raise real.take_error()  # type: ignore[misc]
        return real.result if real.returned else function(*args, **kwargs)

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        flow = get_flow()
        if not (switch.on and (flow.mode in modes if flow else always or PROCESS.seal)):
            return await function(*args, **kwargs)
        real = _AwaitedReal()
        real.__wrapped__ = function
        try:
            return await target.hook(real, *args, **kwargs)
        except GeneratorExit:  # The collector throws it, from any context.
            real.error = None
            raise
        except BaseException as error:
            _after(error, flow)
            if not real.blames_hook(error, target):
                raise
        if real.error is not None:
            raise real.take_error()  # type: ignore[misc]
        return real.result if real.returned else await function(*args, **kwargs)

    is_async = any(map(inspect.iscoroutinefunction, (function, target.hook)))
    return awaited if is_async else called


def around(function: Any, hook: Callable[..., Any], path: str) -> Callable[..., Any]:
    """The same guard for code that a library calls later, such as a transport or a middleware."""
    switch = Switch()
    switch.on = True
    return guarded(function, Target(path, hook, always=True), switch)
