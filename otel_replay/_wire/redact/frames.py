"""Amazon's binary event stream: frames with lengths and checksums around JSON payloads."""

import base64
import struct
from bisect import bisect_left
from typing import NamedTuple
from zlib import crc32

from otel_replay._core.content_coding import Uninspectable
from otel_replay._wire.redact.edits import Edit, Lazy, edited_bytes, shifted, to_text
from otel_replay._wire.redact.events import Events
from otel_replay._wire.redact.scanner import Scanner

_PRELUDE, _CHECKSUM = 12, 4
_LONGEST_FRAME = 32 * 2**20
_WRAPPED = Lazy(rb'"bytes": ?"((?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)"')


class _Frame(NamedTuple):
    start: int
    end: int
    headers: bytes
    payload: bytes

    def event(self) -> bytes:
        wrapped = _WRAPPED.re.search(self.payload)
        return base64.b64decode(wrapped[1]) if wrapped else self.payload

    def holding(self, event: bytes) -> bytes:
        if wrapped := _WRAPPED.re.search(self.payload):
            start, end = wrapped.span(1)
            event = self.payload[:start] + base64.b64encode(event) + self.payload[end:]
        size = _PRELUDE + len(self.headers) + len(event) + _CHECKSUM
        lengths = struct.pack(">II", size, len(self.headers))
        frame = lengths + struct.pack(">I", crc32(lengths)) + self.headers + event
        return frame + struct.pack(">I", crc32(frame))


class Frames:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._events = Events(scanner)

    def edits(self, data: bytes, final: bool, overdue: bool) -> tuple[list[Edit], int]:
        frames = _frames(data)
        events = [frame.event() for frame in frames]
        lines = b"".join(event.replace(b"\n", b" ") + b"\n" for event in events)
        found, decided = self._events.edits(lines, final, overdue)
        edits, at, safe = [], 0, 0
        for frame, event in zip(frames, events, strict=True):
            end = at + len(event) + 1
            if end > decided:
                break
            if own := found[bisect_left(found, (at,)) : bisect_left(found, (end,))]:
                redacted = frame.holding(edited_bytes(event, shifted(own, -at)))
                edits.append(Edit(frame.start, frame.end, to_text(redacted)))
            at, safe = end, frame.end
        if not final:
            return edits, safe
        # No client reads a frame that was cut off, and it cannot be searched reliably.
        rest = data[safe + _PRELUDE :]
        if rest and (edits or b'"bytes"' in rest or self._scanner.suspects(rest)):
            edits.append(Edit(safe + _PRELUDE, len(data), "*" * len(rest)))
        return edits, len(data)


def _frames(data: bytes) -> list[_Frame]:
    frames, at = [], 0
    while at + _PRELUDE <= len(data):
        size, headers = struct.unpack_from(">II", data, at)
        if not _PRELUDE + headers + _CHECKSUM <= size <= _LONGEST_FRAME:
            raise Uninspectable("A body is not the Amazon event stream that its type says.")
        if at + size > len(data):
            break
        body, end = at + _PRELUDE + headers, at + size
        frames.append(_Frame(at, end, data[at + _PRELUDE : body], data[body : end - _CHECKSUM]))
        at = end
    return frames
