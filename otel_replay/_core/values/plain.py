"""A quick copy of small values that need no tag, as most arguments, results and rows are."""

from collections.abc import Container
from math import isfinite
from typing import Any

from otel_replay._core.values.columns import LONG
from otel_replay._core.values.form import MAX_EXACT_INT, are_names, is_text

_MOST_CONTAINERS = 50
"""It bounds the depth, and the work that is lost on a value that turns out not to be plain."""
NOT_PLAIN = object()
"""The value needs the encoder's full walk."""


def plain_copy(value: Any, handles: Container[int]) -> Any:
    """What the encoder would give for JSON's own types, with no handle and no repeat among them."""
    holder = [value]
    waiting: list[Any] = [holder]
    seen: set[int] = set()
    for copy in waiting:
        for key, item in copy.items() if type(copy) is dict else enumerate(copy):
            cls = type(item)
            if cls is str:
                if item.isascii() or is_text(item):
                    continue
            elif cls is dict or cls is list:
                is_new = (address := id(item)) not in seen and address not in handles
                if is_new and len(item) < LONG and len(seen) < _MOST_CONTAINERS:
                    seen.add(address)
                    copy[key] = inner = item.copy()
                    waiting.append(inner)
                    if cls is list or are_names(inner):
                        continue
            elif cls is int:
                if -MAX_EXACT_INT <= item <= MAX_EXACT_INT:
                    continue
            elif item is None or cls is bool or (cls is float and isfinite(item)):
                continue
            return NOT_PLAIN
    return holder[0]
