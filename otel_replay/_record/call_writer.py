"""Writes one call down: its input, each thing that it hands over, and the span that shows it."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from opentelemetry import context as otel_context
from opentelemetry import trace
from opentelemetry.trace import SpanKind, StatusCode

from otel_replay._boundaries.lent import Loan
from otel_replay._boundaries.shapes import innermost
from otel_replay._boundaries.source_marks import mark_of
from otel_replay._core import http
from otel_replay._core.calls import Bulk, Call, End, Label, Later, Upload
from otel_replay._core.errors import ours
from otel_replay._core.matching import digest
from otel_replay._integrations import stores
from otel_replay._record import client_spans, labels
from otel_replay._record.allowance import weigh, weigh_data
from otel_replay._record.tape_writer import OverBudget
from otel_replay._run import Flow

if TYPE_CHECKING:
    from otel_replay._record.recorder import Recorder
    from otel_replay._wire.redact import Joiner, StreamRedactor

_A_QUEUE = 2
_CALL_SIZE = 50
_LEFT_OUT = object()


class CallWriter:
    """Every method runs under `Recorder.safely`."""

    def __init__(self, run: Recorder, flow: Flow, call: Call) -> None:
        self._run, self._call = run, call
        self.chunks: list[bytes] = []
        """The body's latest chunks. Its reader appends to this without a lock."""
        self._stream: StreamRedactor | None = None
        self._items: Joiner | None = None
        self._fed = self._written = 0
        self._pauses: list[tuple[int, dict[str, Any]]] = []
        """After how many chunks a read was cancelled, and that step's extras."""
        self._usage: labels.Usage | None = None
        self._given, self._taken = ("in", "out") if flow.within is None else ("sub", "sub-out")
        self._tool = flow.within if call.expendable else None
        """The call inside which an expendable one is made."""
        self.number = -1
        self._loan: Loan | None = None
        self._began: int | None = None
        """For a frequent call that may yet get a span: the time."""
        self.is_frequent = call.label is not None and call.label.frequent
        self._outer = run.crossings.get(-1 if flow.within is None else flow.within, run).span
        self.span: trace.Span = trace.NonRecordingSpan(self._outer.get_span_context())
        if not self._has_room(call.input):
            return
        inputs = run.inputs
        self._request = call.request and inputs.request(call.request, self._given)
        body = None
        if not isinstance(call.input, Upload):
            body = inputs.body(call.request, call.input, self._given)
        self._before = inputs.snapshot(call.watch)
        name = inputs.name(call, self._request, body or b"", self._given)
        is_outer_tool = call.function is not None and flow.within is None
        parts = run.implicit.parts(call) if is_outer_tool else {}
        self._implicit = run.implicit.snapshot(parts) if parts else {}
        prints = parts and run.implicit.prints(parts, run.implicit.redacted(self._implicit))
        # Only now, since the input may have shown a value that was just drawn to be a secret.
        journal = run.journal()
        self.number, run.calls = run.calls, run.calls + 1
        flat = self._request and [*self._request[:2], _flat(self._request.headers)]
        who = [flow.id, flow.within]
        journal.add("call", call.kind, name, who, call.call_id, flat, run.elapsed_ms())
        if body is not None:
            self._write_body(body, True)
            run.conversation.see_call(call, body)
        if call.if_missing is not None:
            journal.add("optional", self.number)
        if call.look:
            journal.add("look", self.number, call.look)
        if prints:
            journal.add("implicit", self.number, prints, size=40 * len(prints))
        if is_outer_tool:
            self._write_source(name)
        if self.is_frequent:
            self._began = time.time_ns()
        elif not call.look and self._takes_span():
            span_name, attributes = self._labels(name)
            kind = SpanKind.CLIENT if "server.address" in attributes else SpanKind.INTERNAL
            self.span = run.tracer.start_span(
                span_name, self._parent(), kind, attributes=attributes
            )
        if not (call.request or call.expendable or call.opaque):
            self._loan = Loan(flow, self.number, inputs.codec)
        run.crossings[self.number] = self
        run.tape.spill(self.span)

    def _takes_span(self) -> bool:
        is_minor = self._tool is not None or self._call.kind == "file"
        return not self._call.expendable or self._run.tape.allowance.take_span(is_minor)

    def _start_late_span(self, label: Label, failed: bool) -> None:
        """Only the end of a frequent call shows whether its span would tell anything new."""
        run, began, self._began = self._run, self._began, None
        if began is None or client_spans.has_others(run, label):
            return
        took_ms = (time.time_ns() - began) / 1e6
        if (failed or run.tape.allowance.is_worth_a_span(label, took_ms)) and self._takes_span():
            name, kind, attributes = client_spans.shown(run, label, run.label_text)
            self.span = run.tracer.start_span(
                name, self._parent(), kind, attributes=attributes, start_time=began
            )

    def _has_room(self, value: Any) -> bool:
        if self._tool is None or self._run.tape.has_room_inside(_CALL_SIZE + weigh(value)):
            return True
        self._leave_out()
        return False

    def _leave_out(self) -> None:
        thinned = self._run.tape.allowance.thinned
        if self._tool is not None and self._tool not in thinned:
            thinned.add(self._tool)
            self._run.journal().add("thinned", self._tool)

    def _afforded(self, value: Any) -> Any:
        """An expendable call's result. It is weighed first, since storing it takes far longer."""
        if self._tool is None and not self._run.tape.has_room_for_result(weigh(value)):
            raise OverBudget
        if not self._has_room(value):
            return _LEFT_OUT
        try:
            return value.make() if type(value) is Bulk else value
        except ours(Exception):
            if self._tool is None:
                raise
            self._leave_out()
            return _LEFT_OUT

    def _write_source(self, name: str) -> None:
        run, function = self._run, innermost(self._call.function)[0]
        if function and (key := (name, id(function.__code__))) not in run.marked:
            run.marked.add(key)
            if mark := mark_of(function, run.owner):
                run.journal().add("source", name, mark)

    def _write_touched(self) -> None:
        """Replay skips the body, so from here on it has other values in these places."""
        implicit, before = self._run.implicit, self._implicit
        after = implicit.snapshot(implicit.parts(self._call))
        if touched := [
            path for path in before | after if before.get(path, ...) != after.get(path, ...)
        ]:
            self._run.journal().add("touched", self.number, touched)

    def _labels(self, name: str) -> tuple[str, Mapping[str, Any]]:
        call, request = self._call, self._request
        if request is not None:
            model = "" if name.startswith(f"{request.method} /") else name
            return labels.for_request(call.kind, request.method, request.url, model)
        if call.label is not None:
            return call.label.operation, {}  # The rest waits for the call's end.
        # An intercept's key may be a query's text, which is content and no label.
        hidden = self._run.settings.recipients and call.kind != "tool"
        return labels.for_call(call.kind, "" if hidden else name, call.call_id)

    def _parent(self) -> otel_context.Context | None:
        run = self._run
        trace_id = trace.get_current_span().get_span_context().trace_id
        if trace_id == run.span.get_span_context().trace_id:
            return None
        # A new thread has no trace context, and the application may start a trace of its own.
        return trace.set_span_in_context(self._outer)

    def scrub(self, span: Any) -> None:
        """Sees each span that an HTTP instrumentation starts under this one."""
        run = self._run
        if span.kind is SpanKind.CLIENT and self._call.kind == "http":
            client_spans.set_kind(self.span, SpanKind.INTERNAL)  # One call has one client span.
        url = self._request.url if self._request else ""
        if run.settings.recipients:
            url = "/".join(url.partition("?")[0].split("/")[:3])
        client_spans.scrub(span, url, lambda text: run.safely(run.label_text, text) or "")

    def _write_body(self, body: bytes, whole: bool) -> None:
        tape = self._run.tape
        recipe, fresh = tape.journal.bodies.split(body)
        if len(fresh) > 100 and not tape.has_room_for_input(len(fresh)):
            tape.journal.add("digest", self.number, digest(self._request, body), len(body))
            return
        tape.journal.add("body", self.number, recipe, whole)
        tape.journal.blob(fresh)
        tape.journal.bodies.keep(self.number, body, recipe)

    def _write_what_waits(self) -> None:
        upload, self._call.input = self._call.input, None
        if isinstance(upload, Upload):
            body = self._run.inputs.body(self._call.request, b"".join(upload.chunks), self._given)
            self._write_body(body, upload.whole)
        if self._stream is not None:
            self._write_chunks(self._feed() + self._stream.finish())
            self._stream = None

    def step(self, value: Any, error: BaseException | None, extra: dict[str, Any]) -> None:
        run = self._run
        if self.number not in run.crossings:
            return
        if self._stream and "cancelling" in extra and isinstance(error, asyncio.CancelledError):
            # The reader may try again, and a secret may span the pause, so the stream stays open.
            self._pauses.append((self._fed + len(self.chunks), extra))
            return
        self._write_what_waits()
        if error is not None and self._call.label:
            self._start_late_span(self._call.label, failed=True)
        if type(value) is http.Head:
            self._write_head(value)
            return
        if self._call.expendable and (value := self._afforded(value)) is _LEFT_OUT:
            return
        kind, data = self._stored(value, error, "cancelling" in extra)
        if "sent" in extra:
            extra["sent"] = run.inputs.value(extra["sent"], self._given)[0]
        if self._loan and (lent := self._loan.changes(self._redacted, self._taken_form)):
            extra["lent"] = lent
        if self._before:
            after = run.inputs.snapshot({name: self._call.watch[name] for name in self._before})
            if changed := {name: now for name, now in after.items() if now != self._before[name]}:
                self._before = after
                extra["after"] = run.inputs.redactor.data(changed, self._taken)
        if self._items and kind == "value":
            self._write_steps(kind, self._items.add(value, data, extra))
            return
        self._write_items_held()
        self._write_steps(kind, [(data, extra)])
        if kind == "later" and data != "coroutine":
            self._items = run.inputs.joiner(self._taken)

    def _redacted(self, data: Any) -> Any:
        return self._run.inputs.redactor.data(data, self._given)

    def _taken_form(self, value: Any) -> Any:
        return self._run.store(value, self._taken, f"A row that {self._call.name} changed")

    def _write_items_held(self) -> None:
        if self._items:
            self._write_steps("value", self._items.finish())

    def _write_steps(self, kind: str, steps: list[tuple[Any, dict[str, Any]]]) -> None:
        run = self._run
        for data, extra in steps:
            more = [extra] if extra else []
            run.journal().add(kind, self.number, data, *more, size=weigh_data(data))
            run.tape.spill(self.span)

    def _stored(self, value: Any, error: BaseException | None, cancelling: bool) -> tuple[str, Any]:
        run, name = self._run, self._call.name or "a request"
        if cancelling and isinstance(error, asyncio.CancelledError):
            self.span.set_attribute("error.type", "CancelledError")
            return "cancelled", None
        if error is not None:
            data = run.store(error, self._taken, f"The exception of {name}")
            run.mark_error(self.span, error)
            return "error", data
        if type(value) is Later:
            return "later", value.shape
        kind, value = ("end", value.value) if type(value) is End else ("value", value)
        if not self._call.expendable:  # Those have been weighed.
            run.tape.check_forecast(value, run.inputs.codec)
        value = run.inputs.redactor.answer(self._call.name, value, self._taken)
        value = run.inputs.redactor.under(self._call.called, value, self._taken)
        return kind, None if value is None else run.store(
            value, self._taken, f"The result of {name}"
        )

    def _write_head(self, head: http.Head) -> None:
        run = self._run
        headers = run.inputs.redactor.headers(list(head.headers), self._taken)
        usual = head.reason in ("", "OK")
        reason = head.reason if usual else run.inputs.redactor.text(head.reason, self._taken)
        run.journal().add("head", self.number, head.status, _flat(headers), reason, head.version)
        encoding = http.header(head.headers, "content-encoding")
        content_type = http.header(head.headers, "content-type")
        self._stream = run.inputs.redactor.stream(content_type, encoding, self._taken)
        if self._call.kind == "model":
            self._usage = labels.Usage(encoding, counts=not stores.counts_tokens(run))
        if head.status >= 400 or self._call.kind == "http":
            self.span.set_attribute("http.response.status_code", head.status)
        if head.status >= 400:
            self.span.set_attribute("error.type", str(head.status))
            self.span.set_status(StatusCode.ERROR, f"HTTP {head.status}")

    def write_chunks(self) -> None:
        self._write_chunks(self._feed())

    def _feed(self) -> list[bytes]:
        """The chunks that the redactor lets go of. It holds back what a secret may span."""
        fresh = self.chunks[:]
        del self.chunks[: len(fresh)]
        self._fed += len(fresh)
        return self._stream.feed(*fresh) if self._stream else []

    def _write_chunks(self, chunks: list[bytes]) -> None:
        while self._pauses and (before := self._pauses[0][0] - self._written) <= len(chunks):
            extra = self._pauses.pop(0)[1]
            self._write_row(chunks[:before])
            chunks = chunks[before:]
            self._run.journal().add("cancelled", self.number, None, extra)
        self._write_row(chunks)

    def _write_row(self, chunks: list[bytes]) -> None:
        if not chunks:
            return
        self._written += len(chunks)
        journal, content = self._run.journal(), b"".join(chunks)
        journal.add("chunks", self.number, list(map(len, chunks)))
        journal.blob(content)
        if self._call.kind == "request":
            self._run.conversation.see_request_body(content)
        if self._usage:
            self._usage.see(content)
        self._run.tape.spill(self.span)

    def end(self, closed: bool = True) -> None:
        run = self._run
        if self.number not in run.crossings:
            return
        self._write_what_waits()
        self._write_items_held()
        if self._loan:
            self._loan.end()
        if self._implicit:
            self._write_touched()
        journal, now = run.journal(), run.elapsed_ms()
        if closed:
            journal.add("close", self.number, now)
        if self._usage:
            self.span.set_attributes(self._usage.labels())
        if (label := self._call.label) and label.frequent:
            self._start_late_span(label, failed=False)
            sends = run.tape.allowance.is_overdue(run.tape.written, now)
        elif (sends := self.span.is_recording()) and label:
            client_spans.describe(run, self.span, label, run.label_text)
        # Packing a frame lets other threads in. Where they queue already, the next call sends it.
        if sends and self._tool is None and run.queued < _A_QUEUE:
            run.tape.flush(self.span)
        del run.crossings[self.number]
        self.span.end()


def _flat(headers: http.Headers) -> list[str]:
    return [text for pair in headers for text in pair]
