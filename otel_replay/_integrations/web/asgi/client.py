"""The client as a boundary: what `receive` gives, and when `send` waits or fails.

Most of these calls finish at once, and the application counts on that: `is_disconnected()` calls
`receive` in a scope that is already cancelled. So each is first tried without waiting, which is
noted as a cheap read, and only one that has to wait becomes a step of a crossing.
"""

import sys
from collections.abc import Awaitable, Callable, Generator
from contextvars import Context
from typing import Any, NamedTuple

from otel_replay._core.calls import Call, End
from otel_replay._core.errors import ignoring
from otel_replay._integrations.web.asgi.scope import Message, Scope, text_headers
from otel_replay._integrations.web.messages import Response, open_body
from otel_replay._run import FLOW, Crossing, Flow, ordered
from otel_replay._run.generators import push, relay
from otel_replay._run.owner import Place, Site

_SITE = Site("asgi:client", "otel_replay", "plumbing")
_WAITS = "waits"


class Connection(NamedTuple):
    scope: Scope
    receive: Callable[[], Awaitable[Message]]
    send: Callable[[Message], Awaitable[None]]
    context: Context
    """That of the server's call, before the run began."""
    of_format_1: bool = False
    """Whether such a tape is being replayed."""


class _ServerCall:
    """A call to the server, in the server's own context, whose first step can be taken alone."""

    def __init__(self, live: Callable[[], Awaitable[Any]], context: Context) -> None:
        async def call() -> Any:
            return await live()

        self._call, self._context = call, context
        self._first: Any = None
        self._error: BaseException | None = None

    def start(self) -> Any:
        self._steps = self._call().__await__()
        try:
            self._first = self._advance("send", None)
        except BaseException as error:
            self._error = error
            return _WAITS
        return self._first.value if type(self._first) is End else _WAITS

    def _advance(self, how: str, value: Any) -> Any:
        return self._context.run(push, self._steps, how, value)

    def __await__(self) -> Generator[Any, Any, Any]:
        if self._error is not None:
            raise self._error
        taken = [self._first]
        return relay(lambda how, value: taken.pop() if taken else self._advance(how, value))


class Client:
    """Gives the application a `receive` and a `send` that go through the tape."""

    def __init__(self, connection: Connection) -> None:
        self.response = Response(connection.of_format_1)
        self._connection = connection
        self._arrived: list[Message] = []
        """A message stays here if its reader was cancelled just as it came."""
        self._body: Crossing | None = None
        self._idle: dict[str, list[Crossing]] = {"receive": [], "send": []}
        """Open crossings that no call is waiting in. The next wait is a further step of one."""

    async def receive(self) -> Message:
        if (flow := ordered()) is None:
            await self._fetch()
            return self._arrived.pop(0)
        kind = await self._call(flow, "receive", self._fetch)
        live = self._arrived.pop(0) if self._arrived else None
        if kind == "disconnect":
            self._close_body()
            return live or {"type": "http.disconnect"}
        body = b"" if kind == "empty" else self._chunk(flow, live or {})
        if kind != "more":
            self._close_body()
        return live or {"type": "http.request", "body": body, "more_body": kind == "more"}

    async def _fetch(self) -> str:
        if not self._arrived:
            self._arrived.append(await self._connection.receive())
        message = self._arrived[0]
        if message["type"] != "http.request":
            return "disconnect"
        return "more" if message.get("more_body") else "last" if message.get("body") else "empty"

    def _chunk(self, flow: Flow, message: Message) -> Any:
        if self._body is None:
            scope = self._connection.scope
            self._body = open_body(flow, scope["method"], text_headers(scope))
        return self._body.step(lambda: bytes(message.get("body", b"")))

    def _close_body(self) -> None:
        body, self._body = self._body, None
        if body is not None:
            body.close()

    async def send(self, message: Message) -> None:
        async def sent() -> str:
            await self._connection.send(message)
            return "sent"

        # A malformed message is for the server to refuse, in its own words.
        with ignoring(LookupError, TypeError, ValueError):
            self._add(message)
        flow = ordered()
        await (sent() if flow is None else self._call(flow, "send", sent))
        if self.response.ended:
            self._close("send")

    def _add(self, message: Message) -> None:
        response = self.response
        if message["type"] == "http.response.start":
            response.status, response.headers = int(message["status"]), text_headers(message)
        elif message["type"] == "http.response.body":
            response.add(message.get("body", b""))
            response.ended = not message.get("more_body", False)
        elif message["type"] != "http.response.debug":
            response.others.append(dict(message))
            response.ended = True

    async def _call(self, flow: Flow, name: str, live: Callable[[], Awaitable[str]]) -> Any:
        run, context = flow.run, self._connection.context.copy()
        context.run(FLOW.set, Flow(run, "opaque"))
        call = _ServerCall(live, context)
        place = Place(_SITE, "", "quiet", sys._getframe())
        result = run.read(flow, "asgi", name, place, call.start)
        # Changed code may send more often than the tape knows. The outcome will show that.
        if result in ("more", "last", "empty", "disconnect") or (
            name == "send" and result != _WAITS
        ):
            return result

        async def rest() -> End:
            return End(await call)  # Replay lets a crossing close with such steps left over.

        idle = self._idle[name]
        crossing = idle.pop() if idle else run.open(flow, Call("asgi", name))
        try:
            return (await crossing.astep(rest)).value
        finally:
            idle.append(crossing)

    def close(self) -> None:
        self._close_body()
        self._close("receive")
        self._close("send")

    def _close(self, name: str) -> None:
        while self._idle[name]:
            self._idle[name].pop().close()
