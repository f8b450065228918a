"""Grafana Tempo: a trace by the v2 API, then v1 for older servers; and search with TraceQL."""

import re
from collections.abc import Iterator

from otel_replay._core import spans as names
from otel_replay._core.errors import TapeError
from otel_replay._core.spans import Span
from otel_replay._sources import searching
from otel_replay._sources.address import PAGE
from otel_replay._sources.query import Query
from otel_replay._sources.searching import Hit
from otel_replay._sources.server import Answer
from otel_replay._sources.store import TraceStore

_SECOND_US = 10**6
# Under the 168 hours that Tempo allows, also when both ends are rounded outwards.
_WIDEST_US = 167 * searching.HOUR_US
# Tempo refuses the whole batch that would take a trace past its cap, and a batch may hold 3 MB.
_NEAR_THE_CAP = 2_000_000
_CURE = (
    "Raise Tempo's max_bytes_per_trace, which is 5,000,000 by default, or load the trace from "
    "your archive with --file."
)


class Tempo(TraceStore):
    _usual_port = 3200

    _days_searched = searching.DAYS_SEARCHED
    _page = PAGE

    def trace(self, trace_id: str) -> list[Span]:
        answer = v2 = self.request(f"/api/v2/traces/{trace_id}", {"span_pruning": "false"})
        if not v2.is_ok:
            answer = self.request(f"/api/traces/{trace_id}")
        if 422 in (v2.status, answer.status) and not answer.is_ok:
            self.withheld = f"{self} refuses to return trace {trace_id}: it is too large. {_CURE}"
            return []
        if not answer.is_ok:
            # "404 page not found" is what any Go server says of a path that it does not serve.
            if answer.status == 404 and v2.status == 404 and "page not found" not in answer.text:
                return []
            raise self.failure(v2, answer)

        documents = self._server.documents(answer)
        document, spans = documents[0], self._server.spans(documents)
        if answer.status == 206 or document.get("status") in ("PARTIAL", 1):
            reason = self._quote(str(document.get("message", "no reason given")))
            self.withheld = f"{self} returned only part of trace {trace_id} ({reason}). {_CURE}"
        elif len(answer.text) > _NEAR_THE_CAP:
            self._doubt = (
                f"Trace {trace_id} is large and incomplete, so {self} may have dropped the rest as "
                f"it arrived. {_CURE}"
            )
        return spans

    def search(self, query: Query) -> Iterator[str]:
        traceql = _traceql(query)

        def ask(start: int, end: int, limit: int) -> list[Hit[str]]:
            seconds = {"start": max(start // _SECOND_US, 1), "end": -(-end // _SECOND_US)}
            answer = self.request("/api/search", {"q": traceql, "limit": limit, **seconds})
            return self._hits(answer)

        hits = searching.by_splitting(
            ask, searching.window_of(query, self._days_searched), _WIDEST_US, 100
        )
        return (hit.trace for hit in hits)

    def _hits(self, answer: Answer) -> list[Hit[str]]:
        if answer.status == 400:
            raise TapeError(
                f"{self} refused the search: {self._quote(answer.text)}. If it limits the range of "
                "time, give --since."
            )
        return [
            Hit(each["traceID"], started, [started])
            for each in answer.json().get("traces") or ()
            for started in [int(each.get("startTimeUnixNano", 0)) // 1000]
        ]


def _traceql(query: Query) -> str:
    if attribute := searching.narrowest_attribute(query):
        # TraceQL compares types too, and we do not know the attribute's.
        key, value = attribute
        forms = [f'"{value}"', *[value] * searching.could_be_typed(value)]
        return "{ " + " || ".join(f'span."{key}" = {form}' for form in forms) + " }"
    chosen = f'name = "{names.PART_SPAN_NAME}"'
    if query.entry and (function := re.search(r"\w+$", query.entry, re.ASCII)):
        chosen = f'span."{names.ENTRY}" =~ ".*{function[0]}"'
    if searching.is_plain(query.service):
        chosen += f' && resource.service.name = "{query.service}"'
    return f"{{ {chosen} }}"
