"""The checks at a replay's end: nothing recorded is left over, and the outcome is the same."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from otel_replay._core.diff import Difference
from otel_replay._core.divergence import Divergence
from otel_replay._core.matching import summary, value_differences
from otel_replay._core.tape import Event
from otel_replay._core.text import plural
from otel_replay._core.values import plain
from otel_replay._replay import artefacts, explain, redacted

if TYPE_CHECKING:
    from otel_replay._replay.replayer import Replayer

_MOST_LISTED = 8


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
    if divergence := _left_over(run):
        if error is not None:
            divergence.location = explain.raised_at(error, run.owner)
            divergence.details.insert(0, f"The entry raised {_shown(run, error)}.")
            divergence.causes.clear()  # The exception is the cause.
        divergence.location = divergence.location or explain.definition(run.entry.function)
        verdict.diverged(divergence)
    elif tape.outcome is None:
        verdict.cut()
    elif run.options.check_outcome:
        _check_outcome(run, value, error)
    for default in verdict.changed_defaults:
        verdict.change(f"the default of {verdict.describe(None, default)}")
    for assumption in run.inputs.redactor.assumed:
        verdict.cannot_compare(assumption)
    if verdict.stand_ins:
        listed = ", ".join(list(verdict.stand_ins)[:5])
        verdict.note(f"Libraries made reads that are not on the tape, and got stand-ins: {listed}.")


def _shown(run: Replayer, error: BaseException) -> str:
    return str(plain(run.inputs.value(error, "in")[0]))[:300]


def _left_over(run: Replayer) -> Divergence | None:
    parents = [None, *(event.step for event in run.entered)]
    # A call with no answer was cut off by the run's end, and may not have begun this time.
    uncalled = [e for parent in parents for e in run.calls.matcher.left(parent) if e.steps]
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
    if not left:
        return None
    left.sort(key=lambda pair: pair[0].step if pair[0] else len(run.tape.events) + 1)
    details = [f"step {event.step}: {text}" if event else text for event, text in left]
    if len(details) > _MOST_LISTED:
        details[_MOST_LISTED:] = [f"and {len(details) - _MOST_LISTED} more"]
    first = left[0][0]
    cause = (
        "The code no longer takes this path. If that is because a cache in this process now holds "
        "the answer, replay in a fresh process."
    )
    message = f"the run ended with {plural(len(left), 'recorded step')} left over."
    return Divergence(
        "leftover", message, first.step if first else None, details=details, causes=[cause]
    )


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
        run.verdict.cannot_compare(
            f"The result holds a {unstorable[0]}, which cannot be stored, so it was compared only "
            "in part. register_type() would compare it whole."
        )


def _compare(run: Replayer, recorded: Any, data: Any, path: str) -> list[Difference]:
    if redacted.same(run.inputs.redactor, recorded, data):
        return []
    found = value_differences(recorded, data, path)
    if found and all(map(artefacts.in_frames, found)):
        run.verdict.note(artefacts.TRACEBACK)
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
    place = error and explain.raised_at(error, run.owner)
    divergence = Divergence("outcome", message, differences=found)
    if any(_may_act_unseen(event) for event in run.tape.events):
        divergence.causes.append(explain.SKIPPED_BODY)
    divergence.location = place or explain.definition(run.entry.function)
    verdict.diverged(divergence)


def _may_act_unseen(event: Event) -> bool:
    given = event.input if event.kind == "tool" and event.parent is None else None
    if not isinstance(given, dict):
        return False
    return "self" in given or b'"$":"opaque"' in event.body.read()
