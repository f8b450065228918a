"""A request's scope as the tape holds it, and back."""

from collections.abc import Callable, Mapping, MutableMapping
from typing import Any
from urllib.parse import quote, unquote

from otel_replay._core.http import on_the_wire
from otel_replay._integrations.web.messages import (
    Headers,
    describe_headers,
    describe_state,
    rebuild_headers,
)

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]

_COPIED = ("method", "scheme", "http_version", "root_path", "client", "server", "asgi")
_SET_BY_MIDDLEWARE = ("user", "auth", "session")


def text_headers(holder: Scope | Message) -> Headers:
    if not isinstance(raw := holder.get("headers", []), list | tuple):
        raw = holder["headers"] = list(raw)  # An iterator, which others have yet to read.
    return [(str(name, "latin-1").lower(), str(value, "latin-1")) for name, value in raw]


def describe_request(scope: Scope, lifespan_state: Mapping[str, Any]) -> dict[str, Any]:
    path = (scope.get("raw_path") or b"").partition(b"?")[0].decode("latin-1")
    if unquote(path) != scope["path"]:
        path = quote(scope["path"], errors="replace")
    query = scope.get("query_string", b"").decode("latin-1")
    state = scope.get("state", {})
    from_lifespan = [name for name in state if lifespan_state.get(name, ...) is state[name]]
    return {
        **{name: scope[name] for name in _COPIED if name in scope},
        "target": f"{path}?{query}" if query else path,
        **describe_headers(text_headers(scope)),
        "extensions": list(scope.get("extensions") or ()),
        **describe_state({**state, **dict.fromkeys(from_lifespan, ...)}),
        "scope_left_out": [name for name in _SET_BY_MIDDLEWARE if name in scope],
    }


def rebuild_scope(request: dict[str, Any], absent: Callable[[str], Any]) -> Scope:
    """The scope of a recorded request. `absent` makes a stand-in for what was left out."""
    path, _, query = request["target"].partition("?")
    left_out = {name: absent(f"request.state.{name}") for name in request["state_left_out"]}
    return {
        **{name: request[name] for name in _COPIED if name in request},
        **{
            name: absent(f"request.{name}")
            for name in _SET_BY_MIDDLEWARE
            if name in request["scope_left_out"]
        },
        "type": "http",
        "path": unquote(path),
        "raw_path": on_the_wire(path),
        "query_string": on_the_wire(query),
        "headers": [
            (on_the_wire(name), on_the_wire(value)) for name, value in rebuild_headers(request)
        ],
        "extensions": {name: {} for name in request["extensions"]},
        "state": left_out | request["state"],
    }
