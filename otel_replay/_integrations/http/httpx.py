"""httpx and httpx2, sync and async.

The hook stands between a client and whatever transport it has, so it sees each redirect and
retry, and the spans of opentelemetry-instrumentation-httpx fall under ours.
"""

import sys
from collections.abc import AsyncIterator, Iterator
from functools import cache, partial
from itertools import chain
from typing import Any

from otel_replay._boundaries.http import Exchange, Source, elapsed, http_flow
from otel_replay._core.calls import End, Upload
from otel_replay._core.http import Head, encoded, header, on_the_wire, steady_name
from otel_replay._patch.declaration import Integration, Replacement, Target
from otel_replay._patch.guard import around
from otel_replay._run import Crossing, Flow


def _send(library: str, real: Any, /, client: Any, *args: Any, **kwargs: Any) -> Any:
    if (flow := http_flow()) is not None:
        client = _Client(client, sys.modules[library], flow)
    return real(client, *args, **kwargs)


class _Client:
    """A client for one request. Its transport stands around all others, such as respx's."""

    def __init__(self, client: Any, httpx: Any, flow: Flow) -> None:
        vars(self).update(_client=client, _httpx=httpx, _flow=flow, _pick=client._transport_for_url)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._client, name, value)

    def _transport_for_url(self, *args: Any, **kwargs: Any) -> "_Transport":
        return _Transport(self._httpx, self._pick(*args, **kwargs), self._flow)


def _handle(real: Any, transport: "_Transport", /, request: Any, *args: Any, **kwargs: Any) -> Any:
    stream = request.stream
    try:
        exchange = transport.open(request)
        head = exchange.begin(partial(real, transport, request, *args, **kwargs), _head)
    finally:
        _put_back(request, stream)
    return transport.response(exchange, head)


async def _ahandle(
    real: Any, transport: "_Transport", /, request: Any, *args: Any, **kwargs: Any
) -> Any:
    stream = request.stream
    try:
        exchange = transport.open(request)
        send = partial(real, transport, request, *args, **kwargs)
        head = await exchange.abegin(send, _head)
    finally:
        _put_back(request, stream)
    return transport.response(exchange, head)


class _Transport:
    def __init__(self, httpx: Any, transport: Any, flow: Flow) -> None:
        self._httpx, self._transport, self._flow = httpx, transport, flow

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def _pass_on(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._transport.handle_request(*args, **kwargs)

    def _apass_on(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._transport.handle_async_request(*args, **kwargs)

    handle_request = around(_pass_on, _handle, "httpx:handle_request")
    handle_async_request = around(_apass_on, _ahandle, "httpx:handle_async_request")

    def open(self, request: Any) -> Exchange:
        if isinstance(request.stream, self._httpx.ByteStream):
            body = request.read()
        else:
            upload = _as_stream(Upload, self._httpx)
            body = request.stream = upload(Source(request.stream, self._flow))
        headers = [
            (name, value.decode("latin-1"))
            for key, value in request.headers.raw
            if (name := steady_name(key))
        ]
        return Exchange(self._flow, request.method, str(request.url), headers, body)

    def response(self, exchange: Exchange, head: Head) -> Any:
        live, follow = exchange.live, partial(_as_stream(_Stream, self._httpx), exchange.crossing)
        stream = follow(live and live.stream)
        if live is not None and not live.is_closed:
            live.stream = stream
            return live
        extensions = {"http_version": on_the_wire(head.version)}
        if head.reason:
            extensions["reason_phrase"] = on_the_wire(head.reason)
        headers = [(on_the_wire(name), on_the_wire(value)) for name, value in head.headers]
        if live is not None:
            # A mock or a cache gave a response that is already read, so nothing would iterate it.
            extensions = live.extensions
            if not isinstance(live.stream, self._httpx.ByteStream):
                body = encoded(live.content, header(head.headers, "content-encoding"))
                stream = follow(self._httpx.ByteStream(body))
        return self._httpx.Response(
            head.status, headers=headers, stream=stream, extensions=extensions
        )


@cache
def _as_stream(cls: type, httpx: Any) -> Any:
    return type(cls.__name__.lstrip("_"), (cls, httpx.SyncByteStream, httpx.AsyncByteStream), {})


def _head(response: Any) -> Head:
    reason = response.extensions.get("reason_phrase", b"").decode("latin-1")
    headers = [
        (key.decode("latin-1"), text.decode("latin-1")) for key, text in response.headers.raw
    ]
    return Head(response.status_code, headers, reason, response.http_version)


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


def _as_clock_read(real: Any) -> Any:
    return real.getter(lambda response: elapsed(real.fget(response), sys._getframe(1)))


_CLIENTS = ("Client", "AsyncClient")

INTEGRATIONS = [
    Integration(
        name,
        [
            *(
                Target(f"{name}:{cls}._send_single_request", partial(_send, name))
                for cls in _CLIENTS
            ),
            Replacement(f"{name}:Response.elapsed", _as_clock_read),
        ],
        versions=name + versions,
        private=[f"{name}:{cls}._transport_for_url" for cls in _CLIENTS],
    )
    for name, versions in {"httpx": ">=0.27,<1", "httpx2": ">=2,<3"}.items()
]
