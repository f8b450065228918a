"""Changes to every subclass of a framework's class: those that exist, and those still to come.

Nothing here keeps a subclass alive, since an application may make one for each request.
"""

import copy
import functools
import inspect
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from otel_replay._core.errors import ours
from otel_replay._patch.additions import assign
from otel_replay._patch.attributes import locate
from otel_replay._patch.declaration import Effect, HookEffect, Target
from otel_replay._patch.guard import Switch, guarded
from otel_replay._patch.registry import REGISTRY
from otel_replay._run import PROCESS, Unwind
from otel_replay._run.generators import apush, async_relay
from otel_replay._run.log import warn_once

Hook = Callable[..., Any]
Visit = Callable[[type], object]

_MARK = "otel_replay_hook"
_watched: dict[type, tuple[list[Visit], Callable[[], None]]] = {}
"""For each base: who sees its new subclasses, and the way to stop watching it."""


def each_subclass(path: str, change: Visit, undo: Visit) -> Effect:
    """Calls `change` for the class at `path` and for each subclass, parents first."""
    return Effect(path, lambda: _start(path, pkgutil.resolve_name(path), change, undo))


def in_subclasses(target: Target, where: Callable[[type], bool] = lambda cls: True) -> Effect:
    """The target's hook stands around its method in the class and in each subclass."""
    base, _, name = target.path.rpartition(".")
    start = chosen_methods(base, lambda cls: {name: target} if where(cls) else {}).start

    def start_if_found() -> Callable[[], object]:
        if not target.optional:
            locate(target.path)
        return start()

    return HookEffect(target.path, start_if_found, target.treatment, target=target)


def chosen_methods(path: str, choose: Callable[[type], Mapping[str, Target]]) -> Effect:
    """For methods that differ by subclass. `choose` gives their targets, by name."""
    switch = Switch()

    def change(cls: type) -> None:
        for name, target in choose(cls).items():
            _hook(cls, name, target, switch)

    def start() -> Callable[[], object]:
        stop = _start(path, pkgutil.resolve_name(path), change, lambda cls: _unhook(cls, switch))
        switch.on = True

        def undo() -> None:
            switch.on = False
            stop()

        return undo

    return Effect(path, start)


def is_hooked(method: Any) -> bool:
    return _hooked(getattr(method, "__func__", method)) is not None


def _start(path: str, base: type, change: Visit, undo: Visit) -> Callable[[], None]:
    def visit_new(cls: type) -> None:
        try:
            change(cls)
        except ours(Exception) as error:  # The application's class statement must not fail.
            _missed(path, cls, error)

    def stop() -> None:
        visits, stop_watching = _watched[base]
        visits.remove(visit_new)
        if not visits:
            stop_watching()
            del _watched[base]
        for cls in _family(base):
            undo(cls)

    if base not in _watched:
        _watched[base] = _watch(base)
    _watched[base][0].append(visit_new)
    try:
        for cls in _family(base):
            change(cls)
    except ours(Exception):
        stop()
        raise
    return stop


def _missed(path: str, cls: type, error: Exception) -> None:
    """From now on the integration counts as unhooked: tapes say so, and replay may be refused."""
    note = f"{cls.__name__} cannot be hooked ({type(error).__name__}), so it is not on the tape."
    warn_once(note, f"goes on without a subclass of {path}. {note}")
    for integration, applied in REGISTRY.applied.copy().items():
        if any(path in (each.path, each.path.rpartition(".")[0]) for each in applied.changes):
            applied.failure = note
            if integration.acts_past_the_seal and PROCESS.seal is not None:
                raise Unwind from None


def _watch(base: type) -> tuple[list[Visit], Callable[[], None]]:
    own = vars(base).get("__init_subclass__")
    visits: list[Visit] = []

    def __init_subclass__(cls: type, /, **options: Any) -> None:
        inherited = super(base, cls).__init_subclass__  # type: ignore[arg-type]
        (own.__get__(None, cls) if own else inherited)(**options)
        for visit in visits.copy():
            visit(cls)

    return visits, assign(base, "__init_subclass__", classmethod(__init_subclass__))


def _family(cls: Any) -> Iterator[type]:
    yield cls
    for subclass in cls.__subclasses__():
        yield from _family(subclass)


@dataclass(eq=False)
class _Hooked:
    """A method with its guarded hook, and how to take that off."""

    call: Callable[..., Any]
    name: str
    hooks: frozenset[Hook]
    """All that stand around the method, so that a class which inherits it adds none twice."""
    switch: Switch
    before: Any
    inherited: bool
    wrapper: Any = None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.call(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        """cloudpickle and dill copy a script's classes. The copy has the plain method."""
        return copy.copy, (self.before,)


def _hooked(function: Any) -> _Hooked | None:
    hooked = getattr(function, _MARK, None) if inspect.isfunction(function) else None
    # functools.wraps copies the mark to a function that may do more, so it must point back.
    return hooked if isinstance(hooked, _Hooked) and hooked.wrapper is function else None


def _hook(cls: type, name: str, target: Target, switch: Switch) -> None:
    function = before = inspect.getattr_static(cls, name, None)
    hooks = frozenset([target.hook])
    if inner := _hooked(before):
        if target.hook in inner.hooks:
            return
        if inner.name == name:
            hooks |= inner.hooks
        else:  # It was hooked as another method's second name, and has a hook of its own.
            function = inner.before
    if not inspect.isfunction(function):
        return
    # Another library's wrapt wrapper finds `self` only when it is reached through the class.
    call = guarded(function.__get__(None, cls), target, switch)
    hooked = _Hooked(call, name, hooks, switch, before, inherited=name not in vars(cls))
    hooked.wrapper = functools.update_wrapper(_same_shape(function, hooked), function)
    setattr(hooked.wrapper, _MARK, hooked)
    # A class may know a method under two names, and test that they are the same.
    for alias in {name, *(key for key, value in vars(cls).items() if value is function)}:
        type.__setattr__(cls, alias, hooked.wrapper)


def _same_shape(function: Any, hooked: _Hooked) -> Callable[..., Any]:
    def called(*args: Any, **kwargs: Any) -> Any:
        return hooked(*args, **kwargs)

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return await hooked(*args, **kwargs)

    if inspect.isasyncgenfunction(function):
        return async_relay(lambda *a, **k: functools.partial(apush, hooked(*a, **k)))
    wrapper = awaited if inspect.iscoroutinefunction(hooked.call) else called
    # Without this module's globals, which dill would copy with it.
    return FunctionType(wrapper.__code__, {"__name__": __name__}, closure=wrapper.__closure__)


def _unhook(cls: type, switch: Switch) -> None:
    for name, member in list(vars(cls).items()):
        if (hooked := _hooked(member)) and hooked.switch is switch:
            if hooked.inherited and name == hooked.name:
                type.__delattr__(cls, name)
            else:
                type.__setattr__(cls, name, hooked.before)
