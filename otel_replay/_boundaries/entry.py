"""`@replayable`: where a run begins and ends, for every shape of function."""

from __future__ import annotations

import functools
import re
from collections.abc import Awaitable, Callable, Generator, Iterable
from typing import Any, TypeVar, overload

from otel_replay._boundaries.shapes import disguise, mark_inside, portable
from otel_replay._core.calls import Shape
from otel_replay._run import PROCESS, at_boundary
from otel_replay._run.entry import MARK, Entry, receiver_of, shape_of, signature_of, skipped_names
from otel_replay._run.generators import apush, async_relay, relay

F = TypeVar("F", bound=Callable[..., Any])

_PATH = re.compile(r"([\w.]+:)?\w+(\.\w+)*")


@overload
def replayable(function: F, /) -> F: ...
@overload
def replayable(*, skip: Iterable[str] = (), state: Iterable[str] = ()) -> Callable[[F], F]: ...
def replayable(
    function: Any = None, /, *, skip: Iterable[str] = (), state: Iterable[str] = ()
) -> Any:
    """Mark a run's entry. Its arguments, what it meets on the way and its outcome are recorded.

    `skip` names arguments that are handles, such as a client. `state` names what to store at
    entry and put back on replay: attributes of `self`, or paths from the globals of the function's
    module (`agent.messages`) or of another (`myapp.bot:agent.messages`).
    """
    if function is None:
        return functools.partial(replayable, skip=skip, state=state)
    if marked := mark_inside(function, replayable(skip=skip, state=state)):
        return marked
    if not callable(function):
        raise TypeError(
            "@replayable goes directly on a function. Its options are skip= and state=."
        )
    signature = signature_of(function)
    named = getattr(function, "func", function)
    named = named if hasattr(named, "__qualname__") else type(named)
    entry = Entry(
        function=function,
        shape=shape_of(function),
        signature=signature,
        skip=skipped_names(signature, skip),
        state=(state,) if isinstance(state, str) else tuple(state),
        receiver=receiver_of(signature),
        module=named.__module__,
        qualname=named.__qualname__,
    )
    for path in entry.state:
        if not (isinstance(path, str) and _PATH.fullmatch(path)):
            raise ValueError(
                "state= takes names, as text: an attribute of self ('history'), or a path from a "
                "module's globals ('agent.messages', 'myapp.bot:agent.messages')."
            )
    wrapper = disguise(_wrap(entry), function)
    setattr(wrapper, MARK, entry)
    return wrapper


def _begin(entry: Entry, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """What drives this call as a run, or None if it is not recorded or is part of another."""
    begin = PROCESS.begin
    run = begin(entry, args, kwargs) if begin and not at_boundary() else None
    if run is None:
        return None
    from otel_replay._boundaries.driver import Driver  # It needs asyncio, which is slow to import.

    return Driver(run, lambda: entry.function(*args, **kwargs))


def _wrap(entry: Entry) -> Callable[..., Any]:
    function = entry.function

    def called(*args: Any, **kwargs: Any) -> Any:
        if not (driver := _begin(entry, args, kwargs)):
            return function(*args, **kwargs)
        return driver.call()

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        if not (driver := _begin(entry, args, kwargs)):
            return await function(*args, **kwargs)
        return await driver.acall()

    def iterated(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        if (driver := _begin(entry, args, kwargs)) is None:
            return (yield from function(*args, **kwargs))
        return (yield from relay(driver.advance))

    def begin(*args: Any, **kwargs: Any) -> Callable[[str, Any], Awaitable[Any]]:
        if (driver := _begin(entry, args, kwargs)) is None:
            return functools.partial(apush, function(*args, **kwargs))
        return driver.aadvance  # type: ignore[no-any-return]

    shapes: dict[Shape, Callable[..., Any]] = {
        "function": called,
        "coroutine": awaited,
        "generator": iterated,
        "async generator": async_relay(portable(begin)),
    }
    return portable(shapes[entry.shape])
