"""Files that the process opened for writing before a replay are swapped for scratch copies.

A descriptor keeps its number and a memory map its address, so their holders notice nothing. They
get the real files back afterwards.
"""

import gc
import io
import mmap
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import NamedTuple

from otel_replay._integrations.process.scratch import Scratch, disk, path_of

_BUFFERED = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
_SQLITE_ENDINGS = ("-wal", "-shm", "-journal")
_MAP_FIXED = 0x10


class _Map(NamedTuple):
    start: int
    size: int
    offset: int
    inode: int


def divert(scratch: Scratch, undo: ExitStack) -> None:
    found = dict(_open_for_writing(scratch))
    if not found:
        return
    _flush(found)
    with ExitStack() as restore:
        for descriptor, path in found.items():
            _swap(scratch, descriptor, path, restore)
        restore.callback(_flush, found)
        undo.push(restore.pop_all())


def _open_for_writing(scratch: Scratch) -> Iterator[tuple[int, str]]:
    if sys.platform == "win32":
        return
    import fcntl

    outputs = [_identity(1), _identity(2)]
    for descriptor in map(int, disk.listdir("/dev/fd")):
        path = path_of(descriptor)
        with suppress(OSError):  # It was closed or removed meanwhile.
            if scratch.lets_through(path) or not stat.S_ISREG(disk.lstat(path).st_mode):
                continue
            access = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
            if access != os.O_WRONLY:
                scratch.descriptors[path] = descriptor
            if access == os.O_RDONLY or _identity(descriptor) in outputs:
                continue
            # SQLite shares such files with other processes. Its own hooks see to them.
            is_database = access == os.O_RDWR and os.pread(descriptor, 7, 0) == b"SQLite "
            if not (is_database or path.endswith(_SQLITE_ENDINGS)):
                yield descriptor, path


def _identity(descriptor: int) -> tuple[int, int] | None:
    with suppress(OSError):
        found = os.fstat(descriptor)
        return found.st_dev, found.st_ino
    return None


def _flush(descriptors: dict[int, str]) -> None:
    """What waits in a buffer belongs to the file that stood there when it was written."""
    for file in [each for each in gc.get_objects() if issubclass(type(each), _BUFFERED)]:
        with suppress(OSError, ValueError):
            if file.fileno() in descriptors:
                file.flush()


def _swap(scratch: Scratch, descriptor: int, path: str, restore: ExitStack) -> None:
    import fcntl

    flags = fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND)
    inheritable, inode = os.get_inheritable(descriptor), os.fstat(descriptor).st_ino
    real = os.dup(descriptor)
    restore.callback(os.close, real)
    copy = disk.open(scratch.take(path), flags)
    restore.callback(os.close, copy)
    os.lseek(copy, os.lseek(real, 0, os.SEEK_CUR), os.SEEK_SET)
    os.dup2(copy, descriptor, inheritable)
    maps = _shared_maps(inode) if flags & os.O_RDWR else []
    for each in maps:
        _map_over(each, copy)

    def swap_back() -> None:
        if _identity(descriptor) == _identity(copy):  # Else the replayed code has closed it.
            os.dup2(real, descriptor, inheritable)
        for each in _shared_maps(os.fstat(copy).st_ino) if maps else ():
            if each._replace(inode=inode) in maps:
                _map_over(each, real)

    restore.callback(swap_back)


def _shared_maps(inode: int) -> list[_Map]:
    """Only Linux tells."""
    if sys.platform != "linux":
        return []
    with io.FileIO("/proc/self/maps") as table:
        rows = [line.split() for line in table.readall().splitlines()]
    return [
        _Map(start, end - start, int(offset, 16), inode)
        for span, access, offset, _, number, *_ in rows
        if access == b"rw-s" and int(number) == inode
        for start, end in [[int(address, 16) for address in span.split(b"-")]]
    ]


def _map_over(old: _Map, descriptor: int) -> None:
    from ctypes import CDLL, c_long, c_size_t, c_void_p

    access, how = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | _MAP_FIXED
    place = c_void_p(old.start), c_size_t(old.size)
    CDLL(None).mmap(*place, access, how, descriptor, c_long(old.offset))
