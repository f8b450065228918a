"""Whether a file, a process or a variable is the run's business, or only plumbing's."""

import json
import os
import sys
from collections.abc import Callable
from functools import lru_cache
from types import FrameType
from typing import Any, Literal, NamedTuple, TypeVar

from otel_replay._boundaries.off_tape import off_tape
from otel_replay._core.errors import ours
from otel_replay._core.text import words
from otel_replay._run import Flow, at_boundary
from otel_replay._run.collection import collecting
from otel_replay._run.owner import WRAPPERS, Site, is_installed, site_of

T = TypeVar("T")
_Part = Literal["helper", "library", "plumbing", "ours", "floor"]

NAMES = "*"
"""The name of the look that gives the names of all variables."""

# These act for their caller, as most of the standard library does.
_HELPERS = words("aiofiles anyio subprocess tempfile uvloop")
# These read code, certificates, credentials or facts about the machine, or keep locks and caches.
_PLUMBING = tuple(
    f"{name}."
    for name in words("""
        _frozen_importlib _frozen_importlib_external asyncio.base_subprocess asyncio.unix_events
        azure.identity botocore.configloader botocore.credentials botocore.loaders botocore.tokens
        certifi ctypes dateutil dbm diskcache distro filelock gettext google.auth google.oauth2
        inspect keyring linecache locale mcp.client mcp.os mimetypes netrc pkgutil platform
        portalocker py_compile pytz site sysconfig traceback truststore tzlocal uuid warnings
        zoneinfo
    """)
)
_OUR_HOOKS = (
    *("otel_replay._patch.guard.", "otel_replay._boundaries.outside.", f"{__package__}."),
    *("otel_replay._integrations.process.files.", "otel_replay._integrations.process.entries."),
)
# Below these frames lies whoever started the work, and not who asks now.
_OUR_FLOORS = ("otel_replay._schedule.", "otel_replay._boundaries.")
_SYSTEM = tuple(
    f"/{name}/"
    for name in words("""
        Library System bin etc lib lib64 private/etc proc run sys usr/bin usr/lib usr/local/bin
        usr/local/lib usr/local/share usr/share var/run
    """)
)


class Asker(NamedTuple):
    flow: Flow
    is_user: bool
    """The user's code asks itself, and not through a library, which may be filling a cache."""
    is_private: bool = False
    """For a temporary file that nobody else can name."""

    def minds(self, path: str) -> bool:
        """Whether the path belongs on the tape. A library's own settings and caches do not."""
        if path.startswith("/dev/") and not path.startswith("/dev/shm/"):
            return False
        if path.startswith(_SYSTEM) and "/zoneinfo/" in path:
            return False  # ZoneInfo reads it from C, and only once in a process.
        if self.is_user or not os.path.isabs(path):
            return True
        if any(map(path.startswith, _folders_of(self.flow.run.owner.app))):
            return not is_installed(path) or _is_installed_app(path, self.flow.run.owner.app)
        return not (path.startswith(_SYSTEM) or is_installed(path) or _is_hidden_at_home(path))


def _folders_of(packages: frozenset[str]) -> list[str]:
    files = (getattr(sys.modules.get(name), "__file__", None) for name in packages)
    return [os.path.dirname(file) + os.sep for file in files if file]


def _is_installed_app(path: str, packages: frozenset[str]) -> bool:
    return path.rpartition(f"-packages{os.sep}")[2].partition(os.sep)[0] in packages


def _is_hidden_at_home(path: str) -> bool:
    """By its form, since a replay may have been given the recorded home folder."""
    parts = path.split(os.sep)[1:]
    inside = parts[1:] if parts[0] == "root" else parts[2:] * (parts[0] in ("home", "Users"))
    home = quietly(os.path.expanduser, "~").rstrip(os.sep) + os.sep
    first = path[len(home) :] if path.startswith(home) else os.sep.join(inside)
    return first.startswith((".", f"Library{os.sep}", f"AppData{os.sep}"))


def quietly(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Call it past our own hooks."""
    with off_tape():
        return function(*args, **kwargs)


def recording(capture: str) -> Flow | None:
    """The current flow, if its run records this value of `capture`."""
    flow = at_boundary()
    if flow is None or flow.mode == "opaque" or capture not in flow.run.captures:
        return None
    return flow if flow.run.active and not collecting() else None


def who_asks(capture: str) -> Asker | None:
    """Looks up the stack for who wants this. None if it does not belong on the tape."""
    if (flow := recording(capture)) is None:
        return None
    owner, by_library, is_private = flow.run.owner, False, False
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not owner.is_users(site := site_of(frame)):
        part = _part_of(site)
        if part == "plumbing" or (part == "ours" and not by_library):
            return None
        if part in ("floor", "ours"):
            break
        by_library |= part == "library"
        is_private |= site.key.startswith("tempfile:TemporaryFile")
        frame = frame.f_back
    return Asker(flow, not by_library, is_private)


def is_importing() -> bool:
    """What a module does as it is imported happens once in a process, in whichever run."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and _part_of(site := site_of(frame)) != "floor":
        if site.module.startswith("importlib._bootstrap"):
            return True
        frame = frame.f_back
    return False


@lru_cache(maxsize=4096)
def _part_of(site: Site) -> _Part:
    module = f"{site.module}."
    if site.package == "otel_replay":
        if module.startswith(_OUR_HOOKS):
            return "helper"
        return "floor" if module.startswith(_OUR_FLOORS) else "ours"
    if site.key == "events:Handle._run":
        return "floor"
    if module.startswith(_PLUMBING) or site.key == "tempfile:_get_default_tempdir":
        return "plumbing"
    if site.package in _HELPERS or module.startswith(WRAPPERS):
        return "helper"
    if site.role in ("plumbing", "debugger"):
        return "plumbing"
    return "helper" if site.package in sys.stdlib_module_names else "library"


def name_of(path: Any) -> str:
    """Empty for a descriptor, and for what the real function will refuse."""
    return os.fsdecode(path) if isinstance(path, str | bytes | os.PathLike) else ""


def word_of(given: Any) -> str:
    """Also for a number or None, which the real function will refuse."""
    return os.fsdecode(given) if isinstance(given, str | bytes | os.PathLike) else repr(given)


def readable(content: bytes) -> str | bytes:
    """As text where it is text, so that reports can show which line has changed."""
    try:
        return content.decode()
    except ours(UnicodeDecodeError):
        return content


def as_bytes(content: Any) -> bytes:
    """A what-if may have put any data in its place."""
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode(errors="replace")
