"""Fetching one trace: from a real Jaeger, and from stand-ins for what cannot be run here."""

import base64
import gzip
import json
import ssl
import time
import traceback

import httpx
import pytest
import trustme

from otel_replay._core.errors import TapeError
from otel_replay._sources import Source, fetch_trace, to_otlp_json
from tests.services.fixtures import free_address
from tests.services.runs import Run, send
from tests.sources.samples import TRACE_ID, protobuf_json, read, trace, v1, v3

SPANS = trace()
SECRET = "not-a-" + "real-secret"
NO_SUCH_PATH = 404, "404 page not found"
NO_SUCH_TRACE = 404, '{"error":{"httpCode":404,"message":"No traces found"}}'


def has_the_trace(path):
    return (200, v3(SPANS)) if path.endswith(f"/api/v3/traces/{TRACE_ID}") else NO_SUCH_PATH


def refusal(trace=TRACE_ID, **source):
    with pytest.raises(TapeError) as caught:
        read(trace, **source)
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


def test_real_jaeger_gives_the_same_trace_by_v3_v1_and_download(jaeger, serve, tmp_path):
    request = {"user.id": 42, "beta": True, "share": 0.5}
    run = Run(status="error", request=request, start_ns=int(time.time()) * 10**9)  # v1 has no ns.
    send(jaeger, run.spans)
    by_v3 = fetch_trace(run.trace_id, Source(jaeger=jaeger.query_url, wait=30), run.is_whole)
    assert run.is_whole(by_v3)
    assert {(span.service, span.status_message) for span in by_v3 if span.error} == {
        ("agent", "it broke")
    }

    download = httpx.get(f"{jaeger.query_url}/api/traces/{run.trace_id}").content
    (tmp_path / "trace.json").write_bytes(download)
    only_v1 = serve(lambda path: NO_SUCH_PATH if "v3" in path else (200, download))
    for by_v1 in (read(run.trace_id, jaeger=only_v1.url), read(tmp_path / "trace.json")):
        assert to_otlp_json(by_v1) == to_otlp_json(by_v3)


def test_real_jaeger_under_a_base_path(services):
    jaeger = services.jaeger(overrides="extensions::jaeger_query::base_path: /tools/jaeger")
    run = Run()
    send(jaeger, run.spans)
    link = f"{jaeger.query_url}/tools/jaeger/trace/{run.trace_id}?uiFind=a@example.com"
    assert run.is_whole(fetch_trace(link, Source(wait=30), run.is_whole))
    assert run.is_whole(read(run.trace_id, jaeger=f"{jaeger.query_url}/tools/jaeger/search"))
    assert "base path" in refusal(run.trace_id, jaeger=jaeger.query_url)


def test_real_jaeger_failures_each_have_their_own_message(jaeger):
    assert "may have expired" in refusal(jaeger=jaeger.query_url)
    assert "shortened id" in refusal("4bf92f3", jaeger=jaeger.query_url)
    assert "not the OTLP port" in refusal(jaeger=jaeger.otlp_http)
    assert "query port" in refusal(jaeger=jaeger.otlp_grpc)
    assert "rather than https" in refusal(jaeger=jaeger.query_url.replace("http", "https"))
    assert "Check that it is running" in refusal(jaeger=f"http://me:{SECRET}@{free_address()}")


@pytest.mark.parametrize(
    "pasted",
    [
        TRACE_ID.upper(),
        TRACE_ID.lstrip("0"),
        f"0x{TRACE_ID}",
        f' "{TRACE_ID}"\r\n',
        f"00-{TRACE_ID}-00f067aa0ba902b7-01",
        f"traceparent: 00-{TRACE_ID}-00f067aa0ba902b7-01",
        f"URL/trace/{TRACE_ID}",
        f"<URL/base/trace/{TRACE_ID.lstrip('0')}/?uiFind=a1#x>",
    ],
)
def test_ways_to_name_a_trace(serve, pasted):
    server = serve(has_the_trace)
    assert read(pasted.replace("URL", server.url), jaeger=server.url) == SPANS


def test_what_names_no_trace_is_explained():
    assert "--jaeger" in refusal() and "--file" in refusal()
    assert "No trace given" in refusal(None)
    assert "all zeros" in refusal("0" * 32)
    assert "not an existing file" in refusal(TRACE_ID + "0")
    assert "not an existing file" in refusal("tapes/trace/abc")
    assert "one trace" in refusal(f"http://me:{SECRET}@127.0.0.1/search?service=agent")
    assert "Percent-encode" in refusal(jaeger=f"http://me:{SECRET}/x@127.0.0.1")
    assert "only one" in refusal(jaeger="127.0.0.1", file="tape.json")


def test_it_waits_for_spans_that_are_still_arriving(serve):
    answers = iter([NO_SUCH_TRACE, (200, v3(SPANS[:1])), (200, v3(SPANS))])
    server = serve(lambda path: next(answers) if "v3" in path else NO_SUCH_PATH)
    assert fetch_trace(TRACE_ID, Source(jaeger=server.url), lambda it: len(it) == 2) == SPANS


def test_after_the_wait_it_returns_what_there_is(serve):
    source = Source(jaeger=serve(has_the_trace).url, wait=0.2)
    assert fetch_trace(TRACE_ID, source, lambda _: False) == SPANS


def test_an_old_servers_v3_answer_in_chunks(serve):
    chunks = "\n".join(json.dumps({"result": protobuf_json([span])}) for span in SPANS)
    old = chunks.replace("scopeSpans", "instrumentationLibrarySpans").encode()
    server = serve(lambda _: (200, gzip.compress(old), {"Content-Encoding": "gzip"}))
    assert read(TRACE_ID, jaeger=server.url) == SPANS


def test_v1_is_tried_when_v3_gets_the_ui_page(serve):
    server = serve(lambda path: (200, "<!doctype html>" if "v3" in path else v1(SPANS)))
    assert read(TRACE_ID, jaeger=server.url) == SPANS


def test_credentials_go_to_their_own_origin_only(serve):
    other = serve(has_the_trace)
    own = serve(lambda path: (302, "", {"Location": other.url + path, "Set-Cookie": "s=1"}))
    source = {"jaeger": own.url.replace("//", f"//me:{SECRET}@"), "headers": {"X-Key": SECRET}}
    for pasted in (TRACE_ID, f"{own.url}/trace/{TRACE_ID}", f"{other.url}/trace/{TRACE_ID}"):
        assert read(pasted, **source) == SPANS

    basic = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
    assert [(it["X-Key"], it["Authorization"]) for _, it in own.requests] == [(SECRET, basic)] * 2
    sent = [(it["X-Key"], it["Authorization"], it["Cookie"]) for _, it in other.requests]
    assert sent == [(None, None, None)] * 3
    assert SECRET not in repr(Source(**source))


def test_settings_come_from_the_environment(serve, monkeypatch):
    own, other = serve(has_the_trace), serve(has_the_trace)
    monkeypatch.setenv("OTEL_REPLAY_SOURCE_HEADERS", f"Authorization=Bearer%20{SECRET}==, x-a = b")
    fetch_trace(f"{other.url}/trace/{TRACE_ID}", Source.configured(), bool)
    fetch_trace(TRACE_ID, Source.configured(jaeger=own.url), bool)
    monkeypatch.setenv("OTEL_REPLAY_JAEGER", own.url)
    monkeypatch.setenv("OTEL_REPLAY_WAIT", "0.5")
    fetch_trace(TRACE_ID, Source.configured(jaeger=None, file=None), bool)
    fetch_trace(TRACE_ID, Source.configured(jaeger=other.url), bool)

    sent = [(headers["Authorization"], headers["x-a"]) for _, headers in own.requests]
    assert sent == [(f"Bearer {SECRET}==", "b")] * 2
    assert [headers["Authorization"] for _, headers in other.requests] == [None, None]
    assert Source.configured(file="tapes") == Source(file="tapes", wait=0.5)
    monkeypatch.setenv("OTEL_REPLAY_TEMPO", other.url)
    assert Source.configured().tempo is None
    monkeypatch.delenv("OTEL_REPLAY_JAEGER")
    assert Source.configured().tempo == other.url


@pytest.mark.parametrize(
    ("name", "value"), [("WAIT", "soon"), ("WAIT", "nan"), ("SOURCE_HEADERS", f"X-Key: {SECRET}=")]
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"OTEL_REPLAY_{name}", value)
    with pytest.raises(TapeError, match=f"OTEL_REPLAY_{name} must be") as caught:
        Source.configured(jaeger="http://127.0.0.1")
    assert SECRET not in str(caught.value)


def test_being_turned_away_is_explained(serve):
    locked = serve(lambda _: (401, "no"))
    assert "No credentials were sent" in refusal(jaeger=locked.url)
    assert "did not accept" in refusal(jaeger=locked.url, headers={"X-Key": SECRET})
    assert "line break" in refusal(jaeger=locked.url, headers={"X-Key": f"a\n{SECRET}"})
    login = serve(lambda _: (200, "<html>Sign in</html>"))
    gate = serve(lambda _: (302, "", {"Location": f"{login.url}/login?state={SECRET}"}))
    assert f"redirects to {login.url}," in refusal(jaeger=gate.url)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((503, f"\x1b[2Jbad token {SECRET}"), r"status 503: '\x1b[2Jbad token ***'"),
        ((200, v3(SPANS)[:-30]), "cut off"),
        ((200, '{"result": {"resourceSpans": [1]}}'), "malformed field"),
        ((302, "", {"Location": "/again"}), "in a circle"),
        ((200, "not gzip", {"Content-Encoding": "gzip"}), "Cannot reach"),
    ],
)
def test_a_broken_answer_is_explained(serve, answer, message):
    headers = {"Authorization": f"Bearer {SECRET}"}
    assert message in refusal(jaeger=serve(lambda _: answer).url, headers=headers)


def test_a_private_ca(serve, tmp_path):
    authority = trustme.CA()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    url = serve(has_the_trace, tls).url
    assert read(TRACE_ID, jaeger=url, ca_file=str(tmp_path / "ca.pem")) == SPANS
    assert "OTEL_REPLAY_CA_FILE" in refusal(jaeger=url)
    assert "as the CA file" in refusal(jaeger=url, ca_file=str(tmp_path / "gone.pem"))


def test_tempo_v2_and_v1(serve):
    document = protobuf_json(SPANS)
    new = serve(lambda _: (200, json.dumps({"trace": document, "metrics": {}})))
    batches = json.dumps({"batches": document["resourceSpans"]})
    old = serve(lambda path: NO_SUCH_PATH if "v2" in path else (200, batches))
    assert read(TRACE_ID, tempo=new.url) == read(TRACE_ID, tempo=old.url) == SPANS
    assert new.requests[0][0] == f"/api/v2/traces/{TRACE_ID}?span_pruning=false"


def test_tempo_without_the_trace(serve):
    for answer in [(200, '{"trace":{},"metrics":{}}'), (404, "")]:
        assert "has no trace" in refusal(tempo=serve(lambda _, answer=answer: answer).url)
    assert "usually port 3200" in refusal(tempo=serve(lambda _: NO_SUCH_PATH).url)


def test_tempos_partial_answer_is_refused_unless_the_tape_is_whole(serve):
    partial = {"trace": protobuf_json(SPANS), "status": "PARTIAL", "message": "too large"}
    source = Source(tempo=serve(lambda _: (200, json.dumps(partial))).url, wait=0)
    assert fetch_trace(TRACE_ID, source, lambda _: True) == SPANS
    with pytest.raises(TapeError, match=r"only part.*too large.*max_bytes_per_trace"):
        fetch_trace(TRACE_ID, source, lambda _: False)
