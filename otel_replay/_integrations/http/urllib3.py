"""urllib3, and so requests and botocore.

The hook is on one attempt of a pool, so it sees each redirect and retry.
"""

import inspect
import weakref
from collections import deque
from collections.abc import Iterator
from http.client import HTTPConnection
from typing import Any

from otel_replay._boundaries.http import http_flow, open_exchange
from otel_replay._core.calls import Upload
from otel_replay._core.http import header
from otel_replay._integrations.http.http_client import TapedResponse, exchange, request_body, texts
from otel_replay._patch.rebinding import replace_method
from otel_replay._run import Flow

_NO_SUCH_HEADER = "@@@SKIP_HEADER@@@"
_DEFAULT_PORTS = {"http": 80, "https": 443}
_tunnels: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
"""How to open each connection's tunnel through a proxy, which waits for its request."""


def hook(urllib3: Any) -> None:
    parameters = list(inspect.signature(urllib3.HTTPConnectionPool._make_request).parameters)
    if parameters[1:4] != ["conn", "method", "url"]:
        raise TypeError("_make_request takes other arguments")
    # Before version 2 an attempt gives the standard library's response, and the pool wraps it.
    wraps = "preload_content" in parameters

    def make_request(real: Any) -> Any:
        def _make_request(
            pool: Any, conn: Any, method: str, url: str, *args: Any, **options: Any
        ) -> Any:
            if (flow := _flow_for(conn)) is None:
                return real(pool, conn, method, url, *args, **options)
            options.update(zip(parameters[4:], args, strict=False))
            response = None

            def send(body: Any) -> Any:
                nonlocal response
                if open_tunnel := _tunnels.pop(conn, None):
                    open_tunnel(pool, conn)
                changed = {"body": body, "preload_content": False} if wraps else {"body": body}
                response = real(pool, conn, method, url, **options | changed)
                return response._original_response if wraps else response

            taped = _attempt(flow, method, _full_url(pool, url), options, send)
            if not wraps:
                return taped
            if response is None:
                response = _rebuilt(urllib3, taped, pool, method, url, options)
            return _reading_from(taped, response, options)

        return _make_request

    def prepare_proxy(real: Any) -> Any:
        def _prepare_proxy(pool: Any, conn: Any) -> None:
            if _flow_for(conn) is None:
                real(pool, conn)
            else:
                _tunnels[conn] = real

        return _prepare_proxy

    replace_method(urllib3.HTTPSConnectionPool, "_prepare_proxy", prepare_proxy)
    replace_method(urllib3.HTTPConnectionPool, "_make_request", make_request)


def _flow_for(conn: Any) -> Flow | None:
    """A connection that is not built on http.client is left alone, and shows as a leak."""
    usual = isinstance(conn, HTTPConnection) and ".http2" not in type(conn).__module__
    return http_flow() if usual else None


def _full_url(pool: Any, target: str) -> str:
    if not target.startswith("/"):
        return target  # As it is given to a proxy.
    host = f"[{pool.host}]" if ":" in pool.host else pool.host
    port = "" if pool.port in (None, _DEFAULT_PORTS.get(pool.scheme)) else f":{pool.port}"
    return f"{pool.scheme}://{host}{port}{target}"


def _attempt(
    flow: Flow, method: str, url: str, options: dict[str, Any], send: Any
) -> TapedResponse:
    given = texts((options.get("headers") or {}).items())
    headers = [pair for pair in given if pair[1] != _NO_SUCH_HEADER]
    sent, body = options.get("body"), request_body(options.get("body"))
    if type(sent).__name__ == "AwsChunkedWrapper":
        headers, body, sent = _without_aws_framing(headers, sent)
    elif isinstance(body, Upload):
        sent = body
    crossing = open_exchange(flow, method, url, headers, body)
    return exchange(crossing, method, lambda: send(sent))


def _without_aws_framing(
    headers: list[tuple[str, str]], frames: Any
) -> tuple[list[tuple[str, str]], Upload, Iterator[bytes]]:
    """S3 uploads go in frames, between which a secret could hide. The tape gets their content."""
    waiting: deque[bytes] = deque()

    def contents() -> Iterator[bytes]:
        for frame in frames:
            waiting.append(frame)
            size, _, rest = frame.partition(b"\r\n")
            yield rest[: int(size, 16)]

    coding = header(headers, "content-encoding").removesuffix("aws-chunked").rstrip(", ")
    headers = [pair for pair in headers if pair[0].lower() != "content-encoding"]
    if coding:
        headers.append(("content-encoding", coding))
    upload = Upload(contents())
    return headers, upload, (waiting.popleft() for _ in upload)


def _rebuilt(
    urllib3: Any, taped: TapedResponse, pool: Any, method: str, url: str, options: dict[str, Any]
) -> Any:
    response = urllib3.HTTPResponse(
        headers=urllib3.HTTPHeaderDict(taped.headers.items()),
        status=taped.status,
        version=taped.version,
        reason=taped.reason,
        preload_content=False,
        decode_content=options.get("decode_content", True),
        enforce_content_length=options.get("enforce_content_length", True),
        pool=pool,
        connection=options.get("response_conn"),
        request_method=method,
        request_url=url,
    )
    response.version_string = "HTTP/1.1"
    response.retries = options.get("retries")
    return response


def _reading_from(taped: TapedResponse, response: Any, options: dict[str, Any]) -> Any:
    response._fp = response._original_response = taped
    reader = weakref.ref(response)

    def trust_the_length() -> None:
        if (response := reader()) is not None:
            response.enforce_content_length = False

    taped.body.on_whole = trust_the_length
    if options.get("preload_content", True):
        response._body = response.read(decode_content=options.get("decode_content", True))
    return response
