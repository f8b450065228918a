"""Sets one attribute over whatever stands there, others' wrappers too, and takes it off."""

import copyreg
import functools
import importlib
import inspect
import pkgutil
import sys
from collections.abc import Callable
from types import BuiltinFunctionType, MethodType, ModuleType, resolve_bases
from typing import Any

from otel_replay._patch.declaration import Replacement, Target
from otel_replay._patch.guard import Switch, guarded

_INHERITED = object()
_NEVER_BOUND = (BuiltinFunctionType, MethodType)

_wrappers: dict[tuple[Target, int], tuple[Any, Switch]] = {}
"""By what they wrap. Each is used again, since a module may have kept it after its removal."""


def locate(path: str) -> tuple[Any, str]:
    """What holds `module:Class.name`, and that name. Raises if there is no such attribute."""
    holder, name = holder_of(path)
    getattr(holder, name)
    return holder, name


def holder_of(path: str) -> tuple[Any, str]:
    """As `locate`, but the last name need not exist."""
    module, _, dotted = path.partition(":")
    *holders, name = dotted.split(".")
    return functools.reduce(_inside, holders, importlib.import_module(module)), name


def _inside(holder: Any, name: str) -> Any:
    """Datadog's profiler puts an object in a class's place, which gives that class as a base."""
    return resolve_bases([getattr(holder, name)])[0]


class Patch:
    """One attribute that stands in the place of another, while it is applied."""

    def __init__(self, change: Target | Replacement, holder: Any, name: str) -> None:
        self.change, self.holder, self.name = change, holder, name
        self.members = vars(holder)
        self._before = vars(holder).get(name, _INHERITED)
        self.original = getattr(holder, name)
        if isinstance(change, Replacement):
            self.replacement, self._switch = change.make(self.original), Switch()
        else:
            self.replacement, self._switch = _wrapper(change, holder, name)
        self.seen, self.displaced = self.replacement, ""
        """What stood there when a run last looked, and what to say of it: see displacement.py."""

    @property
    def is_global(self) -> bool:
        """Other modules may have imported it by name."""
        return isinstance(self.holder, ModuleType)

    def apply(self) -> None:
        setattr(self.holder, self.name, self.replacement)
        self._switch.on = True

    def undo(self) -> None:
        self._switch.on = False
        if vars(self.holder).get(self.name) is not self.replacement:
            return
        if self._before is _INHERITED:
            delattr(self.holder, self.name)
        else:
            setattr(self.holder, self.name, self._before)


def _wrapper(target: Target, holder: Any, name: str) -> tuple[Any, Switch]:
    stored = inspect.getattr_static(holder, name, None)
    if isinstance(holder, type) and type(stored) in (staticmethod, classmethod):
        function, bind = stored.__func__, type(stored)
    else:
        function, bind = getattr(holder, name), None
    if (key := (target, id(function))) not in _wrappers:
        switch = Switch()
        wrapper = functools.update_wrapper(guarded(function, target, switch), function)
        if isinstance(holder, ModuleType) and type(function) in (*_NEVER_BOUND, _StandIn):
            bind = _StandIn
        if bind is _StandIn or not hasattr(function, "__module__"):
            # Under this name cloudpickle and dill find it, and do not try to copy it.
            wrapper.__module__, wrapper.__qualname__ = target.path.split(":")
        made = bind(wrapper) if bind else wrapper
        _wrappers[key] = _wrappers[target, id(made)] = made, switch
    return _wrappers[key]


def is_wrapper(value: object) -> bool:
    return any(made is value for made, _ in list(_wrappers.values()))


class _StandIn(staticmethod):  # type: ignore[type-arg]
    """For a built-in or a bound method in a module. Like those, it is no method in a class.

    It equals what it stands for, so a table of functions, such as numba's, finds either.
    """

    @property
    def _real(self) -> Any:
        return vars(self.__func__)["__wrapped__"]

    def __eq__(self, other: object) -> bool:
        return other is self or bool(self._real == other)

    def __hash__(self) -> int:
        return hash(self._real)

    def __repr__(self) -> str:
        return repr(self._real)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: object) -> Any:
        return self

    def __reduce__(self) -> Any:
        if not isinstance(getattr(self._real, "__self__", sys), ModuleType):
            return self._real.__reduce__()
        path = f"{self.__module__}:{self.__qualname__}"
        return self.__qualname__ if pkgutil.resolve_name(path) is self else _by_path(path)


def _by_path(path: str) -> Any:
    return pkgutil.resolve_name, (path,)


def _reduce_built_in(function: Any) -> Any:
    module = getattr(function, "__self__", None)
    if isinstance(module, ModuleType) and type(vars(module).get(function.__name__)) is _StandIn:
        return _by_path(f"{module.__name__}:{function.__name__}")
    return function.__reduce__()


def keep_built_ins_picklable() -> Callable[[], object]:
    """pickle refuses a function that its module no longer holds, such as a cache's timer."""
    table: Any = copyreg.dispatch_table
    if table.setdefault(BuiltinFunctionType, _reduce_built_in) is not _reduce_built_in:
        return lambda: None
    return lambda: table.pop(BuiltinFunctionType, None)
