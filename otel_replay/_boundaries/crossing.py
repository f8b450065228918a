"""Takes one call through the tape, together with the coroutine or generator that it may give."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextvars import copy_context
from typing import Any

from otel_replay._boundaries.shapes import shape_given
from otel_replay._core.calls import Call, End, Later, Shape
from otel_replay._run import Crossing, Flow
from otel_replay._run.collection import collecting
from otel_replay._run.generators import apush, async_relay, push, relay


def cross(flow: Flow, call: Call, live: Callable[[], Any]) -> Any:
    """One blocking call. If it gives a coroutine or a generator, that is followed too."""
    call.ends_at_once = True
    crossing = flow.run.open(flow, call)
    # `as_finalizer` without its frame, which would stay on the stack under every nested tool.
    return copy_context().run(through, crossing, live) if collecting() else through(crossing, live)


async def across(flow: Flow, call: Call, live: Callable[[], Awaitable[Any]]) -> Any:
    return await athrough(flow.run.open(flow, call), live)


def through(crossing: Crossing, live: Callable[[], Any]) -> Any:
    """As `cross`, for a crossing that is open already."""
    rest = _Rest(crossing)
    result = None
    try:
        result = crossing.step(lambda: rest.keep(live()))
    finally:
        if type(result) is not Later:
            crossing.close()
    return rest.follow(result.shape) if type(result) is Later else result


async def athrough(crossing: Crossing, live: Callable[[], Awaitable[Any]]) -> Any:
    rest = _Rest(crossing)

    async def first() -> Any:
        return rest.keep(await live())

    result = None
    try:
        result = await crossing.astep(first)
    finally:
        if type(result) is not Later:
            crossing.close()
    return rest.follow(result.shape) if type(result) is Later else result


def async_steps(
    get_flow: Callable[[], Flow | None], begin: Callable[[Flow], Crossing], live: Callable[[], Any]
) -> Callable[[str, Any], Awaitable[Any]]:
    """For an async generator. Its call begins with the first item, in the flow that asks for it."""
    generator: Any = None

    async def make() -> Any:
        return live()

    async def advance(how: str, value: Any) -> Any:
        nonlocal generator
        if generator is None:
            flow = get_flow()
            generator = await (athrough(begin(flow), make) if flow else make())
        return await apush(generator, how, value)

    return advance


class _Rest:
    """The later steps of a call. On replay there is no live object, and none is needed."""

    def __init__(self, crossing: Crossing) -> None:
        self._crossing = crossing
        self._live: Any = None

    def keep(self, result: Any) -> Any:
        if isinstance(result, Iterator) and type(result).__module__ in ("builtins", "itertools"):
            # A `map` or the like can do nothing that a generator cannot.
            result = result if inspect.isgenerator(result) else (item for item in result)
        if (shape := shape_given(result)) is None:
            return result
        self._live = result
        return Later(shape)

    def follow(self, shape: Shape) -> Any:
        if shape == "coroutine":
            return self._awaited()
        return relay(self.advance) if shape == "generator" else async_relay(lambda: self.aadvance)()

    async def _awaited(self) -> Any:
        try:
            return await self._crossing.astep(lambda: self._live)
        finally:
            self._crossing.close()

    def advance(self, how: str, value: Any) -> Any:
        item: Any = End()
        try:
            if how != "close":
                item = self._crossing.step(lambda: push(self._live, how, value), value)
            return item
        finally:
            if type(item) is End:
                self._crossing.close(lambda: self._live.close())

    async def aadvance(self, how: str, value: Any) -> Any:
        item: Any = End()
        try:
            if how == "close":
                await self._crossing.aclose(lambda: apush(self._live, how, value))
            else:
                item = await self._crossing.astep(lambda: apush(self._live, how, value), value)
            return item
        finally:
            if type(item) is End:
                self._crossing.close()
