"""Sets one attribute over whatever stands there, others' wrappers too, and takes it off."""

import functools
import importlib
import inspect
from types import BuiltinFunctionType, ModuleType
from typing import Any

from otel_replay._patch.declaration import Replacement, Target
from otel_replay._patch.guard import Switch, guarded

_INHERITED = object()

_wrappers: dict[tuple[Target, int], tuple[Any, Switch]] = {}
"""By what they wrap. A module may keep a wrapper past its removal, so the same one comes back."""


def locate(path: str) -> tuple[Any, str]:
    """What holds `module:Class.name`, and that name. Raises if there is no such attribute."""
    module, _, dotted = path.partition(":")
    *holders, name = dotted.split(".")
    holder = functools.reduce(getattr, holders, importlib.import_module(module))
    getattr(holder, name)
    return holder, name


class Patch:
    def __init__(self, change: Target | Replacement, holder: Any, name: str) -> None:
        self._holder, self._name = holder, name
        self._before = vars(holder).get(name, _INHERITED)
        self.original = getattr(holder, name)
        if isinstance(change, Replacement):
            self.replacement, self._switch = change.make(self.original), Switch()
        else:
            self.replacement, self._switch = _wrapper(change, holder, name)

    @property
    def is_global(self) -> bool:
        """Other modules may have imported it by name."""
        return isinstance(self._holder, ModuleType)

    def apply(self) -> None:
        setattr(self._holder, self._name, self.replacement)
        self._switch.on = True

    def undo(self) -> None:
        self._switch.on = False
        if vars(self._holder).get(self._name) is not self.replacement:
            return
        if self._before is _INHERITED:
            delattr(self._holder, self._name)
        else:
            setattr(self._holder, self._name, self._before)


def _wrapper(target: Target, holder: Any, name: str) -> tuple[Any, Switch]:
    stored = inspect.getattr_static(holder, name, None)
    if isinstance(holder, type) and type(stored) in (staticmethod, classmethod):
        function, bind = stored.__func__, type(stored)
    else:
        function, bind = getattr(holder, name), None
    if (key := (target, id(function))) not in _wrappers:
        switch = Switch()
        wrapper = functools.update_wrapper(guarded(function, target, switch), function)
        if isinstance(function, BuiltinFunctionType) and isinstance(holder, ModuleType):
            wrapper.__module__ = holder.__name__
            bind = _BuiltIn
        made = bind(wrapper) if bind else wrapper
        _wrappers[key] = _wrappers[target, id(made)] = made, switch
    return _wrappers[key]


class _BuiltIn(staticmethod):  # type: ignore[type-arg]
    """Like the built-in that it stands for, it is no method in a class, and pickles by name."""

    def __reduce__(self) -> str:
        return self.__name__
