"""Listings of a folder. `os.walk`, `glob` and pathlib's are built on these two."""

import os
import stat
from functools import partial
from itertools import chain, islice
from typing import Any

from otel_replay._core.calls import Bulk
from otel_replay._integrations.machine.askers import Asker, name_of, quietly
from otel_replay._integrations.machine.paths import Layer, by_descriptor
from otel_replay._integrations.machine.steps import Live, first_argument, look
from otel_replay._integrations.process.entries import Entry, Listing, like

_MOST_READ_AHEAD = 100_000
_KINDS = {"": stat.S_IFREG, "/": stat.S_IFDIR, "/?": 0}
_LINK = "/@"


def _as_text(lines: list[str]) -> str:
    """A name on each line. No name holds a NUL or a slash, so those can mark the rest."""
    return "\n".join(line.replace("\n", "\0") for line in lines)


def _lines(text: Any) -> list[str]:
    lines = text if isinstance(text, list) else str(text).split("\n")
    return [str(line).replace("\0", "\n") for line in lines if line]


def _line_of(entry: os.DirEntry[Any]) -> str:
    if is_link := entry.is_symlink():  # The entry would remember what its target was just now.
        is_folder, is_file = os.path.isdir(entry.path), os.path.isfile(entry.path)
    else:
        is_folder, is_file = entry.is_dir(), entry.is_file()
    kind = "/" if is_folder else "" if is_file else "/?"
    return os.fsdecode(entry.name) + kind + _LINK * is_link


class _RecordedEntry(Entry):
    def __init__(self, given: Any, line: str) -> None:
        name, slash, kind = line.removesuffix(_LINK).partition("/")
        super().__init__(os.fsdecode(given), given, name)
        self._mode, self._is_link = _KINDS.get(slash + kind, 0), line.endswith(_LINK)

    def _is(self, kind: Any, follow: bool) -> bool:
        return bool(kind(stat.S_IFLNK if self._is_link and not follow else self._mode))


def _folder(given: Any) -> dict[str, str]:
    """Whether `glob` ends it with a slash depends on Python's version."""
    return {"path": os.fsdecode(given).rstrip(os.sep) or os.sep}


def _listing(layer: Layer) -> Layer:
    def bound(asker: Asker, real: Any, /, *args: Any, **kwargs: Any) -> Any:
        do, given = partial(real, *args, **kwargs), first_argument(args, kwargs)
        if isinstance(given, int):
            return by_descriptor(asker, do)
        if not (path := "." if given is None else name_of(given)) or not asker.minds(path):
            return quietly(do)
        return layer(asker, do, "." if given is None else os.fspath(given))

    return bound


@_listing
def _listdir(asker: Asker, do: Any, given: Any) -> Any:
    live = Live(do, lambda names: _as_text([*map(os.fsdecode, names)]))
    text = look(asker.flow, "listdir", _folder(given), live)
    return live.result if live.happened else [like(given, name) for name in _lines(text)]


@_listing
def _scandir(asker: Asker, do: Any, given: Any) -> Any:
    first: list[Any] = []

    def stored(entries: Any) -> Any:
        first.extend(islice(entries, _MOST_READ_AHEAD))
        is_whole = len(first) < _MOST_READ_AHEAD
        return _as_text([*map(_line_of, first)]) if is_whole else Bulk(str, "", 2**40)

    live = Live(do, stored)
    text = look(asker.flow, "scandir", _folder(given), live)
    if live.happened:
        return Listing(chain(first, live.result), live.result.close)
    return Listing(_RecordedEntry(given, line) for line in _lines(text))


LAYERS = {"os:listdir": _listdir, "os:scandir": _scandir}
