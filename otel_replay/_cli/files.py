"""The files that commands write."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click


class Occupied(click.UsageError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} holds something else. Choose another file, or delete it.")


@contextmanager
def writing(name: str | Path) -> Iterator[Path]:
    """Makes the file's folder. The path is absolute, since an application may change directory."""
    path = Path(os.path.expanduser(name)).absolute()
    try:
        if not path.parent.exists():  # For a file in its place, mkdir would say "File exists".
            path.parent.mkdir(parents=True, exist_ok=True)
        yield path
    except OSError as error:
        raise click.UsageError(f"Cannot write {name}: {error.strerror}.") from None


def replaceable(name: str, mark: str) -> Path:
    """A file that is new or empty, or that an earlier command wrote: it has `mark` near its top."""
    with writing(name) as path:
        if path.is_file() or path.is_dir():
            with path.open("rb") as file:
                if (top := file.read(1024)) and mark.encode() not in top:
                    raise Occupied(name)
    return path
