"""Beside vcrpy and respx, in either order, each client behaves as it does without us."""

import json

import pytest

from otel_replay import load
from tests.support.app import App
from tests.support.servers import Server

AGENT = """
import asyncio, contextlib, io, os, urllib.request
import aiohttp, boto3, httpx, httpx2, requests, urllib3
from otel_replay import replayable

URL = os.environ["SERVER"]

def by_requests():
    got = requests.get(URL + "/word")
    sent = requests.post(URL + "/size", data=io.BytesIO(b"12345"))
    return got.status_code, got.text, got.headers["content-length"], sent.text

def by_urllib3():
    got = urllib3.PoolManager().request("GET", URL + "/word")
    return got.status, got.data.decode()

def by_urllib():
    with urllib.request.urlopen(URL + "/word") as got:
        return got.status, got.length, got.read().decode(), got.length

def by_boto3():
    keys = {"aws_access_key_id": "a", "aws_secret_access_key": "b", "region_name": "us-east-1"}
    s3 = boto3.client("s3", endpoint_url=URL, **keys)
    return s3.get_object(Bucket="bucket", Key="word")["Body"].read().decode()

def by_httpx(library=httpx):
    with library.Client() as client:
        with client.stream("GET", URL + "/word") as got:
            text = "".join(got.iter_text())
        return got.status_code, text, client.post(URL + "/size", content=iter([b"12", b"3"])).text

def by_httpx2():
    return by_httpx(httpx2)

def by_async_httpx():
    async def main():
        async with httpx.AsyncClient() as client:
            return (await client.get(URL + "/word")).text
    return asyncio.run(main())

def by_aiohttp():
    async def main():
        async with aiohttp.ClientSession() as session, session.get(URL + "/word") as got:
            return got.status, await got.text()
    return asyncio.run(main())

CLIENTS = {name[3:]: each for name, each in list(globals().items()) if name.startswith("by_")}

@replayable
def run(client):
    return CLIENTS[client]()
"""
# One cassette stays open from before the processor or from after it. The others open per call.
PLAY = """
import json, os, sys
from contextlib import ExitStack
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
import otel_replay

order = sys.argv[1]
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(otel_replay.FileSpanExporter(order + ".jsonl")))
trace.set_tracer_provider(provider)
found = {}

def start():
    provider.add_span_processor(otel_replay.ReplaySpanProcessor())

def note(name, call):
    with trace.get_tracer("test").start_as_current_span("case") as span:
        found[name] = [call(), f"{span.get_span_context().trace_id:032x}"]

def both(name, client):
    note(f"{name} {client} outside", agent.CLIENTS[client])
    note(f"{name} {client} inside", lambda: agent.run(client))

def routed(using):
    router = respx.mock(using=using, assert_all_called=False)
    router.get(agent.URL + "/word").respond(201, text="mocked")
    router.post(agent.URL + "/size").pass_through()
    return router

if order == "we first":
    start()
import agent, respx, vcr
with routed("httpx"):
    if order == "they first":
        start()
    both("respx-early", "httpx")
for using in ("httpx", "httpcore"):
    with routed(using):
        for client in ("httpx", "async_httpx"):
            both(f"respx-{using}", client)
for client in agent.CLIENTS:
    for place, call in ("outside", agent.CLIENTS[client]), ("inside", lambda: agent.run(client)):
        for name, mode in ("vcr-records", "all"), ("vcr-plays", "none"):
            with vcr.use_cassette(f"{order}-{client}-{place}.yaml", record_mode=mode):
                note(f"{name} {client} {place}", call)
    both("afterwards", client)
print(json.dumps(found))
"""
ORDERS = ["we first", "they first"]
HTTPX = ["httpx", "async_httpx", "httpx2"]
OTHERS = ["requests", "urllib3", "urllib", "boto3", "aiohttp"]


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("mocks")).write(AGENT).write(PLAY, "play.py")
    app.found, app.requests = {}, {}
    with Server() as server:
        server.routes["/word"] = server.routes["/bucket/word"] = lambda request: "live"
        server.routes["/size"] = lambda request: str(len(request.body))
        app.env["SERVER"] = server.url
        for order in ["without us", *ORDERS]:
            done = app.run("play.py", order)
            assert done.code == 0, done.err
            assert "stopped recording" not in done.err
            app.found[order] = done.json
            app.requests[order] = [(each.path, each.body) for each in server.requests]
            server.requests.clear()
    return app


def tape_of(app, order, case):
    return load(app.found[order][case][1], file=app.folder / f"{order}.jsonl")


@pytest.mark.parametrize("order", ORDERS)
def test_results_and_requests_are_as_without_us(played, order):
    results = {
        each: {case: result for case, (result, _) in played.found[each].items()}
        for each in (order, "without us")
    }
    assert results[order] == results["without us"]
    assert results[order]["respx-httpx httpx inside"] == [201, "mocked", "3"]
    assert results[order]["afterwards urllib inside"] == [200, 4, "live", 0]
    assert played.requests[order] == played.requests["without us"]


@pytest.mark.parametrize("order", ORDERS)
def test_a_tape_says_where_we_stepped_aside(played, order):
    for client in OTHERS:
        notes = tape_of(played, order, f"vcr-plays {client} inside").notes
        assert any("stand-in such as a vcrpy cassette" in note for note in notes), client


@pytest.mark.parametrize("order", ORDERS)
def test_the_other_tapes_replay_with_no_mock_and_no_server(played, order):
    cases = [
        case
        for case in played.found[order]
        if case.endswith("inside") and (case.split()[1] in HTTPX or case.startswith("afterwards"))
    ]
    # A cassette may put aiohttp's hook aside, and each tape then says so.
    notes = {note for case in cases for note in tape_of(played, order, case).notes}
    assert all(note.startswith("aiohttp.ClientSession._request was replaced") for note in notes)
    script = f"""
        import json, sys, agent, otel_replay
        tapes = [otel_replay.load(trace, file="{order}.jsonl") for trace in json.load(sys.stdin)]
        print(json.dumps([otel_replay.replay(tape, agent.run) for tape in tapes]))
    """
    results, traces = zip(*(played.found[order][case] for case in cases), strict=True)
    assert played.python(script, stdin=json.dumps(traces)).json == list(results)
