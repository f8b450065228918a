"""A tape's timeline and a divergence, for the terminal."""

from collections.abc import Iterator, Sequence

import click

from otel_replay._boundaries.leak_cure import cure
from otel_replay._core import spans as names
from otel_replay._core.content import answer_of, stored_arguments
from otel_replay._core.diff import brief
from otel_replay._core.divergence import Divergence
from otel_replay._core.matching import summary
from otel_replay._core.tape import Event, Tape
from otel_replay._core.text import plural, printable
from otel_replay._core.values.display import lines_by_name
from otel_replay._report.as_json import arguments_of, outcome_json, started_at
from otel_replay._report.said import answered, said
from otel_replay._report.values import (
    answer_line,
    answer_text,
    code_text,
    raised_lines,
    request_line,
)

_COLOURS = {"title": "red", "place": "cyan", "recorded": "red", "replayed": "green"}
_WIDTH = 110


def divergence_text(divergence: Divergence) -> str:
    return "\n".join(
        click.style(line, fg=_COLOURS[role], bold=role == "title") if role in _COLOURS else line
        for role, line in divergence.lines()
    )


def timeline(tape: Tape) -> Iterator[str]:
    yield click.style(printable(_heading(tape)), bold=True)
    yield f"trace {tape.trace_id}, run {tape.run_id}, {started_at(tape):%Y-%m-%d %H:%M:%S} UTC"
    yield printable(code_text(tape))
    if conversation := tape.labels.get(names.CONVERSATION):
        yield printable(f"conversation {conversation}")
    if tape.labels.get(names.FLAGGED):
        yield printable(f"flagged: {tape.labels.get(names.FLAG, '')}")
    yield ""
    yield click.style("step   at ms  took ms", dim=True)
    depths: dict[int | None, int] = {None: -1}
    for event in tape.events:
        depths[event.step] = depths[event.parent] + 1
        yield from event_lines(event, depths[event.step])
    yield ""
    ((how, what),) = outcome_json(tape).items()
    endings = {"result": "returned", "error": "raised", "cut": "The tape has no end."}
    yield printable(f"{endings[how]} {brief(what, 1000) if how == 'result' else what}")
    yield from (printable(f"  {line}") for line in raised_lines(tape))
    for leak in tape.leaks:
        text = printable(f"leak: {leak.what} at {leak.place}, outside any boundary")
        yield click.style(text, fg="yellow")
    if tape.leaks:
        yield f"A replay stops at a leak. {cure(*tape.tools_to_add)}"
    yield from (printable(f"note: {note}") for note in tape.notes)


def conversation_lines(conversation: str, tapes: Sequence[Tape]) -> Iterator[str]:
    title = f"Conversation {conversation}: {plural(len(tapes), 'run')}, oldest first"
    yield click.style(printable(title), bold=True)
    for number, tape in enumerate(tapes, 1):
        yield from ("", click.style(f"Run {number} of {len(tapes)} ".ljust(60, "-"), fg="cyan"))
        for who, text in (("user: ", said(tape)), ("agent:", answered(tape))):
            if text:
                yield printable(f"{who} {brief(text, 1000)}")
        yield from ("", *timeline(tape))


def _heading(tape: Tape) -> str:
    arguments = arguments_of(tape)
    if request := request_line(tape.entry, arguments):
        return f"{request} ({tape.entry})"
    shown = stored_arguments(tape, opener=lines_by_name)
    given = ", ".join(f"{name}={brief(value)}" for name, value in shown.items())
    return f"{tape.entry}({given})"


def _answer(event: Event) -> str:
    # A web request's body is stored as if it were a response, under a status that means nothing.
    if event.kind == "request" and event.request and not event.error:
        match event.output:
            case {"body": body}:
                return brief(body, _WIDTH)
    if event.place or event.error or (event.request and event.kind != "model"):
        return answer_text(event, _WIDTH)
    content = answer_of(event)
    line = answer_line(event, content)
    return f"{answer_text(event, _WIDTH)}: {line}" if content.reply or content.failure else line


def event_lines(event: Event, depth: int) -> Iterator[str]:
    indent = "  " * min(depth, 10)
    took = "" if event.place or event.end_ms is None else f"{event.end_ms - event.start_ms:.0f}"
    margin = f"{event.step:>4} {event.start_ms:>7.0f} {took:>8}  {indent}"
    call, answer = printable(summary(event)), printable(f"-> {_answer(event)}")
    styled = click.style(answer, fg="red" if event.error else None, dim=not event.error)
    if len(margin + call + answer) < _WIDTH:
        yield f"{margin}{call} {styled}"
    else:
        yield margin + call
        yield f"{' ' * len(margin)}  {styled}"
