"""The packages that were installed from one wheel, as they stand side by side in its checkout."""

import functools
import sys
from pathlib import Path

from otel_replay._core.errors import ignoring


@functools.cache
def shipped_with(package: str) -> frozenset[str]:
    """The top-level names in the distribution that installed this loaded package, if one did.

    `importlib.metadata.packages_distributions` parses every distribution's list of files, which
    would hold up a run for a second. This reads the likely one first, and parses no other.
    """
    spec = getattr(sys.modules.get(package) or sys.modules.get("__main__"), "__spec__", None)
    if spec is None or not spec.has_location or spec.name.partition(".")[0] != package:
        return frozenset()
    with ignoring(OSError, IndexError):
        file = Path(spec.origin)
        site = file.parents[spec.name.count(".") + (spec.submodule_search_locations is not None)]
        line = f"\n{file.relative_to(site).as_posix()},"
        infos = sorted(site.glob("*.dist-info"), key=lambda info: package not in info.name)
        for record in filter(Path.is_file, (info / "RECORD" for info in infos)):
            if line in (text := "\n" + record.read_text("utf-8", "replace")):
                paths = (row.partition(",")[0] for row in text.split("\n"))
                modules = (path.removesuffix(".py") for path in paths if path.endswith(".py"))
                return frozenset(filter(str.isidentifier, (m.partition("/")[0] for m in modules)))
    return frozenset()
