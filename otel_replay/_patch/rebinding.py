"""Replace functions, including the references that modules took before we came."""

import functools
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from otel_replay._run.owner import is_installed

_replaced: dict[int, tuple[object, object]] = {}
_left_to_libraries: set[int] = set()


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


def redirect(original: object, replacement: object, libraries_too: bool = True) -> None:
    _replaced[id(original)] = original, replacement
    if not libraries_too:
        _left_to_libraries.add(id(original))


def rebind(swaps: Iterable[tuple[object, object]] = ()) -> None:
    """Catch `from time import monotonic` in the modules that are already loaded."""
    for old, new in swaps:
        redirect(old, new)
    if not _replaced:
        return
    for name, module in sys.modules.copy().items():
        if name.startswith("otel_replay._") or name in sys.builtin_module_names:
            continue
        if type(module) is ModuleType:
            members = vars(module)
            own = not is_installed(str(members.get("__file__") or "<frozen "))
            for key, value in members.copy().items():
                if id(value) in _replaced:
                    if own or id(value) not in _left_to_libraries:
                        members[key] = _new(value)
                elif own:
                    _rebind_inside(value, name)
    _replaced.clear()


def _new(value: Any) -> Any:
    return _replaced[id(value)][1] if id(value) in _replaced else value


def _rebind_inside(value: Any, module: str) -> None:
    """Catch `clock=time.monotonic` as a default, a class attribute or a dataclass's factory."""
    if issubclass(type(value), type) and vars(value).get("__module__") == module:
        for key, member in list(vars(value).items()):
            inner = member.__func__ if type(member) in (staticmethod, classmethod) else member
            if id(inner) in _replaced:
                type.__setattr__(value, key, staticmethod(_new(inner)))
            elif type(inner) is FunctionType:
                _rebind_inside(inner, module)
        if vars(value).get("__pydantic_complete__") and hasattr(value, "model_rebuild"):
            _rebind_factories(value)
    elif type(value) is FunctionType and value.__module__ == module:
        if any(id(default) in _replaced for default in value.__defaults__ or ()):
            value.__defaults__ = tuple(map(_new, value.__defaults__ or ()))
        keywords = value.__kwdefaults__ or {}
        keywords.update({key: _new(default) for key, default in keywords.items()})
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # An empty cell.
                if id(cell.cell_contents) in _replaced:
                    cell.cell_contents = _new(cell.cell_contents)
        if (wrapped := vars(value).get("__wrapped__")) is not value:
            _rebind_inside(wrapped, module)


def _rebind_factories(model: Any) -> None:
    """pydantic compiles a model's default factories into its validator."""
    stale = [each for each in model.model_fields.values() if id(each.default_factory) in _replaced]
    for field in stale:
        field.default_factory = _new(field.default_factory)
    if stale:
        model.model_rebuild(force=True, raise_errors=False)
