"""Lines up the calls of two runs, when some were added, dropped, changed or ran in parallel."""

import json
import math
import re
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache
from typing import NamedTuple

from otel_replay._core.comparable import ComparableCall
from otel_replay._core.diff import shared_start

_MOST_RIVALS = 50
_MOST_FOR_AN_EXACT_SEARCH = 10**7


class Pair(NamedTuple):
    a: ComparableCall | None
    b: ComparableCall | None
    moved: bool = False
    """One task made the same calls in another order."""


def align(left: Sequence[ComparableCall], right: Sequence[ComparableCall]) -> list[Pair]:
    """Every call of both, in the first run's order. They are the calls of one tool or entry."""
    lineup = _Lineup(left, right)
    lineup.anywhere(lambda call: (_exactly(call), call.answer_key), *map(sorted, lineup.parallel))
    lineup.in_order(_exactly, *lineup.free())
    out_of_order = lineup.anywhere(_exactly, *lineup.free())
    lineup.by_likeness()
    for gap in lineup.gaps():
        lineup.in_order(_roughly, *gap)
    return list(lineup.pairs(out_of_order))


def _roughly(call: ComparableCall) -> Hashable:
    event = call.event
    if not event.request:
        return event.kind, event.name
    # The last segment, and any with a digit, may be an argument.
    path = re.sub(r"[^/]*\d[^/]*|(?<=./)[^/]*$", "", call.given["path"])
    return event.kind, event.request.method, "" if event.kind == "model" else path


def _exactly(call: ComparableCall) -> Hashable:
    return _roughly(call), call.given_key


def _in_parallel(calls: Sequence[ComparableCall]) -> set[int]:
    """The positions of the calls of each task or thread that ever overlapped with another."""
    flows: set[int] = set()
    busy_until, busy = -math.inf, 0
    for event in (call.event for call in calls):
        if event.start_ms < busy_until and event.flow != busy:
            flows |= {event.flow, busy}
        if (end := math.inf if event.end_ms is None else event.end_ms) > busy_until:
            busy_until, busy = end, event.flow
    return {at for at, call in enumerate(calls) if call.event.flow in flows}


class _Lineup:
    """The pairs found so far. `a` is a position in the first run, and `b` in the second."""

    def __init__(self, left: Sequence[ComparableCall], right: Sequence[ComparableCall]) -> None:
        self._left, self._right = left, right
        self.parallel = _in_parallel(left), _in_parallel(right)
        self._partner: dict[int, int] = {}

    def free(self) -> tuple[list[int], list[int]]:
        taken = set(self._partner.values())
        return (
            [a for a in range(len(self._left)) if a not in self._partner],
            [b for b in range(len(self._right)) if b not in taken],
        )

    def in_order(
        self, key: Callable[[ComparableCall], Hashable], a: list[int], b: list[int]
    ) -> None:
        left, right = [key(self._left[at]) for at in a], [key(self._right[at]) for at in b]
        # difflib alone would pair a loop's rounds with later ones, if more of those agree.
        same = shared_start(left, right)
        self._partner.update(zip(a[:same], b[:same], strict=True))
        quick = (len(a) - same) * (len(b) - same) > _MOST_FOR_AN_EXACT_SEARCH
        for i, j, size in SequenceMatcher(
            None, left[same:], right[same:], autojunk=quick
        ).get_matching_blocks():
            self._partner.update((a[same + i + n], b[same + j + n]) for n in range(size))

    def anywhere(
        self, key: Callable[[ComparableCall], Hashable], left: list[int], right: list[int]
    ) -> set[int]:
        """Pairs equal calls in any order, and gives the first run's positions that it paired."""
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for b in right:
            waiting[key(self._right[b])].append(b)
        for a in left:
            if same := waiting[key(self._left[a])]:
                self._partner[a] = same.popleft()
        return self._partner.keys() & left

    def by_likeness(self) -> None:
        """The order of parallel calls says nothing, so a changed one goes with the most alike."""
        left, right = self.free()
        waiting: dict[Hashable, list[int]] = defaultdict(list)
        for b in right:
            waiting[_roughly(self._right[b])].append(b)
        words = cache(_words)
        ranked = []
        for a in left:
            same = waiting[_roughly(self._left[a])]
            start = max(bisect_left(same, a) - _MOST_RIVALS // 2, 0)
            for b in same[start : start + _MOST_RIVALS]:
                if a in self.parallel[0] and b in self.parallel[1]:
                    one, other = words(self._left[a]), words(self._right[b])
                    ranked.append((-len(one & other) / len(one | other), abs(a - b), a, b))
        taken = set()
        for *_, a, b in sorted(ranked):
            if a not in self._partner and b not in taken:
                self._partner[a] = b
                taken.add(b)

    def gaps(self) -> list[tuple[list[int], list[int]]]:
        """The free calls of both runs, between each two pairs that stand in the same order."""
        rising: list[tuple[int, int]] = []
        for a, b in sorted(self._partner.items()):
            if not rising or b > rising[-1][1]:
                rising.append((a, b))
        gaps: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, free in enumerate(self.free()):
            edges = [pair[side] for pair in rising]
            for at in free:
                gaps[bisect_left(edges, at)][side].append(at)
        return list(gaps.values())

    def pairs(self, out_of_order: set[int]) -> Iterator[Pair]:
        tasks: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        for a, b in self._partner.items():
            tasks[self._flows(a, b)].append((a, b))
        added = deque(self.free()[1])
        for a, call in enumerate(self._left):
            if a not in self._partner:
                yield Pair(call, None)
                continue
            b = self._partner[a]
            moved = a in out_of_order and any(
                (a < i) != (b < j) for i, j in tasks[self._flows(a, b)]
            )
            while added and added[0] < b and not moved:
                yield Pair(None, self._right[added.popleft()])
            yield Pair(call, self._right[b], moved)
        yield from (Pair(None, self._right[b]) for b in added)

    def _flows(self, a: int, b: int) -> tuple[int, int]:
        return self._left[a].event.flow, self._right[b].event.flow


def _words(call: ComparableCall) -> frozenset[str]:
    return frozenset([*re.findall(r"\w+", json.dumps(call.given)), *call.message_keys])
