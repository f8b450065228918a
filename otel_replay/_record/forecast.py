"""Tells from samples that a huge value cannot fit the budget, before the run pays to store it.

Refusing one that would have fitted loses a tape, so every doubt counts in the value's favour.
"""

from collections.abc import Iterator
from typing import Any

from otel_replay._core.limits import MAX_JOURNAL_BYTES
from otel_replay._core.values import Codec
from otel_replay._wire.frames import FrameWriter
from otel_replay._wire.journal import input_bytes

_LONG = {list: 1000, tuple: 1000, str: 2**20, bytes: 2**20}
_DEEPEST, _WIDEST = 2, 20
_GLANCE = 20
_WINDOW = 2**19
"""How far back the compressor finds a repeat."""
_MARGIN = 1.3


def cannot_fit(value: Any, room: int, codec: Codec) -> bool:
    """`room` is in bytes, after compression."""
    return any(_is_too_large(each, room, codec) for each in _long_parts(value, 0))


def _long_parts(value: Any, depth: int) -> Iterator[Any]:
    """The value itself, or what it has under a name such as `rows`."""
    cls = type(value)
    if cls in _LONG and len(value) >= _LONG[cls]:
        yield value
    elif cls in (dict, list, tuple) and depth < _DEEPEST and len(value) <= _WIDEST:
        for each in list(value.values() if cls is dict else value):
            if type(each) is dict or (type(each) in _LONG and (depth == 0 or len(each) >= 1000)):
                yield from _long_parts(each, depth + 1)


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
