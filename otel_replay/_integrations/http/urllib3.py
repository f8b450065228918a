"""urllib3, and so requests and botocore.

The hook is on one attempt of a pool, so it sees each redirect and retry.
"""

import sys
import weakref
from collections import deque
from collections.abc import Iterator
from typing import Any

from otel_replay._boundaries.http import Exchange, http_flow
from otel_replay._core.calls import Upload
from otel_replay._core.http import header
from otel_replay._integrations.http.http_client import (
    TapedResponse,
    head_of,
    request_body,
    taped,
    texts,
)
from otel_replay._patch.declaration import Integration, Target
from otel_replay._run import Flow, passes_errors

_NO_SUCH_HEADER = "@@@SKIP_HEADER@@@"
_DEFAULT_PORTS = {"http": 80, "https": 443}


def _make_request(
    real: Any, /, pool: Any, conn: Any, method: str, url: str, *args: Any, **options: Any
) -> Any:
    # A pool names its other arguments. Without the names, the request shows as a leak.
    if args or (flow := _flow_for(conn)) is None:
        return real(pool, conn, method, url, *args, **options)
    urllib3 = sys.modules["urllib3"]
    # Before version 2 an attempt gives the standard library's response, and the pool wraps it.
    wraps = not urllib3.__version__.startswith("1.")
    headers, body, sent = _content(options)
    exchange = Exchange(flow, method, _full_url(pool, url), headers, body)
    changed = {"body": sent, "preload_content": False} if wraps else {"body": sent}

    def plain(response: Any) -> Any:
        return response._original_response if wraps and response is not None else response

    head = exchange.begin(
        lambda: real(pool, conn, method, url, **options | changed),
        lambda response: head_of(plain(response) or response),
    )
    response = exchange.live
    source = taped(exchange, head, method, plain(response), "urllib3")
    if source is None or not wraps:
        return response if source is None else source
    if response is None:
        response = _rebuilt(urllib3, source, pool, method, url, options)
    _read_from(source, response)
    if options.get("preload_content", True):
        _preload(response, options.get("decode_content", True))
    return response


def _prepare_proxy(real: Any, /, pool: Any, conn: Any, *args: Any, **kwargs: Any) -> Any:
    """The tunnel is opened when the attempt connects, so that its failure is on the tape."""
    if _flow_for(conn) is None:
        return real(pool, conn, *args, **kwargs)

    def connect() -> None:
        del conn.connect
        real(pool, conn, *args, **kwargs)

    conn.connect = connect
    return None


def _flow_for(conn: Any) -> Flow | None:
    """A connection that is not built on http.client is left alone, and shows as a leak."""
    modules = [cls.__module__ for cls in type(conn).__mro__]
    return http_flow() if "http.client" in modules and ".http2" not in modules[0] else None


def _full_url(pool: Any, target: str) -> str:
    if not target.startswith("/"):
        return target  # As it is given to a proxy.
    host = f"[{pool.host}]" if ":" in pool.host else pool.host
    port = "" if pool.port in (None, _DEFAULT_PORTS.get(pool.scheme)) else f":{pool.port}"
    return f"{pool.scheme}://{host}{port}{target}"


def _content(options: dict[str, Any]) -> tuple[list[tuple[str, str]], bytes | Upload, Any]:
    """The headers and the body for the tape, and the body to send."""
    given = texts((options.get("headers") or {}).items())
    headers = [pair for pair in given if pair[1] != _NO_SUCH_HEADER]
    sent, body = options.get("body"), request_body(options.get("body"))
    if type(sent).__name__ == "AwsChunkedWrapper":
        return _without_aws_framing(headers, sent)
    return headers, body, body if isinstance(body, Upload) else sent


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
    urllib3: Any, source: TapedResponse, pool: Any, method: str, url: str, options: dict[str, Any]
) -> Any:
    response = urllib3.HTTPResponse(
        headers=urllib3.HTTPHeaderDict(source.headers.items()),
        status=source.status,
        version=source.version,
        reason=source.reason,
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


def _read_from(source: TapedResponse, response: Any) -> None:
    reader = weakref.ref(response)

    def trust_the_length() -> None:
        if (response := reader()) is not None:
            response.enforce_content_length = False

    source.body.on_whole = trust_the_length
    response._fp = response._original_response = source


@passes_errors
def _preload(response: Any, decode: bool) -> None:
    response._body = response.read(decode_content=decode)


INTEGRATIONS = [
    Integration(
        "urllib3",
        [
            Target("urllib3:HTTPConnectionPool._make_request", _make_request),
            Target("urllib3:HTTPSConnectionPool._prepare_proxy", _prepare_proxy),
        ],
        versions="urllib3>=1.26,<3",
        private=[f"urllib3:HTTPResponse.{name}" for name in ("_body", "_fp", "_original_response")],
    )
]
