"""Langfuse's real SDK, and a stand-in for its server."""

from urllib.parse import quote

import pytest

import otel_replay
from otel_replay._sources.address import basic_login
from tests.stores import stand_ins
from tests.stores.recorded import Checks, Recorded
from tests.support.app import App

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server():
    with stand_ins.Langfuse() as server:
        yield server


@pytest.fixture(scope="module")
def recorded(server, tmp_path_factory):
    app = App(tmp_path_factory.mktemp("langfuse"))
    app.env |= server.variables
    return Recorded("langfuse", server.url, app).record()


@pytest.fixture
def links():
    return ["/project/p1/traces/{}?observation=12", "/project/p1/traces?peek={}&timestamp=1"]


@pytest.fixture
def otlp():
    login = basic_login(stand_ins.PUBLIC_KEY, stand_ins.SECRET_KEY)
    return "/api/public/otel", f"Authorization={quote(login)}"


class TestLangfuse(Checks):
    pass


def test_version_3(recorded, server, monkeypatch):
    with stand_ins.Langfuse(version=3) as older:
        older.spans = server.spans
        for name, value in older.variables.items():
            monkeypatch.setenv(name, value)
        tape = otel_replay.load(recorded.large, source=f"langfuse={older.url}")
        found = Recorded("langfuse", older.url, recorded.app).cli(
            "find", "--source", f"langfuse={older.url}", "--status", "error", **older.variables
        )
    assert not tape.cut
    assert found.stdout.startswith(recorded.failed)


def test_the_sdks_own_client_reads_the_stand_in(recorded):
    done = recorded.python(f"""
        from langfuse import get_client
        found = get_client().api.observations.get_many(
            trace_id="{recorded.small}", fields="core,basic,metadata", limit=2
        )
        print(len(found.data), found.meta.cursor, found.data[0].trace_id)
    """)
    assert done.out.split() == ["2", "2", recorded.small], done.err


def test_a_filter_that_drops_the_tape_is_named(recorded):
    done = recorded.python("""
        from langfuse import Langfuse
        from opentelemetry import trace
        from otel_replay import ReplaySpanProcessor, replayable

        Langfuse(should_export_span=lambda span: span.instrumentation_scope.name == "langfuse-sdk")
        trace.get_tracer_provider().add_span_processor(ReplaySpanProcessor())
        print(replayable(lambda: 7)())
    """)
    assert (done.out, done.err.count("Have should_export_span return True")) == ("7\n", 1)
