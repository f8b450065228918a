"""Reads the stacks of threads that go on running.

Python 3.11 may collect garbage while it makes a frame's object. A finalizer can then let the other
thread leave that frame, and the result is freed memory. So the collector is off for each step.
"""

import gc
import sys
from collections.abc import Callable
from functools import partial
from operator import attrgetter, call
from types import FrameType
from typing import Any, TypeVar

T = TypeVar("T")

_back: Callable[[FrameType], FrameType | None] = attrgetter("f_back")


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


def _back_uncollected(frame: FrameType) -> FrameType | None:
    return _uncollected(partial(_back, frame))


caller_of = _back_uncollected if sys.version_info < (3, 12) else _back
"""`f_back`, for a frame that may be another thread's."""
