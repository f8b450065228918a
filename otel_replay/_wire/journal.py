"""Writes a run as records, in the order in which things happen. See docs/tape-format.md."""

import json
from typing import Any

from otel_replay._core.tape import Hash, Turn
from otel_replay._wire.bodies import BodyWriter

ReadSource = tuple[str, str, str, str, int, int, int | None]
"""Kind, name, site, role, line, flow, and the call that it is inside."""

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def input_bytes(tagged: Any) -> bytes:
    """The stored form of a call's input, for calls that are not HTTP."""
    return _encode(tagged).encode(errors="surrogatepass")


def _mark(turn: Turn) -> Any:
    if turn.how == "woken" and turn.timeout is None:
        return turn.after
    return [turn.after, turn.how, turn.place if turn.timeout is None else turn.timeout]


class Journal:
    """Collects records until the next frame is taken."""

    def __init__(self) -> None:
        self.records: list[list[Any]] = []
        self.blobs: list[bytes] = []
        self.waiting = 0
        """A rough count of the bytes in the next frame."""
        self.bodies = BodyWriter()
        self._sites: dict[tuple[str, str, str, int], int] = {}

    def add(self, *record: Any, size: int = 32) -> None:
        self.records.append(list(record))
        self.waiting += size

    def blob(self, content: bytes) -> None:
        self.blobs.append(content)
        self.waiting += len(content)

    def turns(self, turn: int | Turn, times: int) -> None:
        key, mark = (turn, None) if isinstance(turn, int) else (turn.key, _mark(turn))
        self._extend("order", key, mark, times)

    def hash(self, made: Hash) -> None:
        self._extend("hashes", *made)

    def _extend(self, kind: str, *more: Any) -> None:
        if not (self.records and self.records[-1][0] == kind):
            self.add(kind)
        self.records[-1] += more
        self.waiting += 24

    def reads(self, source: ReadSource, values: list[Any]) -> None:
        kind, name, site, role, line, *who = source
        number = self._sites.get((name, site, role, line))
        if number is None:
            number = self._sites[name, site, role, line] = len(self._sites)
            self.add("site", kind, name, site, role, line)
        if not (self.records and (last := self.records[-1])[0] == "reads" and last[1] == who):
            self.add("reads", who)
            last = self.records[-1]
        pairs = [number] * (2 * len(values))
        pairs[1::2] = values
        last += pairs
        self.waiting += 24 * len(values)

    def take_frame(self) -> bytes:
        frame = b"".join([input_bytes(self.records), b"\n", *self.blobs])
        self.records, self.blobs, self.waiting = [], [], 0
        return frame
