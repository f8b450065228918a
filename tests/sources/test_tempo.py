"""Tempo's search and refusals, against a stand-in written from its documentation."""

import json
import re
import time
from urllib.parse import parse_qsl, quote, urlsplit

import pytest

from otel_replay._core.errors import TapeError
from otel_replay._sources import Query, Source, fetch_trace, search
from tests.sources.samples import TRACE_ID, protobuf_json, read, trace

HOUR = 3600 * 10**9
NOW = time.time_ns()
# Newest first: more than a page within one hour, and then some that are weeks old.
STARTS = [NOW - HOUR - n * 10**10 for n in range(130)] + [NOW - n * 200 * HOUR for n in (1, 2)]
TRACES = {f"{n + 1:032x}": trace(f"{n + 1:032x}", start) for n, start in enumerate(STARTS)}


def tempo(path):
    url = urlsplit(path)
    if url.path != "/api/search":
        return 200, json.dumps({"trace": protobuf_json(TRACES[url.path[-32:]])})
    asked = dict(parse_qsl(url.query))
    start, end = int(asked["start"]) * 10**9, int(asked["end"]) * 10**9
    if end - start > 168 * HOUR:
        return 400, "range specified by start and end exceeds 168h0m0s"
    found = [
        {"traceID": name.lstrip("0"), "startTimeUnixNano": str(spans[0].start_ns)}
        for name, spans in reversed(TRACES.items())  # Tempo promises no order.
        if start <= spans[0].start_ns <= end
    ]
    return 200, json.dumps({"traces": found[: int(asked["limit"])], "metrics": {}})


def test_search_goes_past_a_page_and_past_a_week(serve):
    found = search(Source(tempo=serve(tempo).url), Query(entry="run_agent"))
    assert [spans[0].trace_id for spans in found] == list(TRACES)


@pytest.mark.parametrize(
    ("query", "traceql"),
    [
        (
            Query(service="agent"),
            '{ name = "otel_replay.part" && resource.service.name = "agent" }',
        ),
        (Query(entry="my:Bot.reply"), '{ span."otel_replay.entry" =~ ".*reply" }'),
        (Query(attributes={"user.id": "7"}), '{ span."user.id" = "7" || span."user.id" = 7 }'),
        (Query(attributes={"user": 'x" } || { true'}), '{ name = "otel_replay.part" }'),
    ],
)
def test_what_is_asked(serve, query, traceql):
    server = serve(lambda _: (200, '{"metrics": {}}'))
    assert not list(search(Source(tempo=server.url), query))
    assert {dict(parse_qsl(urlsplit(path).query))["q"] for path, _ in server.requests} == {traceql}


@pytest.mark.parametrize(
    ("answer", "cure"),
    [((401, "no org id\n"), "X-Scope-OrgID="), ((422, "trace exceeds max"), "max_bytes_per_trace")],
)
def test_a_refusal_names_its_cure(serve, answer, cure):
    with pytest.raises(TapeError, match=re.escape(cure)):
        read(TRACE_ID, tempo=serve(lambda _: answer).url)


def test_a_large_trace_with_parts_missing_points_at_the_cap(serve, caplog):
    spans = trace()
    spans[1].attributes["otel_replay.data.0"] = "A" * 4_000_000
    server = serve(lambda _: (200, json.dumps({"trace": protobuf_json(spans)})))
    fetch_trace(TRACE_ID, Source(tempo=server.url, wait=0), lambda _: True)
    assert not caplog.text
    fetch_trace(TRACE_ID, Source(tempo=server.url, wait=0), lambda _: False)
    assert "max_bytes_per_trace" in caplog.text


def test_a_link_to_grafana_names_the_trace_and_not_the_store(serve):
    name = next(iter(TRACES))
    panes = json.dumps({"a": {"queries": [{"queryType": "traceql", "query": name}]}})
    grafana = serve(lambda _: (404, ""))
    for page in (f"explore?panes={quote(panes)}", f"a/traces-app/explore?traceId={name}"):
        assert read(f"{grafana.url}/{page}", tempo=serve(tempo).url) == TRACES[name]
    assert not grafana.requests
