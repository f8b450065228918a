"""It runs in the environment for Phoenix."""

from opentelemetry.sdk.trace import SpanProcessor
from phoenix.otel import TracerProvider

from tests.patch.scenarios.world import URL, act


def use_phoenix():
    provider = TracerProvider(endpoint=f"{URL}/v1/traces", verbose=False)
    provider.add_span_processor(SpanProcessor())
    with provider.get_tracer("agent").start_as_current_span("work"):
        act()
    return len(provider._active_span_processor._span_processors)
