"""aiohttp's client.

The hook is the innermost middleware of a request, so it sees each redirect and retry.
"""

import sys
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import cache
from http.cookies import CookieError
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from otel_replay._boundaries.http import Exchange, http_flow, step_aside
from otel_replay._boundaries.off_tape import housekeeping, nothing, off_tape
from otel_replay._boundaries.outside import forbidden, reach
from otel_replay._core.calls import End, Upload
from otel_replay._core.content_coding import codings
from otel_replay._core.errors import ours
from otel_replay._core.http import Head, header, on_the_wire
from otel_replay._integrations.http.http_client import LONGEST_CHUNK, texts
from otel_replay._patch.declaration import Integration, Target
from otel_replay._patch.guard import around
from otel_replay._run import Crossing, ordered
from otel_replay._run.entry import signature_of
from otel_replay._schedule.turns import in_turn

# aiohttp decodes a body as it parses, so the tape holds it decoded, and this header says so.
_DECODED = "x-decoded-"
_used: weakref.WeakSet[Any] = weakref.WeakSet()


async def _request(real: Any, /, session: Any, *args: Any, **options: Any) -> Any:
    if http_flow() is not None:
        _used.add(session)
        own = options.get("middlewares")
        hop = _Hop(session, options.get("auto_decompress"), options.get("read_bufsize"))
        options["middlewares"] = (*(session._middlewares or () if own is None else own), hop)
    return await real(session, *args, **options)


async def _close(real: Any, /, session: Any, *args: Any, **kwargs: Any) -> Any:
    """Real connections take a while to close, so the caller goes on in its turn."""
    if session not in _used or (flow := ordered()) is None:
        return await real(session, *args, **kwargs)
    _used.discard(session)

    async def live() -> None:
        with off_tape():
            await real(session, *args, **kwargs)

    await in_turn(flow, "close", live)
    return None


def _new_response(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A response that is made outside our middleware has passed it by, as vcrpy's do."""
    if (flow := ordered()) is not None and http_flow() is not None:
        step_aside(flow, "aiohttp")
    return real(*args, **kwargs)


def _next_handler(hop: "_Hop", request: Any, handler: Any) -> Any:
    return handler(request)


async def _through_tape(real: Any, hop: "_Hop", request: Any, handler: Any) -> Any:
    return await hop.exchange(lambda request: real(hop, request, handler), request)


class _Hop:
    """The middleware."""

    __call__ = around(_next_handler, _through_tape, "aiohttp:middlewares")

    def __init__(self, session: Any, decodes: bool | None, limit: Any) -> None:
        self._aiohttp = sys.modules["aiohttp"]
        self._decodes = session.auto_decompress if decodes is None else decodes
        self._limit = limit or session._read_bufsize

    async def exchange(self, handler: Callable[[Any], Awaitable[Any]], request: Any) -> Any:
        if "upgrade" in request.headers:
            reach(lambda: f"a WebSocket to {request.url.host}", sys._getframe(1))
            with off_tape():
                return await handler(request)
        if (flow := http_flow()) is None:
            return await handler(request)
        # With `compress`, the body is encoded only after we have seen it.
        headers = [
            pair
            for pair in texts(request.headers.items())
            if not (request.compress and pair[0].lower() == "content-encoding")
        ]
        timer = request._timer

        async def send() -> Any:
            with timer:
                return await handler(request)

        async def drop() -> None:
            exchange.crossing.close(lambda: exchange.live and exchange.live.close())

        try:
            body = await self._body(request)
            exchange = Exchange(flow, request.method, str(request.url), headers, body)
            head = await exchange.abegin(send, self._head, drop)
        finally:
            vars(request).pop("write_bytes", None)
        live = exchange.live
        response = live or self._rebuilt(request, head)
        content = _reader_class(self._aiohttp)(_NoFlowControl(), self._limit, loop=request.loop)
        content.follow(exchange.crossing, head, live and live.content, self._decodes and not live)
        response.content = content
        return response

    async def _body(self, request: Any) -> bytes | Upload:
        payload = request.body
        if isinstance(payload, bytes):
            return payload
        if isinstance(payload, self._aiohttp.BytesPayload):
            return bytes(await payload.as_bytes())

        async def unsent() -> AsyncIterator[bytes]:
            written = Upload(())
            await payload.write(_Tap(written, None))
            yield b"".join(written.chunks)

        upload, write = Upload(unsent()), request.write_bytes
        request.write_bytes = lambda writer, *a, **k: write(_Tap(upload, writer), *a, **k)
        return upload

    def _head(self, response: Any) -> Head:
        headers = texts(response.raw_headers)
        coding = header(headers, "content-encoding").lower()
        if self._decodes and coding in ("gzip", "deflate", "br", "zstd"):
            headers = [
                (_DECODED + name if name.lower() == "content-encoding" else name, value)
                for name, value in headers
            ]
        return Head(
            response.status, headers, response.reason, "HTTP/{}.{}".format(*response.version)
        )

    def _rebuilt(self, request: Any, head: Head) -> Any:
        parts = {
            "writer": None,
            "continue100": None,
            "timer": None,
            "request_info": request.request_info,
            "traces": request._traces,
            "loop": request.loop,
            "session": request.session,
        }
        if "stream_writer" in signature_of(self._aiohttp.ClientResponse).parameters:
            parts["stream_writer"] = SimpleNamespace(output_size=0)
        with off_tape():
            response = request.response_class(request.method, request.original_url, **parts)
        response.status, response.reason = head.status, head.reason
        response.version = self._aiohttp.HttpVersion(1, 0 if head.version == "HTTP/1.0" else 1)
        raw = [
            (on_the_wire(name.removeprefix(_DECODED)), on_the_wire(value))
            for name, value in head.headers
        ]
        multidict = import_module("multidict")
        headers = multidict.CIMultiDict(
            (name.decode("latin-1"), value.decode(errors="surrogateescape")) for name, value in raw
        )
        response._raw_headers, response._headers = tuple(raw), multidict.CIMultiDictProxy(headers)
        cookies = tuple(headers.getall("set-cookie", ()))
        if hasattr(response, "_raw_cookie_headers"):
            response._raw_cookie_headers = cookies or None
        else:  # The first releases of 3.12 parse them at once.
            for cookie in cookies:
                with suppress(CookieError):
                    response.cookies.load(cookie)
        return response


class _Tap:
    """Notes a request's body on its way to the writer, if there is one."""

    def __init__(self, upload: Upload, writer: Any) -> None:
        vars(self).update(_upload=upload, _writer=writer)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._writer, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._writer, name, value)

    async def write(self, chunk: bytes, *args: Any, **options: Any) -> None:
        self._upload.chunks.append(bytes(chunk))
        if self._writer is not None:
            await self._writer.write(chunk, *args, **options)

    async def write_eof(self, *args: Any, **options: Any) -> None:
        self._upload.whole = True
        await self._writer.write_eof(*args, **options)


class _NoFlowControl:
    """The connection's protocol, as our reader sees it. The live reader does the real pausing."""

    _reading_paused = False

    def __getattr__(self, name: str) -> Any:
        return nothing


@cache
def _reader_class(aiohttp: Any) -> Any:
    return type("StreamReader", (_Reader, aiohttp.StreamReader), {})


class _Reader:
    """A response body that takes a step whenever its buffer runs dry."""

    def follow(self: Any, crossing: Crossing, head: Head, live: Any, decodes: bool) -> None:
        self._crossing, self._live, self._held = crossing, live, b""
        self._chunked = "chunked" in header(head.headers, "transfer-encoding").lower()
        # An SDK may have recorded through httpx, and replay through aiohttp.
        coding = header(head.headers, "content-encoding")
        self._codings = codings(coding) if decodes else []

    async def _wait(self: Any, *args: Any, **kwargs: Any) -> None:
        try:
            chunk = await self._crossing.astep(self._pull)
        except ours(Exception) as error:
            self.set_exception(error)
            raise
        self._held = b""
        if type(chunk) is End:
            self._crossing.close()
            self.feed_eof()
            return
        for coding in self._codings:
            chunk = coding.decode(chunk)
        if self._chunked:
            self.begin_http_chunk_receiving()
        self.feed_data(chunk)
        if self._chunked:
            self.end_http_chunk_receiving()

    async def _pull(self: Any) -> bytes | End:
        """What was read is held until it is delivered: a cancelled reader may read on."""
        live = self._live
        if not self._chunked:
            self._held = self._held or await live.readany()
        while self._chunked and len(self._held) < LONGEST_CHUNK and not live.at_eof():
            piece, last = await live.readchunk()
            self._held += piece
            if last and self._held:
                break
        return self._held or End()

    async def wait_eof(self: Any) -> None:
        while not self.is_eof():
            await self._wait()

    def set_exception(self: Any, error: BaseException, *cause: Any, **more: Any) -> None:
        """This is also how a response tells its body that it was released."""
        super().set_exception(error, *cause, **more)  # type: ignore[misc]
        if self._live is not None and self._live.exception() is None:
            self._live.set_exception(error, *cause, **more)
        self._crossing.close()


def _message(socket: Any, *args: Any, **kwargs: Any) -> str:
    return f"a WebSocket message ({socket._response.url.host})"


_PRIVATE = {
    "ClientSession": "_middlewares _read_bufsize",
    "ClientRequest": "_timer _traces",
    "ClientResponse": "_headers _raw_headers _raw_cookie_headers?",
    "ClientWebSocketResponse": "_response",
    "StreamReader": "_wait",
}

INTEGRATIONS = [
    Integration(
        "aiohttp",
        [
            Target("aiohttp:ClientSession._request", _request),
            Target("aiohttp:ClientSession.close", _close, "ordered"),
            Target("aiohttp:ClientResponse.__init__", _new_response),
            # A timeout is then an error of the step that it ends, and cannot strike in a replay.
            Target("aiohttp.helpers:TimeoutHandle.start", housekeeping(), "kept off the tape"),
            *(
                forbidden(f"aiohttp:ClientWebSocketResponse.{name}", _message)
                for name in ("send_str", "send_bytes", "send_frame", "ping", "receive")
            ),
        ],
        versions="aiohttp>=3.12.1,<4",
        private=[f"aiohttp:{cls}.{name}" for cls in _PRIVATE for name in _PRIVATE[cls].split()],
    )
]
