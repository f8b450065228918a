"""What `os.scandir` gives, for a listing that does not come straight from the disk."""

import os
import stat
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

_CLOSED: Iterator[Any] = iter(())


def like(given: Any, text: str) -> Any:
    """As bytes, if the path was `given` as bytes."""
    return os.fsencode(text) if isinstance(given, bytes) else text


class Entry:
    """An `os.DirEntry`, which Python code cannot make."""

    def __init__(self, folder: str, given: Any, name: str) -> None:
        self._meant, self.name = os.path.join(folder, name), like(given, name)
        self.path = self.name if isinstance(given, int) else os.path.join(given, self.name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance(entry, os.DirEntry)`."""
        return os.DirEntry

    def __fspath__(self) -> Any:
        return self.path

    def __repr__(self) -> str:
        return f"<DirEntry {self.name!r}>"

    def _is(self, kind: Callable[[int], bool], follow: bool) -> bool:
        try:
            return kind(self.stat(follow_symlinks=follow).st_mode)
        except FileNotFoundError:
            return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISDIR, follow_symlinks)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISREG, follow_symlinks)

    def is_symlink(self) -> bool:
        return self._is(stat.S_ISLNK, False)

    def is_junction(self) -> bool:
        return False

    def inode(self) -> int:
        return self.stat(follow_symlinks=False).st_ino

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self._meant, follow_symlinks=follow_symlinks)


class Listing:
    def __init__(self, entries: Iterable[Any], close: Callable[[], object] = tuple) -> None:
        self._entries, self._close = iter(entries), close

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if (entry := next(self._entries, None)) is None:
            self.close()
            raise StopIteration
        return entry

    def __enter__(self) -> Self:
        return self

    def close(self, *_: object) -> None:
        self._entries = _CLOSED
        self._close()

    __exit__ = close

    def __del__(self) -> None:
        if self._entries is not _CLOSED:
            self.close()
            warnings.warn(f"unclosed scandir iterator {self!r}", ResourceWarning, stacklevel=2)
