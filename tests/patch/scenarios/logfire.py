"""It runs in the environment for Logfire."""

import logfire
from logfire._internal.exporters.test import TestExporter
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from tests.patch.scenarios.world import act


def use_logfire():
    exported = TestExporter()
    own = logfire.configure(
        local=True,
        send_to_logfire=False,
        console=False,
        service_version="1",
        additional_span_processors=[SimpleSpanProcessor(exported)],
    )
    with own.span("work", password="hunter2"):
        act()
    flushed = own.force_flush()
    return flushed, [span.attributes["password"] for span in exported.exported_spans]
