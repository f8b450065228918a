"""Watches what passes through an open file or a pipe, which stays the object that it was.

The hooks are attributes of the one raw file, so no other file pays for them. Python's buffered
and text files call the raw file's methods by name, and so go through them too.
"""

import os
import stat
from collections.abc import Callable
from functools import partial
from io import FileIO
from typing import Any

from otel_replay._core.errors import ours
from otel_replay._integrations.machine.askers import quietly
from otel_replay._integrations.process.scratch import disk
from otel_replay._patch.declaration import Integration, Target
from otel_replay._patch.guard import around
from otel_replay._run import Flow, Run, at_boundary, passes_errors
from otel_replay._run.collection import collecting

_CHUNK = 1 << 16


class Watched:
    """An open descriptor of a run. `really` is the real operation, which a method may call."""

    def __init__(self, flow: Flow, descriptor: int) -> None:
        self.run, self.within, self.descriptor = flow.run, flow.within, descriptor
        self._identity = _identity(descriptor)
        self.run.opened[descriptor] = self

    def flow(self) -> Flow | None:
        flow = at_boundary()
        if flow is None or flow.run is not self.run or flow.mode == "opaque" or collecting():
            return None
        return flow

    def read(self, size: int, really: Callable[[int], Any]) -> Any:
        return really(size)

    @passes_errors
    def read_all(self, raw: FileIO) -> Any:
        return b"".join(iter(lambda: self.read(_CHUNK, partial(FileIO.read, raw)) or b"", b""))

    def write(self, data: Any, really: Callable[[Any], Any]) -> Any:
        return really(data)

    def truncated(self, size: int) -> None:
        pass

    def lend(self) -> None:
        """Someone whose writes a replay lacks, such as another process, has the descriptor too."""

    def unnamed_content(self) -> dict[str, Any] | None:
        """What the run has written to a file that has no name, and so is compared nowhere else."""
        return None

    def reveal(self) -> None:
        """The code has asked for the descriptor, with which C code reads past the hooks."""

    def close(self, really: Callable[[], Any]) -> None:
        really()

    def unfinished(self) -> str:
        """What a replay has to say if the run ends while this is open."""
        return ""

    def forget(self) -> None:
        if self.run.opened.get(self.descriptor) is self:
            del self.run.opened[self.descriptor]

    def attach(self, raw: FileIO) -> None:
        vars(raw).update({name: partial(method, self, raw) for name, method in _METHODS.items()})


def watched(run: Run, descriptor: Any) -> Watched | None:
    found = run.opened.get(descriptor) if type(descriptor) is int else None
    # C code may have closed it, and the number may be another file's by now.
    is_same = isinstance(found, Watched) and found._identity == _identity(descriptor)
    return found if is_same else None


def _identity(descriptor: int) -> object:
    try:
        found = disk.fstat(descriptor)
    except ours(OSError):
        return None
    return found.st_dev, found.st_ino, stat.S_IFMT(found.st_mode)


def content_at(descriptor: int, at: int, size: int = -1) -> bytes:
    """It leaves the position as it was."""
    position = os.lseek(descriptor, 0, os.SEEK_CUR)
    try:
        os.lseek(descriptor, at, os.SEEK_SET)
        with quietly(FileIO, descriptor, closefd=False) as file:
            return file.read(size) or b""
    finally:
        os.lseek(descriptor, position, os.SEEK_SET)


def put_at(descriptor: int, at: int, content: bytes, is_last: bool = True) -> None:
    position = os.lseek(descriptor, 0, os.SEEK_CUR)
    if is_last:
        os.ftruncate(descriptor, at)
    os.lseek(descriptor, at, os.SEEK_SET)
    while content:
        content = content[disk.write(descriptor, content) :]
    os.lseek(descriptor, position, os.SEEK_SET)


def _usable(raw: FileIO, can: Callable[[FileIO], bool]) -> bool:
    """If not, the real method has an error to raise."""
    return not raw.closed and can(raw)


def _read(file: Watched, raw: FileIO, real: Any, size: Any = -1) -> Any:
    if not _usable(raw, FileIO.readable) or not isinstance(size, int | None):
        return real(size)
    return file.read_all(raw) if size is None or size < 0 else file.read(size, real)


def _readall(file: Watched, raw: FileIO, real: Any) -> Any:
    return file.read_all(raw) if _usable(raw, FileIO.readable) else real()


@passes_errors
def _readinto(file: Watched, raw: FileIO, real: Any, buffer: Any) -> Any:
    if not _usable(raw, FileIO.readable):
        return real(buffer)
    with memoryview(buffer) as whole, whole.cast("B") as view:
        if (data := file.read(len(view), partial(FileIO.read, raw))) is None:
            return None
        view[: len(data)] = data
    return len(data)


def _write(file: Watched, raw: FileIO, real: Any, data: Any) -> Any:
    is_fit = _usable(raw, FileIO.writable) and not isinstance(data, str)
    return file.write(data, real) if is_fit else real(data)


def _truncate(file: Watched, raw: FileIO, real: Any, *args: Any) -> Any:
    file.truncated(size := real(*args))
    return size


def _fileno(file: Watched, raw: FileIO, real: Any) -> Any:
    if not raw.closed:
        file.reveal()
    return real()


def _close(file: Watched, raw: FileIO, real: Any) -> None:
    for name in _METHODS:
        vars(raw).pop(name, None)  # They hold the file in a cycle.
    if raw.closed or not raw.closefd:
        real()
    else:
        file.forget()
        file.close(real)


def _guarded(name: str, hook: Callable[..., Any]) -> Callable[..., Any]:
    """One guard serves every file, since to make one takes longer than to open a file."""
    method = getattr(FileIO, name)

    def unhooked(file: Watched, raw: FileIO, /, *args: Any, **kwargs: Any) -> Any:
        return method(raw, *args, **kwargs)

    def hooked(real: Any, file: Watched, raw: FileIO, /, *args: Any, **kwargs: Any) -> Any:
        return hook(file, raw, partial(real, file, raw), *args, **kwargs)

    return around(unhooked, hooked, f"io:FileIO.{name}")


_HOOKS: dict[str, Callable[..., Any]] = {
    "read": _read,
    "readall": _readall,
    "readinto": _readinto,
    "write": _write,
    "truncate": _truncate,
    "fileno": _fileno,
    "close": _close,
}
_METHODS = {name: _guarded(name, hook) for name, hook in _HOOKS.items()}


def _os_read(real: Any, /, *args: Any) -> Any:
    if len(args) == 2 and type(args[1]) is int and args[1] > 0 and (file := _in_run(args[0])):
        return file.read(args[1], partial(real, args[0]))
    return real(*args)


def _os_write(real: Any, /, *args: Any) -> Any:
    if len(args) == 2 and not isinstance(args[1], str) and (file := _in_run(args[0])):
        return file.write(args[1], partial(real, args[0]))
    return real(*args)


def _os_close(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) == 1 and (file := _in_run(args[0])):
        file.forget()
        return file.close(partial(real, *args))
    return real(*args, **kwargs)


def _in_run(descriptor: Any) -> Watched | None:
    flow = at_boundary()
    return watched(flow.run, descriptor) if flow and flow.mode != "opaque" else None


INTEGRATIONS = [
    Integration(
        "os",
        [Target("os:read", _os_read), Target("os:write", _os_write), Target("os:close", _os_close)],
        needs=["files", "processes"],
    )
]
