"""Search Jaeger, which takes one service at a time, has no paging and promises no order."""

from __future__ import annotations

import heapq
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from otel_replay._core.errors import TapeError
from otel_replay._core.spans import PART_SPAN_NAME, Span
from otel_replay._sources import searching
from otel_replay._sources.query import Query, has_tape
from otel_replay._sources.searching import Hit

if TYPE_CHECKING:
    from otel_replay._sources.jaeger import Jaeger

WIDEST_US = 60 * searching.DAY_US
"""Elasticsearch and OpenSearch get an index's name for each day, on a request line of 4 KB."""
_MIN_PAGE, _MAX_FIRST_PAGE = 20, 100


def search_jaeger(jaeger: Jaeger, query: Query) -> Iterator[list[Span]]:
    window = searching.window_of(query, jaeger._days_searched)
    if window[0] >= window[1]:
        return
    page = min(max(query.limit, _MIN_PAGE), _MAX_FIRST_PAGE)
    streams = [
        searching.by_splitting(partial(_ask, jaeger, selector), window, WIDEST_US, page)
        for selector in _selectors(jaeger, query)
    ]
    for hit in heapq.merge(*streams, key=lambda hit: hit.started_us, reverse=True):
        yield hit.trace


@dataclass(frozen=True)
class _Selector:
    """What the server filters on. It must all hold for one span."""

    service: str
    operation: str
    tags: Mapping[str, str]

    def selected(self, trace: list[Span]) -> list[Span]:
        """A server that ignores the tags may have chosen a trace in which no span has them."""
        named = [
            it for it in trace if it.service == self.service and self.operation in ("", it.name)
        ]
        return [span for span in named if self.tags.keys() <= span.attributes.keys()] or named[:1]


def _selectors(jaeger: Jaeger, query: Query) -> Iterator[_Selector]:
    services = jaeger.services()
    if query.service and query.service not in services:
        known = ", ".join(ascii(name) for name in services[:20]) or "none"
        raise TapeError(f"{jaeger} has no service {query.service!r}. It has: {known}.")
    if query.attributes:
        # Our own labels fit many runs, so the user's attribute narrows the most. It may be on
        # the span of another service, such as a gateway.
        key = min(query.attributes, key=lambda name: name.startswith("otel_replay."))
        for service in services:
            yield _Selector(service, "", {key: query.attributes[key]})
        return
    for service in [query.service] if query.service else services:
        for operation in _run_operations(jaeger.operations(service), query.entry):
            yield _Selector(service, operation, {})


def _run_operations(operations: list[str], entry: str | None) -> list[str]:
    runs = [name for name in operations if name.startswith("invoke_agent")]
    if entry:
        function = re.split("[:.]", entry)[-1]
        return [name for name in runs if name.endswith(function)] or runs
    # A run that was killed has left parts, and no span of its own.
    return runs + [name for name in operations if name == PART_SPAN_NAME]


def _ask(
    jaeger: Jaeger, selector: _Selector, start: int, end: int, limit: int
) -> list[Hit[list[Span]]]:
    traces = defaultdict(list)
    for span in jaeger.find(
        selector.service, selector.operation, selector.tags, (start, end), limit
    ):
        traces[span.trace_id].append(span)
    return [
        Hit(
            trace,
            min(span.start_ns for span in list(filter(has_tape, trace)) or trace) // 1000,
            [span.start_ns // 1000 for span in selector.selected(trace)],
        )
        for trace in traces.values()
    ]
