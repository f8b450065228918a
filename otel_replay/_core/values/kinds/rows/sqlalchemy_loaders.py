"""How a row's query wanted it loaded. That decides the statements which load the rest later."""

from typing import Any

from otel_replay._core.values.classes import loaded_module


def _deferred_loader() -> Any:
    module = loaded_module("sqlalchemy.orm.strategies", "a loader")
    return getattr(module, "_LoadDeferredColumns", None) or module.LoadDeferredColumns


def deferred(state: Any) -> dict[str, bool]:
    """The columns that it left out, and whether reading each raises."""
    loaders = sorted(dict(state.callables).items())
    return {name: each.raiseload for name, each in loaders if type(each) is _deferred_loader()}


def eager(state: Any) -> list[Any]:
    """For each option on a relationship: the names that lead to it, its strategy and its join."""
    start, found = state.load_path.path, []
    for option in state.load_options:
        for part in getattr(option, "context", ()):
            path = part.path.natural_path
            names = [getattr(each, "key", None) for each in path[len(start) :: 2]]
            strategy = dict(part.strategy or ()).get("lazy")
            if strategy and names and all(names) and path[1 : len(start) : 2] == start[1::2]:
                found.append([names, strategy, part.local_opts.get("innerjoin")])
    return found


def put_back(state: Any, place: dict[str, Any]) -> None:
    if columns := place.get("deferred"):
        loader = _deferred_loader()
        state.callables = {name: loader(name, bool(raises)) for name, raises in columns.items()}
    if place.get("eager", []) != eager(state):
        state.load_options = tuple(_option(state.mapper, *each) for each in place.get("eager", ()))
        state.load_path = state.mapper._path_registry


def _option(mapper: Any, names: list[str], strategy: str, is_inner: Any) -> Any:
    option = loaded_module("sqlalchemy.orm", "Load").Load(mapper)
    for name in names[:-1]:
        option = option.defaultload(mapper.relationships[name].class_attribute)
        mapper = mapper.relationships[name].mapper
    join = None if is_inner is None else {"innerjoin": is_inner}
    attribute = mapper.relationships[names[-1]].class_attribute
    return option._set_relationship_strategy(attribute, {"lazy": strategy}, opts=join)
