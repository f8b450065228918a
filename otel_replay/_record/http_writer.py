"""Writes down an HTTP request: its body, the response's head, and each chunk as it came."""

import asyncio
from collections.abc import Mapping
from itertools import chain
from typing import Any

from opentelemetry.trace import SpanKind, StatusCode

from otel_replay._core import http
from otel_replay._core.calls import Upload
from otel_replay._integrations import stores
from otel_replay._record import client_spans, labels
from otel_replay._record.call_writer import CallWriter
from otel_replay._run import Flow
from otel_replay._wire.redact import StreamRedactor


class HttpWriter(CallWriter):
    _request: http.Request
    _stream: StreamRedactor | None = None
    _usage: labels.Usage | None = None
    _fed = _written = 0

    def _begin(self, flow: Flow) -> None:
        self.chunks: list[bytes] = []
        """The body's latest chunks. Its reader appends to this without a lock."""
        self._pauses: list[tuple[int, dict[str, Any]]] = []
        """After how many chunks a read was cancelled, and that step's extras."""
        call, inputs = self._call, self._run.inputs
        assert call.request is not None
        self._request = request = inputs.request(call.request, self._given)
        body = None
        if not isinstance(call.input, Upload):
            body = inputs.body(call.request, call.input, self._given)
        name = inputs.name(call, request, body or b"", self._given)
        self._write_call(flow, name, body, [request.method, request.url, _flat(request.headers)])

    def _labels(self, name: str) -> tuple[str, SpanKind, Mapping[str, Any]]:
        method, url, _ = self._request
        model = "" if name.startswith(f"{method} /") else name
        span_name, attributes = labels.for_request(self._call.kind, method, url, model)
        kind = SpanKind.CLIENT if "server.address" in attributes else SpanKind.INTERNAL
        return span_name, kind, attributes

    def scrub(self, span: Any) -> None:
        """Sees each span that an HTTP instrumentation starts under this one."""
        run, url = self._run, self._request.url
        if span.kind is SpanKind.CLIENT and self._call.kind == "http":
            client_spans.set_kind(self.span, SpanKind.INTERNAL)  # One call has one client span.
        if run.settings.recipients:
            url = "/".join(url.partition("?")[0].split("/")[:3])
        client_spans.scrub(span, url, lambda text: run.safely(run.label_text, text) or "")

    def step(self, value: Any, error: BaseException | None, extra: dict[str, Any]) -> None:
        if self.number not in self._run.crossings:
            return
        if self._stream and "cancelling" in extra and isinstance(error, asyncio.CancelledError):
            # The reader may try again, and a secret may span the pause, so the stream stays open.
            self._pauses.append((self._fed + len(self.chunks), extra))
            return
        self._write_what_waits()
        if type(value) is http.Head:
            self._write_head(value)
        else:
            super().step(value, error, extra)

    def _write_what_waits(self) -> None:
        upload, self._call.input = self._call.input, None
        if isinstance(upload, Upload):
            body = self._run.inputs.body(self._call.request, b"".join(upload.chunks), self._given)
            self._write_body(body, upload.whole)
        if self._stream is not None:
            self._write_chunks(self._feed() + self._stream.finish())
            self._stream = None

    def _write_head(self, head: http.Head) -> None:
        run, span = self._run, self.span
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
            span.set_attribute("http.response.status_code", head.status)
        if head.status >= 400:
            span.set_attribute("error.type", str(head.status))
            span.set_status(StatusCode.ERROR, f"HTTP {head.status}")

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

    def _write_rest(self) -> None:
        self._write_what_waits()
        if self._usage:
            self.span.set_attributes(self._usage.labels())
            self._usage = None


def _flat(headers: http.Headers) -> list[str]:
    return list(chain.from_iterable(headers))
