"""httpx and httpx2, sync and async.

The hook stands between a client and whatever transport it has, so it sees each redirect and
retry, and the spans of opentelemetry-instrumentation-httpx fall under ours.
"""

from collections.abc import AsyncIterator, Iterator
from datetime import timedelta
from functools import partial
from itertools import chain
from typing import Any

from otel_replay._boundaries.clock import through_tape
from otel_replay._boundaries.http import Source, http_flow, open_exchange
from otel_replay._core.calls import End, Upload
from otel_replay._core.http import Head, encoded, header
from otel_replay._integrations import require
from otel_replay._patch.rebinding import replace_method
from otel_replay._run import Crossing, Flow

_hooked: set[type] = set()


def hook(httpx: Any) -> None:
    if httpx.Client in _hooked:  # httpx2 can be installed under the name httpx.
        return
    _hooked.add(httpx.Client)
    stream_class = type("Stream", (_Stream, httpx.SyncByteStream, httpx.AsyncByteStream), {})
    upload_class = type("Upload", (Upload, httpx.SyncByteStream, httpx.AsyncByteStream), {})

    def transport_for_url(real: Any) -> Any:
        def _transport_for_url(client: Any, url: Any) -> Any:
            transport, flow = real(client, url), http_flow()
            if flow is None:
                return transport
            return _Exchange(httpx, stream_class, upload_class, transport, flow)

        return _transport_for_url

    for client in (httpx.Client, httpx.AsyncClient):
        require(client, "_transport_for_url")
        replace_method(client, "_transport_for_url", transport_for_url)
    httpx.Response.elapsed = _as_clock_read(httpx.Response.elapsed)


def _as_clock_read(real: Any) -> Any:
    """httpx's own clock reads are not recorded, but code may act on how long a request took."""

    def elapsed(response: Any) -> timedelta:
        seconds = real.fget(response).total_seconds()
        return timedelta(seconds=through_tape("elapsed", lambda: seconds, depth=2)())

    return real.getter(elapsed)


class _Exchange:
    """A transport for one request."""

    def __init__(
        self, httpx: Any, stream_class: type, upload_class: type, transport: Any, flow: Flow
    ) -> None:
        self._httpx, self._stream_class, self._upload_class = httpx, stream_class, upload_class
        self._transport, self._flow = transport, flow
        self._live: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def handle_request(self, request: Any) -> Any:
        stream, crossing = request.stream, self._open(request)
        try:
            head = crossing.step(lambda: self._head(self._transport.handle_request(request)))
        except BaseException:
            crossing.close()
            raise
        finally:
            _put_back(request, stream)
        return self._response(crossing, head)

    async def handle_async_request(self, request: Any) -> Any:
        async def send() -> Head:
            return self._head(await self._transport.handle_async_request(request))

        stream, crossing = request.stream, self._open(request)
        try:
            head = await crossing.astep(send)
        except BaseException:
            # The task may be cancelled just as its response comes.
            await crossing.aclose(self._drop)
            raise
        finally:
            _put_back(request, stream)
        return self._response(crossing, head)

    async def _drop(self) -> None:
        if self._live is not None:
            await self._live.aclose()

    def _open(self, request: Any) -> Crossing:
        if isinstance(request.stream, self._httpx.ByteStream):
            body = request.read()
        else:
            body = request.stream = self._upload_class(Source(request.stream, self._flow))
        headers = _texts(request.headers.raw)
        return open_exchange(self._flow, request.method, str(request.url), headers, body)

    def _head(self, response: Any) -> Head:
        self._live = response
        reason = response.extensions.get("reason_phrase", b"").decode("latin-1")
        return Head(
            response.status_code, _texts(response.headers.raw), reason, response.http_version
        )

    def _response(self, crossing: Crossing, head: Head) -> Any:
        live = self._live
        stream = self._stream_class(crossing, live and live.stream)
        if live is not None and not live.is_closed:
            live.stream = stream
            return live
        extensions = {"http_version": _bytes(head.version)}
        if head.reason:
            extensions["reason_phrase"] = _bytes(head.reason)
        headers = [(_bytes(name), _bytes(value)) for name, value in head.headers]
        if live is not None:
            # A mock or a cache gave a response that is already read, so nothing would iterate it.
            extensions = live.extensions
            if not isinstance(live.stream, self._httpx.ByteStream):
                body = encoded(live.content, header(head.headers, "content-encoding"))
                stream = self._stream_class(crossing, self._httpx.ByteStream(body))
        return self._httpx.Response(
            head.status, headers=headers, stream=stream, extensions=extensions
        )


class _Stream:
    """A response body. The live stream is closed within the last step, to save a turn."""

    def __init__(self, crossing: Crossing, live: Any) -> None:
        self._crossing, self._live = crossing, live
        # The chain starts to iterate only when it is read, which on replay it never is.
        self._read = partial(next, chain.from_iterable([live]), _END)
        self._chunks: Any = None
        self._closed = False

    def __iter__(self) -> Iterator[bytes]:
        step, read = self._crossing.step, self._read
        while type(chunk := step(read)) is not End:
            yield chunk

    def close(self) -> None:
        self._crossing.close(lambda: self._live.close())

    async def __aiter__(self) -> AsyncIterator[bytes]:
        step, read = self._crossing.astep, self._aread
        while type(chunk := await step(read)) is not End:
            yield chunk

    async def _aread(self) -> Any:
        self._chunks = self._chunks or aiter(self._live)
        try:
            return await anext(self._chunks)
        except StopAsyncIteration:
            pass
        await self._aclose()
        return _END

    async def aclose(self) -> None:
        await self._crossing.aclose(self._aclose)

    async def _aclose(self) -> None:
        if not self._closed:
            self._closed = True
            await self._live.aclose()


_END = End()


def _put_back(request: Any, stream: Any) -> None:
    if isinstance(request.stream, Upload):
        request.stream = stream


def _texts(raw: list[tuple[bytes, bytes]]) -> list[tuple[str, str]]:
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in raw]


def _bytes(text: str) -> bytes:
    return text.encode("latin-1", "replace")
