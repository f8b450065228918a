"""Writes one call down: its input, each thing that it hands over, and the span that shows it.

This is all that a statement or a file needs. HTTP requests and tools add to it in subclasses.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from opentelemetry import trace
from opentelemetry.trace import SpanKind

from otel_replay._core import http
from otel_replay._core.calls import Bulk, Call, End, Label, Later
from otel_replay._core.errors import ours
from otel_replay._core.matching import digest
from otel_replay._record import client_spans, labels
from otel_replay._record.allowance import weigh, weigh_data
from otel_replay._record.tape_writer import OverBudget
from otel_replay._run import Flow

if TYPE_CHECKING:
    from otel_replay._record.recorder import Recorder
    from otel_replay._wire.redact import Joiner

_A_QUEUE = 2
_CALL_SIZE = 50
_LEFT_OUT = object()


class CallWriter:
    """Every method runs under `Recorder.safely`."""

    number = -1
    """It stays -1 if the call is left out of the tape."""
    _request: http.Request | None = None
    _items: Joiner | None = None
    _began: float | None = None
    """For a frequent call that may yet get a span: the run's milliseconds."""

    def __init__(self, run: Recorder, flow: Flow, call: Call) -> None:
        self._run, self._call, within = run, call, flow.within
        self._given, self._taken = ("in", "out") if within is None else ("sub", "sub-out")
        self._tool = within if call.expendable else None
        """The call inside which an expendable one is made."""
        self.is_frequent = call.label is not None and call.label.frequent
        self._outer = run.span if within is None else run.crossings.get(within, run).span
        self._span: trace.Span | None = None
        if self._tool is None or self._has_room(weigh(call.input)):
            self._begin(flow)
            run.crossings[self.number] = self
            run.tape.spill(self._span or self._outer)

    @property
    def span(self) -> trace.Span:
        """Without one of its own, what starts inside the call goes under the outer span."""
        return self._span or trace.NonRecordingSpan(self._outer.get_span_context())

    def _begin(self, flow: Flow) -> None:
        inputs = self._run.inputs
        body = inputs.body(None, self._call.input, self._given)
        self._write_call(flow, inputs.name(self._call, None, body, self._given), body)

    def _write_call(self, flow: Flow, name: str, body: bytes | None, request: Any = None) -> None:
        """Its input is redacted first, which may show a value just drawn to be a secret."""
        run, call = self._run, self._call
        journal, now = run.journal(), run.elapsed_ms()
        self.number, run.calls = run.calls, run.calls + 1
        journal.add("call", call.kind, name, [flow.id, flow.within], call.call_id, request, now)
        if body is not None:
            self._write_body(body, True)
            run.conversation.see_call(call, body)
        if call.if_missing is not None:
            journal.add("optional", self.number)
        if call.look:
            journal.add("look", self.number, call.look)
        elif self.is_frequent:
            self._began = now
        elif not call.expendable or self._takes_span():
            self._start_span(*self._labels(name))

    def _write_body(self, body: bytes, whole: bool) -> None:
        tape = self._run.tape
        recipe, fresh = tape.journal.bodies.split(body)
        if len(fresh) > 100 and not tape.has_room_for_input(len(fresh)):
            tape.journal.add("digest", self.number, digest(self._request, body), len(body))
            return
        tape.journal.add("body", self.number, recipe, whole)
        tape.journal.blob(fresh)
        tape.journal.bodies.keep(self.number, body, recipe)

    def _labels(self, name: str) -> tuple[str, SpanKind, Mapping[str, Any]]:
        call = self._call
        if call.label is not None:
            return call.label.operation, SpanKind.INTERNAL, {}  # The rest waits for its end.
        # An intercept's key may be a query's text, which is content and no label.
        hidden = self._run.settings.recipients and call.kind != "tool"
        span_name, attributes = labels.for_call(call.kind, "" if hidden else name, call.call_id)
        return span_name, SpanKind.INTERNAL, attributes

    def _start_span(
        self, name: str, kind: SpanKind, attributes: Mapping[str, Any], at: int | None = None
    ) -> None:
        run = self._run
        # A new thread has no trace context, and the application may start a trace of its own.
        in_trace = trace.get_current_span().get_span_context().trace_id == run.trace_id
        parent = None if in_trace else trace.set_span_in_context(self._outer)
        self._span = run.tracer.start_span(name, parent, kind, attributes=attributes, start_time=at)

    def _takes_span(self) -> bool:
        return self._run.tape.allowance.take_span(
            self._tool is not None or self._call.kind == "file"
        )

    def _start_late_span(self, label: Label, failed: bool, now: float) -> None:
        """Only the end of a frequent call shows whether its span would tell anything new."""
        run, began, self._began = self._run, self._began, None
        if began is None or client_spans.has_others(run, label):
            return
        if (failed or run.tape.allowance.is_worth_a_span(label, now - began)) and (
            not self._call.expendable or self._takes_span()
        ):
            start = time.time_ns() - round((now - began) * 1e6)
            self._start_span(*client_spans.shown(run, label, run.label_text), start)

    def _has_room(self, size: int) -> bool:
        if self._run.tape.has_room_inside(_CALL_SIZE + size):
            return True
        self._leave_out()
        return False

    def _leave_out(self) -> None:
        thinned = self._run.tape.allowance.thinned
        if self._tool is not None and self._tool not in thinned:
            thinned.add(self._tool)
            self._run.journal().add("thinned", self._tool)

    def _afforded(self, value: Any, size: int) -> Any:
        """An expendable call's result. It is weighed first, since storing it takes far longer."""
        if self._tool is None:
            if not self._run.tape.has_room_for_result(size):
                raise OverBudget
        elif not self._has_room(size):
            return _LEFT_OUT
        try:
            return value.make() if type(value) is Bulk else value
        except ours(Exception):
            if self._tool is None:
                raise
            self._leave_out()
            return _LEFT_OUT

    def step(self, value: Any, error: BaseException | None, extra: dict[str, Any]) -> None:
        run, call = self._run, self._call
        if self.number not in run.crossings:
            return
        call.input = None  # It may be large, and the call may last.
        if error is not None and call.label:
            self._start_late_span(call.label, True, run.elapsed_ms())
        size = weigh(value) if type(value) is Bulk else 0
        if call.expendable and (value := self._afforded(value, size or weigh(value))) is _LEFT_OUT:
            return
        kind, data = self._stored(value, error, "cancelling" in extra)
        if "sent" in extra:
            extra["sent"] = run.inputs.value(extra["sent"], self._given)[0]
        self._add_side_effects(extra)
        if self._items and kind == "value":
            self._write_steps(kind, self._items.add(value, data, extra))
            return
        if self._items:
            self._write_steps("value", self._items.finish())
        self._write_steps(kind, [(data, extra)], size)
        if kind == "later" and data != "coroutine":
            self._items = run.inputs.joiner(self._taken)

    def _add_side_effects(self, extra: dict[str, Any]) -> None:
        """What the step did to objects that its caller goes on using."""

    def _stored(self, value: Any, error: BaseException | None, cancelling: bool) -> tuple[str, Any]:
        run, call = self._run, self._call
        if cancelling and isinstance(error, asyncio.CancelledError):
            self.span.set_attribute("error.type", "CancelledError")
            return "cancelled", None
        if error is not None:
            data = run.store(error, self._taken, f"The exception of {call.name or 'a request'}")
            run.mark_error(self.span, error)
            return "error", data
        if type(value) is Later:
            return "later", value.shape
        kind, value = ("end", value.value) if type(value) is End else ("value", value)
        if value is None:
            return kind, None
        if not call.expendable:  # Those have been weighed.
            run.tape.check_forecast(value, run.inputs.codec)
        value = run.inputs.redactor.answer(call.name, value, self._taken)
        if call.called is not None:
            value = run.inputs.redactor.under(call.called, value, self._taken)
        return kind, run.store(value, self._taken, f"The result of {call.name}")

    def _write_steps(self, kind: str, steps: list[tuple[Any, Any]], size: int = 0) -> None:
        """`size` is that of each, if it is known."""
        run = self._run
        for data, extra in steps:
            more = [extra] if extra else []
            run.journal().add(kind, self.number, data, *more, size=size or weigh_data(data))
            run.tape.spill(self._span or self._outer)

    def end(self, closed: bool = True) -> None:
        run = self._run
        if self.number not in run.crossings:
            return
        self._write_rest()
        journal, now = run.journal(), run.elapsed_ms()
        if closed:
            journal.add("close", self.number, now)
        if (label := self._call.label) and label.frequent:
            self._start_late_span(label, False, now)
            sends = run.tape.allowance.is_overdue(run.tape.written, now)
        elif (sends := self._span is not None and self._span.is_recording()) and label:
            client_spans.describe(run, self._span, label, run.label_text)
        # Packing a frame lets other threads in. Where they queue already, the next call sends it.
        # Tokens are counted only on spans with a part, so a model call always sends.
        if sends and self._tool is None and (run.queued < _A_QUEUE or self._call.kind == "model"):
            run.tape.flush(self.span)
        del run.crossings[self.number]
        if self._span is not None:
            self._span.end()
        self._span, self._outer = None, trace.INVALID_SPAN  # A response may be kept for long.

    def _write_rest(self) -> None:
        if self._items:
            self._write_steps("value", self._items.finish())
