"""Jaeger's query APIs: v3, which is the stable one, and v1, which older servers have."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from otel_replay._core.errors import MALFORMED, TapeError
from otel_replay._core.spans import TRACE, Span
from otel_replay._sources.address import PAGE
from otel_replay._sources.fields import text
from otel_replay._sources.jaeger_search import WIDEST_US, search_jaeger
from otel_replay._sources.query import Query
from otel_replay._sources.searching import DAYS_SEARCHED, HOUR_US, iso_time
from otel_replay._sources.server import Answer
from otel_replay._sources.store import TraceStore

_CUT = re.compile(r"trace has more than (\d{1,9}) spans, showing first")
_LINK = re.compile(
    r"([^?#]+?)/(?:trace|api/(?:v3/)?traces)/([0-9a-f]{1,32})/?(?:[?#].*)?", re.IGNORECASE
)


class Jaeger(TraceStore):
    _usual_port = 16686

    _days_searched = DAYS_SEARCHED
    _page = PAGE
    _searches_by_v1 = True

    @staticmethod
    def read_link(link: str) -> tuple[str, str] | None:
        return (found[1], found[2]) if (found := _LINK.fullmatch(link)) else None

    def search(self, query: Query) -> Iterator[list[Span]]:
        return search_jaeger(self, query)

    def trace(self, trace_id: str) -> list[Span]:
        answer = v3 = self.request(f"/api/v3/traces/{trace_id}")
        if not v3.is_ok:
            answer = self.request(f"/api/traces/{trace_id}")
        if answer.is_ok:
            if cut := _CUT.search(answer.text):
                self.withheld = (
                    f"{self} returned only the first {cut[1]} spans of trace {trace_id}. Raise "
                    "its max_trace_size, or load the trace from your archive with --file."
                )
            return self.spans(answer)
        if _found_nothing(v3) or _found_nothing(answer):
            self._doubt = (
                "On Elasticsearch and OpenSearch, Jaeger looks an id up only as far back as its "
                "max_span_age: if `find` lists the run, give `replay` the same filters."
            )
            return []
        raise self.failure(v3, answer)

    def _older_trace(self, trace_id: str) -> list[Span]:
        """A search goes further back than max_span_age, and a run's span names its own trace."""
        end = time.time_ns() // 1000 - HOUR_US
        with suppress(TapeError):
            for service in self.services():
                found = self.find(service, "", {TRACE: trace_id}, (end - WIDEST_US, end), 1)
                if spans := [span for span in found if span.trace_id == trace_id]:
                    return spans
        return []

    def services(self) -> list[str]:
        return self._names("services")

    def operations(self, service: str) -> list[str]:
        return self._names("operations", {"service": service})

    def find(
        self,
        service: str,
        operation: str,
        tags: Mapping[str, str],
        window_us: tuple[int, int],
        limit: int,
    ) -> list[Span]:
        """The spans of up to `limit` traces. The server may ignore `tags`.

        Here v1 comes first: for as long as it has search, v3 may not filter by attribute.
        """
        start, end = window_us
        encoded_tags = json.dumps(dict(tags)) if tags else ""
        answers = []
        if self._searches_by_v1:
            params = {
                "service": service,
                "operation": operation,
                "tags": encoded_tags,
                "start": start,
                "end": end,
                "limit": limit,
            }
            answers.append(self.request("/api/traces", _given(params)))
            self._searches_by_v1 = answers[-1].is_ok
        if not self._searches_by_v1:
            params = {
                "query.service_name": service,
                "query.operation_name": operation,
                "query.attributes": encoded_tags,
                "query.start_time_min": iso_time(start),
                "query.start_time_max": iso_time(end),
                # One setting, renamed between versions.
                "query.num_traces": limit,
                "query.search_depth": limit,
            }
            answers.append(self.request("/api/v3/traces", _given(params)))
        if answers[-1].is_ok:
            return self.spans(answers[-1])
        if _found_nothing(answers[-1]):
            return []
        raise self.failure(*answers)

    def _names(self, kind: str, params: Mapping[str, str] | None = None) -> list[str]:
        answer = v3 = self.request(f"/api/v3/{kind}", params)
        if not v3.is_ok:
            answer = self.request(f"/api/{kind}", params)
        if answer.is_ok:
            document = answer.json()
            try:
                items = document.get(kind) or document.get("data") or ()
                return sorted({text(it["name"] if isinstance(it, dict) else it) for it in items})
            except MALFORMED:
                pass
        raise self.failure(v3, answer)


def _found_nothing(answer: Answer) -> bool:
    """Tell Jaeger's own "no such trace" from a 404 for a path that is not served."""
    return answer.status == 404 and answer.is_json and "trace" in answer.text.lower()


def _given(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if value != ""}
