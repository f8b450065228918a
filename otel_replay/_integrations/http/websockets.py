"""websockets. It is not recorded, and a connection that is already open shows no socket call."""

from typing import Any

from otel_replay._boundaries.outside import address, forbidden
from otel_replay._patch.declaration import Integration

_METHODS = {
    "websockets.asyncio.connection": ("Connection", "send recv recv_streaming ping"),
    "websockets.sync.connection": ("Connection", "send recv recv_streaming ping"),
    "websockets.legacy.protocol": ("WebSocketCommonProtocol", "send recv ping"),
}


def _message(connection: Any, *args: Any, **kwargs: Any) -> str:
    return f"a WebSocket message ({address(connection.remote_address)})"


INTEGRATIONS = [
    Integration(
        module,
        [forbidden(f"{module}:{cls}.{name}", _message) for name in names.split()],
        versions="websockets>=13,<18",
    )
    for module, (cls, names) in _METHODS.items()
]
