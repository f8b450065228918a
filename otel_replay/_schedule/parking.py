"""Stops a thread at the instruction where other threads came between, in the recording."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from otel_replay._run.owner import Owner, site_of
from otel_replay._schedule.positions import NOT_BEGUN, instruction, may_be_at, position

# Tracing is slow. Past this the thread runs on beside the others.
_MOST_EVENTS = 200_000


class Parking:
    """`place` is 0 if the recording's cannot be used. It then stops once it has lost its turn."""

    def __init__(
        self,
        owner: Owner,
        place: int,
        reads: Callable[[], int],
        lost_turn: Callable[[], bool],
        park: Callable[[], object],
        note_first: Callable[[FrameType], None],
    ) -> None:
        self.is_there = False
        """It is running that instruction, and may block in it."""
        self._owner, self._place, self._reads = owner, place, reads
        self._lost_turn, self._park, self._note_first = lost_turn, park, note_first
        self._running: dict[int, tuple[int, int]] = {}
        """For each frame that is traced, its instruction and the reads that came before that."""
        self._events = 0

    def start(self) -> bool:
        """False if a debugger or a coverage tool traces this thread already."""
        if sys.gettrace() is not None:
            return False
        sys._getframe().f_trace_opcodes = True  # Python 3.12 looks for one such frame first.
        sys.settrace(self._enter)
        for frame in reversed(_stack()):
            self._enter(frame, "call", None)
        return True

    def _enter(self, frame: FrameType, event: str, argument: Any) -> Any:
        if not self._owner.is_users(site_of(frame)):
            return None
        frame.f_trace, frame.f_trace_opcodes = self._step, True
        self._running[id(frame)] = instruction(frame), self._reads()
        return self._step

    def _step(self, frame: FrameType, event: str, argument: Any) -> None:
        if sys.gettrace() != self._enter:  # A generator's frame, from an earlier stretch.
            frame.f_trace, frame.f_trace_opcodes = None, False
            return
        (before, reads), now = self._running.get(id(frame), (-1, 0)), instruction(frame)
        if now != before:
            self._running[id(frame)] = now, self._reads()
        self._events += 1
        if self._events == 1:
            self._note_first(frame)
        moved = now != before or event == "exception"
        if (moved and self._stops_between(frame, before, reads, now)) or self._lost_turn():
            self._park()
            # Others may have found it here more than once.
            while moved and (then := _parking()) and then._stops_between(frame, before, reads, now):
                self._park()
        elif self._events > _MOST_EVENTS:
            self.is_there = True
            stop_parking()
        else:
            self.is_there = self._is_at(frame, now, self._reads())

    def _stops_between(self, frame: FrameType, before: int, reads: int, now: int) -> bool:
        if self._place & NOT_BEGUN:
            return now != before and self._is_at(frame, now | NOT_BEGUN, self._reads())
        return self._is_at(frame, before, reads)

    def _is_at(self, frame: FrameType, offset: int, reads: int) -> bool:
        """The instruction may read, and the others may have come before that or after."""
        counts = range(reads, self._reads() + 1) if may_be_at(self._place, offset) else ()
        return any(self._place == position(frame, self._owner, each, offset) for each in counts)


def _parking() -> Parking | None:
    tracer = getattr(sys.gettrace(), "__self__", None)
    return tracer if isinstance(tracer, Parking) else None


def stop_parking() -> None:
    if _parking():
        sys.settrace(None)
        for frame in _stack():
            if isinstance(getattr(frame.f_trace, "__self__", None), Parking):
                frame.f_trace, frame.f_trace_opcodes = None, False


def _stack() -> list[FrameType]:
    frames = [sys._getframe(1)]
    while back := frames[-1].f_back:
        frames.append(back)
    return frames
