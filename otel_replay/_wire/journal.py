"""Writes a run as records, in the order in which things happen. See docs/tape-format.md."""

import json
from typing import Any

from otel_replay._core.tape import Turn
from otel_replay._wire.bodies import BodyWriter

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def input_bytes(tagged: Any) -> bytes:
    """The stored form of a call's input, for calls that are not HTTP."""
    return _encode(tagged).encode(errors="surrogatepass")


class Journal:
    """Collects records until the next frame is taken."""

    def __init__(self) -> None:
        self.records: list[list[Any]] = []
        self.blobs: list[bytes] = []
        self.waiting = 0
        """A rough count of the bytes in the next frame."""
        self.bodies = BodyWriter()
        self._sites: dict[tuple[str, str, str], int] = {}

    def add(self, *record: Any, size: int = 32) -> None:
        self.records.append(list(record))
        self.waiting += size

    def blob(self, content: bytes) -> None:
        self.blobs.append(content)
        self.waiting += len(content)

    def turn(self, turn: int | Turn) -> None:
        if isinstance(turn, Turn):
            self.add("turn", *turn)
        elif self.records and (last := self.records[-1])[0] == "turns" and last[-2] == turn:
            last[-1] += 1
        elif self.records and last[0] == "turns":
            last += (turn, 1)
            self.waiting += 8
        else:
            self.add("turns", turn, 1)

    def read(
        self, kind: str, name: str, site: str, role: str, line: int, who: list[Any], value: Any
    ) -> None:
        number = self._sites.get((name, site, role))
        if number is None:
            number = self._sites[name, site, role] = len(self._sites)
            self.add("site", kind, name, site, role, line)
        if not (self.records and (last := self.records[-1])[0] == "reads" and last[1] == who):
            self.add("reads", who)
            last = self.records[-1]
        last += (number, value)
        self.waiting += 24

    def take_frame(self) -> bytes:
        frame = b"".join([input_bytes(self.records), b"\n", *self.blobs])
        self.records, self.blobs, self.waiting = [], [], 0
        return frame
