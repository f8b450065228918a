"""Where traces come from: bytes in, plain spans out. Every failure is a TapeError.

The modules that talk to servers load only when one is asked, which keeps httpx out of the way
of a tape file.
"""

import logging
import os
import time
from collections.abc import Callable, Iterator

from otel_replay._core.errors import TapeError
from otel_replay._core.spans import Span
from otel_replay._sources import archive
from otel_replay._sources.archive import iter_traces
from otel_replay._sources.otlp import to_otlp_json
from otel_replay._sources.query import Query
from otel_replay._sources.reading import opened, search_in, trace_in
from otel_replay._sources.reference import Reference, parse_reference
from otel_replay._sources.source import Location, Source

__all__ = ["Query", "Source", "fetch_trace", "iter_traces", "look_up", "search", "to_otlp_json"]


def fetch_trace(
    trace: str | os.PathLike[str] | None, source: Source, complete: Callable[[list[Span]], bool]
) -> list[Span]:
    """The spans of the trace that an id, a link, a file or a folder names.

    A server is asked again for up to `source.wait` seconds until `complete` accepts its answer.
    """
    if trace is None:
        if source.file is None:
            raise TapeError("No trace given. Give a trace id, a link or a file.")
        return archive.read_only_trace(source.file)

    reference = parse_reference(trace, source)
    if reference.path is not None:
        return archive.read_only_trace(reference.path)
    if source.file is not None:
        return archive.read_trace(source.file, reference.trace_id, reference.typed)
    if not (location := reference.server or source.location):
        raise TapeError(
            f"Where is trace {reference.trace_id}? Give --jaeger URL, --tempo URL, --source "
            "KIND=URL or --file PATH (jaeger=, source= or file= in Python), or set "
            "OTEL_REPLAY_JAEGER or OTEL_REPLAY_SOURCE."
        )
    return _poll(reference, location, source, complete)


def look_up(trace_id: str, source: Source) -> list[Span]:
    """What a store has of the trace just now, which may be nothing."""
    if source.location is None:
        return []
    with opened(source.location, source) as store:
        return trace_in(store, trace_id)


def search(source: Source, query: Query) -> Iterator[list[Span]]:
    """Whole traces that hold a matching run, newest first, as they are asked for."""
    if source.file is not None:
        yield from filter(query.matches, iter_traces(source.file))
    elif source.location is not None:
        with opened(source.location, source) as store:
            yield from search_in(store, query)


def _poll(
    reference: Reference, location: Location, source: Source, complete: Callable[[list[Span]], bool]
) -> list[Span]:
    trace_id = reference.trace_id
    with opened(location, source) as server:
        deadline = time.monotonic() + source.wait
        pause = 0.1
        while True:
            spans = trace_in(server, trace_id)
            if spans and complete(spans):
                return spans
            left = deadline - time.monotonic()
            if left <= 0:
                break
            time.sleep(min(pause, left))
            pause = min(pause * 2, 1)
        if not (spans or reference.typed) and (older := list(server._older_trace(trace_id))):
            return older

    if server.withheld:
        raise TapeError(server.withheld)
    if spans:
        if server._doubt:
            logging.getLogger("otel_replay").warning("%s", server._doubt)
        return spans
    if reference.typed:
        what = "the id of a span" if len(reference.typed) == 16 else "a shortened id"
        raise TapeError(
            f"{server} has no trace {reference.typed}. That looks like {what}: give all 32 digits "
            "of the trace's id, or the page's link. `otel-replay find` lists the recent runs."
        )
    raise TapeError(
        f"{server} has no trace {trace_id}. It may have expired (look in your archive with "
        "--file), have been sampled out, or still be on its way (OTEL_REPLAY_WAIT sets how many "
        f"seconds to wait). {server._doubt}".rstrip()
    )
