"""What a team should know about a run before the day they need to replay it."""

import os
from collections.abc import Callable
from traceback import walk_tb
from types import FrameType
from typing import Any

from otel_replay._boundaries.leak_cure import cure, tool_to_add
from otel_replay._core import spans as names
from otel_replay._run.log import warn_once
from otel_replay._run.owner import Owner
from otel_replay._wire.journal import Journal

_MOST = 100
_MOST_FRAMES = 20


class Findings:
    """Each goes on the tape, on the run's span if it spoils the replay, and once in the log."""

    def __init__(self, entry: str, journal: Callable[[], Journal]) -> None:
        self.reason = ""
        """In a word, why the run will not replay."""
        self.notes: set[str] = set()
        self._leaks: list[tuple[str, str]] = []
        self._entry, self._journal = entry, journal

    def leak(self, what: str, frame: FrameType) -> None:
        place = f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"
        leak = what, f"{place} in {frame.f_code.co_name}"
        if leak in self._leaks or len(self._leaks) >= _MOST:
            return
        self._leaks.append(leak)
        self.reason = self.reason or "leak"
        tool = tool_to_add()
        self._journal().add("leak", *leak, *filter(None, [tool]))
        warn_once(
            f"leak {place}",
            f"found a leak: {what} at {leak[1]}, outside any boundary. Runs of {self._entry} "
            f"that do this will not replay. {cure(tool)}",
        )

    def note(self, text: str, spoils: str = "", warns: bool = True) -> None:
        self.reason = self.reason or spoils
        if text not in self.notes and len(self.notes) < _MOST:
            self.notes.add(text)
            self._journal().add("note", text, *filter(None, [spoils]))
            if spoils and warns:
                warn_once(text, f"will not be able to replay a run of {self._entry}. {text}")

    def raised(self, error: BaseException, owner: Owner) -> None:
        """The user's lines that it passed, and for a task group those of its first member."""
        frames = list(walk_tb(error.__traceback__))
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
            frames += walk_tb(error.__traceback__)
        places = [
            f"{os.path.basename(frame.f_code.co_filename)}:{line} in {frame.f_code.co_name}"
            for frame, line in frames
            if owner.shows(frame)
        ]
        self._journal().add("raised", places[-_MOST_FRAMES:])

    def exposed(self, draw: str) -> None:
        text = (
            f"A random value ({draw}) was used as a secret after its draw had been exported, so "
            "the tape holds it in the clear. Make it with the secrets module, which is not "
            "recorded, or draw it just before the call that uses it."
        )
        self.note(text)
        warn_once(f"{self._entry} {text}", f"recorded a secret in a run of {self._entry}. {text}")

    def let_go(self) -> None:
        """The way to the journal leads through the run, which holds this."""
        del self._journal

    def labels(self) -> dict[str, Any]:
        labels: dict[str, Any] = {names.REPLAYABLE: not self.reason, names.LEAKS: len(self._leaks)}
        if self.reason:
            labels[names.REASON] = self.reason
        if self._leaks:
            labels[names.LEAK_PLACE] = self._leaks[0][1]
        return labels
