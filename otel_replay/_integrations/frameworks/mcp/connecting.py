"""Opening and closing clients, sessions and transports."""

import os
from typing import Any

from otel_replay._boundaries import connections
from otel_replay._core.calls import Call
from otel_replay._core.errors import ours
from otel_replay._integrations.frameworks.mcp.links import as_one_step, connect, leave, mcp_flow
from otel_replay._integrations.frameworks.mcp.sessions import (
    closed_streams,
    describe_connection,
    greeting_of,
    is_whole_client,
    note_server,
    session_of,
    unconnected_session,
)
from otel_replay._patch.guard import around
from otel_replay._run import Flow

_LAUNCHERS = ("python", "node", "npx", "uvx", "bunx")


async def entering(real: Any, client: Any, /) -> Any:
    flow = mcp_flow()

    async def live() -> Any:
        await real(client)
        return _note_open(client, flow)

    def instead(greeting: Any) -> None:
        client._session = unconnected_session(greeting)

    if flow is None:
        await live()
    elif is_whole_client(client):
        await connect(flow, client, _target(client.server), live, instead)
        note_server(flow.run, client)
    else:
        await as_one_step(flow, Call("mcp", "open"), live)
    return client


def _note_open(client: Any, flow: Flow | None) -> Any:
    """Gives the server's greeting. This runs inside the call's step, past the guard's sight."""
    try:
        for connection in (client, session_of(client)):
            connections.opened(connection, flow.run if flow else None, describe_connection)
        return greeting_of(client)
    except ours(Exception) as error:
        if flow is not None:
            flow.run.fault("the hook on an MCP client's __aenter__", error)
        return None


async def leaving(real: Any, client: Any, /, *failure: Any) -> Any:
    connections.closed(client)
    name = "disconnect" if is_whole_client(client) else "close"
    return await leave(client, name, lambda: real(client, *failure), failure)


def transport(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    target = _target(args[0] if args else kwargs.get("server", kwargs.get("url")))
    return Transport(real(*args, **kwargs), target)


class Transport:
    """Stands around the context manager of a transport, which a replay never enters."""

    def __init__(self, manager: Any, target: str) -> None:
        self._manager, self.target = manager, target

    async def __aenter__(self) -> Any:
        return await around(self._manager.__aenter__, self._enter, "an MCP transport")()

    async def __aexit__(self, *failure: Any) -> Any:
        return await around(self._manager.__aexit__, self._exit, "an MCP transport")(*failure)

    async def _enter(self, real: Any) -> Any:
        if (flow := mcp_flow()) is None:
            return await real()
        streams = None

        async def live() -> int:
            nonlocal streams
            streams = await real()
            return len(streams)

        count = await connect(flow, self, self.target, live)
        # Version 1 adds a function that gives the session's id.
        return streams or (*closed_streams(), lambda: None)[:count]

    async def _exit(self, real: Any, *failure: Any) -> Any:
        return await leave(self, "disconnect", lambda: real(*failure), failure)


def _target(server: Any) -> str:
    """Names a server without what differs by machine, or the arguments that may hold a secret."""
    if isinstance(server, str):
        return server
    if isinstance(server, Transport):
        return server.target
    if not hasattr(server, "command"):
        return type(server).__name__
    program = os.path.basename(server.command)
    scripts = (argument for argument in server.args if not argument.startswith("-"))
    script = next(scripts, "") if program.startswith(_LAUNCHERS) and "-c" not in server.args else ""
    return os.path.basename(script) or program.rstrip("0123456789.")
