"""Gives a context variable a value for the length of a `with` block."""

from contextvars import ContextVar
from typing import Any

from otel_replay._run import restore


class setting:
    """The block may span an `await`: it is safe for the collector to close that coroutine."""

    __slots__ = ("_token", "_value", "_variable")

    def __init__(self, variable: ContextVar[Any], value: Any) -> None:
        self._variable, self._value = variable, value

    def __enter__(self) -> None:
        self._token = self._variable.set(self._value)

    def __exit__(self, *_: object) -> None:
        restore(self._token)
