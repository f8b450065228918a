"""What the events that are recorded unasked, such as statements and file reads, may cost.

Inside a tool they serve only `--enter`. So they get a share of the budget, take nothing from
what the tape needs, and are left out once the share is used up.
"""

from typing import Any

from otel_replay._core.calls import Bulk

_SHARE = 4
_MOST_SPANS = 100
"""A span for each of a tool's thousands of statements would overflow the exporter's queue."""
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
    if cls not in (list, tuple, dict) or depth > _DEEPEST:
        return _LEAST
    items = list(value.values()) if cls is dict else value
    sample = items[:: len(items) // _SAMPLED + 1]
    weight = sum(weigh(each, depth + 1) for each in sample)
    return _LEAST + weight * len(items) // max(len(sample), 1)


class Allowance:
    def __init__(self, budget: int) -> None:
        self.spent = self._spans = 0
        self._share = budget // _SHARE
        self.thinned: set[int] = set()
        """The calls inside which something was left out."""

    def take(self, size: int, used: int) -> bool:
        """`used` is how much of the budget is gone."""
        fits = max(used, self.spent) + size <= self._share
        self.spent += size * fits
        return fits

    def take_span(self) -> bool:
        self._spans += 1
        return self._spans <= _MOST_SPANS
