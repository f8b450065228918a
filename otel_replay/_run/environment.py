"""Where a run took place, for telling a changed machine from changed code."""

import functools
import os
import re
import sys
import time
from pathlib import Path

from otel_replay._core.errors import ours
from otel_replay._run.loaded import loaded

_COMMIT_VARIABLES = ("OTEL_REPLAY_COMMIT", "GIT_COMMIT", "GIT_SHA", "COMMIT_SHA", "SOURCE_COMMIT")


def describe(source_file: str, package: str = "") -> dict[str, str]:
    """Python, the commit, and the versions of the distributions that are loaded."""
    first = {"python": sys.version.partition(" ")[0], "commit": _commit(source_file)}
    return first | loaded(package).versions | first


def is_same_commit(one: str, other: str) -> bool:
    """Either may be the shorter."""
    return one.startswith(other) or other.startswith(one)


@functools.cache
def _commit(source_file: str) -> str:
    for variable in _COMMIT_VARIABLES:
        if commit := os.environ.get(variable, "").strip():
            return re.sub(r"^([0-9a-f]{12})[0-9a-f]+", r"\1", commit)[:60]  # It may end in -dirty.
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


@functools.cache
def hash_seed() -> str:
    """PYTHONHASHSEED, if it fixes the order of sets in this process."""
    seed = "" if sys.flags.ignore_environment else os.environ.get("PYTHONHASHSEED", "")
    return seed if seed.isascii() and seed.isdigit() else ""
