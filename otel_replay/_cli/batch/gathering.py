"""The runs that traces, files and folders hold, one at a time."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import click

from otel_replay._cli.query import RunQuery, matching_runs
from otel_replay._cli.tapes import Tapes
from otel_replay._core.errors import TapeError
from otel_replay._sources import Source, to_otlp_json
from otel_replay._sources.loading import choose_run, spans_of
from otel_replay._sources.reference import parse_reference
from otel_replay._wire.parts import RunSpans, find_runs

_DOCTORS_ENTRY = "otel_replay._cli._doctor.probe:probe"
_TAPE_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson", ".pb", ".binpb", ".gz", ".zst"})


class Found(NamedTuple):
    origin: str
    """The file, if it came from one."""
    run: RunSpans | TapeError


def is_folder(trace: str | os.PathLike[str] | None) -> bool:
    return trace is not None and os.path.isdir(os.path.expanduser(trace))


def is_named_as_a_tape(file: Path) -> bool:
    return not _TAPE_SUFFIXES.isdisjoint(map(str.lower, file.suffixes))


def files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from (file for file in files if file.is_file() or not file.exists())


def runs_in_file(file: Path) -> Iterator[RunSpans]:
    empty = True
    for run in matching_runs(Source(file=file), RunQuery()):
        empty = False
        yield run
    if empty:
        raise _NoTape(f"{file} holds spans, but no tape. Were otel_replay.* attributes removed?")


class _NoTape(TapeError):
    pass


def gather(traces: Iterable[str], tapes: Tapes, query: RunQuery) -> Iterator[Found]:
    """What cannot be read comes as its error, and the rest still follows."""
    return (each for each in _everything(traces, tapes, query) if not _is_the_doctors(each.run))


def _is_the_doctors(run: RunSpans | TapeError) -> bool:
    """Its runs lie in the same store, and no application has their entry."""
    return isinstance(run, RunSpans) and run.entry == _DOCTORS_ENTRY


def _everything(traces: Iterable[str], tapes: Tapes, query: RunQuery) -> Iterator[Found]:
    if tapes.run:
        trace = next(iter(traces), None)
        yield from _guarded(str(trace or tapes.source.file), _chosen(trace, tapes))
    elif traces or tapes.source.file:
        for trace in traces or [str(tapes.source.file)]:
            yield from _guarded(trace, _named(trace, tapes, query))
    else:
        found = (Found("", run) for run in matching_runs(tapes.source, query))
        yield from islice(found, 1)  # A search that fails at once is the command's error.
        yield from _guarded("the rest of the search", found)


def _chosen(trace: str | None, tapes: Tapes) -> Iterator[Found]:
    yield Found("", choose_run(tapes.spans(trace), tapes.run))


def _guarded(origin: str, found: Iterator[Found]) -> Iterator[Found]:
    try:
        yield from found
    except TapeError as error:
        yield Found(origin, error)


def _named(trace: str, tapes: Tapes, query: RunQuery) -> Iterator[Found]:
    path = parse_reference(trace).path
    if path is None and query.given:
        raise click.UsageError(f"Filters select from a server, a file or a folder, not {trace}.")
    if path is None:
        spans = tapes.spans(trace)
        if not (runs := find_runs(spans)):
            raise TapeError(f"Trace {spans[0].trace_id} holds no tape.")
        yield from (Found("", run) for run in runs)
    elif query.given:
        yield from (Found(path, run) for run in matching_runs(Source(file=path), query))
    elif is_folder(path):
        yield from _in_folder(Path(path))
    else:
        yield from (Found(path, run) for run in runs_in_file(Path(path)))


def _in_folder(folder: Path) -> Iterator[Found]:
    """File by file, so that a file which cannot be read does not stop the others.

    An archive may start a new file in the middle of a run. Such pieces are kept in a temporary
    file, and put together at the end.
    """
    whole: set[tuple[str, str]] = set()
    origins: dict[tuple[str, str], str] = {}
    with tempfile.TemporaryDirectory(prefix="otel-replay-") as spill:
        pieces = Path(spill, "pieces.jsonl")
        for file in files_in(folder):
            try:
                for run in runs_in_file(file):
                    if run.complete:
                        whole.add((run.trace_id, run.run))
                        yield Found(str(file), run)
                    else:
                        origins.setdefault((run.trace_id, run.run), str(file))
                        with pieces.open("a", encoding="utf-8") as out:
                            out.write(to_otlp_json(spans_of(run)))
            except _NoTape:
                pass  # An archive has other traffic too.
            except TapeError as error:
                if is_named_as_a_tape(file):
                    yield Found(str(file), error)
        for run in runs_in_file(pieces) if origins else ():
            if (run.trace_id, run.run) not in whole:
                yield Found(origins.get((run.trace_id, run.run), str(folder)), run)
