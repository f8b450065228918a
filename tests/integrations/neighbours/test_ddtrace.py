import socket
import sys
from pathlib import Path

import pytest

from tests.integrations.neighbours.beside import SHAPES, Beside

pytestmark = pytest.mark.slow

USE = """
    from ddtrace.trace import tracer

    def use():
        with tracer.trace("outer"), tracer.trace("inner") as span:
            return span.name, tracer.current_span() is span
"""
IN_CODE = f"""
    import ddtrace
    from ddtrace.profiling import Profiler

    ddtrace.patch(futures=True, asyncio=True, requests=True, httplib=True)
    Profiler().start()
{USE}"""
AUTOMATIC = f"\n    import ddtrace.auto\n{USE}"
DDTRACE_RUN = (Path(sys.executable).with_name("ddtrace-run"), sys.executable)
SET_UPS = {
    "in code, first": (IN_CODE, "neighbour first", ()),
    "in code, last": (IN_CODE, "processor first", ()),
    "ddtrace.auto, last": (AUTOMATIC, "processor first", ()),
    "ddtrace-run": (USE, "neighbour first", DDTRACE_RUN),
}
OFF = """
    INSTRUMENTATION_TELEMETRY REMOTE_CONFIGURATION CRASHTRACKING CRASHTRACKING_ERRORS_INTAKE
    FEATURE_FLAGS AGENTLESS RUNTIME_METRICS SYMBOL_DATABASE_UPLOAD CODE_ORIGIN_FOR_SPANS
    TRACE_GIT_METADATA TRACE_STATS_COMPUTATION LLMOBS
"""


@pytest.fixture(scope="module")
def env(server):
    with socket.socket(type=socket.SOCK_DGRAM) as statsd:
        statsd.bind(("127.0.0.1", 0))
        yield {
            **server.env,
            **{f"DD_{name}_ENABLED": "false" for name in OFF.split()},
            "DD_TRACE_AGENT_URL": server.url,
            "DD_DOGSTATSD_URL": f"udp://127.0.0.1:{statsd.getsockname()[1]}",
            "DD_FEATURE_FLAGS_CONFIGURATION_SOURCE_AGENTLESS_BASE_URL": server.url,
            "DD_PROFILING_AGENTLESS": "false",
        }


@pytest.fixture(scope="module")
def unrecorded(tmp_path_factory, env):
    return Beside(tmp_path_factory.mktemp("plain"), IN_CODE, "unrecorded", env)


@pytest.fixture(scope="module", params=SET_UPS)
def recorded(request, tmp_path_factory, server, env, unrecorded):
    neighbour, order, launcher = SET_UPS[request.param]
    env = env | {"DD_PROFILING_ENABLED": str(neighbour is not IN_CODE)}
    server.requests.clear()
    beside = Beside(tmp_path_factory.mktemp("dd"), neighbour, order, env, launcher=launcher)
    beside.paths = " ".join(each.path for each in server.requests)
    return beside


def test_the_application_and_its_reports_are_as_without_us(recorded, unrecorded):
    assert recorded.steady() == unrecorded.steady()
    assert "otel-replay" not in recorded.done.err and "Traceback" not in recorded.done.err
    assert "/traces" in recorded.paths and "/profiling/" in recorded.paths


@pytest.mark.parametrize("shape", SHAPES)
def test_a_replay_reports_nothing(recorded, server, shape):
    server.requests.clear()
    recorded.assert_replays(shape)
    assert [each.path for each in server.requests] == []
