"""Find the draws with which `choice`, `choices`, `sample` and `shuffle` made a password.

Replacing draws that served something else would spoil the replay, so they must fit the password:
an alphabet lists its letters and digits in order, and a higher draw picks a later one.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice, pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from otel_replay._wire.redact.drawn import Draw

_PICKING = ("choice/0..", "choices/random", "sample/0..", "shuffle/0..")
_FEWEST_IN_ORDER = 3
# The alphabet, as the name of its first draw, and the place in it.
_Pick = tuple[str, float]


def picked(secret: str, newest_first: Iterable[Draw]) -> list[Draw]:
    recent = islice(newest_first, 8 * len(secret))
    draws = [d for d in recent if d.name.startswith(_PICKING) and not isinstance(d.value, str)]
    if not draws:
        return []
    characters, used = _unshuffled(secret, draws)
    was_shuffled = used > 0
    picks: list[_Pick] = []
    while len(picks) < len(secret) and used < len(draws):
        call = _last_call(draws[used:])
        picks[:0] = _picks(call)
        used += len(call)
    if len(picks) != len(secret):
        return []
    alphabets: dict[tuple[str, bool, bool], list[tuple[float, str]]] = {}
    for (alphabet, place), character in zip(picks, characters, strict=True):
        if character.isalnum():
            kind = alphabet, character.isdigit(), character.isupper()
            alphabets.setdefault(kind, []).append((place, character))
    in_order = [a[1] <= b[1] for each in alphabets.values() for a, b in pairwise(sorted(each))]
    if was_shuffled:
        return draws[:used] if all(in_order) else []
    # A longer row of the same draws made something else.
    is_whole = used == len(draws) or draws[used].name != draws[used - 1].name
    return draws[:used] if is_whole and all(in_order) and len(in_order) >= _FEWEST_IN_ORDER else []


def _unshuffled(secret: str, draws: list[Draw]) -> tuple[list[str], int]:
    """The characters as they stood before a last shuffle, and how many draws that took."""
    size, characters = len(secret), list(secret)
    if [d.name for d in draws[: size - 1]] == [f"shuffle/0..{last}" for last in range(1, size)]:
        for last, draw in enumerate(draws[: size - 1], 1):
            other = int(draw.value) % size
            characters[last], characters[other] = characters[other], characters[last]
        return characters, size - 1
    # Or `sample(characters, len(characters))`.
    if [d.name for d in draws[:size]] == [f"sample/0..{last}" for last in range(size)]:
        order = sorted(zip(_picks(draws[:size][::-1]), secret, strict=True))
        return [character for _, character in order], size
    return characters, 0


def _last_call(draws: list[Draw]) -> list[Draw]:
    """The draws of one `sample`, oldest first, or else a single draw."""
    size = 1
    if draws[0].name.startswith("sample") and len(draws) > 1:
        # It draws from a shrinking pool, or from the whole of a large one until a value is new.
        step, last = int(draws[1].name != draws[0].name), _last(draws[0])
        while size < len(draws) and draws[size].name == f"sample/0..{last + step * size}":
            size += 1
    return draws[:size][::-1]


def _picks(call: list[Draw]) -> list[_Pick]:
    name = call[0].name
    if name == call[-1].name:
        return [(name, value) for value in dict.fromkeys(draw.value for draw in call)]
    picks: list[_Pick] = []
    moved: dict[int, int] = {}
    for draw in call:
        picks.append((name, moved.get(draw.value, draw.value)))
        moved[draw.value] = moved.get(_last(draw), _last(draw))
    return picks


def _last(draw: Draw) -> int:
    digits = draw.name.rpartition(".")[2]
    return int(digits) if digits.isdecimal() else 0
