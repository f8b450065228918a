"""A run's own streams: a generator's items, and the events of a response that it serves.

Their text comes a few characters at a time, so it is joined before it is searched. As in a
model's stream, the placeholder goes in the piece where a secret starts, and the rest is emptied.
"""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from otel_replay._core.errors import ignoring
from otel_replay._core.values.form import is_redacted
from otel_replay._wire.redact import looks
from otel_replay._wire.redact.edits import Edit, Lazy, edited
from otel_replay._wire.redact.events import PIECE_KEYS
from otel_replay._wire.redact.ledger import PLACEHOLDER
from otel_replay._wire.redact.scanner import Scanner

_KEYS = frozenset([*PIECE_KEYS.split(), "token", "chunk", "piece", "data", "message", "answer"])
_DEEPEST, _WIDEST = 8, 2
_EVENT = Lazy(
    r"((?:(?:id|retry|(event)):([^\n]*+)\n)*+data: ?)(?!\[DONE\])([^\r\n]*+)"
    r"((?:\r?\n(?:id|retry|event):[^\r\n]*+)*+[\r\n]++)"
)
_EVENT_ENDS = Lazy(r"(?<=\n\n)(?!\n)|(?<=\n\r\n)|(?<=\}\n)(?=\{)")
_MESSAGE = Lazy(
    r"(?i:ok)\b|[^\w\s]++ |[{\[(<]|\d[\d:./T-]{3,}+[ Z]"
    r"|([A-Z]?[a-z]++|[A-Z]{4,7}(?=[ :]))(?![A-Za-z0-9])"
)
# The end of a text may be the start of a secret as long as a private key.
_UNDECIDED = 4096
_BATCH = 128 * 1024


class Piece(NamedTuple):
    channel: tuple[Any, ...]
    """Which text it continues."""
    text: str
    holding: Callable[[str], Any]
    """The item that it is from, with another text in its place."""


def piece_of(item: Any, depth: int = 0) -> Piece | None:
    """The streamed text in a tagged item: the item itself, a field of it, or an event's data."""
    if type(item) is str:
        return _in_text(item, depth)
    if depth > _DEEPEST or type(item) not in (dict, list):
        return None
    empty = None
    for key in item if type(item) is dict else range(min(len(item), _WIDEST)):
        # In a tuple such as ("token", "…") the text comes last.
        may_hold = type(item[key]) is not str or key in _KEYS or key == len(item) - 1
        if may_hold and (inner := piece_of(item[key], depth + 1)):
            if inner.text:
                return _inside(item, key, inner)
            empty = empty or _inside(item, key, inner)
    return empty


def _inside(item: Any, key: Any, inner: Piece) -> Piece:
    def holding(text: str) -> Any:
        changed = item.copy()
        changed[key] = inner.holding(text)
        return changed

    return Piece((key, *inner.channel), inner.text, holding)


def _in_text(text: str, depth: int) -> Piece | None:
    event = _EVENT.re.fullmatch(text)
    start, data, end = event.group(1, 4, 5) if event else ("", text.rstrip("\n"), "\n")
    channel = (event[2] and event[3],) if event else ()
    if event or text.endswith("}\n"):
        with ignoring(ValueError, RecursionError):
            if data.startswith(("{", '"')):
                inner = piece_of(json.loads(data), depth + 1)
                return inner and Piece(
                    (*channel, *inner.channel),
                    inner.text,
                    lambda new: start + json.dumps(inner.holding(new), ensure_ascii=False) + end,
                )
    elif text.startswith('{"') and text.endswith("}"):  # A WebSocket's message, say.
        line = _in_text(text + "\n", depth)
        if line and line.channel:
            return line._replace(holding=lambda new: line.holding(new).removesuffix("\n"))
    if event:
        return Piece(channel, data, lambda new: start + new + end)
    return Piece((), text, str)


def events_in(text: str) -> list[str]:
    """The server-sent events or JSON lines that make up a text, if any do."""
    is_stream = text.startswith(("data:", "event:", "id:", "retry:", ": ", '{"')) and "\n" in text
    events = _EVENT_ENDS.re.split(text) if is_stream else []
    return events if len(events) > 1 else []


def searched(scanner: Scanner, pieces: list[Piece | None]) -> dict[int, Any]:
    """The items that hold a secret, or a part of one, without it. The keys are their indexes."""
    channels: dict[tuple[Any, ...], dict[int, Piece]] = {}
    for index, piece in enumerate(pieces):
        if piece and piece.text:
            channels.setdefault(piece.channel, {})[index] = piece
    changed = {}
    for channel in channels.values():
        texts = [piece.text for piece in channel.values()]
        if len(texts) > 1 and scanner.suspects("".join(texts).encode("ascii", "replace")):
            redacted = (text for row in _rows(scanner, texts) for text in _redacted(scanner, row))
            for (index, piece), text in zip(channel.items(), redacted, strict=True):
                if text != piece.text:
                    changed[index] = piece.holding(text)
    return changed


def _rows(scanner: Scanner, texts: list[str]) -> Iterator[list[str]]:
    """Items may be whole messages. A secret that fills the end of one does not eat the next."""
    alone = [scanner.replaced(text) for text in texts]
    known = scanner.ledger.occurrences("".join(texts))
    inside_known = {at for start, end, _ in known for at in range(start + 1, end)}
    first = 0
    for index, at in enumerate(accumulate(map(len, texts[:-1])), 1):
        ends = alone[index - 1].endswith("]") and PLACEHOLDER.re.search(alone[index - 1][-20:])
        apart = PLACEHOLDER.re.match(alone[index]) or (ends and _begins_message(texts[index]))
        if apart and at not in inside_known:
            yield texts[first:index]
            first = index
    yield texts[first:]


def _begins_message(text: str) -> bool:
    start = _MESSAGE.re.match(text)
    return bool(start and (not start[1] or looks.is_word(start[1])))


def _redacted(scanner: Scanner, texts: list[str]) -> list[str]:
    whole = "".join(texts)
    edits = scanner.settled(scanner.scan, whole)
    if not edits:
        return texts
    if "".join(alone := [*map(scanner.replaced, texts)]) == edited(whole, edits):
        return alone
    starts = list(accumulate(map(len, texts), initial=0))
    own: list[list[Edit]] = [[] for _ in texts]
    for start, end, name in edits:
        index = min(bisect_right(starts, start), len(texts)) - 1
        while start < end or name:
            stop = min(end, starts[index + 1])
            own[index].append(Edit(start - starts[index], stop - starts[index], name))
            start, name, index = stop, "", index + 1
    return list(map(edited, texts, own))


class _Item(NamedTuple):
    piece: Piece | None
    redacted: Any
    note: Any
    size: int


class Joiner:
    """Holds a generator's items back until no secret can begin in them and end in a later one.

    Its methods give the items that are decided, each with the note that it came with.
    """

    def __init__(
        self,
        scanner: Scanner,
        series: str,
        encode: Callable[[Any], Any],
        redact: Callable[[Any, Any], Any],
    ) -> None:
        self._scanner, self._series, self._encode, self._redact = scanner, series, encode, redact
        # The first few have been released, and stay so that what follows them is understood.
        self._items: list[_Item] = []
        self._released = self._waiting = 0

    def add(self, value: Any, redacted: Any, note: Any = None) -> list[tuple[Any, Any]]:
        """`redacted` is the stored form of the value by itself."""
        shown, piece = str(redacted), None
        if self._scanner.rules.defaults.follows_values:
            piece = piece_of(self._encode(value) if is_redacted(shown) else redacted)
        if piece is None and len(self._items) == self._released:
            return [(redacted, note)]
        self._items.append(_Item(piece, redacted, note, len(shown) + 32))
        self._waiting += len(shown) + 32
        if self._waiting < _BATCH:
            return []
        return self._release(self._start_of_tail(len(self._items)))

    def finish(self) -> list[tuple[Any, Any]]:
        return self._release(len(self._items))

    def _release(self, end: int) -> list[tuple[Any, Any]]:
        self._waiting = 0
        if end <= self._released:
            return []
        self._scanner.ledger.series = self._series
        changed = searched(self._scanner, [item.piece for item in self._items])
        decided = []
        for index in range(self._released, end):
            piece, redacted, note, _ = self._items[index]
            if piece and index in changed:
                redacted = self._redact(piece.holding(piece.text), changed[index])
            decided.append((redacted, note))
        context = self._start_of_tail(end)
        self._items, self._released = self._items[context:], end - context
        return decided

    def _start_of_tail(self, end: int) -> int:
        characters = size = 0
        for index in range(end - 1, -1, -1):
            item = self._items[index]
            characters += len(item.piece.text) if item.piece else 0
            size += item.size
            if characters >= _UNDECIDED or size >= 4 * _BATCH:
                return index
        return 0


def merged(items: Iterable[Any]) -> list[Any]:
    """Items that differ only in their text, as one.

    A placeholder is not as long as its secret, so a replay may cut the same text otherwise.
    """
    found = []
    pieces = ((item, piece_of(item)) for item in items)
    for frame, row in groupby(pieces, lambda pair: pair[1] and [pair[1].holding("")]):
        pairs = list(row)
        texts = [piece for _, piece in pairs if piece]
        if frame:
            found.append(texts[0].holding("".join(piece.text for piece in texts)))
        else:
            found += (item for item, _ in pairs)
    return found


def with_events_merged(data: Any) -> Any:
    """Tagged data, in which each event stream is `merged`."""
    if isinstance(data, dict):
        return {key: with_events_merged(value) for key, value in data.items()}
    if isinstance(data, list):
        return list(map(with_events_merged, data))
    events = events_in(data) if isinstance(data, str) else []
    return "".join(merged(events)) if events else data
