"""Compares what the entry yielded, returned or raised, and what it did to its arguments."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from otel_replay._boundaries.argument_changes import SHARED
from otel_replay._core.diff import ABSENT, Difference
from otel_replay._core.divergence import Divergence
from otel_replay._core.matching import value_differences
from otel_replay._core.values import plain
from otel_replay._replay import artefacts, explain, redacted

if TYPE_CHECKING:
    from otel_replay._replay.replayer import Replayer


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


def check_outcome(run: Replayer, value: Any, error: BaseException | None) -> None:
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
    if not run.failed and (found := list(_argument_differences(run))):
        _outcome_differs(run, "the entry did something else to its arguments.", found, None)


def _argument_differences(run: Replayer) -> Iterator[Difference]:
    """Compare what the entry did to its arguments and its state."""
    assert run.arguments is not None
    changes, cannot_compare = run.arguments, run.verdict.cannot_compare
    now, recorded = changes.found(), run.tape.changed
    changed_now = {key.partition("[")[0] for key in now}
    # The tape may name more: those that the caller supplied, or that `state=` no longer lists.
    for name, value in changes.values().items():
        if run.tape.version == 1:
            if name in changed_now:
                cannot_compare(f"This older tape does not hold what the entry did to `{name}`.")
            continue
        old, new = (_final_value(name, changes.before.get(name), side) for side in (recorded, now))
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


def _final_value(name: str, before: Any, changes: Mapping[str, Any]) -> Any:
    """An argument as the run left it. For a list that only grew, just the new items are stored."""
    if type(before) is list and type(added := changes.get(f"{name}[{len(before)}:]")) is list:
        return before + added
    return changes.get(name, before)


def _compare(run: Replayer, recorded: Any, data: Any, path: str) -> list[Difference]:
    if redacted.same(run.inputs.redactor, recorded, data):
        return []
    found = value_differences(recorded, data, path)
    if found and all(map(artefacts.only_in_frames, found)):
        run.verdict.cannot_compare(artefacts.TRACEBACK)
        return []
    return found


def _outcome_differs(
    run: Replayer, message: str, found: list[Difference], error: BaseException | None
) -> None:
    verdict = run.verdict
    if verdict.report.changes:  # After a what-if, another outcome is what the user asked to see.
        for each in found:
            verdict.field_changed(each)
        return
    place = error and verdict.report.error_place
    divergence = Divergence("outcome", message, differences=found, error=error)
    divergence.location = place or explain.definition(run.entry.function)
    verdict.diverged(divergence)
