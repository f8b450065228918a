"""Stand between a generator and its consumer, passing on `send`, `throw` and `close`."""

import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from functools import wraps
from types import TracebackType
from typing import Any

from otel_replay._core.calls import End
from otel_replay._run.collection import as_finalizer
from otel_replay._run.lost_signals import see_that_it_arrives


def push(generator: Generator[Any, Any, Any], how: str, value: Any) -> Any:
    """The generator's next item, or `End`."""
    try:
        if how == "close":
            generator.close()
            return End()
        return generator.throw(value) if how == "throw" else generator.send(value)
    except StopIteration as stop:
        return End(stop.value)


async def apush(generator: AsyncGenerator[Any, Any], how: str, value: Any) -> Any:
    # Only its relay closes it: were the event loop to close it as well, the two would race.
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, _leave_to_relay)
    step: Awaitable[Any]
    try:
        if how == "close":
            step = generator.aclose()
        else:
            step = generator.athrow(value) if how == "throw" else generator.asend(value)
    finally:
        sys.set_asyncgen_hooks(*hooks)
    try:
        item = await step
    except StopAsyncIteration:
        return End()
    return End() if how == "close" else item


def _leave_to_relay(generator: AsyncGenerator[Any, Any]) -> None:
    pass


def relay(advance: Callable[[str, Any], Any]) -> Generator[Any, Any, Any]:
    """A generator whose steps are `advance(how, value)`, which gives what `push` would."""
    how, value = "send", None
    while type(item := advance(how, value)) is not End:
        try:
            how, value = "send", (yield item)
        except GeneratorExit:
            try:
                as_finalizer(advance, "close", None)
            except BaseException as error:  # A handler may run just as that call begins.
                see_that_it_arrives(error)
                raise
            raise
        except BaseException as error:
            how, value = "throw", error
    return item.value


def async_relay(
    begin: Callable[..., Callable[[str, Any], Awaitable[Any]]],
) -> Callable[..., AsyncGenerator[Any, Any]]:
    """An async generator function whose steps are those of `begin(*args, **kwargs)`."""

    async def relayed(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        advance = begin(*args, **kwargs)
        how, value = "send", None
        while type(item := await advance(how, value)) is not End:
            try:
                how, value = "send", (yield item)
            except GeneratorExit:
                await advance("close", None)
                raise
            except BaseException as error:
                how, value = "throw", error

    return relayed


class _Scope:
    def __init__(self, generator: Any) -> None:
        self._generator = generator

    def __enter__(self) -> Any:
        return next(self._generator)

    def __exit__(self, _: Any, error: BaseException | None, tail: TracebackType | None) -> Any:
        if error is None:
            return next(self._generator, False)
        try:
            self._generator.throw(error)
        except StopIteration as stop:
            return stop is not error
        except BaseException as raised:
            passed_on = isinstance(error, StopIteration) and raised.__cause__ is error
            if raised is not error and not passed_on:
                raise
            BaseException.with_traceback(error, tail)
        return False


def scope(function: Callable[..., Any]) -> Callable[..., _Scope]:
    """Like `contextmanager`, but safe for an exception that is a frozen dataclass.

    `contextmanager` assigns to the exception's `__traceback__`, which such a class refuses.
    """
    return wraps(function)(lambda *args: _Scope(function(*args)))
