"""Notices a call that begins before an answer which, in the recording, had come first.

Unchanged code does that too, if the recorded call waited for something that other runs held, or
its thread was preempted. So it is a change only where one flow had made both calls.
"""

from collections import deque
from collections.abc import Callable, Iterator

from otel_replay._core.matching import summary
from otel_replay._core.tape import Event, Tape
from otel_replay._replay.verdict import Verdict
from otel_replay._run import Flow
from otel_replay._schedule.dispatcher import Dispatcher

_MOST_LISTED = 3


class Overtaking:
    def __init__(self, tape: Tape, dispatcher: Dispatcher) -> None:
        self._tape, self._dispatcher, self._order = tape, dispatcher, dispatcher.order
        calls = [e for e in tape.events if e.parent is None and self._order.left(e.step)]
        self._turns = {event.step: self._order.left(event.step) for event in calls}
        self._first_turn = {event.step: self._order.index_of(event.step) for event in calls}
        ended = (event for event in calls if event.end_ms is not None)
        self._by_end = deque(sorted(ended, key=lambda event: event.end_ms or 0.0))
        self._previous: dict[int, Event | None] = {}
        """For each step, the call that its flow had made before it."""
        latest: dict[int, Event] = {}
        for event in calls:
            self._previous[event.step], latest[event.flow] = latest.get(event.flow), event
        self._made_by: dict[int, Flow] = {}
        self._certain: list[tuple[int, int]] = []
        self._possible: list[tuple[int, int]] = []

    def begins(self, event: Event, flow: Flow, has_twin: Callable[[], bool]) -> None:
        """Note a call's start. `has_twin` tells whether an equal call is still to be made.

        If one is, the two may only have been given each other's events, which proves nothing.
        """
        if self._tape.version == 1 or event.step not in self._turns:
            return
        self._made_by[event.step] = flow
        while self._by_end and self._is_answered(self._by_end[0]):
            self._by_end.popleft()
        previous = self._previous[event.step]
        if previous and self._overtakes(event, previous) and event.flow in _lineage(flow):
            if not has_twin():
                self._certain.append((event.step, previous.step))
        elif self._by_end and self._overtakes(event, self._by_end[0]) and not has_twin():
            self._possible.append((event.step, self._by_end[0].step))

    def sum_up(self, verdict: Verdict) -> None:
        for early, late in self._in_two_flows(self._certain):
            verdict.defer_change(
                f"step {early} began before step {late} had answered, unlike in the recording"
            )
        if not verdict.deferred_changes:
            for early, late in self._in_two_flows([p for p in self._possible if self._moved(*p)]):
                verdict.cannot_compare(
                    f"Step {early} began before step {late} had answered, and in the recording "
                    "after. Either an await or a join has moved, or the recorded run waited there "
                    "for something that the tape does not show."
                )

    def why_stalled(self, missing: Event) -> str:
        """In words, a call that waits for its answer and was recorded after the missing one."""
        if missing.step not in self._made_by:
            for step in sorted(self._made_by.keys() & self._dispatcher.waiting.copy().keys()):
                if self._overtakes(event := self._tape.events[step - 1], missing):
                    return (
                        f" The order of calls changed, or that call is gone: step {step}, "
                        f"{summary(event)}, is now made without waiting for it."
                    )
        return ""

    def _moved(self, early: int, late: int) -> bool:
        """Whether a wait may have moved, where the recorded thread may only have been preempted.

        Preemption leaves no trace, but a wait that has moved leaves its turn on the tape untaken.
        """
        return not self._dispatcher.has_turns_of_threads or self._order.skipped_between(
            self._first_turn[late], self._first_turn[early]
        )

    def _is_answered(self, event: Event) -> bool:
        return self._order.left(event.step) < self._turns.get(event.step, 1)

    def _overtakes(self, event: Event, other: Event) -> bool:
        ended_first = other.end_ms is not None and other.end_ms <= event.start_ms
        return ended_first and other.step < event.step and not self._is_answered(other)

    def _in_two_flows(self, pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """The order within one flow is checked as its calls are matched."""
        made_by = self._made_by
        return [(a, b) for a, b in pairs if made_by[a] is not made_by.get(b)][:_MOST_LISTED]


def _lineage(flow: Flow) -> Iterator[int]:
    """The entry's flow, and those that started this task. Mere siblings may swap jobs."""
    yield 0
    while flow.starter is not None:
        flow = flow.starter[0]
        yield flow.id
