"""The application's tasks and jobs that a run does not wait for.

Only a process's first run may start one, such as a task that clears a cache. So one that is not on
the tape may read the clock and set timers, provided that it is still at work when the run ends.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from otel_replay._core.divergence import Divergence
from otel_replay._replay import explain
from otel_replay._run import Flow

if TYPE_CHECKING:
    from otel_replay._replay.replayer import Replayer


class Background:
    def __init__(self, run: Replayer) -> None:
        self._run, tape = run, run.tape
        self.can_tell = tape.version > 1 and not tape.cut
        """The tape lists every task and job of the recorded run."""
        self._recorded = {0, *tape.hashes, *(turn.key for turn in tape.turns)}
        self._excused: dict[Flow, tuple[str, Divergence]] = {}
        """For each new flow, where its first read was, and what that is if it was no such work."""

    def excuses(self, flow: Flow, site: str, divergence: Divergence) -> bool:
        """Whether a read that is not on the tape can wait to be judged at the run's end."""
        is_new = flow.app and not flow.recognised and flow.id not in self._recorded
        if not (self.can_tell and is_new and flow.mode == "ordered"):
            return False
        if flow not in self._excused:
            divergence.location = explain.location(self._run.user_frame())
            self._excused[flow] = site, divergence
        return True

    def sum_up(self) -> None:
        run, verdict = self._run, self._run.verdict
        at_work = run.schedule.flows_at_work()
        for flow, (site, divergence) in self._excused.copy().items():
            if flow.recognised or flow.id not in at_work:
                return verdict.diverged(divergence, is_placed=True)
            verdict.cannot_compare(
                f"A task or thread that the recorded run did not start is still at work in {site}. "
                "That is as it should be if only the first run of a process starts it."
            )
        for start in run.schedule.starts_to_come():
            verdict.cannot_compare(f"The run ended before {start}. Its work is not on the tape.")
        return None
