"""Replace functions, including the references that modules took before we came."""

import functools
import sys
from collections.abc import Callable
from types import BuiltinFunctionType, ModuleType
from typing import Any

_replaced: dict[int, tuple[object, object]] = {}


class _Unbound(staticmethod):  # type: ignore[type-arg]
    """Like the built-in that it replaces, it is no method in a class, and pickles by name."""

    def __reduce__(self) -> str:
        return self.__name__


def replace_function(module: ModuleType, name: str, make: Callable[[Any], Any]) -> None:
    """Set `module.name` to `make(original)`, where this platform has it."""
    original = getattr(module, name, None)
    if original is None:
        return
    replacement = make(original)
    if isinstance(original, BuiltinFunctionType):
        replacement.__name__ = replacement.__qualname__ = name
        replacement.__module__, replacement.__doc__ = module.__name__, original.__doc__
        replacement = _Unbound(replacement)
    else:
        functools.update_wrapper(replacement, original)
    setattr(module, name, replacement)
    redirect(original, replacement)


def replace_method(cls: type, name: str, make: Callable[[Any], Any]) -> None:
    if (original := getattr(cls, name, None)) is not None:
        setattr(cls, name, functools.update_wrapper(make(original), original))


def redirect(original: object, replacement: object) -> None:
    _replaced[id(original)] = original, replacement


def rebind() -> None:
    """Catch `from time import monotonic` in the modules that are already loaded."""
    if not _replaced:
        return
    for name, module in sys.modules.copy().items():
        if name.startswith("otel_replay._") or name in sys.builtin_module_names:
            continue
        if type(module) is ModuleType:
            members = vars(module)
            for key, value in members.copy().items():
                if id(value) in _replaced:
                    members[key] = _replaced[id(value)][1]
    _replaced.clear()
