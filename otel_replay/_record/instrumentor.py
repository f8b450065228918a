"""The entry point through which `opentelemetry-instrument` turns recording on."""

from collections.abc import Collection
from typing import Any

from opentelemetry import trace
from opentelemetry.instrumentation.instrumentor import BaseInstrumentor

from otel_replay._record.processor import ReplaySpanProcessor
from otel_replay._run.log import warn_once


class ReplayInstrumentor(BaseInstrumentor):
    """Adds a processor set up by OTEL_REPLAY_* variables. One that the application adds wins."""

    _processor: ReplaySpanProcessor | None = None

    def instrumentation_dependencies(self) -> Collection[str]:
        return ()

    def _instrument(self, **options: Any) -> None:
        provider = options.get("tracer_provider") or trace.get_tracer_provider()
        if hasattr(provider, "add_span_processor"):
            self._processor = ReplaySpanProcessor(tracer_provider=provider)
            provider.add_span_processor(self._processor)
        else:
            warn_once(
                "no provider",
                "was not turned on: opentelemetry-instrument set up no tracer provider. Install "
                "opentelemetry-distro, or add ReplaySpanProcessor to your own provider.",
            )

    def _uninstrument(self, **options: Any) -> None:
        if self._processor is not None:
            self._processor.shutdown()
