"""Keeps a replay's first failure, which nothing that the agent does can take back."""

import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

from otel_replay._core.diff import Difference
from otel_replay._core.divergence import Divergence
from otel_replay._core.tape import Tape
from otel_replay._replay import causes, explain
from otel_replay._replay.options import Options, Report, Status
from otel_replay._run import FLOW, Unwind
from otel_replay._run.debugger import pause
from otel_replay._run.owner import Owner, begins_replay

_STUBBORN = 200
_STUBBORN_UNDER_A_TRACER = 2000


class _Displaced(threading.local):
    tracers: tuple[Any, ...] = ()
    """What traced this thread, a coverage tool say, before we had to."""


_displaced = _Displaced()


class Verdict:
    def __init__(
        self,
        tape: Tape,
        options: Options,
        owner: Owner,
        source_file: str,
        find_frame: Callable[[], FrameType | None],
        stop: Callable[[], None],
    ) -> None:
        self.report = Report(changes=list(options.changes))
        self._changes = set(options.changes)
        self._unverified: set[str] = set()
        self.failed = False
        self.race: Callable[[], str] = str
        """Says where threads raced, if they did."""
        self.add_exceptions: Callable[[Divergence], None] = lambda divergence: None
        self.evidence = causes.Evidence()
        self.seen: dict[str, None] = {}
        """Differences that make the run altered if it ends, and excuse no other."""
        self._tape, self._options, self._source_file = tape, options, source_file
        self._owner, self._find_frame, self._stop = owner, find_frame, stop
        self._lock = threading.Lock()
        self._unwound = 0

    def note(self, text: str) -> None:
        if text not in self.report.notes and len(self.report.notes) < 50:
            self.report.notes.append(text)

    def cannot_compare(self, text: str) -> None:
        if text not in self._unverified:
            self._unverified.add(text)
            self.report.unverified.append(text)

    def change(self, text: str) -> None:
        if text not in self._changes:
            self._changes.add(text)
            self.report.changes.append(text)

    def saw(self, text: str) -> None:
        self.seen[text] = None

    def reordered(self, early: int, late: int) -> None:
        self.evidence.reordered = True
        self.saw(f"step {early} came before step {late}, unlike in the recording")

    def describe(self, step: int | None, difference: Difference) -> str:
        recorded, replayed = difference.excerpts()
        return f"{f'step {step}: ' * bool(step)}{difference.path} was {recorded}, is now {replayed}"

    def _first(self, status: Status) -> bool:
        with self._lock:
            first, self.failed = not self.failed, True
        if first:
            self.report.status = status
        return first

    def diverged(self, divergence: Divergence) -> None:
        if not self._first("diverged"):
            return
        frame = self._find_frame()  # It goes by the flow.
        token = FLOW.set(None)
        try:
            self.report.divergence = divergence
            divergence.location = explain.location(frame) or divergence.location
            self.add_exceptions(divergence)
            found, step = divergence.differences, divergence.step
            divergence.causes[:0] = causes.likely(found, step, self._tape, self.evidence)
            divergence.details += [
                f"The entry's default of {self.describe(None, each)}."
                for each in self.evidence.defaults
            ]
            divergence.causes += filter(None, [self.race()])
            divergence.environment = explain.changed_environment(self._tape, self._source_file)
            divergence.causes += explain.other_commit(divergence.environment)
            if stop_here := self._options.on_divergence:
                pause(lambda: stop_here(divergence, frame))
        finally:
            FLOW.reset(token)
            self._stop()

    def unusable(self, reason: str) -> None:
        if self._first("unusable"):
            self.report.reason = reason
            self._stop()

    def cut(self) -> None:
        if self._first("partial"):
            self.report.reason = f"The replay matched as far as the tape goes. {self._tape.cut}"
            self._stop()

    def diverge(self, divergence: Divergence) -> NoReturn:
        self.diverged(divergence)
        self.unwind()

    def unwind(self) -> NoReturn:
        self._unwound += 1
        if self._unwound > (_STUBBORN if sys.gettrace() is None else _STUBBORN_UNDER_A_TRACER):
            _raise_in_next_handler(sys._getframe(1), self._owner)
        raise Unwind


def _raise_in_next_handler(frame: FrameType | None, owner: Owner) -> None:
    """A loop around `except BaseException` cannot catch what its own handler raises."""
    lines = 0
    raised_in: FrameType | None = None

    def trace(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal lines, raised_in
        lines += event == "line"
        if lines > 1:
            raised_in = frame
            if sys.getprofile() is None:
                sys.setprofile(once_left)
            raise Unwind  # This also ends the tracing.
        return trace

    def once_left(frame: FrameType, event: str, argument: Any) -> None:
        # That may have been only a `finally`, with the loop further out.
        if event == "return" and frame is raised_in:
            sys.setprofile(None)
            _raise_in_next_handler(frame.f_back, owner)

    armed = False
    while frame is not None and not begins_replay(frame):
        if owner.shows(frame):
            frame.f_trace, armed = trace, True
        frame = frame.f_back
    if armed:
        _displaced.tracers = _displaced.tracers or (sys.gettrace(),)
        sys.settrace(lambda *_: None)


def give_back_tracer() -> None:
    if tracers := _displaced.tracers:
        _displaced.tracers = ()
        sys.settrace(*tracers)
