"""Points the references that modules took to a function at its replacement, and back again.

`from time import monotonic`, or `clock=time.monotonic` as a default, keeps the function that stood
there at import. Production may import the application before the patches and a replay after them,
so such references are found and changed. Every module is searched, wherever its file lies.
"""

import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from types import FunctionType, ModuleType
from typing import Any

from otel_replay._patch.walker import held_at, is_ours, members, module_of, places, put
from otel_replay._run.owner import is_installed

# From a global: a class, its static method, the function behind a decorator, and its default.
_DEPTH = 4
_class_name = vars(type)["__name__"].__get__
_globals = vars(ModuleType)["__dict__"].__get__


@dataclass
class _Search:
    """Where a function was looked for and found. Each `replay()` patches anew and undoes it."""

    function: object
    """Kept alive, since the search is known by its address."""
    modules: frozenset[str] = frozenset()
    places: dict[tuple[int, Any], Any] = field(default_factory=dict)
    """The holders, by their address and the key."""


_searches: dict[int, _Search] = {}
_had_by_name: set[str] = set()
"""The modules that have had one of the functions as a global."""
_rebuilt_models: dict[int, Any] = {}


def rebind(swaps: Iterable[tuple[object, object]]) -> None:
    """Put the second of each pair wherever a loaded module holds the first."""
    new_for, searches = {}, {}
    for old, new in swaps:
        if callable(old) and old is not new:
            search = _searches.get(id(new)) or _searches.setdefault(id(old), _Search(old))
            new_for[id(old)], searches[id(old)] = new, search
    if not searches:
        return
    modules = _extend(searches, {*new_for, *map(id, new_for.values())})
    changed_fields = set()
    for search in searches.values():
        for (_, key), holder in list(search.places.items()):
            if _address(old := held_at(holder, key)) in new_for:
                _replace(holder, key, old, new_for[_address(old)])
                if type(key) is str and key == "default_factory":
                    changed_fields.add(id(holder))
    if changed_fields:
        _rebuild_models(modules, changed_fields)


def _extend(searches: dict[int, _Search], functions: set[int]) -> list[ModuleType]:
    """Adds the places in modules that are new to these searches. Gives the modules it looked in."""
    loaded = _loaded()
    done = frozenset.intersection(*{search.modules for search in searches.values()})
    # An installed module seldom changes what it holds, but a test's may.
    fresh = {name for name in loaded if name not in done or _is_loose(loaded[name])}
    modules = _that_may_hold(functions, loaded, fresh)
    searched = set(map(id, modules))

    def enters(value: Any) -> bool:
        """Most classes are imported from a module that cannot have given them the function."""
        if not issubclass(type(value), type):
            return True
        home: Any = sys.modules.get(module_of(value))
        is_elsewhere = type(home) is ModuleType and id(home) not in searched
        return not (is_elsewhere and vars(home).get(_class_name(value)) is value)

    for holder, key, old in places(modules, lambda it: _address(it) in searches, enters, _DEPTH):
        searches[_address(old)].places[id(holder), key] = holder
    names = frozenset(loaded)
    for search in searches.values():
        search.modules = names
    return modules


def _replace(holder: Any, key: Any, old: Any, new: Any) -> None:
    # In a class, what was not bound to the instance must not become a method.
    becomes_method = type(new) is FunctionType and type(old) is not FunctionType
    if type(old) is staticmethod or (becomes_method and issubclass(type(holder), type)):
        new = staticmethod(new)
    with suppress(Exception):  # Such as a place in a tuple.
        put(holder, key, new)


def _address(value: Any) -> int:
    return id(value.__func__ if type(value) is staticmethod else value)


def _loaded() -> dict[str, ModuleType]:
    return {
        name: module
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), ModuleType) and type(name) is str and not is_ours(name)
    }


def _is_loose(module: ModuleType) -> bool:
    file = _globals(module).get("__file__")
    return not is_installed(file) if type(file) is str else "__builtins__" in _globals(module)


def _that_may_hold(
    functions: set[int], loaded: dict[str, ModuleType], among: set[str]
) -> list[ModuleType]:
    """The modules that have one of these by name, or have imported a module that does.

    Looking inside all the others too would take a second where thousands are loaded.
    """
    ways = set(functions)
    for name in loaded.keys() & (among | _had_by_name):
        if _has_any(module := loaded[name], functions):
            _had_by_name.add(name)
            # `import a.b` binds only `a`.
            ways |= {id(module), id(loaded.get(name.partition(".")[0], module))}
    names = (name for name in loaded if name in among and name not in sys.builtin_module_names)
    return [loaded[name] for name in names if _has_any(loaded[name], ways)]


def _has_any(module: ModuleType, ids: set[int]) -> bool:
    return not ids.isdisjoint(map(id, list(_globals(module).values())))


def _rebuild_models(modules: list[ModuleType], changed: set[int]) -> None:
    """pydantic compiles a model's default factories into its validator."""
    classes = places(modules, lambda value: issubclass(type(value), type), bool, 0)
    for model in list((_rebuilt_models | {id(each): each for _, _, each in classes}).values()):
        held = members(model)
        fields = held.get("__pydantic_fields__", held.get("model_fields"))
        if type(fields) is dict and not changed.isdisjoint(map(id, list(fields.values()))):
            _rebuilt_models[id(model)] = model
            with suppress(Exception):
                model.model_rebuild(force=True, raise_errors=False)
