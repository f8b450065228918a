"""A request's scope and a response's messages, in a form that redaction and diffs understand."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

from otel_replay._core.content_coding import decoded
from otel_replay._core.errors import ignoring
from otel_replay._core.http import grouped
from otel_replay._core.text import words

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]

_MOST_BODY = 4 * 2**20
_COPIED = ("method", "scheme", "http_version", "root_path", "client", "server", "asgi")
_SET_BY_MIDDLEWARE = ("user", "auth", "session")
_SCALARS = (str, int, float, bool, type(None))
_SCHEMES = words("apikey basic bearer digest dpop negotiate token")
# These differ by machine or moment, or follow from bytes that redaction may change.
_VARYING = words("""
    age b3 baggage connection content-length date etag expires keep-alive last-modified request-id
    server server-timing traceparent traceresponse tracestate transfer-encoding x-amzn-trace-id
    x-b3-spanid x-b3-traceid x-correlation-id x-process-time x-request-id x-response-time x-span-id
    x-trace-id
""")


def text_headers(holder: Scope | Message) -> list[tuple[str, str]]:
    if not isinstance(raw := holder.get("headers", []), list | tuple):
        raw = holder["headers"] = list(raw)  # An iterator, which others have yet to read.
    return [(str(name, "latin-1").lower(), str(value, "latin-1")) for name, value in raw]


def describe_request(scope: Scope, lifespan_state: Mapping[str, Any]) -> dict[str, Any]:
    path = (scope.get("raw_path") or b"").partition(b"?")[0].decode("latin-1")
    if unquote(path) != scope["path"]:
        path = quote(scope["path"], errors="replace")
    query = scope.get("query_string", b"").decode("latin-1")
    headers = text_headers(scope)
    state = scope.get("state", {})
    plain = {
        name: value
        for name, value in state.items()
        if type(value) in _SCALARS and lifespan_state.get(name, ...) is not value
    }
    return {
        **{name: scope[name] for name in _COPIED if name in scope},
        "target": f"{path}?{query}" if query else path,
        "headers": grouped(pair for pair in headers if pair[0] not in ("authorization", "cookie")),
        **_credentials(headers),
        "extensions": list(scope.get("extensions") or ()),
        "state": plain,
        "state_left_out": [name for name in state if name not in plain],
        "scope_left_out": [name for name in _SET_BY_MIDDLEWARE if name in scope],
    }


def _credentials(headers: list[tuple[str, str]]) -> dict[str, Any]:
    """Values go under secret names, apart from the scheme and names that parsers look for."""
    found: dict[str, Any] = {}
    if authorization := next((value for name, value in headers if name == "authorization"), ""):
        scheme, _, token = authorization.partition(" ")
        known = scheme.lower() in _SCHEMES
        values = [token if known else authorization]
        if scheme.lower() == "basic":
            with ignoring(ValueError):
                values.append(base64.b64decode(token).decode().partition(":")[2])
        found |= {"auth_scheme": scheme if known else "", "authorization": {"values": values}}
    cookies = ";".join(value for name, value in headers if name == "cookie").split(";")
    return found | _cookies(cookies)


def _cookies(cookies: Iterable[str]) -> dict[str, Any]:
    pairs = [each.strip().split("=", 1) for each in cookies if "=" in each]
    names, values = " ".join(pair[0] for pair in pairs), [pair[1].strip('"') for pair in pairs]
    return {"cookie_names": names, "cookies": {"values": values}} if pairs else {}


def rebuild_scope(request: dict[str, Any], absent: Callable[[str], Any]) -> Scope:
    """The scope of a recorded request. `absent` makes a stand-in for what was left out."""
    headers = [
        (name, value)
        for name, values in request["headers"].items()
        for value in (values if isinstance(values, list) else [values])
    ]
    if "authorization" in request:
        scheme, token = request["auth_scheme"], request["authorization"]["values"][0]
        if scheme.lower() == "basic":
            token = base64.b64encode(f"{token}:{token}".encode()).decode()
        headers.append(("authorization", f"{scheme} {token}".strip()))
    if "cookies" in request:
        pairs = zip(request["cookie_names"].split(" "), request["cookies"]["values"], strict=False)
        headers.append(("cookie", "; ".join(map("=".join, pairs))))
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
        "raw_path": _bytes(path),
        "query_string": _bytes(query),
        "headers": [(_bytes(name), _bytes(value)) for name, value in headers],
        "extensions": {name: {} for name in request["extensions"]},
        "state": left_out | request["state"],
    }


def _bytes(text: str) -> bytes:
    return text.encode("latin-1", "replace")


class Response:
    """All that the application has sent. Only the whole can be searched for secrets."""

    def __init__(self) -> None:
        self.status: int | None = None
        self._headers: list[tuple[str, str]] = []
        self._body = bytearray()
        self._size = 0
        self._digest = hashlib.sha256()
        self.ended = False
        self._others: list[dict[str, Any]] = []

    def add(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status, self._headers = int(message["status"]), text_headers(message)
        elif message["type"] == "http.response.body":
            body = message.get("body", b"")
            self._digest.update(body)
            self._size += len(body)
            self._body += body if self._size <= _MOST_BODY else b""
            self.ended = not message.get("more_body", False)
        elif message["type"] != "http.response.debug":
            self._others.append(dict(message))
            self.ended = True

    def describe(self) -> dict[str, Any]:
        steady = grouped(pair for pair in self._headers if pair[0] not in _VARYING)
        steady.pop("set-cookie", None)
        cookies = [value.partition(";")[0] for name, value in self._headers if name == "set-cookie"]
        return {
            "status": self.status,
            "headers": steady,
            **_cookies(cookies),
            "body": self._content(str(steady.get("content-encoding", ""))),
            **({"messages": self._others} if self._others else {}),
            **({} if self.ended else {"unfinished": True}),
        }

    def _content(self, encoding: str) -> Any:
        if self._size > _MOST_BODY:
            return {"bytes": self._size, "sha256": self._digest.hexdigest()}
        body = decoded(bytes(self._body), encoding)
        if body.startswith((b"{", b"[")):
            with ignoring(ValueError, RecursionError):
                return json.loads(body)
        with suppress(UnicodeDecodeError):
            return body.decode()
        return body
