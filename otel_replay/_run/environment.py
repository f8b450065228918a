"""Where a run took place, for telling a changed machine from changed code."""

import functools
import os
import sys
import time
from pathlib import Path

from otel_replay._core.errors import ours
from otel_replay._run.owner import is_installed

_COMMIT_VARIABLES = ("OTEL_REPLAY_COMMIT", "GIT_COMMIT", "GIT_SHA", "COMMIT_SHA", "SOURCE_COMMIT")


def describe(source_file: str) -> dict[str, str]:
    """Python, the commit, and the versions of the packages that are loaded."""
    return {
        "python": sys.version.partition(" ")[0],
        "commit": _commit(source_file),
        **_versions(len(sys.modules)),
    }


@functools.lru_cache(maxsize=1)
def _versions(module_count: int) -> dict[str, str]:
    versions = {}
    for name, module in sys.modules.copy().items():
        if "." in name or name.startswith("_") or name in sys.stdlib_module_names:
            continue
        # Not getattr: that would run a lazy module's code.
        members = object.__getattribute__(module, "__dict__") if type(module) is type(sys) else {}
        version = members.get("__version__")
        if isinstance(version, str) and is_installed(members.get("__file__") or ""):
            versions[name] = version
    return versions


@functools.cache
def _commit(source_file: str) -> str:
    for variable in _COMMIT_VARIABLES:
        if commit := os.environ.get(variable):
            return commit[:12]
    for git in (folder / ".git" for folder in Path(source_file).absolute().parents):
        try:
            if git.is_file():  # A worktree or a submodule keeps its state elsewhere.
                git = git.parent / git.read_text().removeprefix("gitdir:").strip()
            head = (git / "HEAD").read_text().strip()
            if (git / "commondir").exists():
                git = git / (git / "commondir").read_text().strip()
            reference = head.removeprefix("ref: ")
            if reference == head:
                return head[:12]
            if (git / reference).exists():
                return (git / reference).read_text()[:12]
            packed = (git / "packed-refs").read_text().splitlines()
            return next((line[:12] for line in packed if line.endswith(" " + reference)), "")
        except ours(OSError, ValueError):
            continue
    return ""


def time_zone(at_ns: int) -> tuple[str, int]:
    """The local zone's name, if it has one, and its offset from UTC in seconds."""
    name = os.environ.get("TZ", _system_zone()).removeprefix(":").rpartition("zoneinfo/")[2]
    return "" if name.startswith("/") else name, time.localtime(at_ns // 10**9).tm_gmtoff


@functools.cache
def _system_zone() -> str:
    return os.path.realpath("/etc/localtime")


def hash_seed() -> str:
    """PYTHONHASHSEED, if it fixes the order of sets in this process."""
    seed = "" if sys.flags.ignore_environment else os.environ.get("PYTHONHASHSEED", "")
    return seed if seed.isascii() and seed.isdigit() else ""
