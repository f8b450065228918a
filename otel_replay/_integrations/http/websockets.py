"""websockets. Connecting, sending and closing are events, and what a run receives is one stream.

A connection that is already open shows no socket call, so what is not recorded is watched here.
"""

import functools
import inspect
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

from otel_replay._boundaries.clients import (
    Client,
    Use,
    astep,
    by_name,
    compared_headers,
    step,
    without,
)
from otel_replay._boundaries.off_tape import nothing
from otel_replay._boundaries.outside import address, forbidden
from otel_replay._core.calls import Label
from otel_replay._core.errors import ignoring
from otel_replay._patch.declaration import Change, Integration, Target
from otel_replay._run import Crossing, Flow, Run

_SOCKET = Client("websocket", "rpc")
_STREAMS = "otel_replay_streams"
_VERSIONS = "websockets>=13,<18"


def _label(name: str, host: str | None = None) -> Label:
    attributes = {"network.protocol.name": "websocket"} | ({"server.address": host} if host else {})
    return Label(f"websocket {name}", attributes)


def _path(connection: Any) -> str:
    return str(getattr(connection.request, "path", "")).partition("?")[0]


def _connecting(side: str, url: str, headers: Any) -> Use:
    parts = urlsplit(url)
    sent = sys.modules["websockets.datastructures"].Headers(headers or ()).raw_items()
    given = {
        "path": (parts.path or "/") + (parts.query and f"?{parts.query}"),
        "headers": compared_headers(sent) or None,
    }
    return Use(
        "connect",
        without(given, ()),
        _label("connect", parts.hostname),
        store=_opened,
        rebuild=lambda opened: _unconnected(side, url, given["path"], opened),
        empty={"subprotocol": None, "headers": [], "addresses": [None, None]},
    )


def _opened(connection: Any) -> dict[str, Any]:
    return {
        "subprotocol": connection.subprotocol,
        "headers": list(map(list, connection.response.headers.raw_items())),
        "addresses": _addresses(connection),
    }


def _addresses(connection: Any) -> list[Any]:
    with ignoring(OSError):  # The server has hung up already.
        return [connection.local_address, connection.remote_address]
    return [None, None]


def _unconnected(side: str, url: str, path: Any, opened: dict[str, Any]) -> Any:
    client, http = sys.modules[f"websockets.{side}.client"], sys.modules["websockets.http11"]
    headers = sys.modules["websockets.datastructures"].Headers
    is_open = sys.modules["websockets.protocol"].State.OPEN
    protocol = client.ClientProtocol(client.parse_uri(url), state=is_open)
    protocol.subprotocol = opened["subprotocol"]
    ends = dict(zip(("sockname", "peername"), opened["addresses"], strict=True))
    connection = object.__new__(client.ClientConnection)
    vars(connection).update(
        protocol=protocol,
        id=protocol.id,
        logger=protocol.logger,
        debug=False,
        latency=0.0,
        pending_legacy_warning=False,
        request=http.Request(path, headers()),
        response=http.Response(101, "Switching Protocols", headers(opened["headers"])),
        transport=SimpleNamespace(get_extra_info=ends.get),
        socket=SimpleNamespace(**{f"get{end}": functools.partial(ends.get, end) for end in ends}),
        otel_replay_unconnected=True,
    )
    return connection


def _connected(side: str, connector: Any, given: dict[str, Any]) -> Use | None:
    url = getattr(connector, "uri", None)
    return url and _connecting(side, url, getattr(connector, "additional_headers", None))


def _connected_by_function(url: str, given: dict[str, Any]) -> Use | None:
    """From version 17.1 on, the function hands its work to a class."""
    if hasattr(sys.modules["websockets.sync.client"], "reconnect"):
        return None
    return _connecting("sync", url, given.get("additional_headers"))


def _mark_closed(connection: Any, received: Any) -> None:
    if hasattr(connection, "otel_replay_unconnected"):  # A real one outlives the replay.
        connection.protocol.close_rcvd = received
        connection.protocol.state = type(connection.protocol.state).CLOSED


def _use(name: str, connection: Any, given: dict[str, Any]) -> Use:
    def tidy(error: BaseException | None) -> None:
        if isinstance(error, sys.modules["websockets.exceptions"].ConnectionClosed):
            _mark_closed(connection, error.rcvd)

    return Use(name, {"path": _path(connection), **given}, _label(name), tidy=tidy)


def _sent(connection: Any, given: dict[str, Any]) -> Use | None:
    is_whole = isinstance(given["message"], str | bytes | bytearray | memoryview)
    return _use("send", connection, given) if is_whole and _SOCKET.taped() else None


def _closed(name: str, connection: Any, given: dict[str, Any]) -> Use:
    use = _use(name, connection, given)
    use.store = lambda _: connection.protocol.close_rcvd
    use.rebuild = lambda received: _mark_closed(connection, received)
    return use


def _stream(flow: Flow, connection: Any, use: Use) -> Crossing:
    """One for each run and tool. In a stream, a secret that spans messages is found."""
    key = flow.run, flow.within, use.input.get("decode")
    streams: dict[tuple[Run, int | None, Any], Crossing] = vars(connection).setdefault(_STREAMS, {})
    if key not in streams:
        for ended in [each for each in streams.copy() if not each[0].active]:
            streams.pop(ended, None)
        streams[key] = _SOCKET.stream(flow, use, "generator", nothing)
    return streams[key]


def _receive(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    flow = _SOCKET.taped()
    given = flow and by_name(real.__wrapped__, args, kwargs)
    if flow is None or not given:
        return real(*args, **kwargs)
    use = _use("receive", given["self"], without(given, ["self", "timeout"]))
    take = astep if inspect.iscoroutinefunction(real.__call__) else step
    return take(_stream(flow, given["self"], use), use, lambda: real(*args, **kwargs))


def _message(connection: Any, *args: Any, **kwargs: Any) -> str:
    return f"a WebSocket message ({address(connection.remote_address)})"


def _watched(cls: str, names: str) -> list[Change]:
    return [forbidden(f"{cls}.{name}", _message) for name in names.split()]


def _connection(module: str) -> Iterator[Change]:
    cls = f"{module}:Connection"
    yield from _watched(cls, "send recv recv_streaming ping")
    # These stand around those above, and call them only for a message that really passes.
    yield _SOCKET.method(f"{cls}.send", _sent)
    yield Target(f"{cls}.recv", _receive)
    yield from _SOCKET.methods(cls, "close wait_closed", _closed)


_ASYNC, _BLOCKING, _LEGACY = "websockets.asyncio", "websockets.sync", "websockets.legacy.protocol"
_TARGETS: dict[str, list[Change]] = {
    f"{_ASYNC}.connection": [*_connection(f"{_ASYNC}.connection")],
    f"{_BLOCKING}.connection": [*_connection(f"{_BLOCKING}.connection")],
    f"{_ASYNC}.client": [
        _SOCKET.method(
            f"{_ASYNC}.client:connect.{name}",
            functools.partial(_connected, "asyncio"),
            optional=True,
        )
        for name in ("connect", "__await_impl__")
    ],
    f"{_BLOCKING}.client": [
        _SOCKET.method(f"{_BLOCKING}.client:connect", _connected_by_function),
        _SOCKET.method(
            f"{_BLOCKING}.client:reconnect.connect",
            functools.partial(_connected, "sync"),
            optional=True,
        ),
    ],
    _LEGACY: _watched(f"{_LEGACY}:WebSocketCommonProtocol", "send recv ping"),
}

INTEGRATIONS = [Integration(name, each, versions=_VERSIONS) for name, each in _TARGETS.items()]
