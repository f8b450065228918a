"""What if an answer had been another? Each change makes a new tape, which replays like any."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from otel_replay._core.diff import brief
from otel_replay._core.divergence import Divergence
from otel_replay._core.matching import Attempt, summary
from otel_replay._core.tape import Event, Step, Tape
from otel_replay._core.values import plain_value
from otel_replay._replay import run_replay
from otel_replay._replay.options import BadOption, Options, Report
from otel_replay._replay.steps import find_step
from otel_replay._replay.what_if import clock, exchanges, results
from otel_replay._replay.what_if.written import Written, understood

__all__ = ["WhatIf", "Written"]


@dataclass(frozen=True)
class WhatIf:
    answers: Mapping[Any, Any] = field(default_factory=dict)
    """By a step's number or name, what it gives in place of its recorded answer."""
    supply: Mapping[str, Any] = field(default_factory=dict)
    """By its name or a part of its URL or input, what a call that is not on the tape gets."""
    clock: str | datetime | timedelta | None = None
    """When the run starts, or how much later than it did."""

    def replay(self, tape: Tape, entry: Callable[..., Any], options: Options) -> Report:
        changes = []
        if self.clock is not None:
            tape, change = clock.shift(tape, self.clock)
            changes.append(change)
        for wanted, answer in self.answers.items():
            tape, change = _answer(tape, wanted, answer, options.enter)
            changes.append(change)
        supplier = _Supplier(tape, self.supply)
        report = run_replay(tape, entry, replace(options, changes=changes, supply=supplier.answer))
        if supplier.misfit:
            raise supplier.misfit
        if report.divergence and changes:
            _explain(report, report.divergence)
        elif report.divergence is None:
            report.notes += [
                f"No call needed the answer supplied for {name}." for name in supplier.unused
            ]
        return report


def _explain(report: Report, divergence: Divergence) -> None:
    """The likely cause is the change that was asked for, not a cache or a cold process."""
    if divergence.kind == "leftover" and divergence.error is None:
        divergence.details.insert(0, f"The entry returned {brief(plain_value(report.result))}")
    elif divergence.kind == "unrecorded" and divergence.call:
        hints = (each.partition("--supply ")[2] for each in divergence.causes)
        divergence.causes = [
            f"To answer this call too, and go on: --supply {hint}" for hint in hints if hint
        ]


def _answer(tape: Tape, wanted: int | str, answer: Any, enter: Sequence[str]) -> tuple[Tape, str]:
    event = find_step(tape, wanted, enter)
    try:
        if event.name in enter:
            raise BadOption("its body runs, because of --enter. Answer a step inside it.")
        if not event.steps or event.steps[-1].type == "cancelled":
            raise BadOption("it was cancelled, so the tape has no moment at which to answer it.")
        if event.place:
            tape, told = clock.replace_read(tape, event, answer)
        else:
            steps, told = _steps(tape, Attempt.of(event), event, understood(answer))
            tape = _with_steps(tape, event, steps)
    except BadOption as error:
        raise BadOption(f"Step {event.step}, {summary(event)}, cannot take that: {error}") from None
    return tape, f"step {event.step}: {summary(event)} now {told}"


def _steps(tape: Tape, call: Attempt, event: Event | None, answer: Any) -> tuple[list[Step], str]:
    """What the call hands over, and that in words."""
    if call.request and not isinstance(answer, BaseException):
        return exchanges.respond(call, event, answer)
    own = [event] if event else []
    others = [e for e in tape.events if (e.kind, e.name) == (call.kind, call.name) and not e.place]
    return results.give([] if call.request else own + others, answer)


def _with_steps(tape: Tape, event: Event, steps: Sequence[Step]) -> Tape:
    """The tape with other steps for this event. They take its first and its last turn.

    So the answer begins and ends when the recorded one did. A step with no turn goes at once.
    """
    own = [index for index, turn in enumerate(tape.turns) if turn.key == event.step]
    spare = set(own[1:] if len(steps) == 1 else own[len(steps) - 1 : -1])
    changed = replace(event, steps=tuple(steps), end_ms=event.end_ms or event.start_ms)
    return replace(
        tape,
        events=tuple(changed if each is event else each for each in tape.events),
        turns=tuple(turn for index, turn in enumerate(tape.turns) if index not in spare),
    )


class _Supplier:
    def __init__(self, tape: Tape, answers: Mapping[str, Any]) -> None:
        self._tape = tape
        self._answers = {name: understood(answer) for name, answer in answers.items()}
        self.unused = list(answers)
        self.misfit: BadOption | None = None

    def answer(self, call: Attempt) -> list[Step] | None:
        for name, answer in self._answers.items():
            if name == call.name or call.mentions(name):
                self.unused = [each for each in self.unused if each != name]
                try:
                    return _steps(self._tape, call, None, answer)[0]
                except BadOption as error:
                    # Raised here, it would be the agent's to catch.
                    self.misfit = BadOption(f"The answer for {name} does not fit: {error}")
        return None
