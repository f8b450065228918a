"""The one HTTP event, which every client library shares.

A crossing's first step gives the `Head`, each later one a chunk of the body as it came over the
wire, and the last one `End`.
"""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from datetime import timedelta
from types import FrameType
from typing import Any, cast
from urllib.parse import urlsplit

from otel_replay._boundaries import clock
from otel_replay._boundaries.leak_cure import see_model_call
from otel_replay._core.calls import Call, Upload
from otel_replay._core.errors import from_signal_handler
from otel_replay._core.http import Head, Request, is_model_call, steady_headers
from otel_replay._patch.guard import around
from otel_replay._run import FLOW, Crossing, Flow, at_boundary, restore
from otel_replay._run.generators import scope


def http_flow() -> Flow | None:
    """The flow that answers for a request. None means that it is simply sent."""
    flow = at_boundary()
    if flow is None or (flow.mode == "opaque" and not flow.run.watches(flow)):
        return None
    # An exporter's own requests are no part of the run. On replay the seal stops them.
    return None if flow.run.owner.exemption(sys._getframe(1)) == "telemetry" else flow


def elapsed(took: timedelta, reader: FrameType) -> timedelta:
    """A client's own clock reads are not recorded, but code may act on how long a request took."""

    def through_tape(real: Any) -> timedelta:
        return timedelta(seconds=clock.read(reader, "elapsed", took.total_seconds))

    return cast(timedelta, around(lambda: took, through_tape, "Response.elapsed")())


def step_aside(flow: Flow, client: str) -> None:
    """Say on the tape that a response is left as a test library made it."""
    if flow.mode == "ordered":
        flow.run.note(
            f"A response to {client} came from a stand-in such as a vcrpy cassette, and was "
            "not recorded. Record without the stand-in, or put @tool on the function.",
            "unhooked",
        )


class Exchange:
    """One request, up to its response's head. `live` is the client's response, if it was sent."""

    def __init__(
        self,
        flow: Flow,
        method: str,
        url: str,
        headers: Iterable[tuple[str, str]],
        body: bytes | Upload,
    ) -> None:
        parts = urlsplit(url)
        sent = None if isinstance(body, Upload) else body
        kind = "model" if method == "POST" and is_model_call(parts.path, sent) else "http"
        if kind == "model":
            see_model_call(sys._getframe(1))
        request = Request(method, url, steady_headers(headers, parts.netloc))
        self.crossing: Crossing = flow.run.open(flow, Call(kind, "", body, request))
        self.flow = flow
        self.live: Any = None
        self._fault: Exception | None = None

    def begin(self, send: Callable[[], Any], head_of: Callable[[Any], Head]) -> Head:
        try:
            head = self.crossing.step(lambda: self._arrived(send(), head_of))
        except BaseException:
            self.crossing.close()
            raise
        return self._checked(head)

    async def abegin(
        self,
        send: Callable[[], Awaitable[Any]],
        head_of: Callable[[Any], Head],
        drop: Callable[[], Awaitable[object]] | None = None,
    ) -> Head:
        """A task may be cancelled just as its response comes. `drop`, or `aclose`, then ends it."""

        async def first() -> Head | None:
            return self._arrived(await send(), head_of)

        try:
            head = await self.crossing.astep(first)
        except BaseException:
            await (drop or self.aclose)()
            raise
        return self._checked(head)

    async def aclose(self) -> None:
        async def close() -> None:
            if self.live is not None:
                await self.live.aclose()

        await self.crossing.aclose(close)

    def _arrived(self, live: Any, head_of: Callable[[Any], Head]) -> Head | None:
        """What a step raises counts as the application's, so a fault of ours waits for its end."""
        self.live = live
        try:
            return head_of(live)
        except Exception as error:
            if from_signal_handler(error):
                raise
            self._fault = error
            self.flow.run.fault("the reading of a response's head", error)
            return None

    def _checked(self, head: Head) -> Head:
        if self._fault is not None:
            raise self._fault
        return head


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
