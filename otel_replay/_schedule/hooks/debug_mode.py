"""In its debug mode asyncio says where each callback and task was made, which is never here."""

import os
from asyncio.constants import DEBUG_STACK_DEPTH
from traceback import FrameSummary
from typing import Any

from otel_replay._patch.declaration import Target
from otel_replay._patch.guard import caller

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_MOST_OF_OURS = 24


def _theirs(stack: list[FrameSummary]) -> list[FrameSummary]:
    return [each for each in stack if not each.filename.startswith(_PACKAGE)]


def _extract_stack(real: Any, f: Any = None, limit: int | None = None) -> Any:
    limit = DEBUG_STACK_DEPTH if limit is None else limit
    stack = real(f or caller(), limit + _MOST_OF_OURS)
    stack[:] = _theirs(stack)[::-1][:limit][::-1]
    return stack


def _describe_future(real: Any, future: Any) -> Any:
    """One that is written in C takes its stack without the function above."""
    if stack := getattr(future, "_source_traceback", None):
        stack[:] = _theirs(stack)
    return real(future)


TARGETS = [
    Target("asyncio.format_helpers:extract_stack", _extract_stack, "ordered", always=True),
    Target("asyncio.base_futures:_future_repr_info", _describe_future, "ordered", always=True),
]
