"""A client whose insides are not what we expect still gives the application its answer."""

import shutil
from pathlib import Path

import aiohttp
import pytest

from otel_replay import load
from tests.support.servers import Server

AGENT = """
import asyncio, io, os, urllib.request
import aiohttp, httpx, requests
from otel_replay import replayable

URL = os.environ["SERVER"] + "/echo"

async def by_aiohttp():
    async with aiohttp.ClientSession() as session:
        async with session.post(URL, data=io.BytesIO(b"sent")) as response:
            return await response.text()

async def by_async_httpx():
    async with httpx.AsyncClient() as client:
        return (await client.post(URL, content=b"sent")).text

CLIENTS = {
    "aiohttp": lambda: asyncio.run(by_aiohttp()),
    "async httpx": lambda: asyncio.run(by_async_httpx()),
    "httpx": lambda: httpx.post(URL, content=iter([b"se", b"nt"])).text,
    "requests": lambda: requests.post(URL, io.BytesIO(b"sent")).text,
    "urllib": lambda: urllib.request.urlopen(URL, b"sent").read().decode(),
}

@replayable
def run(client="aiohttp"):
    return CLIENTS[client]()
"""
# Code of ours that a client calls later than its hook, before and after the request is sent.
LATER = [
    ("aiohttp", "aiohttp.Exchange"),
    ("aiohttp", "aiohttp._Hop._head"),
    ("aiohttp", "aiohttp._Reader.follow"),
    *(
        (client, f"httpx.{name}")
        for client in ("httpx", "async httpx")
        for name in ("Exchange", "_head", "_Transport.response")
    ),
    ("requests", "urllib3.head_of"),
    ("requests", "urllib3._read_from"),
    ("urllib", "http_client.head_of"),
    ("urllib", "http_client.taped"),
]


@pytest.fixture
def server(app):
    app.write(AGENT)
    with Server() as server:
        server.routes["/echo"] = lambda request: request.body
        app.env |= server.env
        yield server


def test_aiohttp_with_a_renamed_attribute(app, server):
    for file in shutil.copytree(Path(aiohttp.__file__).parent, app.folder / "new/aiohttp").glob(
        "*.py"
    ):
        file.write_text(file.read_text().replace("_read_bufsize", "_buffer_size"))
    done = app.record(env={"PYTHONPATH": str(app.folder / "new")})
    assert (done.json, len(server.requests)) == ("sent", 1)
    assert "ClientSession has no attribute '_read_bufsize'" in load(app.tape).notes[0]


def test_a_fault_in_a_transport_or_middleware_only_ends_the_tape(app, server):
    done = app.record(f"""
        from unittest import mock
        found = []
        for client, name in {LATER}:
            with mock.patch(f"otel_replay._integrations.http.{{name}}", side_effect=LookupError):
                with trace.get_tracer("test").start_as_current_span("case") as span:
                    found.append([agent.run(client), f"{{span.get_span_context().trace_id:032x}}"])
        print(json.dumps(found))
    """)
    assert [result for result, _ in done.json] == ["sent"] * len(LATER)
    assert len(server.requests) == len(LATER)
    for case, (_, trace) in zip(LATER, done.json, strict=True):
        assert "LookupError in the " in load(trace, file=app.tape).cut, case


def test_the_length_of_a_urllib_response_counts_down(app, server):
    app.write(
        AGENT
        + """
@replayable
def lengths():
    found = []
    for read in ("read", "read1", "readline"):
        with urllib.request.urlopen(URL, b"one\\ntwo\\n") as response:
            found += response.length, response.will_close, getattr(response, read)(4).decode()
            found += response.length, response.readinto(bytearray(1)), response.length
            found += response.read().decode(), response.length
    return found, urllib.request.urlopen(urllib.request.Request(URL, method="HEAD")).length
"""
    )
    unrecorded = app.python("import agent, json; print(json.dumps(agent.lengths()))").json
    assert unrecorded[0][0] == 8
    assert app.record("print(json.dumps(agent.lengths()))").json == unrecorded
    server.stop()
    assert app.replay().reproduced == unrecorded
