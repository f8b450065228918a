"""ASGI: each request to the chosen routes is a run, and its response is the outcome."""

import re
from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack
from contextvars import copy_context
from typing import Any

from opentelemetry import context as otel_context
from opentelemetry import trace

from otel_replay._boundaries.entry import replayable
from otel_replay._boundaries.tool import intercept
from otel_replay._core.errors import ours
from otel_replay._integrations.web.asgi.client import Client, Connection
from otel_replay._integrations.web.asgi.layers import own_module
from otel_replay._integrations.web.asgi.messages import Scope, describe_request
from otel_replay._run import FLOW, PROCESS, at_boundary, restore
from otel_replay._run.log import warn_once

App = Callable[..., Awaitable[None]]
Serve = Callable[[dict[str, Any], Connection], Awaitable[Any]]

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_ROUTE = re.compile(rf"(?:({'|'.join(_METHODS)}) +)?(/\S*)")
_WILDCARD = re.compile(r"(\*|\{\w+:path\})|\{[^{}]*\}")


class ReplayMiddleware:
    """Makes each request to `routes` a run: `app.add_middleware(ReplayMiddleware, routes=[...])`.

    A route is a path such as "/chat", "/threads/{id}" or "/agents/*", with or without a method
    before it ("POST /chat"). Everything else, websockets and lifespan included, passes through.
    """

    def __init__(self, app: App, routes: Iterable[str] = ("/*",)) -> None:
        self.app = app
        self._routes = [_parse(route) for route in ([routes] if type(routes) is str else routes)]
        self._entries: dict[tuple[str, str], Serve] = {}
        self._lifespan_state: dict[str, Any] = {}

    async def __call__(self, scope: Scope, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan":
            self._lifespan_state = scope.get("state", {})
        with ExitStack() as stack:
            # A server's callbacks may carry one request's context over to the next on a connection.
            if (flow := FLOW.get()) is not None and flow.mode == "opaque":
                stack.callback(restore, FLOW.set(None))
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

    def _paths(self) -> list[str]:
        return [path for _, path, _ in self._routes]

    def _as_run(self, scope: Scope) -> tuple[Serve, dict[str, Any], Any] | None:
        try:
            if (serve := self._entry_for(scope)) is None:
                return None
            request = describe_request(scope, self._lifespan_state)
            return serve, request, _callers_trace(request)
        except ours(Exception) as error:
            warn_once("scope", f"could not start to record a request: {type(error).__name__}.")
            return None

    def _entry_for(self, scope: Scope) -> Serve | None:
        path, root = scope["path"], scope.get("root_path", "")
        paths = (path, path.removeprefix(root))
        for only, route, pattern in self._routes:
            if only in (None, scope["method"]) and any(map(pattern.fullmatch, paths)):
                # A client may make up any method, and a name is a label with few values.
                method = scope["method"] if scope["method"] in _METHODS else "OTHER"
                if (method, route) not in self._entries:
                    self._entries[method, route] = as_entry(
                        lambda request, connection: respond(self.app, connection),
                        own_module(self.app, paths[1], ReplayMiddleware),
                        f"{method} {route}",
                    )
                return self._entries[method, route]
        return None


def _callers_trace(request: dict[str, Any]) -> otel_context.Context | None:
    """None if an instrumentation has already joined it."""
    if trace.get_current_span().get_span_context().is_valid:
        return None
    from opentelemetry import propagate  # Its import fails if OTEL_PROPAGATORS is wrong.

    return propagate.extract(request["headers"], otel_context.get_current())


def _parse(route: object) -> tuple[str | None, str, re.Pattern[str]]:
    found = _ROUTE.fullmatch(route.strip()) if isinstance(route, str) else None
    if found is None:
        raise ValueError(
            f'routes holds {route!r}. Give paths like "/chat", "POST /chats/{{id}}" or "/api/*".'
        )
    pieces = _WILDCARD.split(found[2])
    pattern = "".join(
        (".*" if piece else "[^/]+") if index % 2 else re.escape(piece)
        for index, piece in enumerate(pieces)
    )
    return found[1], found[2], re.compile(pattern, re.DOTALL)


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
        # The exception is the outcome, and what was sent before it still has to be compared.
        if client.response.status is not None:
            intercept("asgi", "response", lambda: None, input=client.response.describe())
        raise
    finally:
        client.close()
    if (status := client.response.status) is not None:
        span.set_attribute("http.response.status_code", status)
        if status >= 500:
            span.set_attribute("error.type", str(status))
            span.set_status(trace.StatusCode.ERROR, f"HTTP {status}")
    return client.response.describe()
