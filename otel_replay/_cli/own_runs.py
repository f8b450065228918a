"""For `record`, `demo` and `doctor`, which record runs in their own process."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click
from opentelemetry.sdk.trace import ReadableSpan

from otel_replay._core.spans import Span
from otel_replay._record.file_exporter import FileSpanExporter
from otel_replay._record.settings import BadVariable, Settings, read_settings
from otel_replay._sources import iter_traces


def settings_from_environment() -> Settings:
    """A variable that a processor would only warn of is wrong usage here."""
    try:
        return read_settings({})
    except BadVariable as error:
        raise click.UsageError(str(error)) from None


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
