"""The steps and tools that a user names."""

from collections.abc import Sequence

from otel_replay._core.matching import Attempt, summary
from otel_replay._core.tape import Event, Tape
from otel_replay._core.text import listed, plural
from otel_replay._replay.options import BadOption

_LISTED = 12


def find_step(tape: Tape, wanted: int | str, enter: Sequence[str]) -> Event:
    """The event with this number, or the only one with this name, kind or part of its input.

    Raises BadOption unless there is exactly one, and the replay will come to it.
    """
    if str(wanted).isdecimal():
        found = [event for event in tape.events if str(event.step) == str(wanted)]
    else:
        found = [event for event in tape.events if event.name == wanted] or [
            event
            for event in tape.events
            if not (event.place or _not_entered(tape, event, enter))
            if wanted == event.kind or Attempt.of(event).mentions(str(wanted))
        ]
    if not found:
        raise BadOption(
            f"The tape has no step {wanted}: it has {plural(len(tape.events), 'step')}. "
            "`otel-replay show` lists them."
        )
    if len(found) > 1:
        steps = listed([str(event.step) for event in found], _LISTED)
        raise BadOption(f"{wanted} is called at steps {steps}. Give one of those numbers.")
    if missing := _not_entered(tape, found[0], enter):
        raise BadOption(
            f"Step {found[0].step}, {summary(found[0])}, is inside a tool whose body does not "
            f"run on replay. Add {missing}."
        )
    return found[0]


def check_entered(tape: Tape, enter: Sequence[str]) -> None:
    tools = [event for event in tape.events if not (event.request or event.place)]
    for name in enter:
        calls = [event for event in tools if event.name == name]
        if not calls:
            known = listed(sorted({e.name for e in tools if e.kind == "tool"}), _LISTED) or "none"
            raise BadOption(f"The run called no tool {name}. Its tools: {known}.")
        if any(event.thinned for event in calls):
            raise BadOption(
                f"{name} cannot be entered: part of what it read and wrote was left off the tape, "
                "to keep the run within its budget. Raise max_bytes, and record again."
            )
        if all(missing := [_not_entered(tape, event, enter) for event in calls]):
            raise BadOption(f"{name} is only called inside another tool. Add {missing[0]}.")


def _not_entered(tape: Tape, event: Event, enter: Sequence[str]) -> str:
    """The `--enter` options that it would take to reach this event. Empty if there are none."""
    names: dict[str, None] = {}
    while event.parent is not None:
        event = tape.events[event.parent - 1]
        names[event.name] = None
    return " ".join(f"--enter {name}" for name in reversed(names) if name not in enter)
