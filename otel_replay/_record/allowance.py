"""What the events that are recorded unasked, such as statements and file reads, may cost.

Inside a tool they serve only `--enter`. So they get a share of the budget, take nothing from
what the tape needs, and are left out once the share is used up.
"""

from types import NoneType
from typing import Any

from otel_replay._core.calls import Bulk, Label
from otel_replay._core.limits import MAX_NESTING
from otel_replay._core.values.classes import instance_dict, library_name

_SHARE = 4
_MOST_SPANS = {True: 100, False: 300}
"""For minor events, and for the others. Thousands would overflow the exporter's queue."""
_MOST_REPEATS, _SLOW_MS = 10, 100
"""A loop's further statements of one text get a span only if they are slow, or fail."""
_LONGEST_WAIT_MS = 1000
_SAMPLED = 32
_LEAST = 16
_DEEPEST = 6
_CONTAINERS = (list, dict, tuple, set)
_TEXTS = (str, bytes, bytearray, memoryview)
_SMALL = (int, NoneType, float, bool)


def weigh(value: Any, depth: int = 0) -> int:
    """About how many bytes it has before compression. A long list is only sampled."""
    cls: type = type(value)
    if cls not in _CONTAINERS:
        return _weigh_object(value, cls, depth)
    if depth > _DEEPEST:
        return _LEAST
    items = list(value.values()) if cls is dict else list(value) if cls is set else value
    sample = items if len(items) < _SAMPLED else items[:: len(items) // _SAMPLED + 1]
    weight = 0
    for each in sample:
        if (cls := type(each)) is str:
            weight += _LEAST + len(each)
        else:
            weight += _LEAST if cls in _SMALL else weigh(each, depth + 1)
    return _LEAST + weight * len(items) // (len(sample) or 1)


def weigh_data(tagged: Any) -> int:
    """Tagged data has no cycles, so it is weighed to any depth."""
    return weigh(tagged, -3 * MAX_NESTING)


def _weigh_object(value: Any, cls: type, depth: int) -> int:
    if cls is Bulk:
        return int(weigh(value.sample) * value.times)
    if cls in _TEXTS:
        return _LEAST + len(value)
    if cls in _SMALL:
        return _LEAST
    if library_name(cls) == "numpy:ndarray":
        return _LEAST + int(value.nbytes)
    if "__pydantic_fields__" in vars(cls) and depth <= _DEEPEST:
        return weigh(instance_dict(value), depth)
    return _LEAST


class Allowance:
    def __init__(self, budget: int) -> None:
        self.spent = 0
        self._spans = dict.fromkeys(_MOST_SPANS, 0)
        self._share = budget // _SHARE
        self._repeats: dict[tuple[str, Any], int] = {}
        self._waiting = -1, 0.0
        """How much of the tape had left when a frequent call began to wait, and when that was."""
        self.thinned: set[int] = set()
        """The calls inside which something was left out."""

    def take(self, size: int, used: int) -> bool:
        """`used` is how much of the budget is gone."""
        fits = max(used, self.spent) + size <= self._share
        self.spent += size * fits
        return fits

    def take_span(self, is_minor: bool) -> bool:
        self._spans[is_minor] += 1
        return self._spans[is_minor] <= _MOST_SPANS[is_minor]

    def is_worth_a_span(self, label: Label, took_ms: float) -> bool:
        """For a frequent call that has succeeded."""
        if len(self._repeats) > _MOST_SPANS[False]:  # No span is left, and texts may be endless.
            return False
        key = label.operation, label.content.get("db.query.text")
        count = self._repeats[key] = self._repeats.get(key, 0) + 1
        return count <= _MOST_REPEATS or took_ms >= _SLOW_MS

    def is_overdue(self, written: int, now_ms: float) -> bool:
        """Frequent calls leave with the next frame. A process that is killed loses what waits."""
        if self._waiting[0] != written:
            self._waiting = written, now_ms
        return now_ms - self._waiting[1] >= _LONGEST_WAIT_MS
