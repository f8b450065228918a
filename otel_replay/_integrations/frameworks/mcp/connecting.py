"""Opening and closing clients, sessions and transports."""

import os
from typing import Any

from otel_replay._boundaries import connections
from otel_replay._core.calls import Call
from otel_replay._integrations.frameworks.mcp.links import connect, leave, mcp_flow, whole
from otel_replay._integrations.frameworks.mcp.sessions import (
    closed_streams,
    describe_connection,
    greeting_of,
    is_whole_client,
    meet,
    session_of,
    unconnected_session,
)

_LAUNCHERS = ("python", "node", "npx", "uvx", "bunx")


def entering(real: Any) -> Any:
    async def __aenter__(client: Any) -> Any:
        flow = mcp_flow()

        async def live() -> Any:
            await real(client)
            for connection in (client, session_of(client)):
                connections.opened(connection, flow.run if flow else None, describe_connection)
            return greeting_of(client)

        def instead(greeting: Any) -> None:
            client._session = unconnected_session(greeting)

        if flow is None:
            await live()
        elif is_whole_client(client):
            await connect(flow, client, _target(client.server), live, instead)
            meet(flow.run, client)
        else:
            await whole(flow, Call("mcp", "open"), live)
        return client

    return __aenter__


def leaving(real: Any) -> Any:
    async def __aexit__(client: Any, *failure: Any) -> Any:
        connections.closed(client)
        name = "disconnect" if is_whole_client(client) else "close"
        return await leave(client, name, lambda: real(client, *failure), failure)

    return __aexit__


class Transport:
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
        if (flow := mcp_flow()) is None:
            return await self._manager.__aenter__()
        streams = None

        async def live() -> int:
            nonlocal streams
            streams = await self._manager.__aenter__()
            return len(streams)

        count = await connect(flow, self, self.target, live)
        # Version 1 adds a function that gives the session's id.
        return streams or (*closed_streams(), lambda: None)[:count]

    async def __aexit__(self, *failure: Any) -> Any:
        return await leave(self, "disconnect", lambda: self._manager.__aexit__(*failure), failure)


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
