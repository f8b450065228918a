"""Stops a thread as it comes back from blocking in C, where no hook can see it.

The tape says that other threads ran in the middle of this stretch of code, but not where. So the
user's frames are traced until the thread is found to have blocked.
"""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from otel_replay._schedule.activity import times_blocked

# Tracing is slow, and code that computes for this long was more likely preempted than blocked.
_MOST_EVENTS = 20_000


class Parking:
    def __init__(
        self, traces: Callable[[FrameType], bool], lost_turn: Callable[[], bool], park: Any
    ) -> None:
        self._traces, self._lost_turn, self._park = traces, lost_turn, park
        self._events = 0
        self._blocked: int | None = None

    def start(self) -> None:
        """It gives way to a debugger or a coverage tool."""
        if sys.gettrace() is None:
            for frame in filter(self._traces, _stack()):
                frame.f_trace, frame.f_trace_opcodes = self._step, True
            sys._getframe().f_trace_opcodes = True  # Python 3.12 looks for one such frame first.
            sys.settrace(self._enter)

    def _enter(self, frame: FrameType, event: str, argument: Any) -> Any:
        if not self._traces(frame):
            return None
        frame.f_trace, frame.f_trace_opcodes = self._step, True
        return self._step

    def _step(self, frame: FrameType, event: str, argument: Any) -> None:
        if sys.gettrace() != self._enter:  # A generator's frame, from an earlier stretch.
            frame.f_trace, frame.f_trace_opcodes = None, False
            return
        self._events += 1
        before, self._blocked = self._blocked, times_blocked()
        if self._lost_turn() or before not in (None, self._blocked):
            self._park()
        elif self._events > _MOST_EVENTS:
            stop_parking()


def stop_parking() -> None:
    if isinstance(getattr(sys.gettrace(), "__self__", None), Parking):
        sys.settrace(None)
        for frame in _stack():
            if isinstance(getattr(frame.f_trace, "__self__", None), Parking):
                frame.f_trace, frame.f_trace_opcodes = None, False


def _stack() -> list[FrameType]:
    frames = [sys._getframe(1)]
    while back := frames[-1].f_back:
        frames.append(back)
    return frames
