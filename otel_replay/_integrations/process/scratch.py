"""A replay's view of the disk: the real files, with its own changes laid over them.

The first change to a path takes it over. From then on that path, and all below it, lives in the
scratch folder, where a missing copy means that it was removed. Every other path is read in place.
The application only ever sees the real names.
"""

import errno
import importlib
import os
import stat
import sys
import tempfile
from _thread import RLock
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from io import FileIO
from typing import Any, ClassVar, cast
from weakref import WeakSet

from otel_replay._run import FLOW, Run

disk: Any = importlib.import_module(os.name)
"""The functions of `os` as they are without the hooks."""

# These name a stream that is open already, so their links are not followed.
_STREAMS = ("/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd")
DEVICES = (os.devnull, "/dev/zero", "/dev/full", "/dev/tty", "/dev/pts", "/dev/ptmx")
_MOST_LINKS = 40
_CHUNK = 1 << 20


class Scratch:
    current: ClassVar["Scratch | None"] = None
    replays: ClassVar[WeakSet[Run]] = WeakSet()

    def __init__(self, allowed: Iterable[str]) -> None:
        """Writes under the `allowed` paths really happen."""
        self.system_temporary = tempfile.gettempdir()
        self.folder = os.path.realpath(tempfile.mkdtemp(prefix="otel-replay-"))
        self.temporary = os.path.join(self.folder, "tmp")
        self._copies = os.path.join(self.folder, "files")
        disk.mkdir(self.temporary)
        self.allowed = [os.path.realpath(path) for path in allowed]
        tops = self.folder, *self.allowed, *DEVICES, *_STREAMS
        self._passing = tuple(top.rstrip(os.sep) + os.sep for top in tops)
        self.made_ahead: set[str] = set()
        """Allowed folders that exist only since the kernel's rules need them to."""
        self.is_exempt: Callable[[], bool] = bool
        """Whether the running code is no part of the replay, and writes for real."""
        self.stands_for_the_tape = False
        """A format 1 tape knows nothing of SQLite, so its runs may rest on a database's copy."""
        self.descriptors: dict[str, int] = {}
        """Open files to copy from. To open and close one again would drop the process's locks."""
        self.databases: set[str] = set()
        self.on_close = ExitStack()
        self._taken: dict[str, set[str]] = {}
        """For each folder, the names in it that were taken over."""
        self._restyled: set[str] = set()
        """Folders whose mode or times have changed, but whose content is still read in place."""
        self._touched: dict[str, bool] = {}
        """With whether it counts as written even if it looks the same."""
        self._folders: dict[str, str] = {}
        """As they were resolved since the last change. An import asks about the same few."""
        self._lock = RLock()

    @property
    def is_empty(self) -> bool:
        return not (self._taken or self._restyled)

    def resolve(self, path: Any, dir_fd: int | None = None, follow: bool = True) -> str:
        """The absolute name that the application means, with links followed as it sees them."""
        if isinstance(path, int):
            return self.seen_as(path_of(path))
        if not (text := os.fsdecode(path)):
            raise failure(errno.ENOENT)
        if not os.path.isabs(text):
            start = disk.getcwd() if dir_fd is None else path_of(dir_fd)
            text = os.path.join(self.seen_as(start), text)
        folder, name = os.path.split(text)
        known = self._folders
        if folder not in known:
            known[folder] = self._walk(*_split(folder), follow=True)
        return self._walk(known[folder], [name], follow)

    def _walk(self, done: str, left: list[str], follow: bool) -> str:
        links = 0
        while left:
            name = left.pop()
            step = os.path.normpath(os.path.join(done, name))
            if step in _STREAMS or done in _STREAMS:
                return os.path.join(step, *reversed(left))
            if not (left or follow) or (target := _link_at(self.locate(step))) is None:
                done = step
                continue
            if (links := links + 1) > _MOST_LINKS:
                raise failure(errno.ELOOP)
            done, more = _split(os.path.join(done, target))
            left += more
        return done

    def seen_as(self, place: str) -> str:
        """The application's name for a place that may lie among the copies."""
        if not is_under(place, self._copies):
            return place
        rest = place.removeprefix(self._copies) or os.sep
        return f"{rest[1:2]}:{rest[2:]}" if os.name == "nt" else rest

    def lets_through(self, path: str) -> bool:
        return (path + os.sep).startswith(self._passing)

    def locate(self, path: str) -> str:
        """Where to read it."""
        return self._copy_of(path) if self._is_taken(path) or path in self._restyled else path

    def changed(self) -> None:
        """A link or a folder may be another now."""
        self._folders = {}

    def is_merged(self, folder: str) -> bool:
        return folder in self._taken or self.locate(folder) != folder

    def names_in(self, folder: str) -> list[str]:
        if self._is_taken(folder):
            return list(disk.listdir(self._copy_of(folder)))
        taken = self._taken.get(folder, set()).copy()
        names = dict.fromkeys([*disk.listdir(folder), *sorted(taken)])
        return [n for n in names if n not in taken or self.status(os.path.join(folder, n))]

    def status(self, path: str) -> os.stat_result | None:
        return _status(self.locate(path))

    def is_folder(self, path: str) -> bool:
        return (found := self.status(path)) is not None and stat.S_ISDIR(found.st_mode)

    def take(self, path: str, *, content: bool = True, written: bool = False) -> str:
        """Where to change it. Without `content`, a file's copy or a folder's is empty."""
        if self.lets_through(path):
            return path
        with self._lock:
            folder, name = os.path.split(path)
            if not self._is_taken(path):
                if not stat.S_ISDIR(disk.stat(folder).st_mode):
                    raise failure(errno.ENOTDIR)
                self._make_shell(folder)
                self._copy(path, content)
                self._taken.setdefault(folder, set()).add(name)
            self._touched[path] = written or self._touched.get(path, False)
        return self._copy_of(path)

    def provide(self, folder: str, link_to: str = "") -> None:
        """A folder that the recorded machine had. To make it here does not count as a write."""
        if self.status(path := self.resolve(folder)) or (link_to and self.lets_through(path)):
            return
        self.provide(os.path.dirname(path))
        disk.symlink(link_to, self.take(path)) if link_to else disk.mkdir(self.take(path))
        self._touched.pop(path, None)
        self.changed()

    def restyle(self, path: str) -> str:
        """Where to change its mode, owner or times."""
        if self.lets_through(path) or self._is_taken(path) or not self.is_folder(path):
            return self.take(path)
        with self._lock:
            self._make_shell(path)
            self._restyled.add(path)
            self._touched.setdefault(path, False)
        return self._copy_of(path)

    def take_database(self, name: Any, endings: Iterable[str]) -> str:
        """For a file that C code opens, with those that it keeps beside it."""
        path = self.resolve(name)
        try:
            places = [self.take(path + ending) for ending in ("", *endings)]
        except OSError:  # The library says in its own words that it cannot open this.
            return os.path.join(self.folder, "missing", os.path.basename(path))
        self.databases.update(places)
        return places[0]

    def writes(self) -> list[str]:
        """The real paths that would have changed. A folder that is gone stands for its content."""
        changed = {
            path
            for path, written in self._touched.copy().items()
            if (now := self.status(path)) is None or now.st_size or not path.endswith("-wal")
            if (written and now) or signature(now) != signature(_status(path))
        }
        gone = {path for path in changed if self.status(path) is None}
        return sorted(
            {
                path.removesuffix("-wal") if self.locate(path) in self.databases else path
                for path in changed
                if gone.isdisjoint(_parents(path))
                if not (path.endswith("-shm") and self.locate(path) in self.databases)
            }
        )

    def _copy_of(self, path: str) -> str:
        drive, rest = os.path.splitdrive(path)
        return self._copies + (os.sep + drive.strip(":\\") if drive else "") + rest

    def _is_taken(self, path: str) -> bool:
        if not self._taken or self.lets_through(path):
            return False
        folder, name = os.path.split(path)
        while name and name not in self._taken.get(folder, ()):
            folder, name = os.path.split(folder)
        return bool(name)

    def _make_shell(self, folder: str) -> None:
        for each in reversed([self._copy_of(folder), *_parents(self._copy_of(folder))]):
            if is_under(each, self._copies) and _status(each) is None:
                disk.mkdir(each)

    def _copy(self, path: str, content: bool) -> None:
        if (found := _status(path)) is None:
            return
        copy = self._copy_of(path)
        if stat.S_ISLNK(found.st_mode):
            disk.symlink(disk.readlink(path), copy)
            return
        if stat.S_ISDIR(found.st_mode):
            self._make_shell(path)
            for name in disk.listdir(path) if content else ():
                if name not in self._taken.get(path, ()):
                    self._copy(os.path.join(path, name), content)
        else:
            with FileIO(copy, "w") as file:
                if content and stat.S_ISREG(found.st_mode):
                    file.writelines(self._chunks(path))
        if path not in self._restyled:
            disk.chmod(copy, stat.S_IMODE(found.st_mode))
            disk.utime(copy, ns=(found.st_atime_ns, found.st_mtime_ns))

    def _chunks(self, path: str) -> Iterator[bytes]:
        if (descriptor := self.descriptors.get(path)) is None or path_of(descriptor) != path:
            with FileIO(path) as file:
                yield from iter(lambda: file.read(_CHUNK), b"")
        else:
            for offset in range(0, disk.fstat(descriptor).st_size, _CHUNK):
                yield disk.pread(descriptor, _CHUNK, offset)


def outlived_a_replay() -> bool:
    """Whether this is work that a replay left running, whose scratch folder is gone."""
    flow = FLOW.get()
    return flow is not None and Scratch.current is None and flow.run in Scratch.replays


def path_of(descriptor: int) -> str:
    """Empty if it is closed, or the system does not tell."""
    with suppress(OSError):
        if sys.platform == "darwin":
            import fcntl

            return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
        return str(disk.readlink(f"/proc/self/fd/{descriptor}"))
    return ""


def is_under(path: str, top: str) -> bool:
    return path == top or path.startswith(top.rstrip(os.sep) + os.sep)


def failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def signature(found: os.stat_result | None) -> object:
    if found is None or not stat.S_ISREG(found.st_mode):
        return found and found.st_mode
    return found.st_mode, found.st_size, found.st_mtime_ns


def _status(place: str) -> os.stat_result | None:
    try:
        return cast(os.stat_result, disk.lstat(place))
    except OSError:
        return None


def _link_at(place: str) -> Any:
    try:
        return disk.readlink(place)
    except OSError:
        return None


def _split(path: str) -> tuple[str, list[str]]:
    """Its root, and its names from the last to the first."""
    drive, rest = os.path.splitdrive(path.replace(os.altsep or os.sep, os.sep))
    return drive + os.sep, rest.split(os.sep)[::-1]


def _parents(path: str) -> Iterator[str]:
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)
