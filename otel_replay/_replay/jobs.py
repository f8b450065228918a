"""Replays a worker's job as that job: it has its id, its count of retries and its surroundings."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from otel_replay._core.tape import Tape
from otel_replay._core.text import printable
from otel_replay._core.values import Codec
from otel_replay._integrations.kinds import task_functions, worker_kinds
from otel_replay._replay.options import Options, Report
from otel_replay._replay.start_up import SealedStartUp
from otel_replay._run.entry import MARK

Play = Callable[[Tape, Callable[..., Any], Options], Report]


def replay_job(play: Play, tape: Tape, task: Any, options: Options) -> Report:
    """Play the tape inside its worker's set-up for a job. A run that was no job needs none."""
    function = _function_of(task, tape)
    options = _with_own_task(options, function, tape)
    worker, job = tape.header.get("job") or ("", None)
    kind = next((each for each in worker_kinds() if each.module == worker), None)
    if kind is None:
        return play(tape, function, options)
    start_up = SealedStartUp(tape)
    reports: list[Report] = []
    failures: list[Exception] = []

    def body() -> None:
        with start_up.lifted():
            try:
                reports.append(play(tape, function, options))
            except Exception as error:  # Wrong usage, which is not for the worker's code to catch.
                failures.append(error)

    notes = []
    try:
        with start_up.sealed():
            kind.perform(Codec().decode(job), tape, body)
    except Exception as error:
        why = f"was stopped at {start_up.refused}" if start_up.refused else f"raised {error!r}"
        notes.append(f"The set-up around the entry {printable(why)}, so it ran without some of it.")
    if failures:
        raise failures[0]
    report = reports[0] if reports else play(tape, function, options)
    return replace(report, notes=[*notes, *report.notes])


def _function_of(task: Any, tape: Tape) -> Any:
    marked = [each for each in task_functions(task) if hasattr(each, MARK)]
    own = [each for each in marked if getattr(each, MARK).name == tape.entry]
    return (own or (marked if len(marked) == 1 else [task]))[0]


def _with_own_task(options: Options, function: Any, tape: Tape) -> Options:
    """Supplies a bound task to itself, if its first parameter is not `self` and is in `skip=`."""
    entry = getattr(function, MARK, None)
    first = entry and not entry.receiver and next(iter(entry.signature.parameters), None)
    if first not in tape.header["handles"] or not hasattr(function, "__self__"):
        return options
    return replace(options, arguments={str(first): function.__self__, **options.arguments})
