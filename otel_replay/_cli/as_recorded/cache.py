"""The folder that keeps worktrees and environments, and the programs that make them."""

import fcntl
import hashlib
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from otel_replay._core.errors import TapeError

# A git hook, such as one that runs tests, has these set. `git reset --hard` would follow them.
_USERS_CHECKOUT = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")


class Failed(TapeError):
    """A program ended with an error. The text is what it said."""


@contextmanager
def cached(kind: str, *key: object) -> Iterator[Path]:
    """The folder for that key, which may not exist yet. No other command works on it meanwhile."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve()
    folder = home / "otel-replay" / kind / hashlib.sha256(repr(key).encode()).hexdigest()[:12]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def run(*command: str | Path, given: str = "") -> str:
    variables = {k: v for k, v in os.environ.items() if k not in _USERS_CHECKOUT}
    done = subprocess.run(command, input=given.encode(), capture_output=True, env=variables)
    if done.returncode:
        raise Failed(done.stderr.decode(errors="replace").strip())
    return os.fsdecode(done.stdout).removesuffix("\n")
