"""Prints what a replay found."""

import traceback
from typing import Any

import click

from otel_replay._cli.common import tell
from otel_replay._core.diff import brief
from otel_replay._core.tape import Tape
from otel_replay._core.text import plural, printable
from otel_replay._core.values import plain_value
from otel_replay._replay.options import Report
from otel_replay._report.terminal import divergence_text


def error_text(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


def report_json(report: Report) -> dict[str, Any]:
    data: dict[str, Any] = {"status": report.status}
    if report.divergence:
        data["divergence"] = report.divergence.as_json()
    elif report.reason:
        data["reason"] = report.reason
    elif report.error:
        data["error"] = error_text(report.error)
    else:
        data["result"] = plain_value(report.result)
    lists = {"changes": report.changes, "notes": report.notes}
    return data | {name: texts for name, texts in lists.items() if texts}


def print_report(report: Report, tape: Tape) -> None:
    if report.divergence:
        click.echo(divergence_text(report.divergence))
    elif report.status == "unusable":
        tell(f"Error: {report.reason}")
    elif report.status == "partial":
        click.echo(click.style("Partial. ", fg="yellow", bold=True) + printable(report.reason))
    else:
        steps = plural(sum(event.parent is None for event in tape.events), "step")
        if report.status == "reproduced":
            click.secho(f"Reproduced: {steps}, no live call.", fg="green", bold=True)
        else:
            click.secho("Altered: ran to the end, but not as recorded.", fg="yellow", bold=True)
        if report.error:
            click.echo(printable(f"raised {error_text(report.error)}"))
        else:
            click.echo(printable(f"returned {brief(plain_value(report.result), 2000)}"))
    if report.changes:
        click.echo("\nChanges:")
        click.echo("\n".join(printable(f"  {change}") for change in report.changes))
    for note in report.notes:
        tell(f"note: {note}")
