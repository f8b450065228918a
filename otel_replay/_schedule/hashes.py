"""Tasks and futures that hash as the recorded ones did, since asyncio keeps them in sets."""

import asyncio
import functools
from typing import Any


def _recorded_hash(made: Any) -> int:
    return int(made._recorded_hash)


class Task(asyncio.Task[Any]):
    __hash__ = _recorded_hash

    def __init__(self, recorded_hash: int, coro: Any, **options: Any) -> None:
        self._recorded_hash = recorded_hash  # First, since a task puts itself in a set.
        super().__init__(coro, **options)


class Future(asyncio.Future[Any]):
    __hash__ = _recorded_hash

    def __init__(self, recorded_hash: int, **options: Any) -> None:
        self._recorded_hash = recorded_hash
        super().__init__(**options)


class Member:
    """Stands in a set for something whose hash cannot be changed."""

    __hash__ = _recorded_hash

    def __init__(self, recorded_hash: int, item: Any) -> None:
        self._recorded_hash, self.item = recorded_hash, item


def set_hash(future: Any, recorded_hash: int) -> None:
    future._recorded_hash = recorded_hash
    cls: type = type(future)
    future.__class__ = _with_recorded_hash(cls)


@functools.cache
def _with_recorded_hash(cls: type) -> type:
    return type(cls.__name__, (cls,), {"__hash__": _recorded_hash, "__module__": cls.__module__})
