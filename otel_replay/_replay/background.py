"""The application's tasks and jobs that a run does not wait for.

Only a process's first run may start one, such as a task that clears a cache. So one that is not on
the tape may read the clock and set timers, provided that it is still at work when the run ends.
"""

from otel_replay._core.divergence import Divergence
from otel_replay._core.tape import Tape
from otel_replay._replay.verdict import Verdict
from otel_replay._run import Flow
from otel_replay._schedule.steering import Steering
from otel_replay._schedule.thread_steering import Work

_FIRST_RUN = (
    "The recorded run did not start this job. If only the first run of a process does, start it "
    "at start-up, or inside a @tool."
)


class Background:
    def __init__(self, tape: Tape, schedule: Steering) -> None:
        self._schedule = schedule
        self._can_tell = tape.version > 1 and not tape.cut
        """The tape lists every task and job of the recorded run."""
        self._recorded = {0, *tape.hashes, *(turn.key for turn in tape.turns)}
        self._left: dict[int, Work] = {}
        """What was at work when the entry ended, by its flow's id."""

    def is_new(self, flow: Flow) -> bool:
        is_known = flow.recognised or flow.id in self._recorded
        return self._can_tell and flow.app and flow.mode == "ordered" and not is_known

    def excuses(self, flow: Flow) -> bool:
        return self.is_new(flow) and flow.id in self._left

    def add_cause(self, flow: Flow, divergence: Divergence) -> None:
        if self.excuses(flow):
            divergence.causes.append(_FIRST_RUN)

    def entry_ends(self) -> None:
        if self._can_tell:
            self._left = self._schedule.apps_work()
            self._schedule.start_new_jobs()
            self._left = self._schedule.apps_work() | self._left

    def sum_up(self, verdict: Verdict) -> None:
        for key, (name, has_begun) in sorted(self._left.items()):
            if key not in self._recorded:
                verdict.cannot_compare(
                    f"The run leaves {name} at work, which the recorded run did not start. That "
                    "is as it should be if only the first run of a process starts it."
                )
            elif not has_begun:
                verdict.cannot_compare(
                    f"The run ended before {name} began. What that does is not on the tape."
                )
