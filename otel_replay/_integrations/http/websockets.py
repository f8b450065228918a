"""websockets. It is not recorded, and a connection that is already open shows no socket call."""

from typing import Any

from otel_replay._boundaries.outside import address, watched
from otel_replay._patch.rebinding import replace_method

_message = watched(lambda own, *a, **k: f"a WebSocket message ({address(own.remote_address)})")


def hook(module: Any) -> None:
    cls = getattr(module, "Connection", None) or module.WebSocketCommonProtocol
    for name in ("send", "recv", "recv_streaming", "ping"):
        replace_method(cls, name, _message)
