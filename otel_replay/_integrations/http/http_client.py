"""The standard library's HTTP client: `urllib.request`, and the response that urllib3 builds on."""

import io
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from http.client import HTTPMessage, HTTPResponse, IncompleteRead
from types import SimpleNamespace
from typing import Any

from otel_replay._boundaries.http import Exchange, http_flow, step_aside
from otel_replay._boundaries.tool import intercept
from otel_replay._core.calls import End, Upload
from otel_replay._core.errors import ours
from otel_replay._core.http import Head, header
from otel_replay._core.values.opaque import StandIn
from otel_replay._patch.declaration import Integration, Target
from otel_replay._run import Crossing, ordered

_BLOCK = 2**16
LONGEST_CHUNK = 2**20


def _do_open(real: Any, /, handler: Any, http_class: Any, req: Any, *args: Any, **more: Any) -> Any:
    send = partial(real, handler, http_class, req, *args, **more)
    if (flow := http_flow()) is None:
        return send()
    method, given = req.get_method(), req.data
    body = request_body(given)
    url = req.full_url.partition("#")[0]
    exchange = Exchange(flow, method, url, texts(req.header_items()), body)
    # The setter of `data` would drop the Content-Length.
    req._data = body if isinstance(body, Upload) else given
    try:
        head = exchange.begin(send, head_of)
    finally:
        req._data = given
    response: Any = taped(exchange, head, method, exchange.live, "urllib")
    if response is None:
        return exchange.live
    response.url, response.msg = req.full_url, response.reason
    response.is_a_tools = flow.within is not None
    return response


def _error_attribute(real: Any, error: Any, name: str, /) -> Any:
    """An HTTPError that left a tool has a body still to read, though replay skips that request."""
    body = vars(error).get("fp")
    left_a_tool = isinstance(body, StandIn) or getattr(body, "is_a_tools", False)
    if not (left_a_tool and name in ("read", "readline", "readlines") and ordered()):
        return real(error, name)

    def read(*size: Any) -> Any:
        return intercept("error body", name, lambda: getattr(body, name)(*size), input=[*size])

    return read


def _close_error(real: Any, error: Any, /) -> None:
    if not isinstance(vars(error).get("fp"), StandIn):
        real(error)


def request_body(body: Any) -> bytes | Upload:
    """What is at hand as bytes. A file or an iterator is noted while it is sent."""
    if body is None or isinstance(body, str):
        return (body or "").encode(errors="replace")
    if not hasattr(body, "read"):
        try:
            return bytes(memoryview(body))
        except ours(TypeError):
            pass
    return Upload(_pieces(body))


def _pieces(body: Any) -> Iterator[bytes]:
    pieces = iter(lambda: body.read(_BLOCK) or None, None) if hasattr(body, "read") else body
    for piece in pieces:
        yield piece.encode() if isinstance(piece, str) else piece


def texts(headers: Iterable[tuple[Any, Any]]) -> list[tuple[str, str]]:
    return [(_text(name), _text(value)) for name, value in headers]


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def head_of(live: Any) -> Head:
    version = "HTTP/1.0" if live.version == 10 else "HTTP/1.1"
    return Head(live.status, texts(live.headers.items()), live.reason, version)


def taped(
    exchange: Exchange, head: Head, method: str, live: Any, client: str
) -> "TapedResponse | None":
    """None for a response that no socket gave, whose ways of being read we cannot imitate."""
    if exchange.live is None or (isinstance(live, HTTPResponse) and hasattr(live, "chunked")):
        return TapedResponse(head, method, Body(exchange.crossing, head, live))
    exchange.crossing.close()
    step_aside(exchange.flow, client)
    return None


def _counted(read: Callable[..., Any]) -> Any:
    """Counts `length` down, while http.client itself is kept from relying on it."""

    def counted(response: Any, /, *args: Any, **kwargs: Any) -> Any:
        left, response.length = response.length, None
        got = 0
        try:
            result = read(response, *args, **kwargs)
            got = result if isinstance(result, int) else len(result)
            return result
        finally:
            done = response.isclosed() and response.body.whole
            response.length = left and (0 if done else max(0, left - got))

    return counted


class TapedResponse(HTTPResponse):
    """It ends where its body ends: redaction may have made the Content-Length stale."""

    def __init__(self, head: Head, method: str, body: "Body") -> None:
        super().__init__(body, method=method)  # type: ignore[arg-type]
        self.body = body
        self.status = self.code = head.status
        self.reason, self.version = head.reason, 10 if head.version == "HTTP/1.0" else 11
        self.headers = self.msg = HTTPMessage()
        for name, value in head.headers:
            self.headers[name] = value
        self.chunked, self.chunk_left = body.chunked, None
        length = header(head.headers, "content-length").strip()
        self.length = int(length) if length.isdecimal() and not self.chunked else None
        if method == "HEAD" or head.status in (204, 304) or head.status < 200:
            self.length = 0
        connection = header(head.headers, "connection").lower()
        closes = "keep-alive" not in connection if self.version == 10 else "close" in connection
        self.will_close = closes or (self.length is None and not self.chunked)

    @_counted
    def read(self, amt: int | None = None) -> bytes:
        content = super().read(amt)
        if amt is None and self.body.cut:
            raise IncompleteRead(content, self.body.cut.expected)
        return content

    read1 = _counted(HTTPResponse.read1)
    readinto = _counted(HTTPResponse.readinto)
    readline = _counted(HTTPResponse.readline)


class Body(io.RawIOBase):
    """Stands where the socket was, so that every way of reading a response works as before."""

    def __init__(self, crossing: Crossing, head: Head, live: Any) -> None:
        self._crossing, self.live = crossing, live
        self.chunked = header(head.headers, "transfer-encoding").lower() == "chunked"
        self.whole = False
        self.on_whole: Callable[[], object] = lambda: None
        self.cut: IncompleteRead | None = None
        self._unread = memoryview(b"")

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self, _BLOCK)

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self.live.fileno()) if self.live else super().fileno()

    @property
    def _sock(self) -> Any:
        """Callers reach down to this to change the timeout of a stream."""
        return self.live.fp.raw._sock if self.live else SimpleNamespace(settimeout=lambda _: None)

    def readinto(self, buffer: Any) -> int:
        while not (self._unread or self.whole or self.cut):
            self._unread = memoryview(self._next())
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size

    def _next(self) -> bytes:
        try:
            chunk = self._crossing.step(self._pull)
        except IncompleteRead as error:
            self.cut = error  # The reader finds the early end, and raises its own error for it.
            return b""
        if type(chunk) is End:
            self.whole = True
            self.on_whole()
            return b"0\r\n\r\n" if self.chunked else b""
        return b"%x\r\n%b\r\n" % (len(chunk), chunk) if self.chunked and chunk else bytes(chunk)

    def _pull(self) -> bytes | End:
        live = self.live
        chunk: bytes = live.read1(_BLOCK)
        if chunk and live.chunked and live.chunk_left:
            # Some readers count on one message for each chunk.
            chunk += live.read(min(live.chunk_left, LONGEST_CHUNK))
        if not chunk and live.length:
            raise IncompleteRead(b"", live.length)
        return chunk or End()

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._crossing.close(lambda: self.live.close())


INTEGRATIONS = [
    Integration(
        "urllib.request",
        [
            Target("urllib.request:AbstractHTTPHandler.do_open", _do_open),
            Target("urllib.error:HTTPError.__getattr__", _error_attribute),
            Target("urllib.error:HTTPError.close", _close_error),
        ],
        private=["urllib.request:Request._data", "socket:SocketIO._sock"],
    )
]
