"""What `show` and `view` are asked for: one run, or all the runs of a conversation."""

import os
import re
import shlex
from dataclasses import replace
from typing import NamedTuple

import click

from otel_replay._cli.output import tell
from otel_replay._cli.query import RunQuery, matching_runs
from otel_replay._cli.tapes import Tapes
from otel_replay._core.errors import TapeError
from otel_replay._core.spans import CONVERSATION
from otel_replay._core.tape import Tape
from otel_replay._core.text import printable
from otel_replay._sources import Query, Source
from otel_replay._sources.loading import choose_run, first_span
from otel_replay._sources.reading import days_searched
from otel_replay._wire.parts import RunSpans
from otel_replay._wire.reader import read_tape

_MOST_RUNS = 200
_FIND = "`otel-replay find --json` gives each run's conversation."
_NO_CONVERSATION = re.compile(r"://|^[0-9a-f]{32}$|\.jsonl?$")

conversation_option = click.option(
    "--conversation", metavar="ID", help="All the runs with this gen_ai.conversation.id."
)


class Runs(NamedTuple):
    tapes: list[Tape]
    """Oldest first."""
    conversation: str = ""
    """Empty if one run was asked for."""
    gaps: tuple[str, ...] = ()
    """The conversation's runs that are left out, and why."""


def load_runs(trace: str | None, conversation: str | None, tapes: Tapes) -> Runs:
    """A TRACE that names no trace is tried as a conversation's id."""
    if conversation is not None:
        if tapes.run:
            raise click.UsageError("--run picks one run, and --conversation all. Give one of them.")
        if trace:
            tapes = replace(tapes, source=Source(file=trace))
        if runs := _runs_of(conversation, tapes.source):
            return _conversation(conversation, runs, tapes)
        raise TapeError(
            f"No run has {CONVERSATION}={printable(conversation)}. {_where_else(tapes)}"
        )
    try:
        spans = tapes.spans(trace)
    except TapeError as error:
        if not trace or tapes.run:
            raise
        try:
            runs = _runs_of(trace, tapes.source)
        except (TapeError, click.UsageError):
            raise error from None
        if not runs:
            if _NO_CONVERSATION.search(trace) or os.path.exists(trace):
                raise
            raise TapeError(
                f"{error} No run has it as its {CONVERSATION} either. {_where_else(tapes)}"
            ) from None
        return _conversation(trace, runs, tapes)
    return Runs([read_tape(choose_run(spans, tapes.run), tapes.keys)])


def _where_else(tapes: Tapes) -> str:
    return f"{_older_runs('ID', tapes.source)} {_FIND}".lstrip()


def _older_runs(conversation: str, source: Source) -> str:
    """A warning, if the store was not searched all the way back."""
    if not (days := days_searched(source)):
        return ""
    attribute = shlex.quote(f"{CONVERSATION}={printable(conversation)}")
    return (
        f"Only the last {days} days were searched. To list older runs: "
        f"`otel-replay find --attr {attribute} --since 365d`."
    )


def _runs_of(conversation: str, source: Source) -> list[RunSpans]:
    """Newest first. One trace may serve several conversations, as a worker's batch does."""
    query = RunQuery(Query(attributes={CONVERSATION: conversation}), limit=_MOST_RUNS + 1)
    runs = [
        (run, first_span(run).attributes.get(CONVERSATION)) for run in matching_runs(source, query)
    ]
    labelled = {run.trace_id for run, label in runs if str(label) == conversation}
    return [
        run
        for run, label in runs
        if label is None or str(label) == conversation or run.trace_id not in labelled
    ]


def _conversation(conversation: str, runs: list[RunSpans], tapes: Tapes) -> Runs:
    found = []
    gaps = [f"Only the newest {_MOST_RUNS} runs are shown."] if len(runs) > _MOST_RUNS else []
    for run in runs[:_MOST_RUNS]:
        try:
            found.append(read_tape(run, tapes.keys))
        except TapeError as error:
            gaps.append(f"Run {run.run} of trace {run.trace_id} is left out. {error}")
    if not found:
        raise TapeError(gaps[-1])
    for note in filter(None, [*gaps, _older_runs(conversation, tapes.source)]):
        tell(f"note: {note}")
    return Runs(sorted(found, key=lambda tape: tape.header["started"]), conversation, tuple(gaps))
