"""On replay every function that takes a path goes by the scratch copies: see scratch.py.

pathlib, shutil, tempfile and the rest are built on these few.
"""

import errno
import functools
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from otel_replay._integrations.machine.files import taped
from otel_replay._integrations.process.entries import Entry, Listing, like
from otel_replay._integrations.process.scratch import Scratch, disk, failure, path_of
from otel_replay._patch.additions import assignment
from otel_replay._patch.c_types import in_c_type
from otel_replay._patch.declaration import Change, Integration, Target
from otel_replay._run import passes_errors

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_NAMELESS = getattr(os, "O_TMPFILE", 0)
_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)

Handler = Callable[..., Any]
"""Called as `handler(scratch, real, *args, **kwargs)`."""


def _target(path: str, handler: Handler, *, writes: bool = True) -> Target:
    @passes_errors
    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        scratch = Scratch.current
        if scratch is None or (scratch.is_exempt() if writes else scratch.is_empty):
            return real(*args, **kwargs)
        try:
            return handler(scratch, real, *args, **kwargs)
        finally:
            if handler in _CHANGE_THE_TREE:
                scratch.changed()

    return Target(path, taped(path, hook), "kept off the tape", optional=True, always=True)


@contextmanager
def _named(path: Any, other: Any = None) -> Iterator[None]:
    """An error names the paths as the application gave them."""
    try:
        yield
    except OSError as error:
        error.filename = os.fspath(path) if isinstance(path, os.PathLike) else path
        if other is not None:
            error.filename2 = os.fspath(other)
        raise


def _meant(scratch: Scratch, path: Any, options: dict[str, Any], follow: bool = True) -> str:
    """The absolute path that the call means. It takes `dir_fd` out of `options`."""
    follow = follow and options.get("follow_symlinks", True)
    return scratch.resolve(path, options.pop("dir_fd", None), follow)


def _read(follow: bool) -> Handler:
    def read(scratch: Scratch, real: Any, /, path: Any, *args: Any, **options: Any) -> Any:
        if isinstance(path, int) or not path:
            return real(path, *args, **options)
        with _named(path):
            place = scratch.locate(_meant(scratch, path, options, follow))
            return real(like(path, place), *args, **options)

    return read


def _restyle(follow: bool) -> Handler:
    """For a change to a file's mode, owner, times or size."""

    def restyle(scratch: Scratch, real: Any, /, path: Any, *args: Any, **options: Any) -> Any:
        if isinstance(path, int) and is_harmless(scratch, path):
            return real(path, *args, **options)
        with _named(path):
            return real(scratch.restyle(_meant(scratch, path, options, follow)), *args, **options)

    return restyle


def is_harmless(scratch: Scratch, descriptor: int) -> bool:
    """Whether it is a scratch copy's, or no file's at all."""
    place = path_of(descriptor)
    return not os.path.isabs(place) or scratch.lets_through(place)


def _by_descriptor(name: str) -> Handler:
    def change(scratch: Scratch, real: Any, /, fd: int, *args: Any, **options: Any) -> Any:
        if is_harmless(scratch, fd):
            return real(fd, *args, **options)
        return getattr(disk, name)(scratch.restyle(scratch.resolve(fd)), *args, **options)

    return change


def _new(scratch: Scratch, path: str) -> str:
    if scratch.status(path) is not None:
        raise failure(errno.EEXIST)
    return scratch.take(path)


def _create(scratch: Scratch, real: Any, /, path: Any, *args: Any, **options: Any) -> None:
    with _named(path):
        if (meant := _meant(scratch, _bare(path), options, False)) in scratch.made_ahead:
            scratch.made_ahead.remove(meant)
        else:
            real(_new(scratch, meant), *args, **options)


def _bare(path: Any) -> str:
    return os.fsdecode(path).rstrip(os.sep) or os.fsdecode(path)


def _emptied(scratch: Scratch, path: str) -> str:
    """Where to remove or replace it. Raises for a folder that is not empty."""
    if scratch.is_folder(path) and scratch.names_in(path):
        raise failure(errno.ENOTEMPTY)
    return scratch.take(path, content=False)


def _remove(folder: bool) -> Handler:
    def remove(scratch: Scratch, real: Any, /, path: Any, **options: Any) -> None:
        with _named(path):
            meant = _meant(scratch, _bare(path), options, False)
            if scratch.status(meant) is None:
                raise failure(errno.ENOENT)
            if scratch.is_folder(meant) != folder:
                raise failure(errno.ENOTDIR if folder else errno.EISDIR)
            place = _emptied(scratch, meant)
            if folder and meant in scratch.allowed:
                scratch.made_ahead.add(meant)  # The kernel's rule would go with it.
            else:
                real(place, **options)

    return remove


def _both(scratch: Scratch, src: Any, dst: Any, options: dict[str, Any]) -> tuple[str, str]:
    source = scratch.resolve(_bare(src), options.pop("src_dir_fd", None), False)
    if scratch.status(source) is None:
        raise failure(errno.ENOENT)
    return source, scratch.resolve(_bare(dst), options.pop("dst_dir_fd", None), False)


def _rename(scratch: Scratch, real: Any, /, src: Any, dst: Any, **options: Any) -> None:
    with _named(src, dst):
        source, goal = _both(scratch, src, dst, options)
        if source == goal:
            return
        if scratch.status(goal) and scratch.is_folder(source) != scratch.is_folder(goal):
            raise failure(errno.ENOTDIR if scratch.is_folder(source) else errno.EISDIR)
        old, new = scratch.take(source), _emptied(scratch, goal)
        try:
            real(old, new, **options)
        except OSError as error:
            # The scratch folder may be on another disk, and an allowed file cannot be replaced.
            if error.errno != errno.EXDEV and goal not in scratch.allowed:
                raise
            if scratch.is_folder(source):
                shutil.copytree(old, new, symlinks=True, dirs_exist_ok=True)
                shutil.rmtree(old)
            else:
                shutil.copy2(old, new, follow_symlinks=False)
                disk.remove(old)


def _link(scratch: Scratch, real: Any, /, src: Any, dst: Any, **options: Any) -> None:
    with _named(src, dst):
        source, goal = _both(scratch, src, dst, options)
        real(scratch.take(scratch.resolve(source)), _new(scratch, goal), **options)


def _symlink(
    scratch: Scratch, real: Any, /, src: Any, dst: Any, *args: Any, **options: Any
) -> None:
    with _named(src, dst):
        real(src, _new(scratch, _meant(scratch, dst, options, False)), *args, **options)


def _os_open(scratch: Scratch, real: Any, /, path: Any, flags: int, *args: Any, **more: Any) -> Any:
    if not flags & WRITING and scratch.is_empty:
        return real(path, flags, *args, **more)
    with _named(path):
        is_new = flags & os.O_CREAT and flags & os.O_EXCL
        meant = _meant(scratch, path, more, not (is_new or flags & _NO_FOLLOW))
        if not flags & WRITING:
            place = scratch.locate(meant)
        elif _NAMELESS and flags & _NAMELESS == _NAMELESS:
            place = scratch.temporary
        elif is_new:
            place = _new(scratch, meant)
        elif scratch.is_folder(meant):
            raise failure(errno.EISDIR)
        else:
            keeps = not flags & os.O_TRUNC
            place = scratch.take(meant, content=keeps, written=bool(flags & os.O_WRONLY))
        return real(place, flags, *args, **more)


def _open(
    scratch: Scratch,
    real: Any,
    raw: Any,
    /,
    file: Any,
    mode: str = "r",
    closefd: bool = True,
    opener: Any = None,
) -> None:
    """Every `open` makes a FileIO, under whatever name the caller has kept that function."""
    if isinstance(file, int) or (scratch.is_empty and set(mode).isdisjoint("wax+")):
        real(raw, file, mode, closefd, opener)
        return
    opener = opener or functools.partial(_os_open, scratch, disk.open, mode=0o666)
    # Python audits the name before it calls the opener, and the real one would be refused.
    with _named(file):
        real(raw, os.devnull, mode, closefd, lambda _, flags: opener(file, flags))
    raw.name = file


class _ForImports:
    """Stands for the module that importlib asks about files, so that it finds what a run wrote."""

    def __getattr__(self, name: str) -> Any:
        return getattr(os if name in ("stat", "listdir", "getcwd") else disk, name)


def _getcwd(scratch: Scratch, real: Any) -> Any:
    place = real()
    return like(place, scratch.seen_as(os.fsdecode(place)))


def _listdir(scratch: Scratch, real: Any, /, path: Any = None) -> Any:
    with _named(path):
        folder = scratch.resolve("." if path is None else path)
        return [like(path, name) for name in scratch.names_in(folder)]


def _scandir(scratch: Scratch, real: Any, /, path: Any = None) -> Any:
    given = "." if path is None else path if isinstance(path, int) else os.fspath(path)
    with _named(path):
        folder = scratch.resolve(given)
        as_it_lies = isinstance(given, int) or os.path.abspath(os.fsdecode(given)) == folder
        if as_it_lies and not scratch.is_merged(folder) and disk.getcwd() == os.getcwd():
            return real(path)
        return Listing([Entry(folder, given, name) for name in scratch.names_in(folder)])


def _open_dbm(scratch: Scratch, real: Any, name: Any, /, *args: Any) -> Any:
    return real(scratch.take_database(name, (".db", ".dir", ".pag")), *args)


_remove_file, _remove_folder = _remove(folder=False), _remove(folder=True)
_CHANGE_THE_TREE = {_remove_file, _rename, _symlink}

_READS: dict[str, Handler] = {
    "stat access chdir statvfs getxattr": _read(follow=True),
    "lstat readlink": _read(follow=False),
    "listxattr": lambda scratch, real, path=".", **more: _read(True)(scratch, real, path, **more),
    "getcwd getcwdb": _getcwd,
    "listdir": _listdir,
    "scandir": _scandir,
}
_WRITES: dict[str, Handler] = {
    "open": _os_open,
    "mkdir mkfifo mknod": _create,
    "remove unlink": _remove_file,
    "rmdir": _remove_folder,
    "rename replace": _rename,
    "link": _link,
    "symlink": _symlink,
    "chmod chown chflags utime truncate setxattr removexattr": _restyle(follow=True),
    "lchmod lchown lchflags": _restyle(follow=False),
    "fchmod": _by_descriptor("chmod"),
    "fchown": _by_descriptor("chown"),
}
_TARGETS: dict[str, list[Change]] = {
    "os": [
        _target(f"os:{name}", handler, writes=table is _WRITES)
        for table in (_READS, _WRITES)
        for names, handler in table.items()
        for name in names.split()
    ],
    "io": [in_c_type(_target("io:FileIO.__init__", _open))],
    "importlib": [
        assignment(
            "importlib._bootstrap_external:_os", lambda _: _ForImports(), "kept off the tape"
        )
    ],
    "_dbm": [_target("_dbm:open", _open_dbm)],
    "_gdbm": [_target("_gdbm:open", _open_dbm)],
}
INTEGRATIONS = [
    Integration(module, targets, needs=["replay"], acts_past_the_seal=True)
    for module, targets in _TARGETS.items()
]
