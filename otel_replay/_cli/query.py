"""Finds the runs that a query selects, in a trace store or an archive."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

import click

from otel_replay._core import spans as names
from otel_replay._core.errors import TapeError
from otel_replay._core.spans import Span
from otel_replay._sources import Query, Source, search
from otel_replay._sources.loading import first_span, status_of
from otel_replay._sources.reading import why_no_search
from otel_replay._wire.parts import RUN_DIGITS, RunSpans, find_runs
from otel_replay._wire.reader import read_tape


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


def matching_runs(source: Source, query: RunQuery) -> Iterator[RunSpans]:
    """Newest first. A damaged run comes like any other: it is `read_tape` that raises."""
    if not source.is_given:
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
