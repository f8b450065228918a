"""JSON data with every repeat stored once. A conversation is mostly repeats."""

import functools
import json
import re
from typing import Any

from otel_replay._core.diff import Shown

# A node is a scalar, or a list: one of these, then the numbers of earlier nodes.
_LIST, _DICT, _JOINED, _DIGITS, _REPR = range(5)
_TEXT_PIECE, _LIST_PIECE = 2048, 16
_DEEPEST = 120
_EXACT_IN_JAVASCRIPT = 2**53
_JSON_STRING = re.compile(r'("[^"\\]*+(?:\\.[^"\\]*+)*+"?)')
_PRINTED_ALIKE = re.compile(r"-?\d+\.\d*[1-9]")
"""JavaScript prints other floats its own way: 10.0 as 10."""


class Packed(int):
    """The number of a node. It may stand in a value for what it was made from."""


class Packer:
    """`unpack` in assets/values.js undoes this."""

    def __init__(self) -> None:
        self._numbers: dict[Any, int] = {}

    def add(self, value: Any) -> Packed:
        return Packed(self._add(value, 0))

    def script_text(self) -> str:
        """The nodes, as JSON that cannot end or confuse the script element that holds it."""
        nodes = [key if type(key) is str else key[0] for key in self._numbers]
        text = json.dumps(nodes, ensure_ascii=False, separators=(",", ":"))
        return re.sub("[<\ud800-\udfff]", lambda found: f"\\u{ord(found[0]):04x}", text)

    def _node(self, key: Any) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _compound(self, kind: int, numbers: list[int]) -> int:
        return self._node(((kind, *numbers), tuple))

    def _add(self, value: Any, depth: int) -> int:
        if type(value) is Packed:
            return int(value)
        if depth > _DEEPEST:
            return self._node("(nested too deeply to show)")
        if isinstance(value, dict):
            flat = (each for pair in value.items() for each in pair)
            return self._compound(_DICT, [self._add(each, depth + 1) for each in flat])
        if type(value) is Shown:
            return self._compound(_REPR, [self._add(str(value), depth)])
        if isinstance(value, str):
            if len(value) <= 2 * _TEXT_PIECE:
                return self._node(value)
            return self._compound(_JOINED, [*map(self._node, _pieces(value, _TEXT_PIECE))])
        if isinstance(value, list | tuple):
            items = [self._add(item, depth + 1) for item in value]
            if len(items) <= _LIST_PIECE:
                return self._compound(_LIST, items)
            pieces = [self._compound(_LIST, piece) for piece in _pieces(items, _LIST_PIECE)]
            return self._compound(_JOINED, pieces)
        if (isinstance(value, int) and abs(value) > _EXACT_IN_JAVASCRIPT) or (
            isinstance(value, float) and not _PRINTED_ALIKE.fullmatch(repr(value))
        ):
            return self._compound(_DIGITS, [self._node(repr(value))])
        # With its type, since 1, 1.0 and True are one key to a dict.
        return self._node((value, type(value)))


def exact_text(body: bytes) -> list[str | list[str]] | None:
    """A body as pieces that join to its exact text, or None if it is binary.

    Each string in its JSON is a piece of its own, since the page holds those anyway and stores a
    repeat once. A piece in a list is to be written as JSON. `bodyText` in details.js joins them.
    """
    try:
        pieces = _JSON_STRING.split(body.decode())
    except UnicodeDecodeError:
        return None
    return [_unquoted(piece) if at % 2 else piece for at, piece in enumerate(pieces)]


@functools.lru_cache(maxsize=1024)
def _unquoted(piece: str) -> str | list[str]:
    try:
        text = json.loads(piece)
    except ValueError:
        return piece
    return [text] if json.dumps(text, ensure_ascii=False) == piece else piece


def _pieces(whole: Any, size: int) -> list[Any]:
    """Cut from the start, so that what has only grown shares all but its last piece."""
    return [whole[at : at + size] for at in range(0, len(whole), size)]
