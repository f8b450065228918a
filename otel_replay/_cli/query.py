"""The options that select runs, and the runs that they select."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import islice
from typing import Any

import click

from otel_replay._cli.common import Command, pairs, with_options
from otel_replay._cli.times import Period, duration_option, time_option
from otel_replay._core import spans as names
from otel_replay._core.errors import TapeError
from otel_replay._core.spans import Span
from otel_replay._sources import Query, Source, search
from otel_replay._sources.loading import first_span, status_of
from otel_replay._sources.reading import why_no_search
from otel_replay._wire.parts import RUN_DIGITS, RunSpans, find_runs
from otel_replay._wire.reader import read_tape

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


@dataclass(frozen=True)
class RunQuery:
    traces: Query = field(default_factory=Query)
    status: str | None = None
    flagged: bool = False
    limit: int | None = None
    """None if it was not given. Neither that nor 0 sets a limit."""

    @property
    def given(self) -> bool:
        return self != RunQuery()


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


def matching_runs(source: Source, query: RunQuery) -> Iterator[RunSpans]:
    """Newest first. A damaged run comes like any other: it is `read_tape` that raises."""
    if not (source.location or source.file):
        raise click.UsageError(
            "Nowhere to search. Give --jaeger URL, --source KIND=URL or --file PATH, or set "
            "OTEL_REPLAY_JAEGER or OTEL_REPLAY_SOURCE."
        )
    if source.location and (reason := why_no_search(source.location)):
        raise click.UsageError(reason)
    runs = (
        run
        for trace in search(source, _for_the_store(query))
        for run in reversed(_runs_in(trace))
        if _matches(run, query)
    )
    return islice(runs, query.limit or None)


def _for_the_store(query: RunQuery) -> Query:
    labels = {names.FLAGGED: "true"} if query.flagged else {}
    if query.status in ("ok", "error"):
        labels[names.STATUS] = query.status
    return replace(
        query.traces,
        # Only the run's own span names its entry, and an unfinished run has none.
        entry=None if query.status == "unfinished" else query.traces.entry,
        attributes={**query.traces.attributes, **labels},
        limit=query.limit or 100,
    )


def is_flagged(run: RunSpans) -> bool:
    """Some stores give booleans back as text."""
    return str(first_span(run).attributes.get(names.FLAGGED)).lower() == "true"


def _matches(run: RunSpans, query: RunQuery) -> bool:
    span = first_span(run)
    if query.status not in (None, status_of(run)):
        return False
    if query.flagged and not is_flagged(run):
        return False
    if not run.own:
        labels = {names.ENTRY: _entry_on_tape(run)} if query.traces.entry else {}
        span = replace(span, end_ns=max(part.end_ns for part in run.parts), attributes=labels)
    return query.traces.matches_run(span)


def _entry_on_tape(run: RunSpans) -> str:
    try:
        return read_tape(run).entry
    except TapeError:
        return ""


def _runs_in(trace: list[Span]) -> list[RunSpans]:
    """As `find_runs`, but a part whose label cannot be read goes to the runs that lack a part."""
    damaged = [span for span in trace if not _has_readable_label(span)]
    ids = set(map(id, damaged))
    runs = find_runs(_without_label(span) if id(span) in ids else span for span in trace)
    if damaged and not runs:
        return [RunSpans(damaged[0].span_id[:RUN_DIGITS], damaged[0].trace_id, damaged)]
    for run in runs:
        if not run.complete:
            run.parts += damaged
    return runs


def _has_readable_label(span: Span) -> bool:
    try:
        find_runs([span])
    except TapeError:
        return False
    return True


def _without_label(span: Span) -> Span:
    return replace(span, attributes={k: v for k, v in span.attributes.items() if k != names.PART})
