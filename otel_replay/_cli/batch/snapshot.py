"""A worker's scratch folder as the import left it, so that each run of a batch starts from that."""

import os
import shutil
import tempfile
from collections.abc import Iterator

from otel_replay._integrations.process.scratch import Scratch, disk, signature
from otel_replay._replay import scratch_folder


class Snapshot:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._store = tempfile.mkdtemp(dir=scratch.folder)
        self._found = dict(self._entries(scratch.folder))
        # To open a database here would drop the locks that SQLite holds on it.
        self._kept = {
            path: shutil.copy2(path, os.path.join(self._store, str(number)))
            for number, path in enumerate(self._found)
            if os.path.isfile(path) and not (os.path.islink(path) or path in scratch.databases)
        }

    def restore(self) -> bool:
        """False if a run has changed what cannot be put back, so that it takes a new import."""
        now = dict(self._entries(self._scratch.folder))
        for path in reversed(now):
            if path not in self._found:
                is_folder = os.path.isdir(path) and not os.path.islink(path)
                (scratch_folder.remove if is_folder else disk.remove)(path)
        for path, (inode, state) in self._found.items():
            if now.get(path) != (inode, state):
                if path not in self._kept or path not in now or now[path][0] != inode:
                    return False
                shutil.copy2(self._kept[path], path)  # In place, since the file may be open.
        return True

    def _entries(self, folder: str) -> Iterator[tuple[str, tuple[int, object]]]:
        for entry in list(disk.scandir(folder)):
            if entry.path != self._store:
                yield entry.path, (entry.inode(), signature(entry.stat(follow_symlinks=False)))
                if entry.is_dir(follow_symlinks=False):
                    yield from self._entries(entry.path)
