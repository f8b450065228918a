"""The table of kinds, and which one stores the instances of a class."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from otel_replay._core.values.classes import library_name
from otel_replay._core.values.form import Kind
from otel_replay._core.values.kinds import (
    arrays,
    containers,
    exceptions,
    http,
    models,
    objects,
    registry,
    rows,
    scalars,
    times,
)

T = TypeVar("T")

# Keyed by name, so that no library is imported to learn that a value is not one of its own.
_BY_CLASS: dict[str, Kind] = {
    **scalars.BY_CLASS,
    **containers.BY_CLASS,
    **times.BY_CLASS,
    **arrays.BY_CLASS,
    **http.BY_CLASS,
    **models.BY_CLASS,
    **exceptions.BY_CLASS,
}
_FAMILIES: list[tuple[Callable[[Any], bool], Kind]] = [
    *rows.FAMILIES,
    *exceptions.FAMILIES,
    *models.FAMILIES,
    *arrays.FAMILIES,
    *times.FAMILIES,
    *objects.FAMILIES,
]
KINDS = {
    kind.tag: kind
    for kind in (*_BY_CLASS.values(), *(kind for _, kind in _FAMILIES), registry.REGISTERED)
}


@functools.lru_cache(maxsize=2048)
def kind_of(cls: type, *, registered: bool = True, format_1: bool = False) -> Kind | None:
    if registered and cls in registry.CONVERTERS:
        return registry.REGISTERED
    if (kind := _BY_CLASS.get(library_name(cls))) and (kind.in_format_1 or not format_1):
        return kind
    if any("__del__" in vars(base) for base in cls.__mro__):
        return None  # Dropping a rebuilt instance would run its code on the tape's data.
    kinds = (kind for matches, kind in _FAMILIES if matches(cls))
    return next((kind for kind in kinds if kind.in_format_1 or not format_1), None)


def register_type(cls: type[T], encode: Callable[[T], Any], decode: Callable[[Any], T]) -> None:
    """Lets instances of `cls`, but not of its subclasses, go on a tape and come back.

    `encode` turns an instance into any value that can be stored, and `decode` turns that back.
    Call this where both the recording and the replaying process run it. `decode` is given
    whatever the tape holds, so it must not trust its argument.
    """
    if not isinstance(cls, type) or not callable(encode) or not callable(decode):
        raise TypeError("register_type takes a class and two functions: (cls, encode, decode).")
    if cls in (str, int, float, bool, list, dict, type(None)):
        raise ValueError(f"{cls.__name__} is stored as plain JSON and cannot be registered.")
    registry.CONVERTERS[cls] = registry.Converter(encode, decode)
    kind_of.cache_clear()


def register_for_now(
    cls: type[T], encode: Callable[[T], Any], decode: Callable[[Any], T]
) -> Callable[[], None]:
    """Gives the way to undo it, which keeps what the application has registered since."""
    before = registry.CONVERTERS.get(cls)
    register_type(cls, encode, decode)
    ours = registry.CONVERTERS[cls]

    def undo() -> None:
        if registry.CONVERTERS.get(cls) is ours:
            del registry.CONVERTERS[cls]
            registry.CONVERTERS.update({cls: before} if before else {})
            kind_of.cache_clear()

    return undo
