"""Connections that were open before a run began, such as an MCP session made at start-up.

A replay runs no start-up code. So the tape says where the application kept each connection, and
the replay puts a stand-in in each of those places that it finds empty.
"""

import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

from otel_replay._patch import walker
from otel_replay._run import Run

Path = tuple[Any, ...]
"""ARGUMENT or MODULE, its name ("" for the entry's module), then attributes, keys and indexes."""

_ARGUMENT, _MODULE = "argument", "module"
_LONGEST_PATH, _MOST_PATHS, _MOST_OBJECTS = 9, 50, 20_000
_LEAVES = (str, bytes, int, float, type(None), ModuleType, FunctionType)

_open: dict[int, tuple[weakref.ref[Any], Run | None, Callable[[Run, Any], Any]]] = {}
"""By its address: each open connection, the run that opened it, and how to describe it."""
_searches: dict[tuple[str, ...], tuple[set[int], int, list[Path]]] = {}
"""For each entry: the connections looked for, the runs since they changed, and what was found."""


def opened(connection: Any, by: Run | None, describe: Callable[[Run, Any], Any]) -> None:
    """`describe` gives the data from which a replay makes the stand-in."""
    key = id(connection)
    # No Python code, in which a signal handler's exception would be lost.
    _open[key] = weakref.ref(connection, partial(_open.pop, key)), by, describe


def closed(connection: Any) -> None:
    _open.pop(id(connection), None)


def find(run: Run, module: str, held: Mapping[str, Any]) -> list[list[Any]]:
    """The path and description of each open connection. `held` has the skipped arguments."""
    # One that another run has opened is that run's own, unless it outlives it.
    known = {key: how for key, (_, by, how) in _open.copy().items() if not (by and by.active)}
    if not known:
        return []
    sought, runs, paths = _searches.get((module, *held), (set(), 0, []))
    runs = runs + 1 if known.keys() <= sought else 1
    # Search again in runs 1, 2, 4, 8 and so on: a connection is stored some time after it opens.
    if runs.bit_count() == 1:
        paths = list(_search(run, module, held, set(known)))
    _searches[module, *held] = set(known), runs, paths
    reached = ((path, _follow(run, module, held, path)) for path in paths)
    return [[list(path), known[id(end)](run, end)] for path, end in reached if id(end) in known]


def _search(run: Run, module: str, held: Mapping[str, Any], sought: set[int]) -> Iterator[Path]:
    waiting: deque[tuple[Path, Any]] = deque(((_ARGUMENT, name), held[name]) for name in held)
    for name in ("", *(name for name in list(sys.modules) if name != module)):
        if (root := _root(run, module, held, (_MODULE, name))) is not None:
            waiting.append(((_MODULE, name), root))
    seen: set[int] = set()
    found = 0
    while waiting and found < _MOST_PATHS:
        path, value = waiting.popleft()
        if id(value) in sought:
            found += 1
            yield path
        if id(value) in seen or len(path) == _LONGEST_PATH:
            continue
        seen.add(id(value))
        if len(seen) + len(waiting) < _MOST_OBJECTS:
            members = _members(run, value).items()
            waiting += (
                ((*path, key), member)
                for key, member in members
                if _is_key(key) and not issubclass(type(member), _LEAVES)
            )


def _is_key(key: Any) -> bool:
    return type(key) is int or (type(key) is str and not key.startswith("__"))


def _members(run: Run, value: Any) -> dict[Any, Any]:
    kind = type(value)
    if issubclass(kind, type) and not run.owner.is_users_module(walker.module_of(value)):
        return {}
    return walker.members(
        value[:_MOST_PATHS] if kind is list or kind is tuple else value, _MOST_OBJECTS
    )


def _root(run: Run, module: str, held: Mapping[str, Any], path: Path) -> Any:
    if path[0] == _ARGUMENT:
        return held.get(path[1])
    name = path[1] or module
    return sys.modules.get(name) if not path[1] or run.owner.is_users_module(name) else None


def _follow(run: Run, module: str, held: Mapping[str, Any], path: Path) -> Any:
    value = _root(run, module, held, path)
    for key in path[2:]:
        value = _members(run, value).get(key)
        if issubclass(type(value), _LEAVES):
            return None
    return value


@contextmanager
def standing_in(
    run: Run, found: Any, module: str, held: Mapping[str, Any], make: Callable[[Run, Any], Any]
) -> Iterator[dict[str, Any]]:
    """Fill the empty places for the length of a replay. Gives the skipped arguments among them."""
    arguments: dict[str, Any] = {}
    with ExitStack() as undo:
        for path, description in found[:_MOST_PATHS]:
            if len(path) < 2 or not all(map(_is_key, path)):
                raise ValueError("a malformed path")
            stand_in, roots = make(run, description), {**held, **arguments}
            if _follow(run, module, roots, path) is not None:
                continue
            if len(path) == 2 and path[0] == _ARGUMENT:
                arguments[path[1]] = stand_in
            elif len(path) > 2 and (owner := _follow(run, module, roots, path[:-1])) is not None:
                with suppress(AttributeError, TypeError):  # It cannot be changed.
                    _fill(run, owner, path[-1], stand_in, undo)
            elif path[0] == _MODULE or path[1] in roots:
                place = ".".join(map(str, [path[1] or module, *path[2:]]))
                run.note(
                    f"The recording had an open connection at {place}, and nothing holds that "
                    "place now. If the run uses it, make its owner at import, or pass the "
                    "connection as a skipped argument."
                )
        yield arguments


def _fill(run: Run, owner: Any, key: Any, stand_in: Any, undo: ExitStack) -> None:
    held = _members(run, owner)
    if held.get(key) is None:
        at_end = type(owner) is list and key not in held
        undo.callback(walker.put(owner, len(owner) if at_end else key, stand_in))
