"""Collects what a replay finds, and keeps its first failure, which the agent cannot take back.

A finding is one of these, from the mildest to the gravest:

    note             Worth telling. It does not affect the verdict.
    cannot_compare   The run may still be "reproduced", with this listed as unverified.
    change           The replay went past a difference, so the run is at best "altered".
    diverged         The code left the tape. This ends the replay, as `unusable` and `cut` do.
"""

import threading
from collections.abc import Callable
from types import FrameType
from typing import NoReturn

from otel_replay._core.diff import Difference
from otel_replay._core.divergence import Divergence
from otel_replay._core.tape import Tape
from otel_replay._replay import causes, explain, import_settings, unwinding
from otel_replay._replay.options import Options, Report, Status
from otel_replay._run import FLOW
from otel_replay._run.debugger import pause
from otel_replay._run.owner import Owner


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
        self.deferred_changes: dict[str, None] = {}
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

    def field_changed(self, difference: Difference, step: int | None = None) -> None:
        self.change(f"step {step}: {difference.in_words()}" if step else difference.in_words())

    def defer_change(self, text: str) -> None:
        """A change that is reported only if the run gets to its end.

        After an ordinary change, another outcome is expected and is no divergence. After this
        kind, such as calls in another order, the outcome still has to be the recorded one.
        """
        self.deferred_changes[text] = None

    def reordered(self, early: int, late: int) -> None:
        self.evidence.reordered = True
        self.defer_change(f"step {early} came before step {late}, unlike in the recording")

    def _first(self, status: Status) -> bool:
        """Whether this is the replay's first failure. Later ones only follow from it."""
        with self._lock:
            first, self.failed = not self.failed, True
        if first:
            self.report.status = status
        return first

    def diverged(self, divergence: Divergence, is_placed: bool = False) -> None:
        """Keep the divergence, with its place in the user's code and its likely causes."""
        if not self._first("diverged"):
            return
        frame = self._find_frame()  # This needs the flow, so it comes before that is cleared.
        token = FLOW.set(None)
        try:
            self.report.divergence = divergence
            if not is_placed:
                divergence.location = explain.location(frame) or divergence.location
            self.add_exceptions(divergence)
            found, step = divergence.differences, divergence.step
            self.evidence.race = race = self.race()
            likely = list(causes.likely(found, step, self._tape, self.evidence))
            if found and not likely:
                likely += import_settings.causes(found, self._owner.modules())
            divergence.causes[:0] = likely
            divergence.details += [
                f"The entry's default of {each.in_words()}." for each in self.evidence.defaults
            ]
            if race and race not in divergence.causes:
                divergence.causes.append(race)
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
        """The replay has come to the end of a tape that lacks the rest of its run."""
        if self._first("partial"):
            self.report.reason = f"The replay matched as far as the tape goes. {self._tape.cut}"
            self._stop()

    def diverge(self, divergence: Divergence) -> NoReturn:
        """As `diverged`, and raise out of the agent's code."""
        self.diverged(divergence)
        self.unwind()

    def unwind(self) -> NoReturn:
        self._unwound += 1
        unwinding.unwind(self._unwound, self._owner)
