"""Redact a body that arrives in chunks, keeping one stored chunk for each that arrived."""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from typing import Protocol

from otel_replay._core.content_coding import codings
from otel_replay._wire.redact.bodies import SEAM, body_edits, is_binary, last_seam
from otel_replay._wire.redact.edits import Edit, edited_bytes, shifted
from otel_replay._wire.redact.events import Events
from otel_replay._wire.redact.frames import Frames
from otel_replay._wire.redact.scanner import Scanner

_BATCH = 32 * 1024
_MOST_HELD = 4 * 2**20
_MARGIN = 4096
_JSON_TYPES = ("application/json", "application/json; charset=utf-8")
_LINE_TYPES = ("event-stream", "ndjson", "jsonl", "json-seq", "stream+json")


class StreamRedactor(Protocol):
    """All the lists that it returns hold, together, one chunk for each chunk fed, in order."""

    def feed(self, *chunks: bytes) -> list[bytes]: ...

    def finish(self) -> list[bytes]: ...


@lru_cache(maxsize=64)
def is_event_stream(content_type: str) -> bool:
    return any(map(content_type.lower().__contains__, (*_LINE_TYPES, "eventstream")))


def open_stream(
    scanner: Scanner, content_type: str, content_encoding: str | None, series: str
) -> StreamRedactor:
    plain = _Plain(scanner, content_type, series)
    return (
        _Encoded(plain, content_encoding)
        if content_encoding and codings(content_encoding)
        else plain
    )


class _Document:
    """A body that is not a series of events, taken in parts that each make sense alone."""

    def __init__(self, scanner: Scanner, content_type: str, start: bytes) -> None:
        self._scanner = scanner
        self._type = content_type
        self._is_form = "multipart/" in content_type or "urlencoded" in content_type
        self._is_binary = is_binary(start) and not self._is_form
        self._is_json = start[:64].lstrip()[:2].strip() in (b"{", b"[", b'{"', b"[{", b'["')

    def edits(self, data: bytes, final: bool, overdue: bool) -> tuple[list[Edit], int]:
        scanner = self._scanner
        if self._is_binary:
            edits = scanner.settled(scanner.binary, data)
            safe = len(data) if final else max(len(data) - _MARGIN, 0)
            return edits, min([safe, *(edit.start for edit in edits if edit.end > safe)])
        safe = len(data) if final else self._cut(data, overdue)
        scanner.tangled = False
        edits = scanner.settled(body_edits, scanner, data[:safe], self._type)
        return ([], 0) if scanner.tangled and not (final or overdue) else (edits, safe)

    def _cut(self, data: bytes, overdue: bool) -> int:
        end = len(data) - 1
        if self._is_json and (at := last_seam(data, 0, end)) >= 0:
            seam = SEAM.re.match(data, at)
            return seam.end(1) if seam else 0
        if self._is_json and (at := data.rfind(b"}\n{")) >= 0:
            return at + 2
        if overdue:
            end -= _MARGIN
            return max(data.rfind(b"\n", 0, end), data.rfind(b" ", 0, end)) + 1 or end
        if self._is_json or self._is_form:
            return 0
        end = data.rfind(b"\n", 0, max(end - _MARGIN, 0)) + 1
        key = data.rfind(b"-----BEGIN", 0, end)
        return key if key > data.rfind(b"-----END", 0, end) else end


class _Plain:
    def __init__(self, scanner: Scanner, content_type: str, series: str) -> None:
        self._scanner = scanner
        self._type = content_type
        self._series = series
        self._reader: Events | Frames | _Document | None = None
        self._held: list[bytes] = []
        self._room = _BATCH
        # The redacted start of the first chunk held, of which only the rest is in `_held`.
        self._head = b""

    def feed(self, *chunks: bytes) -> list[bytes]:
        self._held += chunks
        self._room -= sum(map(len, chunks)) + chunks.count(b"")
        return self._release(final=False) if self._room < 0 else []

    def finish(self) -> list[bytes]:
        held = self._held
        if self._reader is None and self._type.lower() in _JSON_TYPES:
            # Most bodies are one small object with no secret in it.
            data = b"".join(held)
            if data.startswith(b"{") and not self._scanner.suspects(data):
                self._held = []
                return held
        return self._release(final=True) if held else []

    def _release(self, final: bool) -> list[bytes]:
        held, data = self._held, b"".join(self._held)
        self._scanner.ledger.series = self._series
        self._reader = self._reader or self._reader_for(data)
        edits, safe = self._reader.edits(data, final, len(data) > _MOST_HELD)
        ends = list(accumulate(map(len, held)))
        whole = bisect_right(ends, safe)
        released, self._held = held[:whole], held[whole:]
        if self._held:
            part = safe - (ends[whole - 1] if whole else 0)
            released.append(held[whole][:part])
            self._held[0] = held[whole][part:]
        _apply(released, edits if final else [edit for edit in edits if edit.start < safe], ends)
        released[0] = self._head + released[0]
        self._head = released.pop() if self._held else b""
        # What stays is read again, so it must double before the next try.
        self._room = max(_BATCH - (len(data) - safe), len(data) - safe)
        return released

    def _reader_for(self, start: bytes) -> "Events | Frames | _Document":
        kind = self._type.lower()
        if "eventstream" in kind:
            return Frames(self._scanner)
        # Gemini streams a JSON list unless asked for events, with each field on its own line.
        is_gemini = start.startswith(b"[{\n") and b'"candidates"' in start[:64]
        if is_gemini or is_event_stream(kind) or start.startswith((b"data:", b"event:")):
            return Events(self._scanner, all_deltas=is_gemini)
        return _Document(self._scanner, self._type, start)


def _apply(chunks: list[bytes], edits: list[Edit], ends: list[int]) -> None:
    """A replacement goes in the chunk where its edit starts."""
    by_chunk: dict[int, list[Edit]] = {}
    for start, end, text in edits:
        first = min(bisect_right(ends, start), len(chunks) - 1)
        for number in range(first, max(bisect_left(ends, end), first) + 1):
            low = ends[number - 1] if number else 0
            own = Edit(max(start, low), min(end, ends[number]), text if number == first else "")
            by_chunk.setdefault(number, []).extend(shifted([own], -low))
    for number, own_edits in by_chunk.items():
        chunks[number] = edited_bytes(chunks[number], own_edits)


class _Encoded:
    """A compressed stream cannot be changed from the middle on, so its chunks wait while clean.

    At the first secret, or when too much waits, all of it is encoded anew.
    """

    def __init__(self, plain: _Plain, content_encoding: str | None) -> None:
        self._plain = plain
        self._encoding = content_encoding
        self._codings = codings(content_encoding)
        self._originals: list[bytes] = []
        self._size = 0
        self._undecided: deque[bytes] = deque()
        self._encoders: list[Callable[[bytes, bool], bytes]] = []
        # The last chunk waits, since it may have to close the encoding.
        self._last: list[bytes] = []

    def feed(self, *chunks: bytes) -> list[bytes]:
        return [released for chunk in chunks for released in self._feed(chunk)]

    def _feed(self, chunk: bytes) -> list[bytes]:
        decoded = chunk
        for coding in self._codings:
            decoded = coding.decode(decoded)
        if not self._encoders:
            self._originals.append(chunk)
            self._size += len(chunk)
            self._undecided.append(decoded)
        return self._encoded(self._plain.feed(decoded))

    def finish(self) -> list[bytes]:
        released = self._encoded(self._plain.finish())
        return released + self._originals + [self._encode(piece, True) for piece in self._last]

    def _encoded(self, redacted: list[bytes]) -> list[bytes]:
        if self._encoders:
            return self._encode_all_but_last(redacted)
        clean = len(self._originals) - len(self._undecided)
        if redacted == [self._undecided.popleft() for _ in redacted] and self._size <= _MOST_HELD:
            return []
        self._encoders = [coding.encoder() for coding in reversed(self._codings)]
        released, again = [], codings(self._encoding)
        for chunk in self._originals[:clean]:
            for coding in again:
                chunk = coding.decode(chunk)
            released += self._encode_all_but_last([chunk])
        self._originals.clear()
        self._undecided.clear()
        return released + self._encode_all_but_last(redacted)

    def _encode_all_but_last(self, pieces: list[bytes]) -> list[bytes]:
        pieces = self._last + pieces
        self._last = pieces[-1:]
        return [self._encode(piece, False) for piece in pieces[:-1]]

    def _encode(self, piece: bytes, last: bool) -> bytes:
        for encode in self._encoders:
            piece = encode(piece, last)
        return piece
