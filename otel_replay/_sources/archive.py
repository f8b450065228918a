"""Traces in a file, or in a folder of files that may be far larger than memory."""

import logging
import marshal
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from otel_replay._core.errors import TapeError
from otel_replay._core.limits import MAX_SPANS
from otel_replay._core.spans import ENTRY, Span, as_row
from otel_replay._core.text import printable
from otel_replay._sources.documents import read_record, too_many_spans
from otel_replay._sources.query import has_tape
from otel_replay._sources.records import Damaged, read_records

_log = logging.getLogger("otel_replay")

_LISTED = 10
_FEWEST_DIGITS = 6
_MAX_BAD_RECORDS = 1000
_HEX_TRACE_ID = re.compile(r'"traceId":"[0-9a-f]{32}"')


def read_trace(path: str | os.PathLike[str], trace_id: str, typed: str = "") -> list[Span]:
    """`typed` is the id as it was given, if it may be the start of a trace's id or a span's."""
    archive = _Archive(path)
    spans: list[Span] = []
    for batch in archive.batches(trace_id):
        archive.collect(spans, batch, trace_id)
    if spans:
        return spans
    if not typed:
        raise TapeError(
            f"Trace {trace_id} is not in {archive}. It may have been sampled out, have expired, "
            "or not be written yet. `otel-replay find --file PATH` lists the runs that are there."
        )
    return read_trace(path, _whole_id(archive, typed))


def _whole_id(archive: "_Archive", typed: str) -> str:
    if len(typed) < _FEWEST_DIGITS:
        raise TapeError(f"Give at least the first {_FEWEST_DIGITS} digits of the trace's id.")
    found = {
        span.trace_id: span
        for batch in archive.batches()
        for span in batch
        for whole in (span.trace_id, span.span_id)
        if whole.startswith(typed) or whole.lstrip("0").startswith(typed)
    }
    if len(found) == 1:
        return next(iter(found))
    if not found:
        raise TapeError(
            f"No trace or span in {archive} has an id that starts with {typed}. "
            "`otel-replay find --file PATH` lists the runs that are there."
        )
    listed = "".join(f"\n  {_describe(span)}" for span in list(found.values())[:_LISTED])
    raise TapeError(f"{typed} fits {len(found)} traces in {archive}. Give more digits:{listed}")


def read_only_trace(path: str | os.PathLike[str]) -> list[Span]:
    """The one trace that is there or, among several, the one that holds a tape."""
    archive = _Archive(path)
    first: list[Span] = []
    several = False
    taped: dict[str, Span] = {}
    for batch in archive.batches():
        first_id = (first or batch)[0].trace_id
        archive.collect(first, batch, first_id)
        for span in batch:
            several |= span.trace_id != first_id
            if has_tape(span) and (span.trace_id not in taped or ENTRY in span.attributes):
                taped[span.trace_id] = span
        if len(taped) > _LISTED:
            break

    if not several or list(taped) == [first[0].trace_id]:
        return first
    if len(taped) == 1:
        return read_trace(path, next(iter(taped)))
    if not taped:
        raise TapeError(
            f"None of the traces in {archive} holds a tape. Check that ReplaySpanProcessor is "
            "added, the entry is @replayable, and nothing removes otel_replay.* attributes."
        )
    lines = [_describe(span) for span in list(taped.values())[:_LISTED]]
    if len(taped) > _LISTED:
        lines.append("and more: `otel-replay find --file PATH` lists them all")
    raise TapeError(
        f"{archive} holds several recorded traces. `otel-replay replay --all` replays them all. "
        "For one, give its id, and the path as --file (file= in Python):\n  " + "\n  ".join(lines)
    )


def iter_traces(path: str | os.PathLike[str]) -> Iterator[list[Span]]:
    """Each trace that holds a tape, newest first.

    A trace's spans are scattered over lines and files, so they are gathered on disk, in a
    database that has no name and goes away with its connection.
    """
    import sqlite3

    archive = _Archive(path)
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as spill:
            spill.execute("CREATE TABLE parts (trace, taped_at, spans)")
            spill.execute("CREATE INDEX by_trace ON parts (trace, taped_at)")
            for batch in archive.batches():
                spill.executemany("INSERT INTO parts VALUES (?, ?, ?)", _parts(batch))
            for (trace_id,) in spill.execute(
                "SELECT trace FROM parts GROUP BY trace HAVING min(taped_at) IS NOT NULL "
                "ORDER BY min(taped_at) DESC, trace"
            ):
                spans: list[Span] = []
                for (part,) in spill.execute("SELECT spans FROM parts WHERE trace = ?", [trace_id]):
                    spans += (Span(*row) for row in marshal.loads(part))
                    if len(spans) > MAX_SPANS:
                        _log.warning("Skipped trace %s: %s.", trace_id, too_many_spans())
                        break
                else:
                    yield spans
    except sqlite3.Error as error:
        raise TapeError(
            f"Cannot sort {archive} into traces: {error}. That takes temporary disk space of about "
            "its uncompressed size; TMPDIR says where."
        ) from None


def _parts(batch: list[Span]) -> Iterator[tuple[str, int | None, bytes]]:
    traces = defaultdict(list)
    for span in batch:
        traces[span.trace_id].append(span)
    for trace_id, spans in traces.items():
        taped_at = min((span.start_ns // 1000 for span in spans if has_tape(span)), default=None)
        yield trace_id, taped_at, marshal.dumps([*map(as_row, spans)])


def _describe(span: Span) -> str:
    started = datetime.fromtimestamp(span.start_ns // 10**9, UTC)
    entry = printable(str(span.attributes.get(ENTRY, ""))[:100])
    return f"{span.trace_id}  {started:%Y-%m-%d %H:%M:%S}Z  {entry}".rstrip()


class _Archive:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(os.path.expanduser(path))
        self._damaged: dict[Path, str] = {}
        self._holds_spans = False

    def __str__(self) -> str:
        return str(self._path)

    def collect(self, spans: list[Span], batch: list[Span], trace_id: str) -> None:
        spans += (span for span in batch if span.trace_id == trace_id)
        if len(spans) > MAX_SPANS:
            raise TapeError(f"Cannot read {self}: {too_many_spans()}.")

    def batches(self, wanted: str = "") -> Iterator[list[Span]]:
        """Batches that are not empty. Those that cannot hold the `wanted` trace may be left out."""
        for file in self._files():
            try:
                yield from self._read(file, wanted)
            except TapeError as error:
                raise TapeError(f"Cannot read {file}: {error}.") from None
            except OSError as error:
                if file == self._path:
                    raise TapeError(f"Cannot read {file}: {error.strerror}.") from None
                _log.warning("Skipped %s: %s.", printable(file), error.strerror)
        if self._holds_spans:
            for file in self._damaged:
                _log.warning(
                    "Part of %s is cut off or damaged; the rest was read.", printable(file)
                )
        elif self._damaged:
            file, damage = next(iter(self._damaged.items()))
            raise TapeError(
                f"{file} is cut off or damaged ({damage}), and no spans can be read from it. "
                "Download or copy it again."
            )
        else:
            raise TapeError(
                f"No spans in {self}. otel-replay reads OTLP JSON, Jaeger's downloaded JSON and "
                "what the Collector's file and S3 exporters write. If an exporter writes here, it "
                "may not have flushed yet."
            )

    def _files(self) -> Iterator[Path]:
        if not os.path.isdir(self._path):
            yield self._path
            return
        for folder, subfolders, names in os.walk(self._path):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            yield from filter(os.path.isfile, (Path(folder, name) for name in sorted(names)))

    def _read(self, file: Path, wanted: str) -> Iterator[list[Span]]:
        bad_in_a_row = 0
        with file.open("rb") as stream:
            try:
                for record in read_records(stream, os.fstat(stream.fileno()).st_size):
                    if wanted and _lacks(record, wanted):
                        self._holds_spans = True
                        continue
                    batch = []
                    try:
                        for span in read_record(record):
                            batch.append(span)
                            if len(batch) > MAX_SPANS:
                                raise too_many_spans()
                    except Damaged as damage:
                        self._note(file, damage)
                    if batch:
                        self._holds_spans = True
                        yield batch
                    bad_in_a_row = 0 if batch or _is_other_signal(record) else bad_in_a_row + 1
                    if bad_in_a_row > _MAX_BAD_RECORDS:
                        raise Damaged("line after line holds no spans")
            except Damaged as damage:
                self._note(file, damage)

    def _note(self, file: Path, damage: Damaged) -> None:
        # Only its words: the exception itself would keep the whole record in memory.
        self._damaged.setdefault(file, str(damage))


def _lacks(record: str | bytes, trace_id: str) -> bool:
    """Looking for the id in the text is many times quicker than parsing it."""
    return isinstance(record, str) and trace_id not in record and bool(_HEX_TRACE_ID.search(record))


def _is_other_signal(record: str | bytes) -> bool:
    """One file exporter may serve logs and metrics too. As protobuf, they cannot be told apart."""
    return isinstance(record, bytes) or '"resource' in record[:100]
