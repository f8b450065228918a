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

_FIRST_PART = re.compile(r"\n(\w+)(/|\.(?:[\w-]+\.)?(?:py|so|pyd),)")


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
    for top, after in set(_FIRST_PART.findall(record)):
        if after != "/" or f"\n{top}/__init__.py," in record:
            modules.add(top)
        else:
            paths = re.findall(r"\n([\w/]+)(?:\.[\w-]+)?\.(?:py|so|pyd),", record)
            inside = (path.removesuffix("/__init__") for path in paths if path.startswith(top))
            modules.update(path.replace("/", ".") for path in inside)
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
