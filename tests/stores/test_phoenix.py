"""A real Phoenix, and its SDK."""

import pytest

from tests.stores.recorded import Checks, Recorded
from tests.stores.servers import phoenix_server
from tests.support.app import App

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("phoenix"))
    with phoenix_server(tmp_path_factory.mktemp("server")) as (url, grpc_port):
        app.env |= {"PHOENIX_COLLECTOR_ENDPOINT": url, "PHOENIX_GRPC_PORT": grpc_port}
        yield Recorded("phoenix", url, app).record()


@pytest.fixture
def links():
    # Phoenix names a project by the base64 of "Project:2".
    project = "/projects/UHJvamVjdDoy"
    return ["/redirects/traces/{}", project + "/traces/{}?selected", project + "/spans/{}"]


@pytest.fixture
def otlp():
    return "", ""


class TestPhoenix(Checks):
    pass


def test_a_project(recorded):
    assert recorded.find("--service", "shop", "--status", "error") == [recorded.failed]
    show = "show", recorded.small, "--source"
    assert recorded.cli(*show, f"{recorded.source}/projects/shop").exit_code == 0
    assert "has no project 'shpo'" in recorded.cli(*show, f"{recorded.source}/projects/shpo").stderr


@pytest.mark.parametrize("disabled", ["false", "true"])
def test_only_our_processor_leaves_the_exporter(recorded, disabled):
    source = """
        from opentelemetry.sdk.trace import SpanProcessor
        from phoenix.otel import register
        from otel_replay import ReplaySpanProcessor

        provider = register(verbose=False, set_global_tracer_provider=False)
        provider.add_span_processor(ReplaySpanProcessor())
        print(*(type(each).__name__ for each in provider._active_span_processor._span_processors))
        provider.add_span_processor(SpanProcessor())
        print(*(type(each).__name__ for each in provider._active_span_processor._span_processors))
    """
    assert recorded.python(source, OTEL_REPLAY_DISABLED=disabled).out.splitlines() == [
        "SimpleSpanProcessor ReplaySpanProcessor",
        "ReplaySpanProcessor SpanProcessor",
    ]
