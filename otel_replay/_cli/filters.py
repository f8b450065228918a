"""The options that select runs, such as `--since` and `--attr`."""

import functools
from datetime import timedelta
from typing import Any

import click

from otel_replay._cli.options import Command, pairs, with_options
from otel_replay._cli.query import RunQuery
from otel_replay._cli.times import Period, duration_option, time_option
from otel_replay._sources import Query

_AROUND = timedelta(minutes=30)
_OPTIONS = [
    click.option("--service", metavar="NAME", help="Runs in this service."),
    click.option("--entry", metavar="NAME", help="Runs of this function, or module:function."),
    click.option(
        "--attr",
        multiple=True,
        metavar="KEY=VALUE",
        callback=pairs,
        help="Any span of the trace has this attribute, such as user.id=u42. Repeatable.",
    ),
    click.option(
        "--since",
        type=time_option,
        metavar="TIME",
        help="2h, yesterday, 14:30 or ISO; local unless it says.",
    ),
    click.option(
        "--until", type=time_option, metavar="TIME", help="As --since. A day counts to its end."
    ),
    click.option(
        "--around",
        type=time_option,
        metavar="TIME",
        help="A rough time, such as 'yesterday 14:30'.",
    ),
    click.option(
        "--within",
        type=duration_option,
        metavar="DURATION",
        help="How far from --around. [default: 30m]",
    ),
    click.option(
        "--status", type=click.Choice(["ok", "error", "unfinished"]), help="How it ended."
    ),
    click.option("--flagged", is_flag=True, help="Runs that called flag()."),
    click.option(
        "--limit", type=click.IntRange(0), metavar="N", help="Only the newest N runs; 0 for all."
    ),
]


def selects_runs(command: Command) -> Command:
    """Adds those options. The command gets them as one `query`."""

    @functools.wraps(command)
    def run(*, service: str | None, entry: str | None, attr: dict[str, str], **given: Any) -> None:
        window = _window(*(given.pop(name) for name in ("since", "until", "around", "within")))
        traces = Query(service, entry, *window, attr)
        query = RunQuery(traces, given.pop("status"), given.pop("flagged"), given.pop("limit"))
        command(query=query, **given)

    return with_options(_OPTIONS, run)


def _window(
    since: Period | None, until: Period | None, around: Period | None, within: timedelta | None
) -> tuple[int | None, int | None]:
    if around and (since or until):
        raise click.UsageError("Give either --around, or --since and --until.")
    if within is not None and not around:
        raise click.UsageError("--within goes with --around. For the last two hours: --since 2h.")
    if since and until and since.start > until.end:
        raise click.UsageError(
            f"--since ({since.start:%F %T}) is after --until ({until.end:%F %T}). Swap them."
        )
    margin = 0.0
    if around:
        since = until = around
        margin = (_AROUND if within is None else within).total_seconds()
    return (
        _nanoseconds(since.start.timestamp() - margin) if since else None,
        _nanoseconds(until.end.timestamp() + margin) if until else None,
    )


def _nanoseconds(seconds: float) -> int:
    """Within what a span's time can be."""
    return min(max(round(seconds * 1e6) * 1000, 0), 9 * 10**18)
