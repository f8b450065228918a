"""Where traces come from: bytes in, plain spans out. Every failure is a TapeError.

The modules that talk to servers load only when one is asked, which keeps httpx out of the way
of a tape file.
"""

import os
import time
from collections.abc import Callable, Iterator

from otel_replay._core.errors import TapeError
from otel_replay._core.spans import Span
from otel_replay._sources import archive
from otel_replay._sources.archive import iter_traces
from otel_replay._sources.otlp import to_otlp_json
from otel_replay._sources.query import Query
from otel_replay._sources.reference import parse_reference
from otel_replay._sources.source import Source

__all__ = ["Query", "Source", "fetch_trace", "iter_traces", "search", "to_otlp_json"]


def fetch_trace(
    trace: str | os.PathLike[str] | None, source: Source, complete: Callable[[list[Span]], bool]
) -> list[Span]:
    """The spans of the trace that an id, a Jaeger UI link, a file or a folder names.

    A server is asked again for up to `source.wait` seconds until `complete` accepts its answer.
    """
    if trace is None:
        if source.file is None:
            raise TapeError("No trace given. Give a trace id, a Jaeger UI link or a file.")
        return archive.read_only_trace(source.file)

    reference = parse_reference(trace)
    if reference.path is not None:
        return archive.read_only_trace(reference.path)
    if source.file is not None:
        return archive.read_trace(source.file, reference.trace_id)
    if not (reference.server or source.jaeger or source.tempo):
        raise TapeError(
            f"Where is trace {reference.trace_id}? Give --jaeger URL, --tempo URL or --file PATH "
            "(jaeger= or file= in Python), or set OTEL_REPLAY_JAEGER."
        )
    return _poll(reference.trace_id, reference.server, source, complete)


def search(source: Source, query: Query) -> Iterator[list[Span]]:
    """From a file or Jaeger: whole traces that hold a matching run, newest first, as asked for."""
    if source.file is not None:
        yield from filter(query.matches, iter_traces(source.file))
    else:
        from otel_replay._sources.jaeger import Jaeger
        from otel_replay._sources.jaeger_search import search_jaeger

        with Jaeger(source.jaeger or "", source) as jaeger:
            yield from search_jaeger(jaeger, query)


def _poll(
    trace_id: str, linked: str, source: Source, complete: Callable[[list[Span]], bool]
) -> list[Span]:
    from otel_replay._sources.jaeger import Jaeger
    from otel_replay._sources.tempo import Tempo

    jaeger_url = linked or source.jaeger
    with Jaeger(jaeger_url, source) if jaeger_url else Tempo(source.tempo or "", source) as server:
        deadline = time.monotonic() + source.wait
        pause = 0.1
        while True:
            spans = [span for span in server.trace(trace_id) if span.trace_id == trace_id]
            if spans and complete(spans):
                return spans
            left = deadline - time.monotonic()
            if left <= 0:
                break
            time.sleep(min(pause, left))
            pause = min(pause * 2, 1)

    if server.withheld:
        raise TapeError(server.withheld)
    if spans:
        return spans
    if len(trace_id.lstrip("0")) < 13:
        raise TapeError(
            f"{server} has no trace {trace_id.lstrip('0')}. That looks like the shortened id "
            "in a page's title: give all 32 digits, or the page's link."
        )
    raise TapeError(
        f"{server} has no trace {trace_id}. It may have expired (look in your archive with "
        "--file), have been sampled out, or still be on its way (OTEL_REPLAY_WAIT sets how many "
        "seconds to wait)."
    )
