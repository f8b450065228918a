import gzip
import os
import socket
import threading
import time
import zlib

import brotli
import pytest
import zstandard

from tests.support.servers import HangUp, Reply, fresh

SECRET = "".join(["wx", "9Tq4", "Lm27", "Rb55", "Kd03"])
SESSION = "".join(["s3ss", "Hh71", "Pp42", "Zz90"])
PACKERS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": brotli.compress,
    "zstd": zstandard.compress,
}


def routes():
    arrived = threading.Semaphore(0)

    def lockstep(request):
        for _ in range(3):
            yield f"<{fresh()}>\n"
            if not arrived.acquire(timeout=10):
                raise HangUp

    def cut(request):
        yield f"<{fresh()}>"
        raise HangUp

    def endless(request):
        while True:
            yield f"<{fresh()}>\n"
            time.sleep(0.02)

    def hang_up(request):
        raise HangUp

    def encoded(request):
        name = request.query["as"]
        return Reply(PACKERS[name](f"plain {fresh()}".encode()), 200, {"Content-Encoding": name})

    return {
        "/lockstep": lockstep,
        "/arrived": lambda _: arrived.release() or "",
        "/cut": cut,
        "/endless": endless,
        "/hang-up": hang_up,
        "/silent": lambda _: time.sleep(2) or "",
        "/encoded": encoded,
        "/binary": lambda _: os.urandom(100_000),
        "/redirect": lambda _: Reply("", 307, {"Location": f"/to/{fresh()}"}),
        "/repeated": lambda _: Reply("", 200, [("Link", fresh()), ("LINK", "caf\xe9")]),
        "/login": lambda _: Reply("", 200, {"Set-Cookie": f"session={SESSION}; Path=/"}),
        "/private": lambda it: Reply("", 200 if SESSION in it.headers.get("Cookie", "") else 401),
        "/unavailable": lambda _: Reply({"why": fresh()}, 503),
        "/token": lambda _: {"access_token": SESSION + fresh()},
    }


@pytest.fixture(scope="module")
def cases(play):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        return play(
            "http_calls",
            env={"CLOSED": f"http://127.0.0.1:{closed.getsockname()[1]}/"},
            routes=routes(),
            record_env={"WEATHER_API_KEY": SECRET},
            before="import agent  # Its clients are older than the processor.",
            options="instrument_httpx=True",
        )


@pytest.fixture(params=["httpx-blocking", "httpx-async", "httpx2-blocking", "httpx2-async"])
def case(request, cases):
    return lambda name: cases[f"{name}/{request.param}"]


def test_an_exchange_comes_back_as_it_was(case):
    body, *line, url = case("plain").reproduced
    assert (body["path"], line) == ("/anything", [200, "OK", "HTTP/1.1"])
    assert url.endswith("/anything") and case("elapsed").reproduced > 0


def test_a_stream_arrives_chunk_by_chunk(case):
    assert [len(chunk) for chunk in case("stream").reproduced] == [11, 11, 11]


def test_a_cut_stream_gives_its_start_and_then_the_error(case):
    seen, message, url = case("cut").reproduced
    assert len(seen) == 10 and "incomplete" in message and url.endswith("/cut")


def test_a_stream_that_never_ends_can_be_closed_dropped_or_left_unread(case):
    assert len(case("closed_early").reproduced[0]) == 3
    assert case("abandoned").reproduced[1]["path"] == "/after"
    assert case("unread").reproduced == 200


def test_compressed_and_binary_bodies(case):
    bodies = dict(case("encoded").reproduced)
    assert list(bodies) == list(PACKERS)
    assert all(bodies[name].startswith("b'plain ") for name in ("gzip", "deflate", "br"))
    assert case("raw_gzip").reproduced[2:].startswith(r"\x1f\x8b")  # repr() picks its quotes.
    assert case("binary").reproduced[0] == 100_000
    assert case("head").reproduced == ["100000", "b''"]


def test_uploads_reach_the_server_and_the_tape(case):
    sizes = [reply["received"] for reply in case("uploads").reproduced]
    assert sizes[0] == 10244 and sizes[1] > 10240
    assert [event.body.size for event in case("uploads").tape.events] == sizes


def test_an_uploads_source_is_the_callers_code(case):
    assert case("upload_made_on_the_way").reproduced["received"] > 100
    assert case("upload_that_fails").reproduced["raised"] == "ZeroDivisionError"


def test_a_response_may_be_the_result(case):
    assert case("response_as_result").reproduced == "<Response [200 OK]>"


def test_redirects_repeated_headers_and_cookies(case):
    hops, url, body = case("redirect").reproduced
    assert hops == [307] and url.endswith(body["path"]) and body["received"] > 0
    assert case("repeated_headers").reproduced[0][1] == "café"
    assert case("cookies").reproduced == [["session"], 200]


def test_errors(case):
    assert case("error_status").reproduced["raised"] == "HTTPStatusError"
    assert case("hung_up").reproduced["raised"] == "RemoteProtocolError"
    assert case("refused").reproduced[1:] == ["ConnectError", "POST"]
    assert case("timeout").reproduced.startswith("ReadTimeout(")


def test_content_length_fits_a_body_that_redaction_changed(case):
    assert case("redacted_body").reproduced[0] is True


def test_transports_of_the_application(case):
    status, body = case("mock_transport").reproduced
    assert (status, body["got"]) == (201, 3)
    assert case("transport_that_reads").reproduced[1] == "gzip"
    assert len(case("in_process_app").reproduced) == 8


def test_replay_needs_no_real_credential(case):
    assert [reply["path"] for reply in case("credentials").reproduced] == ["/a", "/b", "/c"]
    assert SECRET in case("credential_in_error").recorded["text"]
    assert case("credential_in_error").replay["status"] == "reproduced"


@pytest.mark.parametrize("name", ["credentials", "credential_in_error", "cookies", "redacted_body"])
def test_credentials_reach_no_span_and_no_payload(case, name):
    tape = case(name).tape
    stored = [(event.request, event.input, event.steps) for event in tape.events]
    everything = repr([case(name).spans, stored, tape.outcome, tape.header])
    assert "REDACTED" in everything
    assert SECRET not in everything and SESSION not in everything
