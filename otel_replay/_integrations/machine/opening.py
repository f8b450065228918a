"""Open files. One is read as a whole when it is opened, and compared when it is closed.

In production the application has the real file. On replay it has a real file too, in the scratch
folder, with the recorded content.
"""

import os
import stat
import tempfile
from collections.abc import Callable
from functools import partial
from io import FileIO
from typing import Any

from otel_replay._boundaries.off_tape import nothing
from otel_replay._core.calls import UNKNOWN, Bulk, Look
from otel_replay._core.errors import ignoring
from otel_replay._integrations.machine.askers import (
    Asker,
    as_bytes,
    name_of,
    quietly,
    readable,
)
from otel_replay._integrations.machine.descriptors import Watched, content_at, put_at, watched
from otel_replay._integrations.machine.large import LARGE, LargeFile
from otel_replay._integrations.machine.paths import by_descriptor
from otel_replay._integrations.machine.steps import Live, change, in_scratch, look
from otel_replay._integrations.machine.written import MOST_KEPT, Written
from otel_replay._integrations.process.scratch import Scratch, disk, is_under, path_of
from otel_replay._run import at_boundary, passes_errors
from otel_replay._wire.redact.unnamed import named_if_secret

_CREATING = {"r": 0, "w": os.O_TRUNC, "x": os.O_EXCL, "a": os.O_APPEND}
_FOLDER = {"folder": True}
_NAMELESS = "a temporary file"
_CHUNK = 1 << 20
_USUAL_MODES = (None, 0o666, 0o777)


class OpenFile(Watched):
    def __init__(self, asker: Asker, descriptor: int, path: str, flags: int) -> None:
        super().__init__(asker.flow, descriptor)
        self._asker, self._path, self._flags = asker, path, flags
        self._seen, self._written = _signature(descriptor), None
        self.permissions: int | None = None
        """Those that a new file was to get, if they are not the usual ones."""
        if asker.is_private:
            self._written = Written(b"", appends=True)
        elif flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
            size = self._seen[0]
            is_known = not size or (flags & os.O_RDWR and size <= MOST_KEPT)
            appends = bool(flags & os.O_APPEND or not is_known)
            self._written = Written(
                b"" if appends or not size else content_at(descriptor, 0), appends
            )

    def read(self, size: int, really: Callable[[int], Any]) -> Any:
        self._catch_up()
        return really(size)

    @passes_errors
    def read_all(self, raw: FileIO) -> Any:
        self._catch_up()
        return FileIO.readall(raw)

    def _catch_up(self) -> None:
        """Records what a process or a tool has written to the file since it was opened.

        It looks only when the code reads from the file's start, or past the end that it knew.
        """
        flow, descriptor = self.flow(), self.descriptor
        if flow is None or flow.within != self.within or 0 < (at := self._at()) < self._seen[0]:
            return

        def changed() -> Any:
            return None if _signature(descriptor) == self._seen else _content(descriptor, at)

        live = Live(changed, lambda content: content)
        given = {"path": self._path, "from": "its end" if at else "its start"}
        if (content := look(flow, "reread", given, live, usual=None)) is None:
            return
        if not live.happened:
            put_at(descriptor, at, as_bytes(content))
        self._seen = _signature(descriptor)
        if self._written:  # What the other has written is not this handle's to answer for.
            self._written.appends = True

    def _at(self) -> int:
        return os.lseek(self.descriptor, 0, os.SEEK_CUR)

    def write(self, data: Any, really: Callable[[Any], Any]) -> Any:
        if not self.run.active:
            return really(data)
        flow, at, was_seen = at_boundary(), self._at(), _signature(self.descriptor) == self._seen
        count = really(data)
        if was_seen:
            self._seen = _signature(self.descriptor)
        if flow and flow.mode == "inside" and flow.within != self.within:
            self.lend()  # Replay skips that tool.
        elif self._written and count:
            with memoryview(data) as whole, whole.cast("B") as view:
                self._written.add(view[:count], at)
        return count

    def truncated(self, size: int) -> None:
        self._seen = _signature(self.descriptor)
        if self._written:
            self._written.truncate(size)

    def lend(self) -> None:
        if self._written:
            self._written.appends = True

    def unnamed_content(self) -> dict[str, Any] | None:
        return self._written.described() if self._written and self._asker.is_private else None

    def close(self, really: Callable[[], Any]) -> None:
        flow, written = self.flow(), None if self._asker.is_private else self._written
        is_change = written and (written.is_touched or self._flags & (os.O_TRUNC | os.O_EXCL))
        if written and not written.appends and (written.has_gap or self._at() > written.size):
            written, is_change = quietly(self._read_back) or written, True
        if flow is None or written is None or not (is_change or self._flags & os.O_CREAT):
            really()
            return
        given: dict[str, Any] = {"path": self._path, **written.described()}
        if "content" in given:
            given["content"] = named_if_secret(self._path, given["content"])
        if self._flags & os.O_EXCL:
            given["exclusive"] = True
        if self.permissions is not None:
            given["permissions"] = oct(self.permissions)
        name = "append" if self._flags & os.O_APPEND else "write"
        live = Live(really, nothing)
        try:
            change(self._asker._replace(flow=flow), name, given, live)
        finally:
            if not live.happened:
                quietly(really)

    def _read_back(self) -> Written | None:
        written = Written(b"", appends=True)
        with ignoring(OSError), FileIO(path_of(self.descriptor) or self._path) as file:
            while chunk := file.read(_CHUNK):
                written.add(chunk, 0)
            return written
        return None

    def unfinished(self) -> str:
        if self._written is None or self._asker.is_private:
            return ""
        return f"{self._path} was open when the run ended, so what it wrote there was not compared."


def _signature(descriptor: int) -> tuple[int, int]:
    found = disk.fstat(descriptor)
    return found.st_size, found.st_mtime_ns


def _content(descriptor: int, at: int) -> Bulk:
    size = max(disk.fstat(descriptor).st_size - at, 0)
    return Bulk.of(size, lambda: readable(content_at(descriptor, at)))


def _open(asker: Asker, path: str, flags: int, really: Any, adopt: Callable[[int], int]) -> int:
    """`really` gives the real file's descriptor. `adopt` takes one of ours in its place."""
    if asker.is_private:
        return OpenFile(asker, quietly(really), _NAMELESS, flags).descriptor
    has_content = not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)

    def stored(descriptor: int) -> Any:
        found = disk.fstat(descriptor)
        if stat.S_ISDIR(found.st_mode):
            return _FOLDER
        if not _is_data(found, path):
            return UNKNOWN
        if found.st_size > LARGE and flags == os.O_RDONLY and adopt is not int:
            return {"size": found.st_size}
        return _content(descriptor, 0) if has_content else found.st_size

    live, flow = Live(really, stored), asker.flow
    if has_content:
        answer = flow.run.look(flow, Look("file", "read", {"path": path}, called=path), live)
    else:
        answer = look(flow, "open", {"path": path}, live, usual=0)
    descriptor: int
    is_large = type(answer) is dict and answer.keys() == {"size"}
    if is_large:
        descriptor = live.result if live.happened else adopt(_nameless_file(answer["size"]))
        return LargeFile(flow, descriptor, path, live.happened).descriptor
    if live.happened:
        descriptor = live.result
    elif answer == _FOLDER:
        return adopt(in_scratch(really, path) or _nameless_file())
    else:
        descriptor = adopt(_stand_in(path, flags, as_bytes(answer) if has_content else None))
        if flags & os.O_APPEND and type(answer) is int:
            os.lseek(descriptor, answer, os.SEEK_SET)  # `tell()` says whether a header is due.
    if _is_data(disk.fstat(descriptor), path):
        OpenFile(asker, descriptor, path, flags)
    return descriptor


def _is_data(found: os.stat_result, path: str) -> bool:
    """A pipe, or one of the kernel's files, gives something else when it is read again."""
    return stat.S_ISREG(found.st_mode) and not path.startswith(("/proc/", "/sys/"))


def _stand_in(path: str, flags: int, content: bytes | None) -> int:
    """On replay: the descriptor of a file that has the recorded content."""
    descriptor = None
    if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
        descriptor = in_scratch(partial(_copy, path, flags, content), os.path.dirname(path))
    if descriptor is None:
        put_at(descriptor := _nameless_file(), 0, content or b"")
    return int(descriptor)


def _copy(path: str, flags: int, content: bytes | None) -> int | None:
    """The file under its own name, unless the recorded content would replace a real file's."""
    flags = flags & ~os.O_EXCL | os.O_CREAT
    if content is None:
        return os.open(path, flags, 0o666)
    descriptor, scratch = os.open(path, flags | os.O_RDWR, 0o666), Scratch.current
    if (present := content_at(descriptor, 0)) != content:
        assert scratch is not None
        place = scratch.resolve(path)
        if present and scratch.lets_through(place) and not is_under(place, scratch.folder):
            os.close(descriptor)
            return None
        put_at(descriptor, 0, content)
    return descriptor


def _nameless_file(size: int = 0) -> int:
    folder = Scratch.current and Scratch.current.folder
    with quietly(tempfile.TemporaryFile, dir=folder) as file:
        file.truncate(size)
        return os.dup(file.fileno())


def _os_open(asker: Asker, real: Any, /, *args: Any, **kwargs: Any) -> Any:
    given = dict(zip(("path", "flags", "mode"), args, strict=False)) | kwargs
    do, path, flags = partial(real, *args, **kwargs), name_of(given.get("path")), given.get("flags")
    if given.get("dir_fd") is not None:
        return by_descriptor(asker, do)
    if not (path and isinstance(flags, int) and (asker.is_private or asker.minds(path))):
        return quietly(do)
    file = watched(asker.flow.run, descriptor := _open(asker, path, flags, do, int))
    if isinstance(file, OpenFile) and flags & os.O_CREAT and given.get("mode") not in _USUAL_MODES:
        file.permissions = given["mode"]
    return descriptor


def _flags_of(mode: Any) -> int | None:
    letters = mode.replace("b", "").replace("+", "") if isinstance(mode, str) else ""
    if letters not in _CREATING:
        return None
    access = os.O_RDWR if "+" in mode else os.O_RDONLY if letters == "r" else os.O_WRONLY
    return access | _CREATING[letters] | (letters != "r") * os.O_CREAT


def _file_io(asker: Asker, real: Any, raw: FileIO, /, *args: Any, **kwargs: Any) -> None:
    """Every `open` makes a FileIO, under whatever name the caller has kept that function."""
    given = dict(zip(("file", "mode", "closefd", "opener"), args, strict=False)) | kwargs
    file, mode = given.get("file"), given.get("mode", "r")
    do, path, flags = partial(real, raw, *args, **kwargs), name_of(file), _flags_of(mode)

    def really() -> int:
        do()
        return raw.fileno()

    def adopt(descriptor: int) -> int:
        quietly(real, raw, descriptor, mode)
        raw.name = file
        return descriptor

    if isinstance(file, int) or given.get("opener") is not None:
        do()  # The descriptor comes from `os.open`.
    elif path and flags is not None and given.get("closefd", True) and asker.minds(path):
        _open(asker, path, flags, really, adopt)
    else:
        quietly(do)
    if type(raw) is FileIO and (found := watched(asker.flow.run, FileIO.fileno(raw))):
        found.attach(raw)


LAYERS = {"os:open": _os_open, "io:FileIO.__init__": _file_io}
