"""Replacements by position, so that only a secret's own bytes change, however it is escaped."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import AnyStr, Generic, NamedTuple

from otel_replay._core.errors import ours


class Lazy(Generic[AnyStr]):
    """A regular expression that is compiled when first used, which keeps import light."""

    def __init__(self, source: AnyStr) -> None:
        self._source: AnyStr = source

    @cached_property
    def re(self) -> "re.Pattern[AnyStr]":
        return re.compile(self._source)


class Edit(NamedTuple):
    start: int
    end: int
    text: str


_JSON_ESCAPE = Lazy(r'\\(?:u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|u[0-9a-fA-F]{4}|["\\/bfnrt])')


def edited(text: str, edits: Iterable[Edit]) -> str:
    parts, done = [], 0
    for start, end, replacement in edits:
        parts += [text[done:start], replacement]
        done = end
    return "".join([*parts, text[done:]]) if parts else text


def edited_bytes(data: bytes, edits: Iterable[Edit]) -> bytes:
    view = memoryview(data)
    parts: list[bytes | memoryview] = []
    done = 0
    for start, end, replacement in edits:
        parts += [view[done:start], to_bytes(replacement)]
        done = end
    return b"".join([*parts, view[done:]]) if parts else data


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def shifted(edits: Iterable[Edit], by: int) -> list[Edit]:
    return [Edit(start + by, end + by, text) for start, end, text in edits]


def in_bytes(text: str, edits: list[Edit]) -> list[Edit]:
    """Edits of `text` as edits of the bytes that it was read from."""
    if text.isascii():
        return edits
    moved, done, at = [], 0, 0
    for start, end, replacement in edits:
        first = at + len(to_bytes(text[done:start]))
        done, at = end, first + len(to_bytes(text[start:end]))
        moved.append(Edit(first, at, replacement))
    return moved


def unescaped(literal: str) -> str:
    """What the inside of a JSON string stands for; a malformed escape stands for itself."""
    if "\\" not in literal:
        return literal
    try:
        return str(json.loads(f'"{literal}"'))
    except ours(ValueError):
        return _JSON_ESCAPE.re.sub(_character, literal)


def _character(escape: re.Match[str]) -> str:
    try:
        return str(json.loads(f'"{escape[0]}"'))
    except ours(ValueError):
        return "\ufffd"


def in_literal(literal: str, edits: list[Edit]) -> list[Edit]:
    """Edits of `unescaped(literal)` as edits of the literal."""
    if not edits:
        return edits
    place = placer(_JSON_ESCAPE.re.finditer(literal))
    plain = literal.isascii()
    return [
        Edit(place(start), place(end), json.dumps(text, ensure_ascii=plain)[1:-1])
        for start, end, text in edits
    ]


def placer(escapes: Iterable[re.Match[str]]) -> Callable[[int], int]:
    """Map a position in decoded text to the encoded, where each escape gave one character."""
    positions: list[int] = []
    extra = [0]
    for escape in escapes:
        positions.append(escape.start() - extra[-1])
        extra.append(extra[-1] + len(escape[0]) - 1)
    return lambda at: at + extra[bisect_left(positions, at)]


def merged(edits: list[Edit]) -> list[Edit]:
    """In order; where edits overlap, the first and longest covers them all."""
    apart: list[Edit] = []
    for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
        if apart and edit.start < apart[-1].end:
            apart[-1] = apart[-1]._replace(end=max(edit.end, apart[-1].end))
        else:
            apart.append(edit)
    return apart
