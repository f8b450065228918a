"""A file that is too large to store unasked. Only the parts that are read go on the tape.

On replay it is a sparse file of the same size, and each part is put in just before it is read.
"""

import os
from collections.abc import Callable
from io import FileIO
from typing import Any

from otel_replay._core.calls import Bulk
from otel_replay._integrations.machine.askers import as_bytes, readable
from otel_replay._integrations.machine.descriptors import Watched, content_at, put_at
from otel_replay._integrations.machine.steps import Live, look
from otel_replay._integrations.process.scratch import disk
from otel_replay._run import Flow, passes_errors

LARGE = 4 * 2**20
_PART = 2**18


class LargeFile(Watched):
    def __init__(self, flow: Flow, descriptor: int, path: str, is_real: bool) -> None:
        super().__init__(flow, descriptor)
        self._path, self._is_real = path, is_real
        self._parts: dict[int, float] = {}
        """The parts that are on the tape: where each begins, and where it ends."""

    def read(self, size: int, really: Callable[[int], Any]) -> Any:
        self._fetch(os.lseek(self.descriptor, 0, os.SEEK_CUR), size)
        return really(size)

    @passes_errors
    def read_all(self, raw: FileIO) -> Any:
        self._fetch(os.lseek(self.descriptor, 0, os.SEEK_CUR), LARGE)
        return FileIO.readall(raw)

    def reveal(self) -> None:
        self._fetch(0, LARGE)

    def _fetch(self, at: int, size: int) -> None:
        start = min((each for each, end in self._parts.items() if each <= at <= end), default=at)
        if at + size <= self._parts.get(start, -1) or (flow := self.flow()) is None:
            return
        # Reading on takes all the rest in one piece, so that no secret is cut in two.
        is_rest = start in self._parts or size > _PART // 2
        descriptor, left = self.descriptor, max(disk.fstat(self.descriptor).st_size - start, 0)
        is_rest |= left <= _PART

        def part() -> Any:
            if is_rest:
                return Bulk.of(left, lambda: readable(content_at(descriptor, start)))
            content = content_at(descriptor, start, _PART)
            return readable(content[: content.rfind(b"\n", _PART // 2) + 1] or content)

        live = Live(part, lambda content: content)
        given = {"path": self._path, "from": start, "to": "its end" if is_rest else "a part's end"}
        content = look(flow, "read part", given, live, usual=None)
        if content is None and self._is_real:
            content = ""  # A replay that has opened this machine's file.
        elif content is None:
            self.run.note(f"the code read a part of {self._path} that is not on the tape", "file")
            content = ""
        elif not (live.happened or self._is_real):
            put_at(descriptor, start, as_bytes(content), is_last=is_rest)
        self._parts[start] = float("inf") if is_rest else start + len(as_bytes(content))
