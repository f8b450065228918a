"""For `demo` and `doctor`, which record runs of their own and read them back."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from opentelemetry.sdk.trace import ReadableSpan

from otel_replay._core.spans import Span
from otel_replay._record.file_exporter import FileSpanExporter
from otel_replay._sources import iter_traces


def forget_settings(kept: tuple[str, ...]) -> None:
    """The application's OTEL_* variables could turn our own recording off, or encrypt it."""
    for name in list(os.environ):
        if name.startswith("OTEL_") and not name.startswith(("OTEL_EXPORTER_OTLP_", *kept)):
            del os.environ[name]


def as_loaded(spans: Sequence[ReadableSpan]) -> list[Span]:
    """The SDK's spans, as the loader gets them from a pipeline that changes nothing."""
    with tempfile.TemporaryDirectory() as folder:
        FileSpanExporter(file := Path(folder, "spans.jsonl")).export(spans)
        return [span for trace in iter_traces(file) for span in trace]
