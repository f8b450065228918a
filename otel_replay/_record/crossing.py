"""One call being recorded: it is really made, and each thing it hands over is written down."""

from __future__ import annotations

import asyncio
import math
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from opentelemetry import context as otel_context
from opentelemetry import trace
from opentelemetry.trace import INVALID_SPAN, Span, StatusCode

from otel_replay._core import http
from otel_replay._core.calls import Call, End, Later, Upload
from otel_replay._core.matching import digest
from otel_replay._record import client_spans, labels
from otel_replay._run import STRAND, Strand, ordered, restore
from otel_replay._run.schedule import Wake

if TYPE_CHECKING:
    from otel_replay._record.recorder import Recorder
    from otel_replay._wire.redact import StreamRedactor


class RecordedCrossing:
    def __init__(self, run: Recorder, call: Call) -> None:
        self.span: Span = INVALID_SPAN
        self._run, self._call = run, call
        self._number = -1
        self._inner: Strand | None = None
        """The strand that the live call runs in. None if this call is not being recorded."""
        self._context: otel_context.Context | None = None
        self._stream: StreamRedactor | None = None
        self._usage: labels.Usage | None = None
        self._over = False

    def step(self, live: Callable[[], Any], sent: Any = None) -> Any:
        run = self._run
        if self._inner is None or not run.active:
            return live()
        in_turn = self._in_turn()
        if in_turn and not run.schedule.solo:
            run.schedule.release()
        tokens = self._enter()
        value = error = None
        try:
            value = live()
            return value
        except BaseException as raised:
            error = raised
            raise
        finally:
            self._leave(*tokens)
            if in_turn:
                run.schedule.arrive(self._number)
            run.safely(self._write_step, value, error, {} if sent is None else {"sent": sent})
            del error

    async def astep(self, live: Callable[[], Awaitable[Any]], sent: Any = None) -> Any:
        run = self._run
        if self._inner is None or not run.active:
            return await live()
        task = asyncio.current_task() if asyncio._get_running_loop() else None
        in_turn = self._in_turn() and task is not None
        cancels = task.cancelling() if task else 0
        tokens = self._enter()
        value = error = None
        try:
            value = await live()
        except GeneratorExit:
            raise
        except BaseException as raised:
            error = raised
        finally:
            self._leave(*tokens)
        extra = {} if sent is None else {"sent": sent}
        if task and (task.cancelling() > cancels or self._shielded()):
            extra["pressed"] = True
        if in_turn and run.active and not run.schedule.arrive_inline(self._number):
            lane = run.schedule.lane(asyncio.get_running_loop())
            if cancellation := await lane.wait(Wake(self._number, "call")):
                value, extra["pressed"] = None, True
                error = error if isinstance(error, asyncio.CancelledError) else cancellation
        run.safely(self._write_step, value, error, extra)
        try:
            if error is not None:
                raise error
            return value
        finally:
            del error

    def _shielded(self) -> bool:
        """AnyIO keeps a cancellation from a shielded tool, but cannot from a replayed one."""
        anyio = sys.modules.get("anyio._backends._asyncio") if not self._call.request else None
        return bool(anyio and anyio.AsyncIOBackend.current_effective_deadline() == -math.inf)

    def close(self, live: Callable[[], object] | None = None) -> None:
        if self._inner is None:
            if live:
                live()
            return
        try:
            if live:
                tokens = self._enter()
                try:
                    live()
                finally:
                    self._leave(*tokens)
        finally:
            self._run.safely(self.end)

    async def aclose(self, live: Callable[[], Awaitable[object]]) -> None:
        if self._inner is None:
            await live()
            return
        strand = ordered() if self._in_turn() and not self._over else None
        key = strand.next_id("close") if strand else 0
        raised: BaseException | None = None
        tokens = self._enter()
        try:
            await live()
        except asyncio.CancelledError as cancellation:
            raised = cancellation
        finally:
            self._leave(*tokens)
            self._run.safely(self.end)
        if strand and self._run.active:
            lane = self._run.schedule.lane(asyncio.get_running_loop())
            raised = await lane.wait(Wake(key, "close")) or raised
        if raised:
            raise raised

    def _in_turn(self) -> bool:
        strand = STRAND.get()
        return strand is not None and strand.run is self._run and strand.mode == "ordered"

    def _enter(self) -> tuple[Any, Any]:
        return STRAND.set(self._inner), self._context and otel_context.attach(self._context)

    def _leave(self, strand_token: Any, context_token: Any) -> None:
        if context_token:
            # A generator may have opened a span of its own. A response body opens none.
            self._context = None if self._call.request else otel_context.get_current()
            otel_context.detach(context_token)
        restore(strand_token)

    def begin(self, strand: Strand) -> None:
        run, call = self._run, self._call
        inputs, journal = run.inputs, run.journal()
        self._nested = strand.within is not None
        self._given, self._taken = ("sub", "sub") if self._nested else ("in", "out")
        self._request = call.request and inputs.request(call.request, self._given)
        body = None
        if not isinstance(call.input, Upload):
            body = inputs.body(call.request, call.input, self._given)
        self._before = inputs.snapshot(call.watch)
        name, span_name, attributes = self._names(body or b"")
        self._number, run.calls = run.calls, run.calls + 1
        flat = self._request and [*self._request[:2], _flat(self._request.headers)]
        who = [strand.id, strand.within]
        journal.add("call", call.kind, name, who, call.call_id, flat, run.elapsed_ms())
        if body is not None:
            self._write_body(body, True)
        self.span = run.tracer.start_span(span_name, self._parent(strand), attributes=attributes)
        run.crossings[self._number] = self
        self._context = trace.set_span_in_context(self.span)
        self._inner = Strand(run, "opaque" if call.request else "inside", self._number)
        if self._request:
            self._inner.on_span = self._scrub
        run.tape.spill(self.span)

    def _names(self, body: bytes) -> tuple[str, str, dict[str, Any]]:
        call, request = self._call, self._request
        if request is None:
            name = self._run.inputs.redactor.text(call.name, self._given)
            return name, *labels.for_call(call.kind, name, call.call_id)
        model = http.model_in(request, body) if call.kind == "model" else ""
        return model or http.short_name(request), *labels.for_request(call.kind, request, model)

    def _parent(self, strand: Strand) -> otel_context.Context | None:
        run = self._run
        trace_id = trace.get_current_span().get_span_context().trace_id
        if trace_id == run.span.get_span_context().trace_id:
            return None
        # A new thread has no trace context, and the application may start a trace of its own.
        outer = run.crossings.get(-1 if strand.within is None else strand.within)
        return trace.set_span_in_context(outer.span if outer else run.span)

    def _scrub(self, span: Any) -> None:
        run = self._run
        url = self._request.url if self._request else ""
        if run.settings.recipients:
            url = "/".join(url.partition("?")[0].split("/")[:3])
        client_spans.scrub(span, url, lambda text: run.safely(run.label_text, text) or "")

    def _write_body(self, body: bytes, whole: bool) -> None:
        tape = self._run.tape
        recipe, fresh = tape.journal.bodies.split(body)
        if len(fresh) > 100 and not tape.has_room_for_input(len(fresh)):
            tape.journal.add("digest", self._number, digest(self._request, body), len(body))
            return
        tape.journal.add("body", self._number, recipe, whole)
        tape.journal.blob(fresh)
        tape.journal.bodies.keep(self._number, body, recipe)

    def _write_upload(self) -> None:
        upload = self._call.input
        if isinstance(upload, Upload):
            body = self._run.inputs.body(self._call.request, b"".join(upload.chunks), self._given)
            self._write_body(body, upload.whole)
        self._call.input = None

    def _write_step(self, value: Any, error: BaseException | None, extra: dict[str, Any]) -> None:
        if self._stream is not None and error is None and type(value) is not End:
            if released := self._stream.feed(value):
                self._write_chunks(released)
            return
        if self._number not in self._run.crossings:
            return
        self._write_upload()
        self._finish_stream()
        run, number = self._run, self._number
        if type(value) is http.Head:
            self._write_head(value)
            return
        kind, data = self._stored(value, error, "pressed" in extra)
        self._over = kind == "end"
        if "sent" in extra:
            extra["sent"] = run.inputs.value(extra["sent"], self._given)[0]
        after = run.inputs.snapshot({name: self._call.watch[name] for name in self._before})
        if changed := {name: data for name, data in after.items() if data != self._before[name]}:
            self._before = after
            extra["after"] = run.inputs.redactor.data(changed, self._taken)
        run.journal().add(kind, number, data, *([extra] if extra else []), size=len(str(data)))
        run.tape.spill(self.span)

    def _stored(self, value: Any, error: BaseException | None, pressed: bool) -> tuple[str, Any]:
        run, name = self._run, self._call.name or "a request"
        if pressed and isinstance(error, asyncio.CancelledError):
            self.span.set_attribute("error.type", "CancelledError")
            return "cancelled", None
        if error is not None:
            data = run.store(error, self._taken, f"The exception of {name}")
            run.mark_error(self.span, error)
            return "error", data
        if type(value) is Later:
            return "later", value.shape
        kind, value = ("end", value.value) if type(value) is End else ("value", value)
        return kind, run.store(value, self._taken, f"The result of {name}")

    def _write_head(self, head: http.Head) -> None:
        run = self._run
        headers = run.inputs.redactor.headers(list(head.headers), self._taken)
        reason = run.inputs.redactor.text(head.reason, self._taken)
        run.journal().add("head", self._number, head.status, _flat(headers), reason, head.version)
        encoding = http.header(head.headers, "content-encoding")
        content_type = http.header(head.headers, "content-type")
        self._stream = run.inputs.redactor.stream(content_type, encoding, self._taken)
        if self._call.kind == "model":
            self._usage = labels.Usage(encoding)
        if head.status >= 400 or self._call.kind == "http":
            self.span.set_attribute("http.response.status_code", head.status)
        if head.status >= 400:
            self.span.set_attribute("error.type", str(head.status))
            self.span.set_status(StatusCode.ERROR, f"HTTP {head.status}")

    def _write_chunks(self, chunks: list[bytes]) -> None:
        journal, content = self._run.journal(), b"".join(chunks)
        journal.add("chunks", self._number, list(map(len, chunks)))
        journal.blob(content)
        if self._usage:
            self._usage.see(content)
        self._run.tape.spill(self.span)

    def _finish_stream(self) -> None:
        stream, self._stream = self._stream, None
        if stream is not None and (rest := stream.finish()):
            self._write_chunks(rest)

    def end(self, closed: bool = True) -> None:
        run = self._run
        if self._number not in run.crossings:
            return
        self._write_upload()
        self._finish_stream()
        journal = run.journal()
        if closed:
            journal.add("close", self._number, run.elapsed_ms())
        if self._usage:
            self.span.set_attributes(self._usage.labels())
        run.tape.flush(self.span)
        del run.crossings[self._number]
        self.span.end()


def _flat(headers: http.Headers) -> list[str]:
    return [text for pair in headers for text in pair]
