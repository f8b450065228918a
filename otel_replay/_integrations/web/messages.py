"""Requests and responses, in a form that redaction and diffs understand."""

import base64
import codecs
import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from opentelemetry import trace

from otel_replay._boundaries.tool import intercept
from otel_replay._core import http
from otel_replay._core.calls import Call
from otel_replay._core.content_coding import Uninspectable, codings
from otel_replay._core.errors import ignoring
from otel_replay._core.http import grouped
from otel_replay._core.text import words
from otel_replay._run import Crossing, Flow

Headers = list[tuple[str, str]]

_MOST_BODY = 4 * 2**20
SCALARS = (str, int, float, bool, type(None))
_SCHEMES = words("apikey basic bearer digest dpop negotiate token")
# These differ by machine or moment, or follow from bytes that redaction may change.
_VARYING = words("""
    age b3 baggage connection content-length date etag expires keep-alive last-modified request-id
    server server-timing traceparent traceresponse tracestate transfer-encoding x-amzn-trace-id
    x-b3-spanid x-b3-traceid x-correlation-id x-process-time x-request-id x-response-time x-span-id
    x-trace-id
""")


def describe_headers(headers: Headers) -> dict[str, Any]:
    """A request's, whose names are in lower case."""
    others = (pair for pair in headers if pair[0] not in ("authorization", "cookie"))
    return {"headers": grouped(others), **_credentials(headers)}


def describe_state(state: Mapping[str, Any]) -> dict[str, Any]:
    """What middleware above has set. Text, numbers and booleans are kept, and the rest is named."""
    plain = {name: value for name, value in state.items() if type(value) in SCALARS}
    return {"state": plain, "state_left_out": [name for name in state if name not in plain]}


def _credentials(headers: Headers) -> dict[str, Any]:
    """The values go under names that are redacted.

    The scheme and the cookies' names are kept apart, since the application looks for them.
    """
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


def _attributes(given: list[str]) -> str:
    """Those of one cookie. The date in `Expires` comes from a clock that is not recorded."""
    parts = (each.strip() for each in given)
    return "; ".join("Expires" if each.lower().startswith("expires=") else each for each in parts)


def rebuild_headers(request: dict[str, Any]) -> Headers:
    headers = [
        (name, value)
        for name, values in request["headers"].items()
        for value in (values if isinstance(values, list) else [values])
    ]
    if "authorization" in request:
        scheme, token = request["auth_scheme"], request["authorization"]["values"][0]
        if scheme.lower() == "basic":
            password = request["authorization"]["values"][-1]
            token = base64.b64encode(f"{token}:{password}".encode()).decode()
        headers.append(("authorization", f"{scheme} {token}".strip()))
    if "cookies" in request:
        pairs = zip(request["cookie_names"].split(" "), request["cookies"]["values"], strict=False)
        headers.append(("cookie", "; ".join(map("=".join, pairs))))
    return headers


def open_body(flow: Flow, method: str, headers: Headers) -> Crossing:
    """A request's body is an HTTP stream on the tape, so secrets are found across its chunks."""
    body = flow.run.open(flow, Call("request", "", b"", http.Request(method, "body", ())))
    wanted = [pair for pair in headers if pair[0] in ("content-type", "content-encoding")]
    body.step(lambda: http.Head(200, wanted))
    return body


class Response:
    """All that the application has sent. Only the whole can be searched for secrets."""

    def __init__(self, of_format_1: bool = False) -> None:
        self._of_format_1 = of_format_1
        """Such a tape lacks the attributes of cookies, and has every body as it came."""
        self.status: int | None = None
        self.headers: Headers = []
        self.size = 0
        self.ended = False
        self.others: list[dict[str, Any]] = []
        """ASGI messages that are neither its start nor its body."""
        self._body = bytearray()
        self._digest = hashlib.sha256()

    def add(self, chunk: bytes) -> None:
        self._digest.update(chunk)
        self.size += len(chunk)
        self._body += chunk if self.size <= _MOST_BODY else b""

    def before_exception(self, protocol: str) -> None:
        """The exception is the outcome, and what was sent before it still has to be compared."""
        if self.status is not None:
            intercept(protocol, "response", lambda: None, input=self.describe())

    def as_outcome(self, span: trace.Span) -> dict[str, Any]:
        if self.status is not None:
            span.set_attribute("http.response.status_code", self.status)
            if self.status >= 500:
                span.set_attribute("error.type", str(self.status))
                span.set_status(trace.StatusCode.ERROR, f"HTTP {self.status}")
        return self.describe()

    def describe(self) -> dict[str, Any]:
        steady = grouped(pair for pair in self.headers if pair[0] not in _VARYING)
        steady.pop("set-cookie", None)
        cookies = [value.split(";") for name, value in self.headers if name == "set-cookie"]
        attributes = [] if self._of_format_1 else [_attributes(each[1:]) for each in cookies]
        return {
            "status": self.status,
            "headers": steady,
            **_cookies(each[0] for each in cookies),
            **({"cookie_attributes": attributes} if any(attributes) else {}),
            "body": self._content(str(steady.get("content-encoding", ""))),
            **({"messages": self.others} if self.others else {}),
            **({} if self.ended else {"unfinished": True}),
        }

    def _content(self, encoding: str) -> Any:
        """A body that cannot be searched for secrets is compared by its digest."""
        digest = {"bytes": self.size, "sha256": self._digest.hexdigest()}
        if self.size > _MOST_BODY:
            return digest
        body = bytes(self._body)
        try:
            for coding in codings(encoding):
                body = coding.decode(body)
        except Uninspectable:
            if not self._of_format_1:
                return digest
        if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and not self._of_format_1:
            with suppress(UnicodeDecodeError):  # As a spreadsheet's CSV is.
                return {"utf-16": body.decode("utf-16")}
        if body.startswith((b"{", b"[")):
            with ignoring(ValueError, RecursionError):
                return json.loads(body)
        with suppress(UnicodeDecodeError):
            return body.decode()
        return body
