"""Asks a store, ours or another package's, and checks what it gives."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from otel_replay._core.errors import TapeError
from otel_replay._core.limits import MAX_SPANS
from otel_replay._core.spans import Span
from otel_replay._sources.documents import too_many_spans
from otel_replay._sources.fields import hex_id
from otel_replay._sources.kinds import kinds, store_class
from otel_replay._sources.query import Query
from otel_replay._sources.source import Location, Source
from otel_replay._sources.store import TraceStore


@contextmanager
def opened(location: Location, source: Source) -> Iterator[TraceStore]:
    """Whatever goes wrong in the store's code comes out as a TapeError."""
    made = store_class(location.kind)
    try:
        with made(location.url, source) as store:
            yield store
    except TapeError:
        raise
    except Exception as error:
        reason = source.quote(f"{type(error).__name__}: {error}", location.url)[1:-1]
        raise TapeError(
            f"The reader for {location.kind} failed ({reason}). Check that the address is that of "
            f"{made._name()}, and that {made.__module__.partition('.')[0]} supports its version."
        ) from None


def trace_in(store: TraceStore, trace_id: str) -> list[Span]:
    store.withheld = store._doubt = ""
    return [span for span in _checked(store, store.trace(trace_id)) if span.trace_id == trace_id]


def why_no_search(location: Location) -> str:
    made = store_class(location.kind)
    if made.search is not TraceStore.search:
        return ""
    return f"Searching {made._name()} is not supported. Find the run there, then give its trace id."


def days_searched(source: Source) -> int | None:
    """How far back a search with no start goes, if not all the way."""
    return store_class(source.location.kind)._days_searched if source.location else None


def search_in(store: TraceStore, query: Query) -> Iterator[list[Span]]:
    seen = set()
    for found in store.search(query):
        trace = None if isinstance(found, str) else _checked(store, found)
        trace_id = hex_id(str(found), 32) if trace is None else trace and trace[0].trace_id
        if trace_id and trace_id not in seen:
            seen.add(trace_id)
            trace = trace or trace_in(store, str(trace_id))
            if query.matches(trace):
                yield trace


def _checked(store: TraceStore, given: Iterable[object]) -> list[Span]:
    found = list(islice(given, MAX_SPANS + 1))
    if len(found) > MAX_SPANS:
        raise TapeError(f"Cannot read the answer of {store}: {too_many_spans()}.")
    spans = [each for each in found if isinstance(each, Span)]
    if len(spans) < len(found):
        raise TypeError("it must give what self.span() or self.spans() has made")
    return spans


def follow_link(link: str, first: str) -> tuple[Location, str] | None:
    """The store and the trace id that a page's link names. The `first` kind is asked first."""
    for kind in sorted(kinds(), key=lambda kind: (kind != first, kind != "jaeger", kind)):
        # A broken plug-in must not spoil links to other stores.
        with suppress(Exception):
            if found := store_class(kind).read_link(link):
                return Location(kind, str(found[0])), hex_id(found[1], 32)
    return None
