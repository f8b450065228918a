"""The span processor that turns recording on."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import Span, SpanProcessor

from otel_replay._core import spans as names
from otel_replay._run import FLOW, PROCESS
from otel_replay._run.log import log, warn_once

if TYPE_CHECKING:
    from otel_replay._record.recorder import Recorder
    from otel_replay._run.entry import Entry

# A mark on the span, not on the processor: opentelemetry-instrument may have added another.
_SEEN = "_otel_replay_seen"


class ReplaySpanProcessor(SpanProcessor):
    """Records every `@replayable` run onto its trace. Add it beside your exporter's processor.

    Each option left out is read from `OTEL_REPLAY_<OPTION>`; docs/recording.md lists them.
    `OTEL_REPLAY_DISABLED=true` turns recording off.
    """

    def __init__(
        self,
        *,
        tracer_provider: trace.TracerProvider | None = None,
        encrypt_to: Iterable[str] = (),
        app_packages: Iterable[str] | None = None,
        capture: Iterable[str] | None = None,
        instrument_httpx: bool | None = None,
        attribute_length: int | None = None,
        attributes_per_span: int | None = None,
        max_bytes: int | None = None,
        redact_fields: Iterable[str] | None = None,
        redact_patterns: Iterable[str | re.Pattern[str]] | None = None,
        redact: Callable[[str], str] | None = None,
    ) -> None:
        from otel_replay._record.settings import BadVariable, is_on, read_settings

        options = {
            "app_packages": app_packages,
            "capture": capture,
            "instrument_httpx": instrument_httpx,
            "attribute_length": attribute_length,
            "attributes_per_span": attributes_per_span,
            "max_bytes": max_bytes,
            "redact_fields": redact_fields,
            "redact_patterns": redact_patterns,
            "redact": redact,
        }
        given: dict[str, Any] = {
            name: value for name, value in options.items() if value is not None
        }
        if encrypt_to != () and encrypt_to != []:
            given["encrypt_to"] = encrypt_to
        self._tracer = trace.get_tracer("otel_replay", tracer_provider=tracer_provider)
        self._let_go: Callable[[], None] = lambda: None
        self._attribute_length = 0
        # The last processor counts. If its settings are bad, an earlier one must not stand in.
        if isinstance(earlier := getattr(PROCESS.begin, "__self__", None), ReplaySpanProcessor):
            earlier.shutdown()
        try:
            self._settings = read_settings(given)
        except BadVariable as error:
            log.error("otel-replay records nothing: %s", error)
            return
        PROCESS.rules = self._settings.rules
        self._check_open_run()
        if not is_on("OTEL_REPLAY_DISABLED") and not is_on("OTEL_SDK_DISABLED"):
            self._turn_on(tracer_provider)

    def _check_open_run(self) -> None:
        """Under `otel-replay record`, a script's own options come after its tape has begun."""
        run: Any = (flow := FLOW.get()) and flow.run
        if hasattr(run, "refuse") and self._settings.hides_more_than(run.settings):
            run.refuse(
                "the code asks for encryption or redaction after the run has begun without it. "
                "Set the same with OTEL_REPLAY_ENCRYPT_TO and OTEL_REPLAY_REDACT_* variables."
            )

    def _turn_on(self, tracer_provider: trace.TracerProvider | None) -> None:
        from otel_replay import _integrations
        from otel_replay._record.client_spans import instrument_httpx
        from otel_replay._record.recorder import Recorder

        self._recorder = Recorder
        self._let_go = _integrations.install(self._settings.captures)
        if self._settings.instrument_httpx:
            instrument_httpx(tracer_provider)
        PROCESS.begin = self._begin

    def _begin(
        self, entry: Entry, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Recorder | None:
        try:
            span = self._start_span(entry)
            if span is None:
                return None
            recorder = self._recorder(
                span, entry, self._tracer, self._settings, self._attribute_length
            )
        except Exception as error:
            warn_once("begin", f"could not start to record {entry.name}: {type(error).__name__}.")
            return None
        recorder.begin(args, kwargs)
        return recorder

    def _start_span(self, entry: Entry) -> Span | None:
        span = self._tracer.start_span(
            f"invoke_agent {entry.qualname}",
            attributes={
                "gen_ai.operation.name": "invoke_agent",
                "gen_ai.agent.name": entry.qualname,
                names.ENTRY: entry.name,
            },
        )
        sampled = span.get_span_context().trace_flags.sampled
        reached = getattr(span, _SEEN, False)
        if sampled and reached and isinstance(span, Span):
            self._attribute_length = self._attribute_length or self._longest_attribute(span)
            return span
        if not reached and (sampled or not span.get_span_context().is_valid):
            warn_once(
                "provider",
                "records nothing: a run's spans do not reach ReplaySpanProcessor. Add it to the "
                "global tracer provider, or pass yours: "
                "ReplaySpanProcessor(tracer_provider=provider).",
            )
        span.end()
        return None

    def _longest_attribute(self, span: Span) -> int:
        # The SDK cuts long values in silence and has no public way to tell its limit.
        key = f"{names.DATA}0"
        span.set_attribute(key, "A" * self._settings.attribute_length)
        kept = len(str((span.attributes or {}).get(key, "")))
        span.set_attribute(key, "")
        return kept

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if getattr(span, _SEEN, False):
            return
        setattr(span, _SEEN, True)
        if (flow := FLOW.get()) is None:
            return
        run: Any = flow.run
        if flow.on_span is not None:
            flow.on_span(span)
        elif getattr(run, "serves_request", False):
            run.see_span(span)

    def shutdown(self) -> None:
        if PROCESS.begin == self._begin:
            PROCESS.begin = None
        self._let_go()

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return True
