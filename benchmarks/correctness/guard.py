"""Refuses and notes any traffic beyond loopback, to show that no library phones home."""

import sys
from typing import Any

_refused: list[str] = []


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.connect", "socket.sendto"):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        _refused.append(str(host))
        raise OSError(f"the benchmark allows no traffic to {host}")


def install() -> None:
    sys.addaudithook(_audit)


def refused() -> list[str]:
    return _refused
