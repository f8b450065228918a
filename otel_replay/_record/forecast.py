"""Tells from samples that a huge value cannot fit the budget, before the run pays to store it.

Refusing one that would have fitted loses a tape, so every doubt counts in the value's favour.
"""

from typing import Any

from otel_replay._core.limits import MAX_JOURNAL_BYTES
from otel_replay._core.values import Codec
from otel_replay._wire.frames import FrameWriter
from otel_replay._wire.journal import input_bytes

_MANY_ITEMS, _LONG_TEXT = 1000, 2**20
_DEEPEST, _WIDEST = 2, 20
_GLANCE = 20
_WINDOW = 2**19
"""How far back the compressor finds a repeat."""
_MARGIN = 1.3


def cannot_fit(value: Any, room: int, codec: Codec) -> bool:
    """`room` is in bytes, after compression."""
    parts = _long_parts(value, 0)
    return bool(parts) and any(_is_too_large(each, room, codec) for each in parts)


def _long_parts(value: Any, depth: int) -> list[Any]:
    """The value itself, or what it has under a name such as `rows`."""
    cls = type(value)
    if cls in (str, bytes):
        return [value] if len(value) >= _LONG_TEXT else []
    if cls in (list, tuple) and len(value) >= _MANY_ITEMS:
        return [value]
    if cls not in (dict, tuple) or depth == _DEEPEST or len(value) > _WIDEST:
        return []
    held = list(value.values()) if cls is dict else value
    return [part for each in held for part in _long_parts(each, depth + 1)]


def _is_too_large(items: Any, room: int, codec: Codec) -> bool:
    def stored(start: int, count: int) -> bytes:
        return input_bytes(codec.encode(items[start : start + count])[0])

    total = len(items)
    each = len(stored(total // 2, _GLANCE)) / _GLANCE if type(items) in (list, tuple) else 1
    count = min(int(_WINDOW / each) + 1, total // 8)
    if each * total <= room * _MARGIN or not count:
        return False
    for start in (0, total // 2, total - 2 * count):
        # What the second half adds is what the rest will cost, with the compressor warmed up.
        half, whole = stored(start, count), stored(start, 2 * count)
        raw, packed = len(whole) - len(half), _packed(whole) - _packed(half)
        share = max(packed / max(room, 1), raw / MAX_JOURNAL_BYTES) * total / count
        if share <= _MARGIN or b'"$":"ref"' in whole:  # A shared value is stored only once.
            return False
    return True


def _packed(frame: bytes) -> int:
    return len(FrameWriter((), "").pack(frame))
