"""The synthetic run that the doctor sends."""

import os
import random
from collections.abc import Sequence

from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from otel_replay._boundaries.entry import replayable
from otel_replay._boundaries.explicit import flag
from otel_replay._boundaries.tool import tool
from otel_replay._core import spans as names
from otel_replay._record.processor import ReplaySpanProcessor

# A collector's masking rule may match a tape's base64 by chance, but only once in megabytes. So
# that one small run shows such a rule, the probe carries text that looks like keys and card
# numbers. It is in attributes that are named like the payload's, and that no loader reads.
LIKELY_BAIT = f"{names.DATA}9998"
RARE_BAIT = f"{names.DATA}9999"
_BAITS = {
    LIKELY_BAIT: "+".join(["eyJ" + "aB3x" * 12, "AKIA" + "X7" * 8, "123456789", "AIza" + "x" * 35]),
    RARE_BAIT: "+".join(["4" + "1" * 15, "5" * 12 + "4" * 4, "2025550123", "0a" * 16, "0a" * 20]),
}


@tool
def random_bytes(size: int) -> bytes:
    trace.get_current_span().set_attributes(_BAITS)
    return random.randbytes(size)  # These do not compress, so they fill attributes and spans.


@replayable
def probe(size: int) -> list[int]:
    flag("otel-replay doctor")  # So that a pipeline that samples keeps it.
    return [sum(random_bytes(each)) for each in (10, size)]


def record(size: int) -> Sequence[ReadableSpan]:
    finished = InMemorySpanExporter()
    service = os.environ.get("OTEL_SERVICE_NAME") or "otel-replay-doctor"
    provider = TracerProvider(resource=Resource.create({"service.name": service}))
    provider.add_span_processor(SimpleSpanProcessor(finished))
    provider.add_span_processor(ReplaySpanProcessor(tracer_provider=provider, capture=["none"]))
    probe(size)
    provider.shutdown()
    return finished.get_finished_spans()
