"""Hooks a method of a class that is written in C, such as a database driver's cursor.

Handing out a subclass would miss the objects that already exist, and change their type. So the
class is made mutable for the one assignment, and Python itself updates its slots and caches.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, update_wrapper
from typing import Any

from otel_replay._patch.attributes import Patch, locate
from otel_replay._patch.declaration import Effect, HookEffect, Target

# CPython's Py_TPFLAGS_IMMUTABLETYPE, and where `tp_flags` stands in a `PyTypeObject`.
_IMMUTABLE = 1 << 8
_FIELDS_BEFORE_FLAGS = 19


def in_c_type(target: Target) -> Effect:
    return HookEffect(target.path, partial(_start, target), target.treatment, target=target)


def _start(target: Target) -> Callable[[], None]:
    try:
        patch = Patch(target, *locate(target.path))
    except (AttributeError, ImportError):
        if target.optional:
            return lambda: None
        raise

    def undo() -> None:
        with _mutable(patch.holder):
            patch.undo()

    with _mutable(patch.holder):
        patch.apply()
    return undo


def wrapped_in_c_type(
    path: str, wrap: Callable[[Any], Any], is_needed: Callable[[], bool]
) -> Effect:
    """Replaces a member with `wrap(member)`, with no guard, which is too slow for each row.

    Undoing it leaves the wrapper in place if it `is_needed` still.
    """
    made: list[Any] = []

    def start() -> Callable[[], None]:
        cls, name = locate(path)
        if not made:
            real = vars(cls)[name]
            wrapper = wrap(real)
            made.extend((real, update_wrapper(wrapper, real) if callable(wrapper) else wrapper))

        def put(value: Any) -> None:
            with _mutable(cls):
                setattr(cls, name, value)

        put(made[1])
        return lambda: None if is_needed() else put(made[0])

    return Effect(path, start)


@contextmanager
def _mutable(cls: Any) -> Iterator[None]:
    if not cls.__flags__ & _IMMUTABLE:
        yield
        return
    import ctypes

    offset = object.__basicsize__ + _FIELDS_BEFORE_FLAGS * ctypes.sizeof(ctypes.c_void_p)
    flags = ctypes.c_ulong.from_address(id(cls) + offset)
    if flags.value != cls.__flags__:
        raise TypeError("this Python lays out its classes in an unknown way")
    flags.value &= ~_IMMUTABLE
    try:
        yield
    finally:
        flags.value |= _IMMUTABLE
