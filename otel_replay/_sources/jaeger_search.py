"""Search Jaeger, which takes one service at a time, has no paging and promises no order."""

from __future__ import annotations

import heapq
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from otel_replay._core.errors import TapeError
from otel_replay._core.spans import PART_SPAN_NAME, Span
from otel_replay._sources.query import Query, has_tape

if TYPE_CHECKING:
    from otel_replay._sources.jaeger import Jaeger

_HOUR_US = 3600 * 10**6
# Some of Jaeger's stores name an index for every day of the window, so it cannot start in 1970.
_DEFAULT_LOOKBACK_US = 30 * 24 * _HOUR_US
_MIN_PAGE, _MAX_FIRST_PAGE, _MAX_PAGE = 20, 100, 5000


def search_jaeger(jaeger: Jaeger, query: Query) -> Iterator[list[Span]]:
    window = _window(query)
    if window[0] >= window[1]:
        return
    page = min(max(query.limit, _MIN_PAGE), _MAX_FIRST_PAGE)
    streams = [_pages(jaeger, selector, window, page) for selector in _selectors(jaeger, query)]
    yield from heapq.merge(*streams, key=_started, reverse=True)


def _window(query: Query) -> tuple[int, int]:
    """Jaeger goes by when a span starts, so look a little wider than the query does."""
    # With no end given, allow for a sender whose clock is ahead.
    until = time.time_ns() // 1000 + _HOUR_US if query.until_ns is None else query.until_ns // 1000
    since = until - _DEFAULT_LOOKBACK_US if query.since_ns is None else query.since_ns // 1000
    if query.attributes:  # On a span that may start long before or after the run's own.
        return max(since - _HOUR_US, 1), until + _HOUR_US
    return max(since - _HOUR_US // 6, 1), until + 1000


@dataclass(frozen=True)
class _Selector:
    """What the server filters on. It must all hold for one span."""

    service: str
    operation: str
    tags: Mapping[str, str]

    def selects(self, span: Span) -> bool:
        return span.service == self.service and self.operation in ("", span.name)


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


def _pages(
    jaeger: Jaeger, selector: _Selector, whole: tuple[int, int], page: int
) -> Iterator[list[Span]]:
    """A full page may hide more, so split its window and ask for each part, the newer first."""
    windows = [(*whole, page)]
    while windows:
        start, end, size = windows.pop()
        traces = defaultdict(list)
        for span in jaeger.find(
            selector.service, selector.operation, selector.tags, (start, end), size
        ):
            traces[span.trace_id].append(span)
        if len(traces) < size:
            yield from sorted(traces.values(), key=_started, reverse=True)
            continue
        times = sorted(_selected_at(trace, selector, start) for trace in traces.values())
        # Most stores return the newest, and then the newer part fits in one page.
        cut = times[len(times) // 4]
        if start < cut < end:
            windows += [(start, cut, size), (cut, end, size)]
        elif size < _MAX_PAGE:
            windows.append((start, end, size * 2))
        else:
            raise TapeError(
                f"{jaeger} has over {_MAX_PAGE:,} traces under way at one moment. "
                "Narrow the search with an attribute or an entry."
            )


def _selected_at(trace: list[Span], selector: _Selector, start: int) -> int:
    times = (span.start_ns // 1000 for span in trace if selector.selects(span))
    return min((time for time in times if time >= start), default=start)


def _started(trace: list[Span]) -> int:
    return min(span.start_ns for span in list(filter(has_tape, trace)) or trace)
