"""Arize Phoenix. `/projects/NAME` after the address keeps it to that project.

Phoenix does not store a span's service, so its project stands in for that.
"""

import heapq
import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from otel_replay._core.errors import TapeError
from otel_replay._core.spans import PART_SPAN_NAME, Span
from otel_replay._sources import searching
from otel_replay._sources.query import Query
from otel_replay._sources.source import Source
from otel_replay._sources.store import TraceStore

_LINK = re.compile(
    r"([^?#]+?)(?:/redirects|(/projects/[^/?#]+))/(?:traces|spans)/([0-9a-f]{32})/?(?:[?#].*)?"
)
_PROJECT = re.compile(r"/projects/([^/?#]+)")


class _Project(NamedTuple):
    id: str
    name: str


class Phoenix(TraceStore):
    _usual_port = 6006

    _page = r"/projects(/.*)?|/v1/traces"
    _login_variables = "PHOENIX_COLLECTOR_ENDPOINT and PHOENIX_API_KEY"

    def __init__(self, url: str, source: Source) -> None:
        super().__init__(url, source)
        self._homes: dict[str, list[_Project]] = {}
        """Where a search saw the trace that will be asked for next."""

    @staticmethod
    def read_link(link: str) -> tuple[str, str] | None:
        return (found[1] + (found[2] or ""), found[3]) if (found := _LINK.fullmatch(link)) else None

    @staticmethod
    def _login_in_environment() -> tuple[str, str]:
        key = os.environ.get("PHOENIX_API_KEY", "")
        return os.environ.get("PHOENIX_COLLECTOR_ENDPOINT", ""), key and f"Bearer {key}"

    def trace(self, trace_id: str) -> Iterator[Span]:
        for project in self._homes.get(trace_id) or self._projects():
            yield from self._spans(project, {"trace_id": trace_id, "limit": 1000})

    def search(self, query: Query) -> Iterator[str]:
        since, until = map(searching.iso_time, searching.window_of(query, self._days_searched))
        filters = [{"name": PART_SPAN_NAME}]
        if attribute := searching.narrowest_attribute(query):
            # Phoenix compares types too, and we do not know the attribute's.
            key, value = attribute
            forms = [json.dumps(value), *[value] * searching.could_be_typed(value)]
            filters = [{"attribute": f"{key}:{form}"} for form in forms]
        elif query.entry:
            filters = [{"attribute": "gen_ai.operation.name:invoke_agent"}]
        projects = [each for each in self._projects() if query.service in (None, each.name)]
        found = (
            self._spans(project, {"start_time": since, "end_time": until, "limit": 100, **each})
            for project in projects
            for each in filters
        )
        by_entry = Query(entry=query.entry)
        for span in heapq.merge(*found, key=lambda span: span.start_ns, reverse=True):
            if attribute or by_entry.matches_run(span):
                self._homes = {span.trace_id: [it for it in projects if it.name == span.service]}
                yield span.trace_id

    def _projects(self) -> list[_Project]:
        def page(cursor: str | None) -> tuple[Any, Any]:
            answer = self.request("/v1/projects", {"cursor": cursor} if cursor else None).json()
            return answer["data"], answer.get("next_cursor")

        if not (named := _PROJECT.search(self.url)):
            return [_Project(each["id"], each["name"]) for each in searching.by_cursor(page)]
        answer = self.request(f"/v1/projects/{quote(unquote(named[1]), safe='')}")
        if answer.status == 404 and "not found" in answer.text:
            raise TapeError(
                f"{self} has no project {self._quote(unquote(named[1]))}. Leave /projects/NAME "
                "off the address to look in all of them."
            )
        project = answer.json()["data"]
        return [_Project(project["id"], project["name"])]

    def _spans(self, project: _Project, params: dict[str, Any]) -> Iterator[Span]:
        path = f"/v1/projects/{quote(project.id, safe='')}/spans/otlpv1"

        def page(cursor: str | None) -> tuple[list[Span], Any]:
            answer = self.request(path, params | ({"cursor": cursor} if cursor else {}))
            spans = [replace(span, service=str(project.name)) for span in self.spans(answer)]
            spans.sort(key=lambda span: span.start_ns, reverse=True)
            return spans, answer.json().get("next_cursor")

        return searching.by_cursor(page)
