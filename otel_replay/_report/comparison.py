"""Two runs, lined up: for the terminal, and as JSON."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import click

from otel_replay._core.comparison import Row
from otel_replay._core.diff import ABSENT, Difference, differences
from otel_replay._core.matching import summary
from otel_replay._core.tape import Tape
from otel_replay._core.text import listed, plural, printable
from otel_replay._report.as_json import started_at
from otel_replay._report.values import read_text

_MARKS = {"same": "=", "changed": "~", "carried": "~", "moved": "~", "only_a": "-", "only_b": "+"}
_COLOURS = {"~": "yellow", "-": "red", "+": "green"}
_FIELDS_OF_THE_FIRST, _FIELDS_OF_THE_REST, _ROWS_AFTER, _INCIDENTAL = 12, 2, 25, 8
_MARGIN = " " * 13


def first_difference(rows: Sequence[Row]) -> Row | None:
    """The first step that differs. Arguments come last, since any two users' runs differ there."""
    return next((row for row in (*rows[1:], rows[0]) if row.change != "same"), None)


def _first_other_action(rows: Sequence[Row]) -> Row | None:
    """Where the agent first acted differently. A model's replies differ in wording anyway."""
    calls = (row for row in rows if row.what == "step" and row.event.kind != "model")
    return next((r for r in calls if r.asked or r.change in ("only_a", "only_b", "moved")), None)


def comparison_json(a: Tape, b: Tape, rows: Sequence[Row]) -> dict[str, Any]:
    first, action = first_difference(rows), _first_other_action(rows)
    return {
        "status": "different" if first else "same",
        "a": {"trace_id": a.trace_id, "run": a.run_id},
        "b": {"trace_id": b.trace_id, "run": b.run_id},
        "first_difference": first and _row_json(first),
        "first_other_action": action and _row_json(action),
        "steps": [_row_json(row) for row in rows],
        "environment": _fields_json(_environment(a, b)),
    }


def _row_json(row: Row) -> dict[str, Any]:
    step = row.what == "step"
    return {
        "change": row.change,
        "kind": row.event.kind if step else row.what,
        "name": row.event.name if step else None,
        "step_a": row.a and row.a.step,
        "step_b": row.b and row.b.step,
        "input": _fields_json(row.asked),
        "output": _fields_json(row.answered),
        "incidental": _fields_json(row.incidental),
    }


def _fields_json(found: Sequence[Difference]) -> list[dict[str, Any]]:
    """A side that lacks the field is left out."""
    named = (zip(("path", "a", "b"), each, strict=True) for each in found)
    return [{name: value for name, value in each if value is not ABSENT} for each in named]


def _environment(a: Tape, b: Tape) -> list[Difference]:
    left, right = ({**tape.header["environment"], "zone": tape.header["zone"]} for tape in (a, b))
    # A package is listed only once it has been imported.
    return [each for each in differences(left, right) if ABSENT not in each]


def comparison_lines(a: Tape, b: Tape, rows: Sequence[Row], full: bool) -> Iterator[str]:
    for side, tape in zip("AB", (a, b), strict=True):
        when = f"{started_at(tape):%Y-%m-%d %H:%M:%S} UTC"
        yield printable(f"{side}  {tape.trace_id}  {when}  {tape.entry}")
    yield ""
    first, action = first_difference(rows), _first_other_action(rows)
    if first is None:
        calls = sum(row.what == "step" and not row.event.place for row in rows)
        alike = "as far as the tapes go" if a.cut else "with the same inputs, answers and outcome"
        text = f"The same: {plural(calls, 'call')}, {alike}."
        yield click.style(text, fg="green", bold=True)
    else:
        yield click.style(f"First difference: {_headline(first)}.", fg="red", bold=True)
        if action and action is not first:
            yield click.style(f"First other action: {_headline(action)}.", bold=True)
        yield from ("", click.style("     A    B", dim=True))
        yield from _table(rows, [first, action], full)
    yield from _incidental(rows, full)
    if found := _environment(a, b):
        yield from ("", "The environment differs (A, B):")
        yield from (printable(f"  {name}: {one}, {other}") for name, one, other in found)


def _headline(row: Row) -> str:
    if row.what != "step":
        return (
            "the arguments differ" if row.what == "start" else "the outcome, after the same calls"
        )
    steps = [f"{e.step} of {side}" for side, e in zip("AB", (row.a, row.b), strict=True) if e]
    where = str(row.a.step) if row.a and row.b and row.a.step == row.b.step else " and ".join(steps)
    inside = " (inside a tool)" * (row.event.parent is not None)
    return printable(f"step {where}{inside}, {row.event.kind} {row.event.name}: {_verdict(row)}")


def _verdict(row: Row) -> str:
    if row.asked:
        return "the input and the answer differ" if row.answered else "the input differs"
    return {
        "changed": "the answer differs",
        "carried": "is sent what differed before, and answers the same",
        "moved": "comes in another order",
        "only_a": "only A makes this call",
        "only_b": "only B makes this call",
    }[row.change]


def _table(rows: Sequence[Row], leads: Sequence[Row | None], full: bool) -> Iterator[str]:
    calls = [row for row in rows if row.what != "step" or not row.event.place]
    shown = left_out = 0
    for same, group in groupby(calls, lambda row: row.change == "same"):
        stretch = list(group)
        if same and not full and len(stretch) > 3:
            if not left_out:
                yield click.style(f"={_MARGIN[1:]}{len(stretch) - 1:,} steps the same", dim=True)
            stretch = stretch[-1:]
        for row in stretch:
            lead = any(row is each for each in leads)
            if shown >= _ROWS_AFTER and not (full or lead or row.what == "end"):
                left_out += 1
                continue
            if left_out:
                yield f"{_MARGIN}... (--full shows every step)"
            shown, left_out = shown + (not same), 0
            most = _FIELDS_OF_THE_FIRST if lead else _FIELDS_OF_THE_REST
            yield from _row_lines(row, None if full else most, lead)


def _row_lines(row: Row, most: int | None, lead: bool) -> Iterator[str]:
    mark = _MARKS[row.change]
    label: str = row.what
    if row.what == "step":
        event = row.event
        paired = event.kind == "model" or (row.asked and not event.request)
        label = f"{event.kind} {event.name}" if paired else summary(event)
        label += " (inside a tool)" * (event.parent is not None)
        label += f": {_verdict(row)}" if mark == "~" else ""
    steps = "".join(f"{event.step if event else '':>5}" for event in (row.a, row.b))
    line = printable(f"{mark}{steps}  {label}")
    yield click.style(line, fg=_COLOURS.get(mark), dim=mark == "=" or None, bold=lead or None)
    for found in (row.asked, row.answered):
        for each in found[:most]:
            one, other = each.excerpts()
            yield printable(f"{_MARGIN}  {each.path}")
            yield click.style(printable(f"{_MARGIN}    A: {one}"), fg="red")
            yield click.style(printable(f"{_MARGIN}    B: {other}"), fg="green")
        if most and len(found) > most:
            yield f"{_MARGIN}  and {plural(len(found) - most, 'more field')}"


def _incidental(rows: Sequence[Row], full: bool) -> Iterator[str]:
    reads = [row for row in rows if row.incidental and row.event.place]
    calls = [row for row in rows if row.incidental and not row.event.place]
    if not (reads or calls):
        return
    yield from ("", "Also different, as between any two runs (A, B):")
    for row in reads if full else reads[:_INCIDENTAL]:
        values = (read_text(e.name, e.output) if e else "not read" for e in (row.a, row.b))
        yield printable(f"  {summary(row.event)}: {', '.join(values)}")
    if not full and len(reads) > _INCIDENTAL:
        yield f"  and {plural(len(reads) - _INCIDENTAL, 'more read')}"
    fields = [(row.event.step, each) for row in calls for each in row.incidental]
    if full:
        for step, each in fields:
            yield printable(f"  step {step}, {each.path}: {', '.join(each.excerpts())}")
    elif fields:
        paths = list(dict.fromkeys(each.path.partition("[")[0] for _, each in fields))
        named = listed(paths, _INCIDENTAL)
        yield printable(f"  in {plural(len(calls), 'call')}: {named} (--full shows the values)")
