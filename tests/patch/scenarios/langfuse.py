"""It runs in the environment for Langfuse."""

from unittest import mock

from langfuse import Langfuse
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.patch.scenarios.world import URL, act

exported = InMemorySpanExporter()
client = Langfuse(
    public_key="public",
    secret_key="secret",
    base_url=URL,
    tracer_provider=TracerProvider(),
    span_exporter=exported,
)


def use_langfuse():
    exported.clear()
    with client.start_as_current_observation(name="work"):
        act()
        client.score_current_trace(name="answered", value=1)
    client.flush()
    with mock.patch.object(client.api.projects, "get", lambda: mock.Mock(data=[act("asked")])):
        act(client.auth_check())
    return [span.name for span in exported.get_finished_spans()]
