"""Which distribution installed which modules.

`importlib.metadata.packages_distributions` parses every line of every distribution's list of
files, which would hold up a run for a second. This only searches those lists, once.
"""

import functools
import re
import sys
from pathlib import Path
from typing import NamedTuple

from otel_replay._core.errors import ignoring

_MODULE_FILE = r"(?:\.[\w-]+)?\.(?:py|so|pyd),"
_TOP_LEVEL = re.compile(rf"\n(?:(?!__pycache__)(\w+)/.*(?:\n\1/.*)*|(\w+){_MODULE_FILE})")
"""A folder, with all the lines in a row that lie in it, or else a module of one file."""


class Distribution(NamedTuple):
    name: str
    version: str
    modules: frozenset[str]
    """Its top-level names. In a namespace that others share, such as `google`, the dotted ones."""


@functools.cache
def installed_in(site: str) -> list[Distribution]:
    found = []
    with ignoring(OSError):
        for info in Path(site).glob("*-*.dist-info"):
            with ignoring(OSError):
                name, _, version = info.stem.rpartition("-")
                record = "\n" + (info / "RECORD").read_text("utf-8", "replace")
                name = re.sub(r"[-_.]+", "-", name).lower()
                found.append(Distribution(name, version, _modules(record)))
    return found


def _modules(record: str) -> frozenset[str]:
    modules = set()
    for folder, lone in set(_TOP_LEVEL.findall(record)):
        if lone or f"\n{folder}/__init__.py," in record:
            modules.add(lone or folder)
        else:
            paths = re.findall(rf"\n([\w/]+){_MODULE_FILE}", record)
            inside = (path for path in paths if path.startswith(f"{folder}/"))
            modules.update(path.removesuffix("/__init__").replace("/", ".") for path in inside)
    return frozenset(modules)


@functools.cache
def shipped_with(package: str) -> frozenset[str]:
    """The top-level names in the distribution that installed this loaded package, if one did."""
    spec = getattr(sys.modules.get(package) or sys.modules.get("__main__"), "__spec__", None)
    if spec is None or not spec.has_location or spec.name.partition(".")[0] != package:
        return frozenset()
    with ignoring(IndexError):
        depth = spec.name.count(".") + (spec.submodule_search_locations is not None)
        for each in installed_in(str(Path(spec.origin).parents[depth])):
            if package in each.modules:
                return frozenset(name.partition(".")[0] for name in each.modules)
    return frozenset()
