"""lm15, the client inside DSPy, which speaks HTTP on sockets of its own."""

import sys
from collections.abc import AsyncIterator, Iterator
from functools import partial
from itertools import chain
from typing import Any

from otel_replay._boundaries.http import Exchange, http_flow
from otel_replay._core.calls import End
from otel_replay._core.http import Head
from otel_replay._patch.declaration import Integration, Target

_PACKAGE = "dspy._vendor.lm15.transports"


def _head(response: Any) -> Head:
    # The transport has decoded the body by the time we see it.
    headers = [pair for pair in response.headers if pair[0].lower() != "content-encoding"]
    return Head(response.status, headers, response.reason, response.http_version)


def _response(form: str, exchange: Exchange, head: Head, chunks: Any, release: Any) -> Any:
    return getattr(sys.modules[f"{_PACKAGE}._types"], form)(
        status=head.status,
        reason=head.reason,
        headers=exchange.live.headers if exchange.live else list(head.headers),
        http_version=head.version,
        chunks=chunks,
        release=release,
    )


def _stream(real: Any, transport: Any, /, request: Any) -> Any:
    if (flow := http_flow()) is None:
        return real(transport, request)
    exchange = Exchange(flow, request.method, request.url, request.headers, request.body)
    head = exchange.begin(partial(real, transport, request), _head)
    live, crossing = exchange.live, exchange.crossing

    def chunks() -> Iterator[bytes]:
        read = partial(next, chain.from_iterable([live]), End())
        while type(chunk := crossing.step(read)) is not End:
            yield chunk

    def release(consumed: bool) -> None:
        crossing.close(lambda: live.close())

    return _response("TransportResponse", exchange, head, chunks(), release)


async def _next(source: AsyncIterator[bytes]) -> bytes | End:
    try:
        return await anext(source)
    except StopAsyncIteration:
        return End()


async def _astream(real: Any, transport: Any, /, request: Any) -> Any:
    if (flow := http_flow()) is None:
        return await real(transport, request)
    exchange = Exchange(flow, request.method, request.url, request.headers, request.body)

    async def release(consumed: bool = False) -> None:
        await exchange.aclose()

    async def chunks() -> AsyncIterator[bytes]:
        source = exchange.live and aiter(exchange.live)
        while type(chunk := await exchange.crossing.astep(partial(_next, source))) is not End:
            yield chunk

    head = await exchange.abegin(partial(real, transport, request), _head)
    return _response("AsyncTransportResponse", exchange, head, chunks(), release)


INTEGRATIONS = [
    Integration(
        f"{_PACKAGE}.{module}",
        [Target(f"{_PACKAGE}.{module}:{path}", hook)],
        versions="dspy>=3.5,<4",
    )
    for module, path, hook in (
        ("_sync", "StdlibTransport.stream", _stream),
        ("_async", "StdlibAsyncTransport._do_stream", _astream),
    )
]
