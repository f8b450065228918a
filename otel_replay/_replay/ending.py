"""The checks at a replay's end: nothing recorded is left over, and the outcome is the same."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from otel_replay._core.wording import DATABASE_FILE_LEAK
from otel_replay._replay import explain
from otel_replay._replay.failures import Failure
from otel_replay._replay.leftovers import left_over
from otel_replay._replay.outcome import check_outcome

if TYPE_CHECKING:
    from otel_replay._replay.replayer import Replayer


def judge(run: Replayer, value: Any, error: BaseException | None) -> None:
    tape, verdict = run.tape, run.verdict
    verdict.report.error_place = None if error is None else explain.raised_at(error, run.owner)
    run.tolerance.settle_doubts()
    run.background.sum_up(verdict)
    if divergence := left_over(run):
        if error is not None:
            divergence.location, divergence.error = verdict.report.error_place, error
            divergence.details[:0] = explain.failure_lines(Failure(error, "the entry"), run.owner)
        divergence.location = divergence.location or explain.definition(run.entry.function)
        verdict.diverged(divergence)
    elif tape.outcome is None:
        verdict.cut()
    elif run.options.check_outcome:
        check_outcome(run, value, error)
    if not run.failed:
        _sum_up_changes(run)
    for assumption in run.inputs.redactor.assumed:
        verdict.cannot_compare(assumption)
    # Libraries time their own work all the while, as SQLAlchemy does each first compilation.
    made_up = verdict.evidence.stand_ins.items()
    if stand_ins := [place for place, (kind, _) in made_up if kind != "stopwatch"]:
        # Whatever such a value went into was compared, so nothing is left unverified by it.
        places = ", ".join(stand_ins[:5])
        verdict.note(
            f"Libraries read times or random values that are not on the tape, and got made-up "
            f"ones: {places}.{'' if run.failed else ' You need do nothing about this.'}"
        )


def _sum_up_changes(run: Replayer) -> None:
    verdict = run.verdict
    run.overtaking.sum_up(verdict)
    run.calls.sum_up_set_up([None, *(event.step for event in run.entered)])
    for text in verdict.deferred_changes:
        verdict.change(text)
    if verdict.deferred_changes and (race := verdict.race()):
        verdict.note(race)
    for default in verdict.evidence.defaults:
        verdict.change(f"the default of {default.in_words()}")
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
