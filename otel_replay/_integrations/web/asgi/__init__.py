"""ASGI: each request to the chosen routes is a run, and its response is the outcome."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack
from contextvars import copy_context
from typing import Any

from opentelemetry import context as otel_context
from opentelemetry import trace

from otel_replay._boundaries.entry import replayable
from otel_replay._core.errors import ours
from otel_replay._integrations.web.asgi.client import Client, Connection
from otel_replay._integrations.web.asgi.scope import Scope, describe_request
from otel_replay._integrations.web.layers import own_module
from otel_replay._integrations.web.middleware import Middleware, callers_trace, starting
from otel_replay._run import FLOW, PROCESS, at_boundary
from otel_replay._run.setting import setting

App = Callable[..., Awaitable[None]]
Serve = Callable[[dict[str, Any], Connection], Awaitable[Any]]


class ReplayMiddleware(Middleware):
    """Makes each request to `routes` a run: `app.add_middleware(ReplayMiddleware, routes=[...])`.

    A route is a path such as "/chat", "/threads/{id}" or "/agents/*", with or without a method
    before it ("POST /chat"). Everything else, websockets and lifespan included, passes through.
    """

    def __init__(self, app: App, routes: Iterable[str] = ("/*",)) -> None:
        super().__init__(app, routes)
        self._lifespan_state: dict[str, Any] = {}

    async def __call__(self, scope: Scope, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan":
            self._lifespan_state = scope.get("state", {})
        with ExitStack() as stack:
            # A server's callbacks may carry one request's context over to the next on a connection.
            if (flow := FLOW.get()) is not None and flow.mode == "opaque":
                stack.enter_context(setting(FLOW, None))
            recording = scope["type"] == "http" and PROCESS.begin and not at_boundary()
            chosen = self._as_run(scope) if recording else None
            if chosen is None:
                await self.app(scope, receive, send)
                return
            serve, request, caller = chosen
            connection = Connection(scope, receive, send, copy_context())
            if caller is not None:
                stack.callback(otel_context.detach, otel_context.attach(caller))
            await serve(request, connection)

    def _as_run(self, scope: Scope) -> tuple[Serve, dict[str, Any], Any] | None:
        with starting():
            if serve := self._entry_for(scope["method"], scope["path"], scope.get("root_path", "")):
                request = describe_request(scope, self._lifespan_state)
                return serve, request, callers_trace(request)
        return None

    def _new_entry(self, name: str, path: str) -> Serve:
        module = own_module(self.app, path, ReplayMiddleware)
        return as_entry(lambda request, connection: respond(self.app, connection), module, name)


def as_entry(body: Serve, module: str, name: str) -> Serve:
    async def serve(request: dict[str, Any], connection: Connection) -> Any:
        return await body(request, connection)

    serve.__module__, serve.__qualname__ = module, name
    return replayable(skip=["connection"])(serve)


async def respond(app: App, connection: Connection) -> dict[str, Any] | None:
    if at_boundary() is None:  # The trace is not sampled.
        await app(connection.scope, connection.receive, connection.send)
        return None
    span, client = trace.get_current_span(), Client(connection)
    try:
        await app(connection.scope, client.receive, client.send)
    except ours(Exception):
        client.response.before_exception("asgi")
        raise
    finally:
        client.close()
    return client.response.as_outcome(span)
