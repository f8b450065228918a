"""Prints what a replay found."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import click

from otel_replay._cli.output import EXIT_CODES, tell
from otel_replay._cli.sealing import landlock
from otel_replay._core.diff import brief
from otel_replay._core.tape import Tape
from otel_replay._core.text import listed, plural, printable
from otel_replay._core.values import plain_value
from otel_replay._replay.failures import error_text, first_member
from otel_replay._replay.options import Report
from otel_replay._report.terminal import divergence_text

_AT_STEP = re.compile(r"(?:step (\d+): )?(.*)", re.DOTALL)
_STEPS_LISTED = 6
_ALIKE_LISTED = 5
_MOST_LISTED = 20

LISTS = {
    "unverified": "Unverified:",
    "live_calls": "Live calls, made while the application was imported:",
    "writes": "Writes that went to scratch copies:",
}
"""The titles of a report's lists, by their names in the report and in its JSON."""


def exit_code(status: str, unverified: list[str], strict: bool) -> int:
    doubted = strict and status == "reproduced" and unverified
    return {**EXIT_CODES, "error": 2}["altered" if doubted else status]


def report_json(report: Report) -> dict[str, Any]:
    data: dict[str, Any] = {"status": report.status}
    if report.divergence:
        data["divergence"] = report.divergence.as_json()
    elif report.reason:
        data["reason"] = report.reason
    elif not report.error:
        data["result"] = plain_value(report.result)
    if error := report.error or (report.divergence and report.divergence.error):
        data["error"] = error_text(error)
    data["unverified"] = report.unverified
    if report.watches is not None:
        data["watches"] = report.watches
    lists = {name: getattr(report, name) for name in (*LISTS, "notes")}
    lists["changes"] = change_list(report)
    return data | {name: texts for name, texts in lists.items() if texts}


def report_text(report: Report, tape: Tape) -> str:
    sections = {"Changes:": list(_change_lines(report))}
    sections |= {title: first_few(getattr(report, name)) for name, title in LISTS.items()}
    lines = list(_verdict(report, tape))
    for title, items in sections.items():
        if items:
            lines += ["", title, *(printable(f"  {item}") for item in items)]
    return "\n".join(lines)


def first_few(items: list[str]) -> list[str]:
    more = len(items) - _MOST_LISTED
    return [*items[:_MOST_LISTED], f"and {more:,} more (--json has all)"] if more > 0 else items


def print_report(report: Report, tape: Tape) -> None:
    if report.status == "unusable":
        tell(f"Error: {report.reason}")
    else:
        click.echo(report_text(report, tape))
    for note in report.notes:
        tell(f"note: {note}")


def _verdict(report: Report, tape: Tape) -> Iterator[str]:
    if report.divergence:
        yield divergence_text(report.divergence)
    elif report.reason:
        title = click.style(f"{report.status.title()}. ", fg="yellow", bold=True)
        yield title + printable(report.reason)
        yield from _raised(report)
    else:
        yield _title(report, tape)
        yield from _raised(report)
        if not report.error:
            yield printable(f"returned {brief(plain_value(report.result), 2000)}")


def _title(report: Report, tape: Tape) -> str:
    """Of a replay that ran to its end."""
    remarks = []
    if report.live_calls:
        remarks.append(f"{plural(len(report.live_calls), 'live call')} at import")
    elif report.status == "reproduced":
        remarks.append("no live call" if landlock.stops_connections() else "no live call seen")
    if report.unverified:
        remarks.append(f"{len(report.unverified):,} unverified")
    if report.status == "reproduced":
        steps = plural(sum(event.parent is None for event in tape.events), "step")
        title = f"Reproduced: {', '.join([steps, *remarks])}."
    else:
        title = f"Altered: {'; '.join(['ran to the end, but not as recorded', *remarks])}."
    is_clean = report.status == "reproduced" and not (report.live_calls or report.unverified)
    return click.style(title, fg="green" if is_clean else "yellow", bold=True)


def _raised(report: Report) -> Iterator[str]:
    if report.error:
        yield printable(f"raised {error_text(report.error)}")
        if (member := first_member(report.error)) is not report.error:
            yield printable(f"  {error_text(member)}")
        if place := report.error_place:
            yield printable(f"  at {place}: {place.code}")


def change_list(report: Report) -> list[str]:
    """Each change once, with all of its steps. A reworded prompt is resent at every step."""
    return [_at(steps, len(steps)) + text for text, steps in _by_text(report).items()]


def _change_lines(report: Report) -> Iterator[str]:
    """As `change_list`, with a field that changes anew at every step cut short."""
    fields: Counter[str] = Counter()
    for text, steps in _by_text(report).items():
        field = re.sub(r"\[\d+\]", "[*]", text.partition(" was ")[0])
        fields[field] += 1
        if fields[field] <= _ALIKE_LISTED:
            yield _at(steps, _STEPS_LISTED) + text
    for field, count in fields.items():
        if count > _ALIKE_LISTED:
            yield f"and {plural(count - _ALIKE_LISTED, 'more change')} to {field} (--json has all)"


def _by_text(report: Report) -> dict[str, list[str]]:
    steps: dict[str, list[str]] = {}
    for found in filter(None, map(_AT_STEP.fullmatch, report.changes)):
        steps.setdefault(found[2], []).extend(filter(None, [found[1]]))
    return steps


def _at(steps: list[str], most: int) -> str:
    return f"step{'s' * (len(steps) > 1)} {listed(steps, most)}: " if steps else ""
