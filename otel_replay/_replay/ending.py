"""The checks at a replay's end: nothing recorded is left over, and the outcome is the same."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from otel_replay._boundaries.argument_changes import SHARED
from otel_replay._core.diff import ABSENT, Difference
from otel_replay._core.divergence import Divergence
from otel_replay._core.matching import summary, value_differences
from otel_replay._core.tape import Event
from otel_replay._core.text import plural
from otel_replay._core.values import plain
from otel_replay._core.wording import DATABASE_FILE_LEAK
from otel_replay._replay import artefacts, explain, redacted
from otel_replay._replay.failures import Failure, first_member

if TYPE_CHECKING:
    from otel_replay._replay.replayer import Replayer

CANCELLED = "the code cancelled a call that ran to its end in the recording."

_MOST_LISTED = 8
_MOST_SHOWN = 3


def check_item(run: Replayer) -> None:
    """Compare what a generator has just yielded, while the user's frame is still there."""
    index, recorded = len(run.yields) - 1, run.tape.yields
    if index >= len(recorded) and run.tape.cut:
        return
    if run.options.check_outcome and not run.failed:
        old = list(recorded[index : index + 1])
        found = _compare(run, old, run.yields[index:], "yielded")
        if found and not run.streamed.put_off():
            found = [
                each._replace(path=each.path.replace("[0]", f"[{index}]", 1)) for each in found
            ]
            _outcome_differs(run, "the entry yielded something else.", found, None)


def judge(run: Replayer, value: Any, error: BaseException | None) -> None:
    tape, verdict = run.tape, run.verdict
    verdict.report.error_place = None if error is None else explain.raised_at(error, run.owner)
    if divergence := _left_over(run):
        if error is not None:
            divergence.location, divergence.error = verdict.report.error_place, error
            divergence.details[:0] = explain.told(Failure(error, "the entry"), run.owner)
        divergence.location = divergence.location or explain.definition(run.entry.function)
        verdict.diverged(divergence)
    elif tape.outcome is None:
        verdict.cut()
    elif run.options.check_outcome:
        _check_outcome(run, value, error)
    if not run.failed:
        _sum_up_changes(run)
    for assumption in run.inputs.redactor.assumed:
        verdict.cannot_compare(assumption)
    if stand_ins := list(verdict.evidence.stand_ins):
        # Whatever such a value went into was compared, so nothing is left unverified by it.
        listed = ", ".join(stand_ins[:5])
        verdict.note(f"Libraries made reads that are not on the tape, and got stand-ins: {listed}.")


def _sum_up_changes(run: Replayer) -> None:
    verdict = run.verdict
    run.overtaking.sum_up(verdict)
    run.calls.sum_up_set_up([None, *(event.step for event in run.entered)])
    for text in verdict.seen:
        verdict.change(text)
    if verdict.seen and (race := verdict.race()):
        verdict.note(race)
    for default in verdict.evidence.defaults:
        verdict.change(f"the default of {verdict.describe(None, default)}")
    # A replay that meets a leak stops there, so this one has gone another way. The exception
    # is a database file: the replay goes on with a copy of it, and has then said so.
    for leak in run.tape.leaks:
        if run.used_a_database_file and leak.what.startswith(DATABASE_FILE_LEAK):
            continue
        verdict.change(
            f"the recorded run had a leak that this one did not meet: {leak.what} at {leak.place}"
        )
    for name, recorded, now in explain.changed_environment(run.tape, run.entry.source_file):
        if name == "commit":
            verdict.note(f"The run was recorded at commit {recorded}, and this code is at {now}.")


def add_exceptions(run: Replayer, divergence: Divergence) -> None:
    """Show what the application has raised. If that is why the run stopped, it is the finding."""
    left = {event.flow for event in run.tape.events if run.schedule.order.left(event.step)}
    # What the entry waits for, or has cancelled, follows from whatever was raised.
    follows = divergence.kind in ("stall", "leftover") or divergence.message == CANCELLED
    follows |= divergence.call.startswith(("asgi response(", "wsgi response("))
    failures = sorted(
        (
            each
            for each in (*run.schedule.under_way(), *run.schedule.failures())
            if each.is_own or (follows and (each.unnoticed or each.flow in left))
        ),
        key=lambda each: (not each.is_own, not (each.unnoticed or each.flow in left)),
    )
    shown = {id(first_member(divergence.error))} if divergence.error else set()
    lines = []
    for failure in failures:
        if (key := id(error := first_member(failure.error))) in shown or len(shown) == _MOST_SHOWN:
            continue
        shown.add(key)
        heading, *frames = explain.told(failure, run.owner)
        is_why = failure.unnoticed or failure.flow in left or divergence.kind != "leftover"
        if follows and is_why and divergence.error is None:
            divergence.message = str(failure._replace(error=error))
            divergence.kind = "leftover" if left else "outcome"
            divergence.error, divergence.location = error, explain.raised_at(error, run.owner)
            divergence.call, divergence.nearest, divergence.causes = "", "", []
            steps_left = [f"not reached: {line}" for line in _steps_left(run)[1]]
            divergence.details = [
                *(each.strip() for each in frames if len(frames) > 1),
                *steps_left,
            ]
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


def _left_over(run: Replayer) -> Divergence | None:
    left, details = _steps_left(run)
    if not left:
        return None
    message = f"the run ended with {plural(len(left), 'recorded step')} left over."
    return Divergence("leftover", message, left[0].step if left[0] else None, details=details)


def _steps_left(run: Replayer) -> tuple[list[Event | None], list[str]]:
    """What the replay has not come to, and that in words. A timer is no event."""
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
        text = (
            summary(event) if event else f"a timer of {read.value} s ({read.name}) in {read.site}"
        )
        if read.kind in run.options.ignore:
            run.verdict.change(f"{text} was not made")
        else:
            left.append((event, text))
    left.sort(key=lambda pair: pair[0].step if pair[0] else len(run.tape.events) + 1)
    details = [f"step {event.step}: {text}" if event else text for event, text in left]
    if len(details) > _MOST_LISTED:
        details[_MOST_LISTED:] = [f"and {len(details) - _MOST_LISTED} more"]
    return [event for event, _ in left], details


def _check_outcome(run: Replayer, value: Any, error: BaseException | None) -> None:
    recorded = run.tape.outcome
    assert recorded is not None
    data, unstorable = run.inputs.value(value if error is None else error, "in")
    as_text = run.streamed.as_text()
    if as_text and (found := _compare(run, *as_text, "yielded")):
        _outcome_differs(run, "the entry yielded something else.", found, error)
    elif not as_text and len(run.yields) < len(run.tape.yields):
        found = [Difference("items yielded", len(run.tape.yields), len(run.yields))]
        _outcome_differs(run, "the entry yielded fewer items.", found, error)
    elif (recorded.type == "error") != (error is not None):
        message = (
            "the entry raises, where the recorded run returned."
            if error
            else "the entry returns, where the recorded run raised."
        )
        _outcome_differs(
            run, message, [Difference("outcome", plain(recorded.data), plain(data))], error
        )
    elif found := _compare(run, recorded.data, data, "result" if error is None else "error"):
        _outcome_differs(run, "every call matched, but the outcome differs.", found, error)
    elif unstorable:
        run.compared("The result", value if error is None else error)
    if not run.failed and (found := list(_changed_otherwise(run))):
        _outcome_differs(run, "the entry did something else to its arguments.", found, None)


def _changed_otherwise(run: Replayer) -> Iterator[Difference]:
    """Compare what the entry did to its arguments and its state."""
    assert run.arguments is not None
    changes, values, cannot_compare = (
        run.arguments,
        run.arguments.values(),
        run.verdict.cannot_compare,
    )
    now, recorded = changes.found(), run.tape.changed
    changed_now = {key.partition("[")[0] for key in now}
    # The others were supplied by the caller, or are no longer among the `state=`.
    for name, value in values.items():
        if run.tape.version == 1:
            if name in changed_now:
                cannot_compare(f"This older tape does not hold what the entry did to `{name}`.")
            continue
        old, new = (_after(name, changes.before.get(name), side) for side in (recorded, now))
        if name + SHARED in recorded:
            cannot_compare(f"Other runs had `{name}` too, so what this one did to it is not known.")
        elif not (found := _compare(run, old, new, name) if old is not new else []):
            if name in changed_now:
                run.compared(f"What the entry left in `{name}`", value)
        elif run.bodies.is_stale(value) or run.bodies.is_stale_attribute(
            changes.receiver, name.removeprefix("self.")
        ):
            cannot_compare(
                f"`{name}` ends with another value, and a body that replay skips changed it."
            )
        elif run.tape.yields and (
            name not in changed_now or all(e.replayed is ABSENT for e in found)
        ):
            cannot_compare(
                f"`{name}` lacks a change, which the generator's consumer may have made."
            )
        else:
            yield from found


def _after(name: str, before: Any, changes: Mapping[str, Any]) -> Any:
    if type(before) is list and type(added := changes.get(f"{name}[{len(before)}:]")) is list:
        return before + added
    return changes.get(name, before)


def _compare(run: Replayer, recorded: Any, data: Any, path: str) -> list[Difference]:
    if redacted.same(run.inputs.redactor, recorded, data):
        return []
    found = value_differences(recorded, data, path)
    if found and all(map(artefacts.in_frames, found)):
        run.verdict.cannot_compare(artefacts.TRACEBACK)
        return []
    return found


def _outcome_differs(
    run: Replayer, message: str, found: list[Difference], error: BaseException | None
) -> None:
    verdict = run.verdict
    if verdict.report.changes:  # With an answer replaced, another outcome is the finding.
        for each in found:
            verdict.change(verdict.describe(None, each))
        return
    place = error and verdict.report.error_place
    divergence = Divergence("outcome", message, differences=found, error=error)
    divergence.location = place or explain.definition(run.entry.function)
    verdict.diverged(divergence)
