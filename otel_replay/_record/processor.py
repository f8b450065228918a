"""The span processor that turns recording on."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from otel_replay._core import spans as names
from otel_replay._core.errors import ours
from otel_replay._record import client_spans
from otel_replay._run import FLOW, PROCESS
from otel_replay._run.log import log, warn_once

if TYPE_CHECKING:
    from otel_replay._record.recorder import Recorder
    from otel_replay._run.entry import Entry

# A mark on the span, not on the processor: opentelemetry-instrument may have added another.
_SEEN = "_otel_replay_seen"
_on: list[ReplaySpanProcessor] = []
"""The processors that are turned on. The last one records."""


class ReplaySpanProcessor(SpanProcessor):
    """Records every `@replayable` run onto its trace. Add it beside your exporter's processor.

    Each option left out is read from `OTEL_REPLAY_<OPTION>`; docs/reference/api.md lists them.
    `OTEL_REPLAY_DISABLED=true` turns recording off.
    """

    def __init__(
        self,
        *,
        tracer_provider: trace.TracerProvider | None = None,
        encrypt_to: Iterable[str] = (),
        app_packages: Iterable[str] | None = None,
        capture: Iterable[str] | None = None,
        environment: Iterable[str] | None = None,
        tools: Iterable[str] | None = None,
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
            "environment": environment,
            "tools": tools,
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
        self._let_go: Callable[[], None] = lambda: None
        self._send_what_waits: Callable[[], None] = lambda: None
        self._attribute_length = 0
        earlier, settings = _on.copy(), None
        try:
            self._settings = settings = read_settings(given)
            PROCESS.rules = settings.rules
            self._check_open_run()
            if not is_on("OTEL_REPLAY_DISABLED") and not is_on("OTEL_SDK_DISABLED"):
                self._turn_on(tracer_provider)
        except BadVariable as error:
            log.error("otel-replay records nothing: %s", error)
        finally:
            # An earlier processor takes over when this one ends, unless it would show more.
            for each in earlier:
                if not settings or self not in _on or settings.hides_more_than(each._settings):
                    each.shutdown()
        if self not in _on and "phoenix.otel.otel" in sys.modules:
            from otel_replay._integrations.stores import phoenix

            phoenix.keep_exporter()  # Turning recording off must not turn tracing off.

    def _check_open_run(self) -> None:
        """Under `otel-replay record`, a script's own options come after its tape has begun."""
        run: Any = (flow := FLOW.get()) and flow.run
        if hasattr(run, "refuse") and self._settings.hides_more_than(run.settings):
            run.refuse(
                "the code asks for encryption or redaction after the run has begun without it. "
                "Set the same with OTEL_REPLAY_ENCRYPT_TO and OTEL_REPLAY_REDACT_* variables."
            )

    def _turn_on(self, tracer_provider: trace.TracerProvider | None) -> None:
        try:
            from otel_replay import _integrations

            # Now and not in the first run: a child forked during an import waits for it for ever.
            from otel_replay._boundaries import driver, named_tools  # noqa: F401
            from otel_replay._integrations import stores
            from otel_replay._integrations.neighbours import httpx_spans, otel_sdk, outbox
            from otel_replay._patch import displacement
            from otel_replay._record.recorder import Recorder
            from otel_replay._run.loaded import loaded

            loaded()  # Likewise: the first run would wait for it, in each forked worker anew.
            self._recorder, self._displaced = Recorder, displacement.check
            self._stores, self._send_what_waits = stores, outbox.OUTBOX.flush_for_good
            self._tracer = otel_sdk.OwnTracer(tracer_provider, "otel_replay")
            needs = set(self._settings.captures)
            if self._settings.instrument_httpx:
                httpx_spans.prepare(tracer_provider)
                needs.add(httpx_spans.NEED)
            self._let_go = _integrations.install(needs, self._settings.tools)
            self._find_tools = named_tools.look_again
        except ours(Exception) as error:
            log.error("otel-replay records nothing, since it could not start: %r", error)
            return
        _on.append(self)
        PROCESS.begin = self._begin

    def _begin(
        self, entry: Entry, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Recorder | None:
        try:
            tracer = self._stores.labelling(self._tracer.real(), entry.qualname)
            span = self._start_span(tracer, entry)
            if span is None:
                return None
            displaced = self._displaced()
            self._find_tools(warns=True)
            recorder = self._recorder(span, entry, tracer, self._settings, self._attribute_length)
        except ours(Exception) as error:
            warn_once("begin", f"could not start to record {entry.name}: {type(error).__name__}.")
            return None
        try:
            recorder.begin(args, kwargs)
            for note in displaced:
                recorder.note(note)
        except BaseException as error:  # A signal handler's.
            recorder.finish(None, error)
            raise
        return recorder

    def _start_span(self, tracer: trace.Tracer, entry: Entry) -> trace.Span | None:
        span = tracer.start_span(
            f"invoke_agent {entry.qualname}",
            attributes={
                "gen_ai.operation.name": "invoke_agent",
                "gen_ai.agent.name": entry.qualname,
                names.ENTRY: entry.name,
            },
        )
        sampled = span.get_span_context().trace_flags.sampled
        reached = getattr(span, _SEEN, False)
        wanted = sampled or not span.get_span_context().is_valid
        warned = wanted and self._stores.warn_of_trouble(self._tracer.real(), span)
        if sampled and reached and isinstance(span, ReadableSpan):
            # Some stores search further back than they look up an id.
            span.set_attribute(names.TRACE, f"{span.get_span_context().trace_id:032x}")
            self._attribute_length = self._attribute_length or self._longest_attribute(span)
            return span
        if wanted and not (reached or warned):
            warn_once(
                "provider",
                "records nothing: a run's spans do not reach ReplaySpanProcessor. Add it to the "
                "global tracer provider, or pass yours: "
                "ReplaySpanProcessor(tracer_provider=provider).",
            )
        span.end()
        return None

    def _longest_attribute(self, span: Any) -> int:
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
        client_spans.see(run, span)
        if _on:
            _on[-1]._stores.see(run, span)
        if flow.on_span is not None:
            flow.on_span(span)
        elif getattr(run, "serves_request", False):
            run.see_span(span)

    def on_end(self, span: ReadableSpan) -> None:
        if (flow := FLOW.get()) and (conversation := getattr(flow.run, "conversation", None)):
            conversation.see_span(span)

    def shutdown(self) -> None:
        """A run that is still open keeps the patches until it ends."""
        _on[:] = [each for each in _on if each is not self]
        if PROCESS.begin == self._begin:
            PROCESS.begin = _on[-1]._begin if _on else None
            PROCESS.rules = _on[-1]._settings.rules if _on else PROCESS.rules
        self._send_what_waits()  # The hook that would see to it is about to go.
        self._let_go()

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return True
