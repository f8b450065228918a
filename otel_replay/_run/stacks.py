"""Reads the stacks of threads that go on running.

Python 3.11 may collect garbage while it makes a frame's object. A finalizer can then let the other
thread leave that frame, and the result is freed memory. So the collector is off meanwhile.
"""

import gc
import sys
from collections.abc import Callable
from functools import partial
from itertools import accumulate, islice, repeat, takewhile
from operator import call
from types import FrameType
from typing import Any, TypeVar

T = TypeVar("T")


def _uncollected(action: Callable[[], T]) -> T:
    if not gc.isenabled():
        return action()
    # As one call into C, so that no other thread ever finds the collector off.
    steps: Any = map(call, (gc.disable, action, gc.enable))
    result: T = list(steps)[1]
    return result


def thread_frames() -> dict[int, FrameType]:
    """Each thread's innermost frame."""
    return _uncollected(sys._current_frames)


def outward(frame: FrameType | None, most: int | None = None) -> list[FrameType]:
    """The frame and those that called it, innermost first."""
    if frame is None:
        return []
    callers: Any = accumulate(repeat("f_back"), getattr, initial=frame)
    return _uncollected(partial(list, islice(takewhile(bool, callers), most)))


def caller_of(frame: FrameType) -> FrameType | None:
    return next(iter(outward(frame, 2)[1:]), None)
