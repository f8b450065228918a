"""The folders whose names differ from one machine to the next."""

import os
import sys
import tempfile
from collections.abc import Iterable

from otel_replay._core.errors import ignoring


def places(source_file: str, packages: Iterable[str]) -> dict[str, str]:
    """Where the code lies, by `code` and `code:PACKAGE`; `cwd`, `temp`, `home`, `python`.

    With them goes the `pid`, which many temporary files are named after.
    """
    files = {f"code:{name}": getattr(sys.modules.get(name), "__file__", None) for name in packages}
    folder = os.path.dirname(source_file)
    found = {"code": folder}
    for name, file in sorted(files.items()):
        if isinstance(file, str) and os.path.dirname(file) != folder:
            found[name] = os.path.dirname(file)
    with ignoring(OSError):
        found["cwd"] = os.getcwd()
    # Not gettempdir(), which writes a file to try the folder.
    found["temp"] = os.fsdecode(tempfile.tempdir or os.environ.get("TMPDIR") or "/tmp")
    found |= {"home": os.environ.get("HOME", ""), "python": sys.executable, "pid": str(os.getpid())}
    return {name: path for name, path in found.items() if path}
