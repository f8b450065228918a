"""What is asked about a path, and what is done to one, short of opening it."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from otel_replay._boundaries.off_tape import nothing
from otel_replay._core.calls import UNKNOWN
from otel_replay._integrations.machine.askers import Asker, name_of, quietly
from otel_replay._integrations.machine.steps import Live, change, in_scratch, look
from otel_replay._integrations.process.entries import like
from otel_replay._integrations.process.scratch import Scratch

Layer = Callable[..., Any]
"""Called as `layer(asker, real, *args, **kwargs)`."""

_PATHS = ("path", "src", "dst")
_FIELDS = ("mode", "ino", "dev", "nlink", "uid", "gid", "size")
_TIMES = ("atime", "mtime", "ctime")
_EXTRAS = ("blksize", "blocks", "rdev")


def on_paths(parameters: str) -> Callable[[Layer], Layer]:
    """The layer is called as `layer(asker, do, given, paths)`, with the arguments by name.

    It is not called if none of the paths belongs on the tape.
    """
    names = parameters.split()

    def decorate(layer: Layer) -> Layer:
        def bound(asker: Asker, real: Any, /, *args: Any, **kwargs: Any) -> Any:
            do = partial(real, *args, **kwargs)
            given = dict(zip(names, args, strict=False)) | kwargs
            paths = {key: name_of(given.get(key)) for key in names if key in _PATHS}
            if any(key.endswith("dir_fd") and given[key] is not None for key in given):
                return by_descriptor(asker, do)
            if asker.is_private or not all(paths.values()):
                return quietly(do)
            if not any(map(asker.minds, paths.values())):
                return quietly(do)
            return layer(asker, do, given, paths)

        return bound

    return decorate


def by_descriptor(asker: Asker, do: Callable[[], Any]) -> Any:
    """The call names its folder by a descriptor, which says nothing on another machine."""
    return _unrecorded(asker, "descriptor", "a file named by its folder's descriptor", do)


def _dbm(asker: Asker, real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Its format is the machine's, and is mostly read by C code."""
    path = name_of(args[0] if args else kwargs.get("file"))
    return _unrecorded(asker, "dbm", path, partial(real, *args, **kwargs))


def _unrecorded(asker: Asker, name: str, path: str, do: Callable[[], Any]) -> Any:
    """The tape says only that the call was made. A replay makes it too, and reports that."""
    live = Live(do, lambda _: UNKNOWN)
    look(asker.flow, name, {"path": path}, live)
    return live.result if live.happened else quietly(do)


def _stored_status(found: os.stat_result) -> dict[str, int]:
    names = (*_FIELDS, *(f"{each}_ns" for each in _TIMES), *_EXTRAS)
    return {name: getattr(found, f"st_{name}") for name in names if hasattr(found, f"st_{name}")}


def _status(stored: dict[str, int]) -> os.stat_result:
    times = {name: divmod(stored[f"{name}_ns"], 10**9) for name in _TIMES}
    more: dict[str, Any] = {f"st_{k}": v for k, v in stored.items() if k not in _FIELDS}
    more |= {f"st_{name}": whole + rest * 1e-9 for name, (whole, rest) in times.items()}
    return os.stat_result([*map(stored.get, _FIELDS), *(t[0] for t in times.values())], more)  # type: ignore[list-item]


def _stat(name: str) -> Layer:
    @on_paths("path")
    def layer(asker: Asker, do: Any, given: Any, paths: Any) -> Any:
        live = Live(do, _stored_status)
        stored = look(asker.flow, name if given.get("follow_symlinks", 1) else "lstat", paths, live)
        return live.result if live.happened else _status(stored)

    return layer


def _entry_stat(asker: Asker, real: Any, entry: Any, /, **options: Any) -> Any:
    return _stat("stat")(asker, lambda _, **more: real(entry, **more), entry.path, **options)


def _plain(given: dict[str, Any]) -> dict[str, Any]:
    """The arguments that can be compared. A callback is none."""
    return {
        key: value if isinstance(value, int | float | tuple) else name_of(value)
        for key, value in given.items()
        if not callable(value) and value is not None
    }


def _asks(name: str, parameters: str) -> Layer:
    @on_paths(parameters)
    def layer(asker: Asker, do: Any, given: Any, paths: Any) -> Any:
        return look(asker.flow, name, _plain(given), do)

    return layer


def _realpath(asker: Asker, real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """As one look: the folders above the application are others on each machine."""
    if len(args) != 1 or not asker.minds(path := name_of(args[0])) or not path:
        return quietly(real, *args, **kwargs)
    plain = os.path.abspath(args[0])
    live = Live(partial(real, *args, **kwargs), lambda found: None if found == plain else found)
    return look(asker.flow, "realpath", {"path": path}, live, usual=None) or plain


def _getcwd(asker: Asker, real: Any) -> Any:
    live = Live(real, str)
    folder = str(look(asker.flow, "getcwd", {}, live))
    if not live.happened and (scratch := Scratch.current):
        in_scratch(lambda: scratch.provide(folder, link_to=real()))
    return folder


def _prepares(name: str, parameters: str, makes: bool) -> Layer:
    """Harmless if it is done twice, and much code does it only once in a process."""

    @on_paths(parameters)
    def layer(asker: Asker, do: Any, given: Any, paths: Any) -> None:
        live, path = Live(do, nothing), paths["path"]
        look(asker.flow, name, paths, live)
        if not live.happened:
            in_scratch(do, os.path.dirname(path.rstrip(os.sep)) if makes else path)

    return layer


def _makedirs(asker: Asker, real: Any, /, *args: Any, **kwargs: Any) -> Any:
    if "name" in kwargs and not args:
        args = (kwargs.pop("name"),)
    return _prepares("mkdir", "path", makes=True)(asker, real, *args, **kwargs)


def _changes(name: str, parameters: str) -> Layer:
    @on_paths(parameters)
    def layer(asker: Asker, do: Any, given: Any, paths: Any) -> Any:
        goal = given.get("dst")

        def stored(result: Any) -> str | None:
            """shutil gives the new path, which is `dst` or a name in it."""
            is_inside = result is not None and name_of(result) != paths["dst"]
            return os.path.basename(name_of(result)) if is_inside else None

        live = Live(do, stored if goal else nothing)
        inside = change(asker, name, _plain(paths if name == "chown" else given), live)
        if live.happened:
            return live.result
        in_scratch(do, *[paths["dst"] if inside else os.path.dirname(paths["dst"])] if goal else [])
        if name not in _GIVE_A_PATH:
            return None
        return os.path.join(goal, like(os.fspath(goal), str(inside))) if inside else goal

    return layer


def _copytree(asker: Asker, real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """With a callback to steer it, each file is compared by itself."""
    if any(map(callable, [*args[2:], *kwargs.values()])):
        return real(*args, **kwargs)
    return _changes("copytree", "src dst symlinks")(asker, real, *args, **kwargs)


_GIVE_A_PATH = ("copyfile", "copy", "copy2", "copytree", "move")

LAYERS: dict[str, Layer] = {
    "os:stat": _stat("stat"),
    "os:lstat": _stat("lstat"),
    "os:DirEntry.stat": _entry_stat,
    "os:access": _asks("access", "path mode"),
    "os:readlink": _asks("readlink", "path"),
    "os:getcwd": _getcwd,
    "os:chdir": _prepares("chdir", "path", makes=False),
    "os:mkdir": _prepares("mkdir", "path", makes=True),
    "os:makedirs": _makedirs,
    "os:remove": _changes("remove", "path"),
    "os:unlink": _changes("remove", "path"),
    "os:rmdir": _changes("rmdir", "path"),
    "os:rename": _changes("rename", "src dst"),
    "os:replace": _changes("rename", "src dst"),
    "os:link": _changes("link", "src dst"),
    "os:symlink": _changes("symlink", "src dst"),
    "os:chmod": _changes("chmod", "path mode"),
    "os:chown": _changes("chown", "path"),
    "os:utime": _changes("utime", "path times"),
    "os:truncate": _changes("truncate", "path length"),
    "os:path.realpath": _realpath,
    "dbm:open": _dbm,
    "shutil:which": _asks("which", "cmd mode search"),
    "shutil:disk_usage": _asks("disk_usage", "path"),
    "shutil:rmtree": _changes("rmtree", "path ignore_errors"),
    "shutil:copytree": _copytree,
    **{
        f"shutil:{name}": _changes(name, "src dst")
        for name in ("copyfile", "copy", "copy2", "move", "copymode", "copystat")
    },
}
