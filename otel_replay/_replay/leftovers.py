"""The recorded steps that a replay has not come to."""

from __future__ import annotations

from typing import TYPE_CHECKING

from otel_replay._core.divergence import Divergence
from otel_replay._core.matching import summary
from otel_replay._core.tape import Event
from otel_replay._core.text import plural

if TYPE_CHECKING:
    from otel_replay._replay.replayer import Replayer

_MOST_LISTED = 8


def left_over(run: Replayer) -> Divergence | None:
    left, details = steps_left(run)
    if not left:
        return None
    message = f"the run ended with {plural(len(left), 'recorded step')} left over."
    return Divergence("leftover", message, left[0].step if left[0] else None, details=details)


def steps_left(run: Replayer) -> tuple[list[Event | None], list[str]]:
    """The steps, and a line on each of the first few. A timer has no event, so None stands in."""
    parents = [None, *(event.step for event in run.entered)]
    # A call with no answer was cut off by the run's end, and may not have begun this time.
    uncalled = [e for parent in parents for e in run.calls.matcher.left(parent) if e.steps]
    uncalled = [event for event in uncalled if not event.optional]
    uncalled_steps = {event.step for event in uncalled}
    unread = [
        event
        for event in run.tape.events
        if run.schedule.order.left(event.step) and event.step not in uncalled_steps and event.steps
    ]
    left: list[tuple[Event | None, str]] = [(event, summary(event)) for event in uncalled]
    left += [(event, f"the rest of {summary(event)}") for event in unread]
    for read in (read for parent in parents for read in run.reads.left(parent)):
        event = run.tape.events[read.step - 1] if read.step else None
        helper = read.name and f" ({read.name})"
        text = summary(event) if event else f"a timer of {read.value} s{helper} in {read.site}"
        if read.kind in run.options.ignore:
            run.verdict.change(f"{text} was not made")
        else:
            left.append((event, text))
    left.sort(key=lambda pair: pair[0].step if pair[0] else len(run.tape.events) + 1)
    details = [f"step {event.step}: {text}" if event else text for event, text in left]
    if len(details) > _MOST_LISTED:
        details[_MOST_LISTED:] = [f"and {len(details) - _MOST_LISTED} more"]
    return [event for event, _ in left], details
