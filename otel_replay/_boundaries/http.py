"""The one HTTP event, which every client library shares.

A crossing's first step gives the `Head`, each later one a chunk of the body as it came over the
wire, and the last one `End`.
"""

import sys
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any
from urllib.parse import urlsplit

from otel_replay._core.calls import Call, Upload
from otel_replay._core.http import Request, is_model_path, steady_headers
from otel_replay._run import FLOW, Crossing, Flow, at_boundary, restore
from otel_replay._run.generators import scope


def http_flow() -> Flow | None:
    """The flow that answers for a request. None means that it is simply sent."""
    flow = at_boundary()
    if flow is None or (flow.mode == "opaque" and not flow.run.watches(flow)):
        return None
    # An exporter's own requests are no part of the run. On replay the seal stops them.
    return None if flow.run.owner.exemption(sys._getframe(1)) == "telemetry" else flow


def open_exchange(
    flow: Flow, method: str, url: str, headers: Iterable[tuple[str, str]], body: bytes | Upload
) -> Crossing:
    parts = urlsplit(url)
    kind = "model" if method == "POST" and is_model_path(parts.path) else "http"
    request = Request(method, url, steady_headers(headers, parts.netloc))
    return flow.run.open(flow, Call(kind, "", body, request))


class Source:
    """What produces an upload. It is the caller's code, though the HTTP stack runs it."""

    def __init__(self, stream: Any, caller: Flow) -> None:
        self._stream = stream
        self._flow = Flow(caller.run, "inside", caller.within)
        self._flow.id = caller.id

    def __iter__(self) -> Iterator[bytes]:
        chunks = iter(self._stream)
        while True:
            with self._as_caller():
                chunk = next(chunks, None)
            if chunk is None:
                return
            yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = aiter(self._stream)
        while True:
            with self._as_caller():
                chunk = await anext(chunks, None)
            if chunk is None:
                return
            yield chunk

    @scope
    def _as_caller(self) -> Iterator[None]:
        token = FLOW.set(self._flow)
        try:
            yield
        finally:
            restore(token)
