"""How a library's objects are stored, for as long as its integration is applied."""

import pkgutil
from collections.abc import Callable
from functools import partial
from typing import Any

from otel_replay._core.values import register_for_now
from otel_replay._patch.declaration import Effect
from otel_replay._patch.subclasses import each_subclass


def stored_as_keywords(path: str, *fields: str) -> Effect:
    """For a class whose constructor takes these attributes."""

    def start() -> Callable[[], None]:
        cls = pkgutil.resolve_name(path)
        return register_for_now(
            cls,
            lambda value: {name: getattr(value, name) for name in fields},
            lambda data: cls(**data),
        )

    return Effect(path, start)


def stored_in_part(
    path: str, *fields: str, rebuilds: bool = False, subclasses: bool = False
) -> Effect:
    """Store and compare just these attributes. With `rebuilds`, they make a working object.

    The rest of a framework's result leads to the agent, its clients and a warm process's caches.
    """
    return _for_classes(path, subclasses, lambda cls: _register(cls, fields, rebuilds))


def stored_without(path: str, *fields: str, subclasses: bool = False) -> Effect:
    """For a class that is all data but for these attributes, which come back as None.

    `name.key` leaves just that key out of a dict.
    """
    parts = [each.partition(".") for each in fields]

    def register(cls: type) -> Callable[[], None]:
        def encode(value: Any) -> dict[str, Any]:
            state = dict(vars(value))
            for name, _, key in parts:
                if not key and name in state:
                    state[name] = None
                elif type(state.get(name)) is dict:
                    state[name] = {k: v for k, v in state[name].items() if k != key}
            return state

        return register_for_now(cls, encode, partial(_with_attributes, cls))

    return _for_classes(path, subclasses, register)


def _for_classes(
    path: str, subclasses: bool, register: Callable[[type], Callable[[], None]]
) -> Effect:
    if not subclasses:
        return Effect(path, lambda: register(pkgutil.resolve_name(path)))
    undo: dict[type, Callable[[], None]] = {}

    def change(cls: type) -> None:
        if cls not in undo:
            undo[cls] = register(cls)

    return each_subclass(path, change, lambda cls: cls in undo and undo.pop(cls)())


def _register(cls: type, fields: tuple[str, ...], rebuilds: bool) -> Callable[[], None]:
    # No instance of this can be stored, so the tape says that a part of this type is missing.
    rest = type(cls.__name__, (), {"__module__": cls.__module__})

    def encode(value: Any) -> dict[str, Any]:
        state = vars(value)
        kept = {name: state[name] for name in fields if name in state}
        return kept if rebuilds else kept | {"the rest": rest()}

    def decode(data: dict[str, Any]) -> Any:
        return _with_attributes(cls, {name: data[name] for name in fields if name in data})

    return register_for_now(cls, encode, decode)


def _with_attributes(cls: type, attributes: dict[str, Any]) -> Any:
    value: Any = object.__new__(cls)
    vars(value).update(attributes)
    return value
