"""Other people's libraries. Each has one file here, with a list called `INTEGRATIONS`.

Those files are all imported, so they must not import their libraries at the top.
"""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from otel_replay._boundaries import named_tools, standard_library
from otel_replay._patch.declaration import Integration
from otel_replay._patch.registry import REGISTRY
from otel_replay._run.log import warn_once
from otel_replay._schedule import hooks

_GROUP = "otel_replay.integrations"


def install(needs: Iterable[str], tools: Sequence[str] = ()) -> Callable[[], None]:
    """Turn on every boundary, now or when its library is imported. Gives the way to let go."""
    REGISTRY.declare([*built_in(), *plugged_in()])
    undo = [REGISTRY.hold(needs), named_tools.hold(tools)]

    def let_go() -> None:
        for each in reversed(undo):
            each()

    return let_go


@cache
def built_in() -> tuple[Integration, ...]:
    names = [each.name for each in pkgutil.walk_packages(__path__, f"{__name__}.")]
    modules = [standard_library, hooks, *map(importlib.import_module, names)]
    found = (each for module in modules for each in getattr(module, "INTEGRATIONS", ()))
    return tuple(dict.fromkeys(found))


@cache
def plugged_in() -> tuple[Integration, ...]:
    try:
        points = entry_points(group=_GROUP)
    except Exception as error:  # Any package's malformed entry_points.txt does this.
        warn_once(_GROUP, f"goes on without plug-ins: they cannot be listed ({error!r}).")
        return ()
    return tuple(each for point in points for each in _load(point))


def _load(point: EntryPoint) -> list[Integration]:
    try:
        given = point.load()
        found = list(given) if isinstance(given, list | tuple) else [given]
        if not all(isinstance(each, Integration) for each in found):
            raise TypeError("it must be an Integration or a list of them")
    except Exception as error:
        warn_once(
            f"plug-in {point.name}",
            f"goes on without the plug-in {point.name}, since {point.value} cannot be loaded "
            f"({type(error).__name__}: {error}).",
        )
        return []
    return found


def unsafe_to_replay() -> str:
    """Why this process must not replay, if a library that could act for real is not hooked."""
    notes = [note for each, note in REGISTRY.unhooked().items() if each.acts_past_the_seal]
    return f"{notes[0]} A replay could not stop those calls, so it was refused." if notes else ""
