"""Server-sent events and JSON lines, where a model's text arrives a few characters at a time."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, count, repeat
from operator import add

from otel_replay._wire.redact.edits import (
    Edit,
    Lazy,
    in_bytes,
    in_literal,
    merged,
    shifted,
    to_text,
    unescaped,
)
from otel_replay._wire.redact.formats import KEY_CHARACTERS
from otel_replay._wire.redact.scanner import Scanner

PIECE_KEYS = (
    "content arguments delta text partial_json thinking reasoning reasoning_content refusal "
    "response input transcript completion generation outputText"
)
_INSIDE = rb'[^"\\\n]*+(?:\\.[^"\\\n]*+)*+'
_PIECE = Lazy(rb'"(%b)": ?"((?=[^"])%b)' % (PIECE_KEYS.replace(" ", "|").encode(), _INSIDE))
_LEADING = Lazy(_INSIDE)
_IS_DELTA = Lazy(rb'"(?:delta|choices|candidates|done|completion|generation|outputText|token)":')
_WHOLE_ARGUMENTS = Lazy(rb'"(?:args|arguments)": ?\{')
_INDEX = Lazy(rb'ndex": ?(\d+)')
_PAYLOAD = Lazy(rb"(?m)^(?:data: ?|\x1e)?+([^\n]+)")

# The end of a text may be the start of a secret, so its events wait for what follows.
_UNDECIDED, _LONGEST_UNDECIDED = 48, 512
_IDLE = 256 * 1024
_CONTEXT, _LONGEST_CONTEXT = 512, 32 * 1024
_MOST_TEXTS = 64
_NEAR = 2048

_Channel = tuple[bytes, ...]


class _Text:
    """One text of a stream, still escaped: what was released of it, then its pieces."""

    def __init__(self, released: bytes) -> None:
        self.released = released
        self.pieces: list[bytes] = []
        self.places: list[int] = []

    def join(self, scanner: Scanner) -> None:
        self.literal = self.released + b"".join(self.pieces)
        self.starts = list(accumulate(map(len, self.pieces), initial=len(self.released)))
        literal = to_text(self.literal)
        self.edits = in_bytes(literal, in_literal(literal, scanner.scan(unescaped(literal))))

    def placed_edits(self) -> Iterator[Edit]:
        """The placeholder goes in the piece where a secret starts; later pieces lose the rest."""
        for start, end, text in self.edits:
            if start < len(self.released):
                start, text = len(self.released), ""
            piece = bisect_right(self.starts, start) - 1
            if start == end and text:
                piece = min(piece, len(self.pieces) - 1)
            while start < end or text:
                stop, offset = (
                    min(end, self.starts[piece + 1]),
                    self.places[piece] - self.starts[piece],
                )
                yield Edit(start + offset, stop + offset, text)
                start, text, piece = stop, "", piece + 1

    def first_undecided(self, longest_known: int) -> int:
        tail = self.literal[-_LONGEST_UNDECIDED:]
        length = max(len(tail) - len(tail.rstrip(KEY_CHARACTERS + b"@")), _UNDECIDED, longest_known)
        start = len(self.literal) - length
        # A secret must be numbered whole, so one that may go on waits from its start.
        start = min([start, *(edit.start for edit in self.edits[-1:] if edit.end > start)])
        piece = bisect_right(self.starts, start) - 1
        return self.places[max(piece, 0)]

    def context(self, safe: int) -> bytes:
        """As much of the text before `safe` as it takes to understand what follows."""
        end = self.starts[bisect_right(self.places, safe)]
        if self.literal.startswith(b"{") and end <= _LONGEST_CONTEXT:
            return self.literal[:end]
        start = min([end, *(edit.start for edit in self.edits if edit.end >= end)]) - _CONTEXT
        return self.literal[max(start, end - _LONGEST_CONTEXT, 0) : end]


class Events:
    def __init__(self, scanner: Scanner, all_deltas: bool = False) -> None:
        self._scanner = scanner
        self._all_deltas = all_deltas
        self._released: dict[_Channel, bytes] = {}

    def edits(self, data: bytes, final: bool, overdue: bool) -> tuple[list[Edit], int]:
        """The edits of `data`, and how much of it is decided."""
        scanner = self._scanner
        if not final:
            # The user's function sees whole texts, since its changes cannot be continued.
            if scanner.rules.function and not overdue:
                return [], 0
            data = data[: data.rfind(b"\n") + 1 or (len(data) if overdue else 0)]
        texts, around = self._one_text(data) or self._texts(data)
        edits = scanner.settled(self._edits, data, texts, b"\n".join(around))
        if final or scanner.rules.function:
            return edits, len(data)
        waiting = [text.first_undecided(scanner.ledger.longest) for text in texts.values()]
        first = min((at for at in waiting if at > len(data) - _IDLE), default=len(data))
        safe = len(data) if first == len(data) else data.rfind(b"\n", 0, first) + 1
        for channel, text in texts.items():
            self._released.pop(channel, None)
            self._released[channel] = text.context(safe)
        self._released = dict(list(self._released.items())[-_MOST_TEXTS:])
        return edits, safe

    def _edits(self, data: bytes, texts: dict[_Channel, _Text], around: bytes) -> list[Edit]:
        edits: list[Edit] = []
        for text in texts.values():
            text.join(self._scanner)
            edits += text.placed_edits()
        if self._scanner.suspects(around):
            # A piece alone would be misread, and is dealt with.
            blanked = bytearray(data)
            for text in texts.values():
                for at, piece in zip(text.places, text.pieces, strict=True):
                    blanked[at : at + len(piece)] = b" " * len(piece)
            for line in _PAYLOAD.re.finditer(bytes(blanked)):
                edits += shifted(self._scanner.document(line[1]), line.start(1))
        return merged(edits)

    def _one_text(self, data: bytes) -> tuple[dict[_Channel, _Text], set[bytes]] | None:
        """As `_texts`, with no loop in Python, if all events with a piece begin alike."""
        if (first := _PIECE.re.search(data)) is None:
            return None
        at, stop = first.span(2)
        before = data[data.rfind(b"\n", 0, at) + 1 : at]
        after = data[stop : stop + _NEAR].partition(b"\n")[0]
        if len(before) >= _NEAR or b'ndex"' not in before or not _is_delta(before, after):
            return None
        key = data[first.start() : at]
        start, parts = data[: first.start()], data[at:].split(key)
        pieces = list(map(re.Match.group, map(_LEADING.re.match, parts)))  # type: ignore[arg-type]
        *rests, end = map(bytes.removeprefix, parts, pieces)
        opening, between = b"\n" + before.removesuffix(key), {b"\n" + start, *rests}
        if not all(map(bytes.endswith, between, repeat(opening))):
            return None
        around = {end, *map(bytes.removesuffix, between, repeat(opening))}
        if _PIECE.re.search(b"\n".join(around)):
            return None
        channel = _channel(first[1], before, after)
        text = _Text(self._released.get(channel, b""))
        text.pieces = pieces
        starts = accumulate(map(len, parts[:-1]), initial=at)
        text.places = list(map(add, starts, count(0, len(key))))
        return {channel: text}, {before, *around}

    def _texts(self, data: bytes) -> tuple[dict[_Channel, _Text], set[bytes]]:
        """The texts in `data`, and the distinct stretches around their pieces."""
        texts: dict[_Channel, _Text] = {}
        # Most events repeat an earlier one up to their piece, or from their first index on.
        by_start: dict[bytes, _Text] = {}
        around = set()
        start = done = seen = 0
        for piece in _PIECE.re.finditer(data):
            at, stop = piece.span(2)
            start, seen = data.rfind(b"\n", seen, at) + 1 or start, at
            before = data[start:at] if at - start < _NEAR else data[at - _NEAR : at]
            text = by_start.get(before) or by_start.get(before.partition(b'ndex"')[2])
            if text is None:
                after = data[stop : stop + _NEAR].partition(b"\n")[0]
                if not (self._all_deltas or _is_delta(before, after)):
                    continue
                channel = _channel(piece[1], before, after)
                if channel not in texts:
                    texts[channel] = _Text(self._released.get(channel, b""))
                text = texts[channel]
                if b'ndex"' in before or b'ndex"' not in after:
                    by_start[before] = text
                if b'"delta":' in (indexed := before.partition(b'ndex"')[2]):
                    by_start[indexed] = text
            text.pieces.append(data[at:stop])
            text.places.append(at)
            around.add(data[done:at])
            done = stop
        around.add(data[done:])
        return texts, around


def _is_delta(before: bytes, after: bytes) -> bool:
    marked = b'"delta":' in before or _IS_DELTA.re.search(before + after)
    return bool(marked) and not _WHOLE_ARGUMENTS.re.search(before)


def _channel(key: bytes, before: bytes, after: bytes) -> _Channel:
    """Which text a piece continues: by its key, its choice and its block or tool call."""
    indexes = _INDEX.re.findall(before) or _INDEX.re.findall(after)
    # Some servers leave out an index of 0.
    return (key, indexes[0], indexes[-1]) if indexes else (key, b"0", b"0")
