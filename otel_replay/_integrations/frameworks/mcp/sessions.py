"""What a session knows of its server, and sessions that have no connection."""

import sys
from importlib import import_module
from typing import Any

from otel_replay._integrations.kinds import ConnectionKind
from otel_replay._run import Run
from otel_replay._run.signals import PerRun

SERVERS: PerRun[set[str]] = PerRun()
"""The names of the servers that each run can reach."""


def is_whole_client(client: Any) -> bool:
    """A `Client` of version 2 opens its own transport. A `ClientSession` is given one."""
    return isinstance(client, getattr(sys.modules["mcp"], "Client", ()))


def session_of(client: Any) -> Any:
    return client._session if is_whole_client(client) else client


def greeting_of(client: Any) -> Any:
    """What the server said of itself when the connection was made."""
    session = session_of(client)
    return getattr(session, "discover_result", None) or getattr(session, "initialize_result", None)


def server_name(client: Any) -> str:
    session = session_of(client)
    known = isinstance(session, sys.modules["mcp"].ClientSession)
    return getattr(getattr(session, "server_info", None), "name", "") if known else ""


def note_server(run: Run, client: Any) -> None:
    if name := server_name(client):
        SERVERS.setdefault(run, set()).add(name)


def describe_connection(run: Run, client: Any) -> dict[str, Any]:
    note_server(run, client)
    description: dict[str, Any] = {
        "class": "Client" if is_whole_client(client) else "ClientSession"
    }
    if (greeting := greeting_of(client)) is not None:
        data = greeting.model_dump(mode="json", by_alias=True, exclude_none=True)
        description[type(greeting).__name__] = data
    return description


def stand_in(run: Run, description: dict[str, Any]) -> Any:
    """A client with no connection, for one that was open before the recorded run."""
    mcp, greeting = import_module("mcp"), None
    for name in ("DiscoverResult", "InitializeResult"):
        if name in description:
            greeting = getattr(import_module("mcp.types"), name).model_validate(description[name])
    session = unconnected_session(greeting)
    note_server(run, session)
    if description["class"] != "Client":
        return session
    client = mcp.Client("http://replay.invalid")
    client._session = session
    return client


def unconnected_session(greeting: Any) -> Any:
    session = sys.modules["mcp"].ClientSession(*closed_streams())
    adopt(session, greeting)
    return session


def adopt(session: Any, greeting: Any) -> None:
    if hasattr(session, "adopt") and greeting is not None:
        session.adopt(greeting)
    elif greeting is not None:
        session._server_capabilities = greeting.capabilities


def closed_streams() -> tuple[Any, Any]:
    import anyio

    write, read = anyio.create_memory_object_stream[Any]()
    write.close()
    read.close()
    return read, write


KINDS = [
    ConnectionKind(
        name="mcp",
        title="an MCP connection",
        recognises=lambda description: description.get("class") in ("Client", "ClientSession"),
        stand_in=stand_in,
    )
]
