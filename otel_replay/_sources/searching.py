"""What the stores' searches share. A server only narrows the field: `Query.matches` decides."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Generic, TypeVar

from otel_replay._core.errors import TapeError
from otel_replay._sources.query import Query

T = TypeVar("T")

HOUR_US = 3600 * 10**6
DAY_US = 24 * HOUR_US
DAYS_SEARCHED = 30
"""By the stores for which a search of all time would be slow, or is refused."""
_MAX_PAGE = 5000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Other text is never written into a store's query language, so nothing needs escaping.
_PLAIN = re.compile(r"[\w.@:/+= -]{1,200}", re.ASCII)


def window_of(query: Query, days_searched: int | None) -> tuple[int, int]:
    """The times to ask a store for, in microseconds.

    Stores select spans by their start, so the window is wider than the query's.
    """
    # With no end given, allow for a sender whose clock is ahead.
    until = time.time_ns() // 1000 + HOUR_US if query.until_ns is None else query.until_ns // 1000
    earliest = until - days_searched * DAY_US if days_searched else 0
    since = earliest if query.since_ns is None else query.since_ns // 1000
    if query.attributes:  # On a span that may start long before or after the run's own.
        return max(since - HOUR_US, 1), until + HOUR_US
    return max(since - HOUR_US // 6, 1), until + 10**6


def is_plain(text: str | None) -> bool:
    return bool(_PLAIN.fullmatch(text or ""))


def could_be_typed(value: str) -> bool:
    """Whether an attribute that is given as this text may be a number or a boolean."""
    return bool(re.fullmatch(r"-?(0|[1-9]\d{0,17})(\.\d+)?|true|false", value))


def narrowest_attribute(query: Query) -> tuple[str, str] | None:
    """Our own labels fit many runs, so the user's attribute narrows the most."""
    usable = [
        (key, value.lower() if value in ("True", "False") else value)
        for key, value in query.attributes.items()
        if is_plain(key) and is_plain(value)
    ]
    return min(usable, key=lambda pair: pair[0].startswith("otel_replay."), default=None)


def iso_time(microseconds: int) -> str:
    return f"{_EPOCH + timedelta(microseconds=microseconds):%Y-%m-%dT%H:%M:%S.%fZ}"


def from_iso_time(text: str) -> int:
    """In nanoseconds."""
    moment = datetime.fromisoformat(text)
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (moment - _EPOCH) // timedelta(microseconds=1) * 1000


def by_cursor(ask: Callable[[Any], tuple[Iterable[T], Any]]) -> Iterator[T]:
    """`ask` takes a cursor, None at first, and gives a page and the next cursor, if any."""
    cursor, used = None, set()
    while True:
        page, cursor = ask(cursor)
        yield from page
        if not cursor or cursor in used:
            return
        used.add(cursor)


@dataclass(frozen=True)
class Hit(Generic[T]):
    trace: T
    started_us: int
    matched_us: list[int]
    """When each of the spans began for which the server chose this trace."""


def by_splitting(
    ask: Callable[[int, int, int], list[Hit[T]]], window: tuple[int, int], widest_us: int, page: int
) -> Iterator[Hit[T]]:
    """Newest first, from a store that has no paging and promises no order.

    `ask` takes a start, an end and a limit. A full page may hide more, so its window is split.
    """
    first, last = window
    for edge in range(last, first, -widest_us):
        windows = [(max(first, edge - widest_us), edge, page)]
        while windows:
            start, end, size = windows.pop()
            hits = ask(start, end, size)
            inside = [[at for at in hit.matched_us if start <= at <= end] for hit in hits]
            if len(hits) < size:
                # Cassandra applies the limit to spans, so a short page may be a cut one.
                times = sorted(at for each in inside for at in each)
                if len(times) < size:
                    yield from sorted(hits, key=lambda hit: hit.started_us, reverse=True)
                    continue
                if len(times) < _MAX_PAGE:
                    windows.append((start, end, min(2 * len(times), _MAX_PAGE)))
                    continue
            else:
                times = sorted(min(each, default=start) for each in inside)
            # Most stores return the newest, and then the newer part fits in one page.
            cut = times[len(times) // 4]
            if start < cut < end:
                windows += [(start, cut, size), (cut, end, size)]
            elif size < _MAX_PAGE:
                windows.append((start, end, size * 2))
            else:
                raise TapeError(
                    f"The store has over {_MAX_PAGE:,} traces under way at one moment. "
                    "Narrow the search with an attribute or an entry."
                )
