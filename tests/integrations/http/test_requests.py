"""requests, urllib3 and urllib.request."""

import hashlib

import pytest

from otel_replay import load
from tests.integrations.http.routes import add_routes
from tests.integrations.proof import Proof
from tests.support.servers import API_KEY, Server

AGENT = """
import io, os, urllib.error, urllib.request
import requests, urllib3
from requests.adapters import HTTPAdapter
from cases import CASES, case, failure

URL, GONE = os.environ["SERVER"], os.environ["GONE"]
session = requests.Session()

@case
def basic():
    first = session.get(f"{URL}/a", params={"q": "x"}).json()
    return session.post(f"{URL}/b", json={"previous": first, "city": "Oslo"}).json()

@case
def streamed():
    with session.get(f"{URL}/stream", stream=True) as response:
        chunks = response.iter_content(None)
        first = next(chunks)
        session.get(f"{URL}/heard")
        return [chunk.decode() for chunk in (first, *chunks)]

@case
def bodies():
    packed = session.get(f"{URL}/gzip")
    return [
        packed.text[:8], len(packed.text), packed.headers["content-encoding"],
        session.get(f"{URL}/binary").content.hex(),
        session.get(f"{URL}/empty").text, session.head(f"{URL}/a").text,
    ]

@case
def uploads():
    post = lambda **how: session.post(f"{URL}/upload", **how).json()
    return [
        post(data=io.BytesIO(b"line" * 50_000))["sha"],
        post(data=(b"line" for _ in range(3)))["sha"],
        post(files={"file": ("a.txt", b"line")})["found"],
    ]

@case
def redirected():
    with requests.Session() as own:
        response = own.get(f"{URL}/redirect")
        tags = response.raw.headers.getlist("X-Tag")
        return [[r.status_code for r in response.history], sorted(own.cookies.keys()), tags]

@case
def failures():
    return [
        failure(session.get(f"{URL}/missing").raise_for_status),
        failure(lambda: session.get(GONE)),
        failure(lambda: session.get(f"{URL}/slow", timeout=0.2)),
        failure(lambda: session.get(f"{URL}/silent", timeout=1)),
        *(failure(lambda: session.get(URL + path)) for path in ("/broken", "/short", "/hang-up")),
    ]

@case
def retried():
    with requests.Session() as own:
        retry = urllib3.Retry(3, status_forcelist=[503], backoff_factor=0.01)
        own.mount("http://", HTTPAdapter(max_retries=retry))
        return own.get(f"{URL}/flaky").text

@case
def redacted():
    return session.get(f"{URL}/secret").json()["after"]

@case
def abandoned():
    with session.get(f"{URL}/silent", stream=True) as response:
        return next(response.iter_content(None)).decode()

@case
def plain_urllib3():
    with urllib3.PoolManager() as pool:
        paths = ("/a", "/gzip", "/empty")
        sizes = [len(pool.request("GET", URL + path).data) for path in paths]
        return [sizes, failure(lambda: pool.request("GET", f"{URL}/short", retries=False))]

@case
def proxied():
    return requests.get("http://service.example/a", proxies={"http": URL}).json()

@case
def tunnelled():
    return failure(lambda: requests.get("https://service.example/a", proxies={"https": URL}))

@case
def standard_library():
    with urllib.request.urlopen(f"{URL}/redirect") as response:
        found = [response.url, response.headers.get_all("X-Tag"), response.status]
    with urllib.request.urlopen(f"{URL}/upload", data=iter([b"line"] * 3)) as response:
        found.append(response.read().decode())
    urls = (f"{URL}/missing", f"{URL}/short", GONE)
    return found + [failure(lambda: urllib.request.urlopen(url).read()) for url in urls]
"""


@pytest.fixture(scope="module")
def proof(tmp_path_factory):
    proof = Proof(tmp_path_factory.mktemp("requests")).write(AGENT)
    with Server() as server:
        with Server() as gone:
            proof.env |= server.env | {"GONE": gone.url}
        add_routes(server)
        # The session is made before the processor.
        proof.record_cases(before="import agent")
    proof.replay_cases()
    return proof


def test_recording_gives_no_warning(proof):
    assert "otel-replay" not in proof.warnings


def test_the_command_reproduces_a_run(proof):
    assert proof.command("basic").reproduced == proof.recorded("basic")
    assert [event.name for event in proof.calls("basic")] == ["GET /a", "POST /b"]


def test_an_edit_diverges_at_its_step(proof):
    divergence = proof.divergence_after("basic", "Oslo", "Bergen")
    assert divergence["step"] == proof.calls("basic")[1].step
    assert "Bergen" in str(divergence["differences"])


def test_a_stream_arrives_chunk_by_chunk(proof):
    assert proof.reproduced("streamed")[1:] == ["in time\n"]


def test_compressed_binary_and_empty_bodies(proof):
    _, size, coding, binary, *empty = proof.reproduced("bodies")
    assert (size, coding, empty) == (160_000, "gzip", ["", ""])
    assert binary.startswith(bytes(range(256)).hex())


def test_uploads_arrive_whole(proof):
    digests = [hashlib.sha256(b"line" * count).hexdigest() for count in (50_000, 3)]
    assert proof.reproduced("uploads") == [*digests, True]


def test_redirects_cookies_and_repeated_headers(proof):
    assert proof.reproduced("redirected") == [[302], ["a", "b"], ["x", "y"]]


def test_errors_keep_their_class_and_message(proof):
    assert [text.partition(":")[0] for text in proof.reproduced("failures")] == [
        *("HTTPError", "ConnectionError", "ReadTimeout", "ConnectionError"),
        *("ChunkedEncodingError", "ChunkedEncodingError", "ConnectionError"),
    ]


def test_each_retry_is_an_event(proof):
    assert proof.reproduced("retried")
    assert len(proof.calls("retried")) == 3


def test_a_length_made_stale_by_redaction(proof):
    assert proof.reproduced("redacted")
    assert API_KEY not in repr(proof.calls("redacted")[0].output)


@pytest.mark.parametrize("case", ["abandoned", "plain_urllib3", "proxied", "tunnelled"])
def test_other_ways_to_send(proof, case):
    assert proof.reproduced(case)


def test_urllib_request(proof):
    url, tags, status, _, *errors = proof.reproduced("standard_library")
    assert (url.rpartition("/")[2], tags, status) == ("cookies", ["x", "y"], 200)
    assert [text.partition(":")[0] for text in errors] == [
        "HTTPError",
        "IncompleteRead",
        "URLError",
    ]
    assert len(proof.calls("standard_library")) == 6


def test_the_otlp_exporter_is_neither_recorded_nor_disturbed(tmp_path):
    app = Proof(tmp_path).write(AGENT)
    before = "from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter"
    with Server() as server:
        app.env |= server.env | {"GONE": server.url}
        exporter = f"SimpleSpanProcessor(OTLPSpanExporter('{server.url}/v1/traces'))"
        script = """
            provider.add_span_processor(SimpleSpanProcessor(otel_replay.FileSpanExporter("tape.jsonl")))
            @otel_replay.replayable
            def run():
                with trace.get_tracer("app").start_as_current_span("own"):
                    agent.basic()
            run()
        """
        done = app.record(script, before=before, exporter=exporter)
    assert done.err == ""
    assert sum(request.path == "/v1/traces" for request in server.requests) == len(app.spans())
    tape = load(app.tape)
    assert [event.name for event in tape.events if not event.place] == ["GET /a", "POST /b"]
    assert not tape.leaks
