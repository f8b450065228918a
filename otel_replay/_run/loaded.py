"""The distributions and the user's source files that a process has loaded.

Only these go on a tape: the list of all that is installed is several times as long.
"""

import functools
import hashlib
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from otel_replay._core.errors import ours
from otel_replay._run.distribution import installed_in
from otel_replay._run.owner import is_installed

NAME_DIGITS, MARK_DIGITS = 6, 10
_MOST_FILES = 200


class Loaded(NamedTuple):
    versions: dict[str, str]
    """By the names of distributions. The one that holds the entry is left out."""
    files: dict[str, None]
    """The marks of the user's source files, which show changes that were never committed."""

    def since(self, earlier: "Loaded") -> "Loaded":
        versions = {k: v for k, v in self.versions.items() if k not in earlier.versions}
        return Loaded(versions, {mark: None for mark in self.files if mark not in earlier.files})


def loaded(package: str = "") -> Loaded:
    """`package` is the entry's. Until more is imported, this gives the same object."""
    return _loaded(package, len(sys.modules))


@functools.lru_cache(maxsize=8)
def _loaded(package: str, module_count: int) -> Loaded:
    files = {name: _file_of(module) for name, module in sys.modules.copy().items()}
    versions = {
        each.name: each.version
        for site in dict.fromkeys(filter(os.path.isabs, map(str, sys.path)))
        for each in installed_in(site)
        if package not in each.modules
        and any(files.get(name, "").startswith(site) for name in each.modules)
    }
    # The entry's own package comes first, in case there are too many.
    others = {name: name.partition(".")[0] not in (package, "__main__") for name in files}
    own = [
        (others[name], name, file)
        for name, file in files.items()
        if file.endswith(".py")
        and name.partition(".")[0] != "otel_replay"
        and not (others[name] and is_installed(file))
    ]
    marks = (_mark_on_disk(name, file) for _, name, file in sorted(own)[:_MOST_FILES])
    return Loaded(dict(sorted(versions.items())), dict.fromkeys(filter(None, marks)))


def _file_of(module: object) -> str:
    """Not by getattr: that would run a lazy module's code."""
    is_module = issubclass(type(module), ModuleType)
    file = object.__getattribute__(module, "__dict__").get("__file__") if is_module else None
    return file if type(file) is str else ""


@functools.cache
def _mark_on_disk(module: str, file: str) -> str:
    path = Path(file)
    depth = module.count(".") + 1 + (path.name == "__init__.py")
    try:
        is_launcher = module == "__main__" and is_installed(file)
        return "" if is_launcher else mark("/".join(path.parts[-depth:]), path.read_bytes())
    except ours(OSError):
        return ""


def mark(path: str, source: bytes) -> str:
    """Digits for the path by which Python finds the file, and then for its text."""
    name = hashlib.sha256(os.fsencode(path)).hexdigest()[:NAME_DIGITS]
    return (name + hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest())[:MARK_DIGITS]
