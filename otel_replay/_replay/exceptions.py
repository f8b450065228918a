"""Puts the application's own exceptions into a replay's report, wherever they were raised."""

from __future__ import annotations

from typing import TYPE_CHECKING

from otel_replay._core.divergence import Divergence
from otel_replay._replay import explain
from otel_replay._replay.failures import first_member
from otel_replay._replay.leftovers import steps_left

if TYPE_CHECKING:
    from otel_replay._replay.replayer import Replayer

CANCELLED = "the code cancelled a call that ran to its end in the recording."
_MOST_SHOWN = 3


def add_exceptions(run: Replayer, divergence: Divergence) -> None:
    """Show what the application has raised. If that is why the run stopped, it is the finding."""
    left = {event.flow for event in run.tape.events if run.schedule.order.left(event.step)}
    # These may be only the effect of an exception: the entry waits for the work that raised it,
    # cancels the rest, or answers the request with an error page.
    may_follow = divergence.kind in ("stall", "leftover") or divergence.message == CANCELLED
    may_follow |= divergence.call.startswith(("asgi response(", "wsgi response("))
    failures = sorted(
        (
            each
            for each in (*run.schedule.under_way(), *run.schedule.failures())
            if each.is_own or (may_follow and (each.unnoticed or each.flow in left))
        ),
        key=lambda each: (not each.is_own, not (each.unnoticed or each.flow in left)),
    )
    shown = {id(first_member(divergence.error))} if divergence.error else set()
    lines = []
    for failure in failures:
        if (key := id(error := first_member(failure.error))) in shown or len(shown) == _MOST_SHOWN:
            continue
        shown.add(key)
        heading, *frames = explain.failure_lines(failure, run.owner)
        is_the_cause = failure.unnoticed or failure.flow in left or divergence.kind != "leftover"
        if may_follow and is_the_cause and divergence.error is None:
            divergence.message = str(failure._replace(error=error))
            divergence.kind = "leftover" if left else "outcome"
            divergence.error, divergence.location = error, explain.raised_at(error, run.owner)
            divergence.call, divergence.nearest, divergence.causes = "", "", []
            divergence.details = [each.strip() for each in frames if len(frames) > 1]
            divergence.details += [f"not reached: {line}" for line in steps_left(run)[1]]
        else:
            lines += [heading, *frames]
    divergence.details += lines


def note_exceptions(run: Replayer, error: BaseException | None) -> BaseException | None:
    """Gives the entry's exception, or else the first that ended other work and was never caught."""
    found = [] if run.failed else [f for f in run.schedule.failures() if f.unnoticed and f.is_own]
    for failure in found:
        place = explain.raised_at(failure.error, run.owner)
        run.verdict.note(f"At {place}, {failure}. The tape does not say whether it did so then.")
    return error or (found[0].error if found else None)
