"""Langfuse's observations: the v2 API of version 4, then v1 for version 3."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from otel_replay._core import spans as names
from otel_replay._core.spans import Span
from otel_replay._sources import searching
from otel_replay._sources.address import basic_login
from otel_replay._sources.query import Query
from otel_replay._sources.store import TraceStore

# On a list's page, `peek` is the trace only if there is no `traceId`.
_LINKS = [
    re.compile(rf"([^?#]+?)/project/[^/?#]+/{place}([0-9a-f]{{32}})\b.*")
    for place in ("traces/", r".*[?&]traceId=", r".*[?&]peek=")
]
_SPAN_ID = re.compile("[0-9a-f]{16}")
_ATTRIBUTES = "attributes."
_COLUMNS = {"user.id": "userId", "session.id": "sessionId"}
# Langfuse cuts the values of all other attributes to 200 characters.
_EXPANDED = ",".join(
    _ATTRIBUTES + key for key in (names.ENTRY, *(f"{names.DATA}{index}" for index in range(32)))
)


class Langfuse(TraceStore):
    _usual_port = 3000

    _days_searched = searching.DAYS_SEARCHED
    _page = r"/project/.*|/api/public(/.*)?"
    _login_variables = "LANGFUSE_BASE_URL, LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY"
    _has_v2 = True

    @staticmethod
    def read_link(link: str) -> tuple[str, str] | None:
        found = next(filter(None, (each.fullmatch(link) for each in _LINKS)), None)
        return (found[1], found[2]) if found else None

    @staticmethod
    def _login_in_environment() -> tuple[str, str]:
        address, host, public, secret = (
            os.environ.get(f"LANGFUSE_{each}", "")
            for each in ("BASE_URL", "HOST", "PUBLIC_KEY", "SECRET_KEY")
        )
        # That default is the SDK's, so it is where the application sends these keys.
        address = address or host or "https://cloud.langfuse.com"
        return address, secret and basic_login(public, secret)

    def trace(self, trace_id: str) -> Iterator[Span]:
        v2 = {"traceId": trace_id, "fields": "core,basic,metadata", "expandMetadata": _EXPANDED}
        found = self._observations(v2, {"traceId": trace_id})
        # Those that did not come through OpenTelemetry have ids of other forms.
        return (self._span(each) for each in found if _SPAN_ID.fullmatch(each["id"]))

    def search(self, query: Query) -> Iterator[str]:
        since, until = map(searching.iso_time, searching.window_of(query, self._days_searched))
        conditions = [
            {"type": "datetime", "column": "startTime", "operator": ">=", "value": since},
            {"type": "datetime", "column": "startTime", "operator": "<", "value": until},
            _condition(query),
        ]
        v2 = {"fields": "core", "filter": json.dumps(conditions)}
        v1 = {"name": names.PART_SPAN_NAME, "fromStartTime": since, "toStartTime": until}
        return (each["traceId"] for each in self._observations(v2, v1))

    def _observations(self, v2: dict[str, Any], v1: dict[str, Any]) -> Iterator[Any]:
        def page(cursor: Any) -> tuple[Any, Any]:
            if self._has_v2:
                params = v2 | {"limit": 1000} | ({"cursor": cursor} if cursor else {})
                answer = self.request("/api/public/v2/observations", params)
                if answer.status != 404:
                    found = answer.json()
                    return found["data"], found["meta"].get("cursor")
                self._has_v2 = False
            number = cursor or 1
            params = v1 | {"limit": 100, "page": number}
            found = self.request("/api/public/observations", params).json()
            more = found["data"] and number < found["meta"]["totalPages"]
            return found["data"], more and number + 1

        return searching.by_cursor(page)

    def _span(self, observation: Any) -> Span:
        metadata, parent = observation.get("metadata"), observation.get("parentObservationId") or ""
        columns = {
            key: observation[name] for key, name in _COLUMNS.items() if observation.get(name)
        }
        return self.span(
            trace_id=observation["traceId"],
            span_id=observation["id"],
            parent_id=parent if _SPAN_ID.fullmatch(parent) else None,
            name=observation.get("name"),
            start_ns=searching.from_iso_time(observation["startTime"]),
            end_ns=searching.from_iso_time(observation.get("endTime") or observation["startTime"]),
            attributes=columns | _section(metadata, "attributes"),
            service=str(_section(metadata, "resourceAttributes").get("service.name", "")),
            error=observation.get("level") == "ERROR",
            status_message=observation.get("statusMessage"),
        )


def _condition(query: Query) -> dict[str, str]:
    def on_attribute(key: str, operator: str, value: str) -> dict[str, str]:
        place = {"type": "stringObject", "column": "metadata", "key": _ATTRIBUTES + key}
        return {**place, "operator": operator, "value": value}

    column, value = "name", names.PART_SPAN_NAME
    if attribute := searching.narrowest_attribute(query):
        key, value = attribute
        if key not in _COLUMNS:
            return on_attribute(key, "=", value)
        column = _COLUMNS[key]
    elif query.entry:
        return on_attribute(names.ENTRY, "ends with", query.entry)
    return {"type": "string", "column": column, "operator": "=", "value": value}


def _section(metadata: Any, name: str) -> dict[str, Any]:
    """Version 3 nests the metadata. Version 4 joins its keys with dots."""
    if not isinstance(metadata, dict):
        return {}
    if isinstance(nested := metadata.get(name), dict):
        return nested
    start = f"{name}."
    return {key[len(start) :]: value for key, value in metadata.items() if key.startswith(start)}
