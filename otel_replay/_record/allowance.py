"""What the events that are recorded unasked, such as statements and file reads, may cost.

Inside a tool they serve only `--enter`. So they get a share of the budget, take nothing from
what the tape needs, and are left out once the share is used up.
"""

from types import NoneType
from typing import Any

from otel_replay._core.calls import Bulk
from otel_replay._core.values.classes import instance_dict, library_name

_SHARE = 4
_MOST_SPANS = {True: 100, False: 300}
"""For minor events, and for the others. Thousands would overflow the exporter's queue."""
_SAMPLED = 32
_LEAST = 16
_DEEPEST = 6


def weigh(value: Any, depth: int = 0) -> int:
    """About how many bytes it has before compression. A long list is only sampled."""
    cls: type = type(value)
    if cls is Bulk:
        return int(weigh(value.sample) * value.times)
    if cls in (str, bytes, bytearray, memoryview):
        return _LEAST + len(value)
    if cls in (int, float, bool, NoneType):
        return _LEAST
    if library_name(cls) == "numpy:ndarray":
        return _LEAST + int(value.nbytes)
    if "__pydantic_fields__" in vars(cls) and depth <= _DEEPEST:
        return weigh(instance_dict(value), depth)
    if cls not in (list, tuple, dict, set) or depth > _DEEPEST:
        return _LEAST
    items = list(value.values()) if cls is dict else list(value) if cls is set else value
    sample = items[:: len(items) // _SAMPLED + 1]
    weight = sum(weigh(each, depth + 1) for each in sample)
    return _LEAST + weight * len(items) // max(len(sample), 1)


class Allowance:
    def __init__(self, budget: int) -> None:
        self.spent = 0
        self._spans = dict.fromkeys(_MOST_SPANS, 0)
        self._share = budget // _SHARE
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
