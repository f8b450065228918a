"""Find what a body shares with an earlier one. A conversation is resent whole at each step."""

from operator import itemgetter
from typing import Literal

_ANCHOR = 48
_SHORTEST_COPY = 24
_DEEPEST = 4
# A comparison says only whether blocks differ, so ever smaller ones close in on the place.
_STEPS = (65536, 16384, 4096, 1024, 256)


Copy = tuple[int, int, int]
"""Where it stands in the new body, where in the earlier one, and its length."""


def align(new: bytes, base: bytes) -> list[Copy]:
    """Stretches of `new` that also stand in `base`, in order and without overlap.

    It compares memory and searches for a few anchors, so it never hashes or walks a body.
    That finds appended, trimmed and edited history; what it misses is left to the compressor.
    """
    copies: list[Copy] = []
    _align(new, 0, len(new), base, 0, len(base), _DEEPEST, copies)
    return copies


def shared_length(copies: list[Copy]) -> int:
    return sum(map(itemgetter(2), copies))


def _align(
    new: bytes, start: int, end: int, base: bytes, low: int, high: int, depth: int, out: list[Copy]
) -> None:
    head = _run_after(new, start, base, low, min(end - start, high - low))
    if head >= _SHORTEST_COPY:
        out.append((start, low, head))
        start, low = start + head, low + head
    tail = _run_before(new, end, base, high, min(end - start, high - low))
    if tail >= _SHORTEST_COPY:
        end, high = end - tail, high - tail
    has_room = depth and high - low >= 2 * _ANCHOR and end - start >= _ANCHOR
    if has_room and (middle := _anchored(new, start, end, base, low, high)):
        at, source, length = middle
        _align(new, start, at, base, low, source, depth - 1, out)
        out.append(middle)
        _align(new, at + length, end, base, source + length, high, depth - 1, out)
    if tail >= _SHORTEST_COPY:
        out.append((end, high, tail))


def _anchored(new: bytes, start: int, end: int, base: bytes, low: int, high: int) -> Copy | None:
    """The longest shared stretch around a few probes taken from `base`."""
    room = high - low - _ANCHOR
    best: Copy | None = None
    for source in (low + max(room - 128, 0), low + room // 2, low + min(room, 128)):
        at = new.rfind(base[source : source + _ANCHOR], start, end)
        if at < 0:
            continue
        back = _run_before(new, at, base, source, min(at - start, source - low))
        length = back + _run_after(new, at, base, source, min(end - at, high - source))
        if best is None or length > best[2]:
            best = at - back, source - back, length
        if length > room // 2:
            break
    return best


def _run_after(new: bytes, at: int, base: bytes, source: int, most: int) -> int:
    view = memoryview(base)
    # Most often a body was only added to, just before its end.
    same = max(most - _STEPS[-1] + 1, 0)
    if not new.startswith(view[source : source + same], at):
        same = 0
        for step in _STEPS:
            while same + step <= most and new.startswith(
                view[source + same : source + same + step], at + same
            ):
                same += step
    end = min(same + _STEPS[-1], most)
    ours, theirs = new[at + same : at + end], base[source + same : source + end]
    return end - _differing(ours, theirs, "big")


def _run_before(new: bytes, at: int, base: bytes, source: int, most: int) -> int:
    same = 0
    if most >= _STEPS[-1]:
        view = memoryview(base)
        for step in _STEPS:
            while same + step <= most and new.startswith(
                view[source - same - step : source - same], at - same - step
            ):
                same += step
    end = min(same + _STEPS[-1], most)
    ours, theirs = new[at - end : at - same], base[source - end : source - same]
    return end - _differing(ours, theirs, "little")


def _differing(ours: bytes, theirs: bytes, order: Literal["big", "little"]) -> int:
    """How many bytes are left from the first difference on, reading from the given end."""
    return ((int.from_bytes(ours, order) ^ int.from_bytes(theirs, order)).bit_length() + 7) // 8
