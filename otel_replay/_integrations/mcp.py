"""MCP clients.

The boundary is the client's own methods, so transports, JSON-RPC ids, caches and the requests
that the SDK adds by itself all lie below it. A replay opens no transport.
"""

import inspect
import os
import sys
import weakref
from collections.abc import Awaitable, Callable, Iterator
from importlib import import_module
from typing import Any

from otel_replay._boundaries import connections
from otel_replay._boundaries.outside import watched
from otel_replay._boundaries.patching import rebind, replace_function, replace_method
from otel_replay._boundaries.tool import across
from otel_replay._core.calls import Call
from otel_replay._integrations.aside import replaying, require
from otel_replay._run import STRAND, Run, Strand, at_boundary, restore

# The methods of Client and ClientSession, each with the name of its event.
_METHODS = {
    "call_tool": "tools/call",
    "complete": "completion/complete",
    "discover": "server/discover",
    "get_prompt": "prompts/get",
    "initialize": "initialize",
    "list_prompts": "prompts/list",
    "list_resource_templates": "resources/templates/list",
    "list_resources": "resources/list",
    "list_tools": "tools/list",
    "notify": "notify",
    "read_resource": "resources/read",
    "request": "request",
    "send_discover": "server/discover",
    "send_notification": "notify",
    "send_ping": "ping",
    "send_request": "request",
    "set_logging_level": "logging/setLevel",
    "subscribe_resource": "resources/subscribe",
    "unsubscribe_resource": "resources/unsubscribe",
    "validate_tool_result": "validate",
}
_TRANSPORTS = {
    "stdio": ["stdio_client"],
    "sse": ["sse_client"],
    "streamable_http": ["streamable_http_client", "streamablehttp_client"],
}
_NOT_SENT = ("self", "result_type", "metadata", "cache_mode", "progress_callback", "result")
_TRACING = ("traceparent", "tracestate", "baggage", "progressToken", "progress_token")
_LAUNCHERS = ("python", "node", "npx", "uvx", "bunx")

_servers: weakref.WeakKeyDictionary[Run, set[str]] = weakref.WeakKeyDictionary()
"""The names of the servers that each run can reach."""


def hook(mcp: Any) -> None:
    require(mcp.ClientSession, "__aenter__", "__aexit__", "initialize", "call_tool", "list_tools")
    modules = {name: import_module(f"mcp.client.{name}") for name in _TRANSPORTS}
    classes = [mcp.ClientSession]
    if hasattr(mcp, "Client"):  # Since version 2.
        require(mcp.Client, "_session", "__aenter__", "__aexit__")
        require(mcp.ClientSession, "adopt", "discover_result", "initialize_result")
        classes.append(mcp.Client)
    for cls in classes:
        replace_method(cls, "__aenter__", _entering)
        replace_method(cls, "__aexit__", _leaving)
        replace_method(cls, "listen", watched(lambda *args, **kwargs: "an MCP subscription"))
        for method, name in _METHODS.items():
            replace_method(cls, method, _calling(name))
    for name, functions in _TRANSPORTS.items():
        for function in functions:
            replace_function(modules[name], function, _Transport.factory)
    rebind()


def mcp_strand() -> Strand | None:
    strand = at_boundary()
    below = strand is not None and strand.mode == "opaque" and not strand.run.watches(strand)
    return None if below else strand


async def sealed_call(strand: Strand, call: Call, live: Callable[[], Awaitable[Any]]) -> Any:
    """A call in which nothing else is recorded, and whose tasks belong to no run."""

    async def apart() -> Any:
        # With `--enter` a replay does get here, and must stay sealed.
        token = STRAND.set(STRAND.get() if replaying() else None)
        try:
            return await live()
        finally:
            restore(token)

    return await across(strand, call, apart)


def _calling(name: str) -> Callable[[Any], Any]:
    def make(real: Any) -> Any:
        signature = inspect.signature(real)

        async def method(client: Any, *args: Any, **kwargs: Any) -> Any:
            if (strand := mcp_strand()) is None:
                return await real(client, *args, **kwargs)
            given = signature.bind(client, *args, **kwargs).arguments
            call = describe_call(strand.run, client, name, given)
            result = await sealed_call(strand, call, lambda: real(client, *args, **kwargs))
            if real.__name__ in ("initialize", "discover"):
                if replaying():
                    _adopt(client, result)
                _meet(strand.run, client)
            return result

        return method

    return make


def describe_call(run: Run, client: Any, name: str, given: dict[str, Any]) -> Call:
    sent = {
        key: data
        for key, value in given.items()
        if not (key in _NOT_SENT or key.startswith("allow_") or "timeout" in key)
        and (data := _plain(key, value)) not in (None, {})
    }
    if name == "request" and isinstance(request := sent.get("request"), dict):
        name, sent = request.get("method", name), request.get("params", {})
    kind = "mcp"
    if name == "tools/call":
        kind, name, arguments = "tool", str(sent.pop("name", "")), sent.pop("arguments", {})
        sent = {**arguments, **{f"_{key.lstrip('_')}": value for key, value in sent.items()}}
    if len(known := _servers.get(run, ())) > 1 and (server := _server_name(client)) in known:
        sent["_server"] = server
    return Call(kind, name, sent or None)


def _plain(key: str, value: Any) -> Any:
    """An argument as data, without what only ties it to a trace."""
    if key == "method":
        return getattr(value, "name", value)
    if key == "uri":
        return str(value)
    if hasattr(value, "model_dump"):
        value = value.model_dump(mode="json", by_alias=True, exclude_none=True)
    if key in ("meta", "_meta") and isinstance(value, dict):
        return {name: item for name, item in value.items() if name not in _TRACING}
    if key in ("request", "notification", "params") and isinstance(value, dict):
        items = ((name, _plain(name, item)) for name, item in value.items())
        return {name: item for name, item in items if item != {}}
    return value


def _entering(real: Any) -> Any:
    async def __aenter__(client: Any) -> Any:
        strand, whole = mcp_strand(), _is_whole_client(client)

        async def live() -> Any:
            await real(client)
            return _greeting(client)

        if strand is None:
            await real(client)
        elif whole:
            call = Call("mcp", "connect", _target(client.server))
            greeting = await sealed_call(strand, call, live)
            if replaying():
                client._session = _unconnected_session(greeting)
            _meet(strand.run, client)
        else:
            await sealed_call(strand, Call("mcp", "open"), live)
        if not replaying():
            for connection in (client, _session_of(client)):
                connections.opened(connection, strand and strand.run, _describe_connection)
        return client

    return __aenter__


def _leaving(real: Any) -> Any:
    async def __aexit__(client: Any, *failure: Any) -> Any:
        connections.closed(client)
        name = "disconnect" if _is_whole_client(client) else "close"
        return await _leave(name, lambda: real(client, *failure), failure[1])

    return __aexit__


async def _leave(name: str, live: Callable[[], Awaitable[Any]], error: Any) -> Any:
    if (strand := mcp_strand()) is None:
        return await live()
    # The error comes out again inside a recorded group, so it has to be the same one.
    return await sealed_call(strand, Call("mcp", name, list(_leaves(error)) or None), live)


def _leaves(error: BaseException | None) -> Iterator[str]:
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from _leaves(member)
    elif isinstance(error, Exception):
        yield f"{type(error).__name__}: {error}"


class _Transport:
    """Stands around the context manager of a transport, which a replay never enters."""

    def __init__(self, manager: Any, target: str) -> None:
        self._manager, self.target = manager, target

    @classmethod
    def factory(cls, real: Any) -> Any:
        def transport(*args: Any, **kwargs: Any) -> Any:
            server = args[0] if args else kwargs.get("server", kwargs.get("url"))
            return cls(real(*args, **kwargs), _target(server))

        return transport

    async def __aenter__(self) -> Any:
        if (strand := mcp_strand()) is None:
            return await self._manager.__aenter__()
        streams = None

        async def live() -> int:
            nonlocal streams
            streams = await self._manager.__aenter__()
            return len(streams)

        count = await sealed_call(strand, Call("mcp", "connect", self.target), live)
        # Version 1 adds a function that gives the session's id.
        return streams or (*_closed_streams(), lambda: None)[:count]

    async def __aexit__(self, *failure: Any) -> Any:
        return await _leave("disconnect", lambda: self._manager.__aexit__(*failure), failure[1])


def _target(server: Any) -> str:
    """Names a server without what differs by machine, or the arguments that may hold a secret."""
    if isinstance(server, str | _Transport):
        return server if isinstance(server, str) else server.target
    if not hasattr(server, "command"):
        return type(server).__name__
    program = os.path.basename(server.command)
    scripts = (argument for argument in server.args if not argument.startswith("-"))
    script = next(scripts, "") if program.startswith(_LAUNCHERS) and "-c" not in server.args else ""
    return os.path.basename(script) or program.rstrip("0123456789.")


def _is_whole_client(client: Any) -> bool:
    return not isinstance(client, sys.modules["mcp"].ClientSession)


def _session_of(client: Any) -> Any:
    return client._session if _is_whole_client(client) else client


def _greeting(client: Any) -> Any:
    """What the server said of itself when the connection was made."""
    session = _session_of(client)
    return getattr(session, "discover_result", None) or getattr(session, "initialize_result", None)


def _server_name(client: Any) -> str:
    return getattr(getattr(_session_of(client), "server_info", None), "name", "")


def _meet(run: Run, client: Any) -> None:
    if name := _server_name(client):
        _servers.setdefault(run, set()).add(name)


def _describe_connection(run: Run, client: Any) -> dict[str, Any]:
    if _is_whole_client(client):
        return {"class": "Client"}
    _meet(run, client)
    if (greeting := _greeting(client)) is None:
        return {"class": "ClientSession"}
    data = greeting.model_dump(mode="json", by_alias=True, exclude_none=True)
    return {"class": "ClientSession", type(greeting).__name__: data}


def stand_in(run: Run, description: dict[str, Any]) -> Any:
    """A client with no connection, for one that was open before the recorded run."""
    mcp = import_module("mcp")
    if description["class"] == "Client":
        return mcp.Client("http://replay.invalid")  # Its session has a place of its own.
    greeting = None
    for name in ("DiscoverResult", "InitializeResult"):
        if name in description:
            greeting = getattr(import_module("mcp.types"), name).model_validate(description[name])
    session = _unconnected_session(greeting)
    _meet(run, session)
    return session


def _unconnected_session(greeting: Any) -> Any:
    session = sys.modules["mcp"].ClientSession(*_closed_streams())
    _adopt(session, greeting)
    return session


def _adopt(session: Any, greeting: Any) -> None:
    if hasattr(session, "adopt") and greeting is not None:
        session.adopt(greeting)
    elif greeting is not None:
        session._server_capabilities = greeting.capabilities


def _closed_streams() -> tuple[Any, Any]:
    write, read = import_module("anyio").create_memory_object_stream()
    write.close()
    read.close()
    return read, write
