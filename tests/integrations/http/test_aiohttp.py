"""aiohttp's client."""

import hashlib

import pytest

from tests.integrations.http.routes import add_routes
from tests.integrations.proof import Proof
from tests.support.servers import Server

AGENT = """
import asyncio, contextlib, io, os
import aiohttp
from cases import CASES, afailure, case

URL, GONE = os.environ["SERVER"], os.environ["GONE"]
shared = None

@contextlib.asynccontextmanager
async def lifespan():
    global shared
    async with aiohttp.ClientSession() as shared:
        yield

def session():
    return contextlib.nullcontext(shared) if shared else aiohttp.ClientSession()

async def read(url, method="GET", **how):
    async with aiohttp.ClientSession() as own, own.request(method, url, **how) as response:
        return (await response.read()).decode("latin-1")

@case
async def basic():
    async with session() as http:
        async with http.get(f"{URL}/a", params={"q": "x"}) as response:
            first = await response.json()
        async with http.post(f"{URL}/b", json={"previous": first, "city": "Oslo"}) as response:
            return await response.json()

@case
async def streamed():
    async with aiohttp.ClientSession() as http, http.get(f"{URL}/stream") as response:
        first = await response.content.readline()
        patience = await afailure(asyncio.wait_for(response.content.readline(), 0.05))
        await read(f"{URL}/heard")
        rest = [[data.decode(), last] async for data, last in response.content.iter_chunks()]
        return [first.decode(), patience, rest]

@case
async def bodies():
    async with aiohttp.ClientSession() as http, http.get(f"{URL}/gzip") as packed:
        text = await packed.text()
    return [
        len(text), packed.headers["content-encoding"],
        (await read(f"{URL}/gzip", auto_decompress=False))[:2],
        (await read(f"{URL}/binary"))[:256],
        await read(f"{URL}/empty"), await read(f"{URL}/a", "HEAD"),
    ]

@case
async def uploads():
    async def lines():
        for _ in range(3):
            yield b"line"
    form = aiohttp.FormData()
    form.add_field("file", b"line", filename="a.txt")
    post = lambda **how: read(f"{URL}/upload", "POST", **how)
    with open("cases.py", "rb") as file:
        await post(data=file)
    await post(data=b"line", compress=True)
    return [await post(data=io.BytesIO(b"line" * 50_000)), await post(data=lines()),
            await post(data=form)]

@case
async def redirected():
    jar = aiohttp.CookieJar(unsafe=True)
    async with aiohttp.ClientSession(cookie_jar=jar) as http, http.get(f"{URL}/redirect") as got:
        return [[r.status for r in got.history], sorted(c.key for c in jar),
                got.headers.getall("X-Tag")]

@case
async def failures():
    return await asyncio.gather(
        afailure(read(f"{URL}/missing", raise_for_status=True)),
        afailure(read(GONE)),
        afailure(read(f"{URL}/slow", timeout=aiohttp.ClientTimeout(total=0.3))),
        afailure(read(f"{URL}/silent", timeout=aiohttp.ClientTimeout(total=1))),
        afailure(read(f"{URL}/slow", timeout=aiohttp.ClientTimeout(sock_read=0.3))),
        afailure(asyncio.wait_for(read(f"{URL}/slow"), 0.3)),
        *(afailure(read(URL + path)) for path in ("/broken", "/short", "/hang-up")),
    )

@case
async def retried():
    async def retry(request, handler):
        while (response := await handler(request)).status == 503:
            response.release()
            await asyncio.sleep(0.01)
        return response
    return await read(f"{URL}/flaky", middlewares=[retry], auto_decompress=False)

@case
async def redacted():
    async with aiohttp.ClientSession(trust_env=True) as http, http.get(f"{URL}/secret") as response:
        return (await response.json())["after"]

@case
async def raced():
    return [await done for done in asyncio.as_completed([read(f"{URL}/a") for _ in range(6)])]
"""


@pytest.fixture(scope="module")
def proof(tmp_path_factory):
    proof = Proof(tmp_path_factory.mktemp("aiohttp")).write(AGENT)
    with Server() as server:
        with Server() as gone:
            proof.env |= server.env | {"GONE": gone.url}
        add_routes(server)
        proof.record_cases(before="import agent")
    proof.replay_cases()
    return proof


def test_recording_gives_no_warning(proof):
    assert proof.warnings == ""


def test_the_command_reproduces_a_run(proof):
    assert proof.command("basic").reproduced == proof.recorded("basic")
    assert [event.name for event in proof.calls("basic")] == ["GET /a", "POST /b"]


def test_an_edit_diverges_at_its_step(proof):
    divergence = proof.divergence_after("basic", "Oslo", "Bergen")
    assert divergence["step"] == proof.calls("basic")[1].step
    assert "Bergen" in str(divergence["differences"])


def test_a_stream_arrives_as_it_is_sent_and_outlives_a_cancelled_read(proof):
    assert proof.reproduced("streamed")[1:] == ["TimeoutError: ", [["", True], ["in time\n", True]]]


def test_compressed_binary_and_empty_bodies(proof):
    binary = bytes(range(256)).decode("latin-1")
    assert proof.reproduced("bodies") == [160_000, "gzip", "\x1f\x8b", binary, "", ""]


def test_uploads_arrive_whole(proof):
    file, generator, form = proof.reproduced("uploads")
    assert hashlib.sha256(b"line" * 50_000).hexdigest() in file
    assert hashlib.sha256(b"line" * 3).hexdigest() in generator
    assert "true" in form


def test_an_edit_to_an_upload_diverges(proof):
    divergence = proof.divergence_after("uploads", "range(3)", "range(4)")
    assert divergence["step"] == proof.calls("uploads")[3].step


def test_redirects_cookies_and_repeated_headers(proof):
    assert proof.reproduced("redirected") == [[302], ["a", "b"], ["x", "y"]]


def test_errors_keep_their_class_and_message(proof):
    assert [text.partition(":")[0] for text in proof.reproduced("failures")] == [
        *("ClientResponseError", "ClientConnectorError", "TimeoutError", "TimeoutError"),
        *("SocketTimeoutError", "TimeoutError"),
        *("ClientPayloadError", "ClientPayloadError", "ServerDisconnectedError"),
    ]


def test_each_retry_of_a_middleware_is_an_event(proof):
    assert proof.reproduced("retried")
    assert len(proof.calls("retried")) == 3


@pytest.mark.parametrize("case", ["redacted", "raced"])
def test_it_reproduces(proof, case):
    assert proof.reproduced(case)
