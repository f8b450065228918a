"""Logfire's real SDK, and a stand-in for its server."""

import pytest

from tests.stores import stand_ins
from tests.stores.recorded import Checks, Recorded
from tests.support.app import App

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server():
    with stand_ins.Logfire() as server:
        yield server


@pytest.fixture(scope="module")
def recorded(server, tmp_path_factory):
    app = App(tmp_path_factory.mktemp("logfire"))
    app.env |= server.variables
    recorded = Recorded("logfire", server.url, app).record()
    del app.env["LOGFIRE_TOKEN"]  # A laptop has none.
    return recorded


@pytest.fixture
def links():
    return ["/team/shop?q=trace_id%3D%27{}%27&last=1h"]


@pytest.fixture
def otlp():
    return "", f"Authorization={stand_ins.WRITE_TOKEN}"


class TestLogfire(Checks):
    pass


def test_the_applications_own_spans_are_scrubbed_and_printed_as_ever(recorded, server):
    passwords = {span.attributes["password"] for span in server.spans if span.name == "started"}
    assert passwords == {"[Scrubbed due to 'password']"}
    assert "thinking about Hi" in recorded.output
    assert "otel_replay" not in recorded.output


def test_no_payload_is_sent_twice(recorded, server):
    parts = [label for span in server.spans if (label := span.attributes.get("otel_replay.part"))]
    assert len(parts) == len(set(parts)) > 1000


def test_the_sdks_own_client_asks_as_we_do(recorded, server):
    ours = next(each.json for each in server.requests if each.path == "/v2/query")
    done = recorded.python(f"""
        import datetime, os
        from logfire.query_client import LogfireQueryClient

        client = LogfireQueryClient(os.environ["LOGFIRE_READ_TOKEN"], "{server.url}")
        since = datetime.datetime(2020, 1, 1)
        found = client.query_json_rows("SELECT trace_id FROM records", min_timestamp=since, limit=1)
        print(*found["rows"][0])
    """)
    assert done.out == "trace_id\n", done.err
    assert ours.keys() - {"max_timestamp"} <= server.requests[-1].json.keys()


def test_the_usual_line_works_until_logfire_is_configured_again(recorded):
    done = recorded.python("""
        import logfire, otel_replay
        from opentelemetry import trace
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor

        exporter = SimpleSpanProcessor(otel_replay.FileSpanExporter("again.jsonl"))
        logfire.configure(send_to_logfire=False, additional_span_processors=[exporter])
        trace.get_tracer_provider().add_span_processor(otel_replay.ReplaySpanProcessor())
        otel_replay.replayable(lambda: 7)()
        logfire.configure(send_to_logfire=False)
        print(otel_replay.load("again.jsonl").entry)
    """)
    assert "<lambda>" in done.out, done.err
    assert "logfire.configure() has shut down" in done.err
