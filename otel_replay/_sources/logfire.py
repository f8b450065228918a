"""Pydantic Logfire's query API, which takes SQL. A read token belongs to one project."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from otel_replay._core.spans import ENTRY, PART_SPAN_NAME, Span
from otel_replay._sources import searching
from otel_replay._sources.query import Query
from otel_replay._sources.store import TraceStore

_LINKS = [
    re.compile(r"([^?#]+)\?.*\btrace_id[ +]*=[ +]*'([0-9a-f]{32})'.*"),
    re.compile(r"((?:https?://)?[^/]*logfire[^?#]*)\?.*\btraceId=([0-9a-f]{32})\b.*"),
]
_REGION = re.compile(r"pylf_v\d+_(us|eu)_")
_COLUMNS = (
    "trace_id, span_id, parent_span_id, span_name, start_timestamp, end_timestamp, service_name, "
    "otel_status_code, otel_status_message, attributes"
)
# The API requires a start, and Logfire is younger than this.
_LONG_AGO = "2020-01-01T00:00:00Z"
_PAGE = 2000


class Logfire(TraceStore):
    _days_searched = searching.DAYS_SEARCHED
    _page = r"/.*"
    _login_variables = "LOGFIRE_READ_TOKEN"

    @staticmethod
    def read_link(link: str) -> tuple[str, str] | None:
        found = next(filter(None, (each.fullmatch(unquote(link)) for each in _LINKS)), None)
        return (found[1], found[2]) if found else None

    @staticmethod
    def _login_in_environment() -> tuple[str, str]:
        token = os.environ.get("LOGFIRE_READ_TOKEN", "").strip()
        region = _REGION.match(token)
        hosted = f"https://logfire-{region[1]}.pydantic.dev" if region else ""
        return os.environ.get("LOGFIRE_BASE_URL") or hosted, token and f"Bearer {token}"

    def trace(self, trace_id: str) -> Iterator[Span]:
        def page(after: str | None) -> tuple[list[Span], str | None]:
            rows = self._rows(
                f"SELECT {_COLUMNS} FROM records WHERE trace_id = '{trace_id}' AND kind = 'span' "
                f"AND span_id > '{after or ''}' ORDER BY span_id",
                min_timestamp=_LONG_AGO,
            )
            spans = list(map(self._span, rows))
            return spans, spans[-1].span_id if len(spans) == _PAGE else None

        return searching.by_cursor(page)

    def search(self, query: Query) -> Iterator[str]:
        since, until = searching.window_of(query, self._days_searched)
        chosen = f"span_name = '{PART_SPAN_NAME}'"
        if attribute := searching.narrowest_attribute(query):
            chosen = "(attributes->>'{}') = '{}'".format(*attribute)
        elif searching.is_plain(query.entry):
            chosen = f"(attributes->>'{ENTRY}') LIKE '%{query.entry}'"
        if not attribute and searching.is_plain(query.service):
            chosen += f" AND service_name = '{query.service}'"

        def page(before: int | None) -> tuple[list[str], int | None]:
            rows = self._rows(
                f"SELECT trace_id, min(start_timestamp) AS started FROM records WHERE {chosen} "
                "GROUP BY trace_id ORDER BY started DESC",
                min_timestamp=searching.iso_time(since),
                max_timestamp=searching.iso_time(before or until),
            )
            oldest = len(rows) == _PAGE and searching.from_iso_time(rows[-1]["started"])
            return [row["trace_id"] for row in rows], oldest // 1000 + 1 if oldest else None

        return searching.by_cursor(page)

    def _rows(self, sql: str, **times: str) -> Any:
        return self.request("/v2/query", json={"sql": sql, "limit": _PAGE, **times}).json()["data"]

    def _span(self, row: Any) -> Span:
        attributes = row["attributes"] or {}
        return self.span(
            trace_id=row["trace_id"],
            span_id=row["span_id"],
            parent_id=row.get("parent_span_id"),
            name=row["span_name"],
            start_ns=searching.from_iso_time(row["start_timestamp"]),
            end_ns=searching.from_iso_time(row.get("end_timestamp") or row["start_timestamp"]),
            attributes=json.loads(attributes) if isinstance(attributes, str) else attributes,
            service=row.get("service_name"),
            error=row.get("otel_status_code") == "ERROR",
            status_message=row.get("otel_status_message"),
        )
