"""The four readers, with no SDK: links, credentials and paging."""

import time
from dataclasses import replace

import pytest

from otel_replay._core.errors import TapeError
from otel_replay._sources import Query, Source, search
from otel_replay._sources.reference import parse_reference
from otel_replay._sources.source import Location
from tests.sources.samples import TRACE_ID, read, trace
from tests.stores import stand_ins
from tests.support.servers import Reply, Server

SECRET = "not-a-" + "real-secret"
LOGINS = {
    "mlflow": ("MLFLOW_TRACKING_URI", "MLFLOW_TRACKING_TOKEN"),
    "phoenix": ("PHOENIX_COLLECTOR_ENDPOINT", "PHOENIX_API_KEY"),
    "langfuse": ("LANGFUSE_BASE_URL", "LANGFUSE_SECRET_KEY"),
    "logfire": ("LOGFIRE_BASE_URL", "LOGFIRE_READ_TOKEN"),
}


@pytest.mark.parametrize(
    ("kind", "base", "page"),
    [
        ("mlflow", "/ml", "/#/experiments/7/traces?searchFilter=&selectedEvaluationId=tr-{}"),
        ("phoenix", "/projects/UHJvamVjdDoy", "/spans/{}?selectedSpanNodeId=U3Bhbjox"),
        ("phoenix", "", "/redirects/traces/{}"),
        ("langfuse", "", "/project/c1/traces/{}?timestamp=1"),
        ("langfuse", "/lf", "/project/c1/observations?peek=" + "b" * 32 + "&traceId={}"),
        ("logfire", "/team/shop", "?q=trace_id%3D%27{}%27+and+span_id%3D%27ab%27"),
    ],
)
def test_a_link_names_the_store_and_the_trace(kind, base, page):
    found = parse_reference(f"https://example.com{base}{page.format(TRACE_ID)}")
    assert (found.server, found.trace_id) == (
        Location(kind, f"https://example.com{base}"),
        TRACE_ID,
    )


@pytest.mark.parametrize("kind", LOGINS)
def test_the_sdks_credentials_go_to_their_own_server_only(kind, monkeypatch):
    address, secret = LOGINS[kind]
    with Server() as own, Server() as other:
        own.answer = other.answer = lambda _: Reply("no", 401)
        monkeypatch.setenv(address, own.url)
        monkeypatch.setenv(secret, SECRET)
        for server, said in (own, "did not accept"), (other, f"No credentials were sent.*{secret}"):
            with pytest.raises(TapeError, match=said):
                read(TRACE_ID, store=Location(kind, server.url))
    assert own.requests[0].headers["Authorization"]
    assert not other.requests[0].headers["Authorization"]


@pytest.mark.parametrize("kind", LOGINS)
@pytest.mark.parametrize("answer", ["<!doctype html>", {"data": 7, "trace": 7}])
def test_another_kind_of_server_is_named(kind, answer):
    with Server() as server, pytest.raises(TapeError, match=r"does not answer like|Check that the"):
        server.answer = lambda _: answer
        read(TRACE_ID, store=Location(kind, server.url))


@pytest.mark.parametrize("kind", ["langfuse", "logfire"])
def test_a_trace_of_several_pages(kind, monkeypatch):
    own, part = trace(start_ns=time.time_ns())
    data = {"otel_replay.part": "1", "otel_replay.data.0": "A" * 300}
    parts = [replace(part, span_id=f"1{n:015x}", attributes=data) for n in range(2100)]
    with getattr(stand_ins, kind.title())() as server:
        server.spans = [own, *parts]
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        source = Source(store=Location(kind, server.url))
        (found,) = search(source, Query(entry="run_agent", attributes={"tokens": "7"}))
    assert [span.attributes for span in found if span.parent_id] == [data] * len(parts)
