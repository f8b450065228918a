"""Puts the layers that record files on the functions that pathlib and the rest are built on."""

from collections.abc import Callable
from functools import partial
from typing import Any

from otel_replay._integrations.machine import listings, opening, paths
from otel_replay._integrations.machine.askers import who_asks
from otel_replay._patch.c_types import in_c_type
from otel_replay._patch.declaration import Change, Integration, Target

_LAYERS = paths.LAYERS | listings.LAYERS | opening.LAYERS
_IN_C_TYPES = ("io:FileIO.__init__", "os:DirEntry.stat")


def taped(path: str, below: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """A hook that goes to the tape first, and to `below` for whatever is really done.

    A replay has a second hook on the same function, for its scratch copies. Either may be the
    outer one, so both begin like this, and the inner one finds the work done.
    """
    layer = _LAYERS.get(path)

    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        if below is not None:
            real = partial(below, real)
        if layer is None or (asker := who_asks("files")) is None:
            return real(*args, **kwargs)
        return layer(asker, real, *args, **kwargs)

    return hook


def _change(path: str) -> Change:
    target = Target(path, taped(path), optional=path == "os:chown")
    return in_c_type(target) if path in _IN_C_TYPES else target


INTEGRATIONS = [
    Integration(
        module,
        [_change(path) for path in _LAYERS if path.startswith(f"{module}:")],
        needs=["files"],
    )
    for module in ("os", "io", "shutil", "dbm")
]
