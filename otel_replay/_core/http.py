"""What makes two HTTP requests the same, and how an exchange is shown."""

import base64
import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from otel_replay._core.content_coding import Uninspectable, codings, decoded
from otel_replay._core.errors import ours
from otel_replay._core.text import words

Headers = Sequence[tuple[str, str]]

# These differ by machine, attempt or connection, so they are neither stored nor compared.
# Nor are checksums, which are of the body before its redaction.
_VOLATILE = words("""
    accept-encoding amz-sdk-invocation-id amz-sdk-request b3 baggage connection content-length
    date elastic-apm-traceparent expect keep-alive langsmith-trace newrelic sentry-trace te
    traceparent tracestate transfer-encoding uber-trace-id user-agent x-amz-content-sha256
    x-amz-date x-amz-user-agent x-amzn-trace-id x-cloud-trace-context x-goog-api-client
    x-ms-client-request-id x-ms-date x-ms-useragent x-server-timeout
    content-md5 x-amz-decoded-content-length x-amz-security-token
""")
_VOLATILE_PREFIXES = (
    *("x-stainless-", "x-b3-", "x-datadog-", "x-litellm-", "ot-tracer-"),
    *("x-amz-checksum-crc", "x-amz-checksum-sha"),
)
# These say who calls and who pays. SDKs take them from the environment, as they take the key.
_CREDENTIALS = words("""
    authorization proxy-authorization cookie
    anthropic-workspace-id openai-organization openai-project x-goog-user-project x-hf-bill-to
""")
_SIGNING_PARAMETERS = frozenset({"x-amz-date", "x-goog-date"})
_BOUNDARY = re.compile(r'boundary="?([^";]+)"?')
_ONLY_MODELS_PATH = re.compile(
    r"/(chat/completions|(v1|deployments/[^/]+)/(completions|responses|embeddings))/?$"
    r"|:((stream)?[gG]enerateContent|embedContent|batchEmbedContents|(streamR|r)awPredict)$"
    r"|/model/.+/(converse|invoke)[-a-z]*$"
)
# Other services have such paths too, as Discord and Mailgun do.
_SHARED_PATH = re.compile(
    r"/(completions|responses|messages|embeddings|(api|v\d)/(chat|embed)|api/generate)/?$"
)
_PROMPT_FIELD = re.compile(rb'"(messages|prompt|input|texts)":')
_MODEL_FIELD = re.compile(rb'"model": ?"([^"\\]{1,200})"')
_MODEL_IN_URL = re.compile(r"/(?:models?|deployments)/([^/]+?)(?:/|:[a-z]+[A-Z])")


class Request(NamedTuple):
    method: str
    url: str
    headers: Headers


class Head(NamedTuple):
    """A response without its body."""

    status: int
    headers: Headers
    reason: str = ""
    version: str = "HTTP/1.1"


def header(headers: Headers, name: str) -> str:
    for key, value in headers:
        if key.lower() == name:
            return value
    return ""


def on_the_wire(text: str) -> bytes:
    """A header's name or value as a client gets it."""
    return text.encode("latin-1", "replace")


def names_the_caller(header: str) -> bool:
    return header.lower() in _CREDENTIALS


@lru_cache(maxsize=512)
def steady_name(given: str | bytes) -> str:
    """A request header's name in lower case, or nothing if it never belongs on a tape."""
    name = (given.decode("latin-1") if isinstance(given, bytes) else given).lower()
    return "" if name in _VOLATILE or name.startswith(_VOLATILE_PREFIXES) else name


def steady_headers(headers: Iterable[tuple[str, str]], host: str) -> list[tuple[str, str]]:
    """The request headers that belong on a tape, with lower-case names."""
    return [
        (name, value)
        for key, value in headers
        if (name := steady_name(key))
        and not (name == "host" and value == host)
        and not (name == "idempotency-key" and value.startswith("stainless-"))
    ]


def encoded(content: bytes, content_encoding: str) -> bytes:
    """A body that a client has already decoded, as its header says that it came."""
    with suppress(Uninspectable):
        for coding in reversed(codings(content_encoding)):
            content = coding.encoder()(content, True)
    return content


def refitted(head: Head, chunks: Sequence[bytes]) -> Head:
    """The head of a whole body, with the Content-Length that the body has since its redaction."""
    stated, size = header(head.headers, "content-length"), str(sum(map(len, chunks)))
    if stated in ("", size):
        return head
    if b"REDACTED" not in decoded(b"".join(chunks), header(head.headers, "content-encoding")):
        return head
    headers = [(k, size if k.lower() == "content-length" else v) for k, v in head.headers]
    return head._replace(headers=headers)


@lru_cache(maxsize=64)
def _is_only_models(path: str) -> bool:
    return bool(_ONLY_MODELS_PATH.search(path))


def is_model_path(path: str) -> bool:
    return _is_only_models(path) or bool(_SHARED_PATH.search(path))


def is_model_call(path: str, body: bytes | None) -> bool:
    """Of a POST. The body is None if it is yet to be produced."""
    if _is_only_models(path):
        return True
    if not _SHARED_PATH.search(path):
        return False
    if body is None:
        return path.endswith("/v1/messages")
    # The model stands before a long conversation, or after it.
    names_model = b'"model"' in body[:256] or body.rfind(b'"model"') >= 0
    return names_model and bool(_PROMPT_FIELD.search(body)) and b'"jsonrpc"' not in body[:64]


def short_name(request: Request) -> str:
    return f"{request.method} {urlsplit(request.url).path or '/'}"


def model_in(request: Request, body: bytes) -> str:
    """The model that a request names, found without parsing a long conversation."""
    at = body.find(b'"model":', 0, 256)
    at = at if at >= 0 else body.rfind(b'"model":')
    while at >= 0:
        if found := _MODEL_FIELD.match(body, at):
            return found[1].decode(errors="replace")
        at = body.rfind(b'"model":', 0, at)
    named = _MODEL_IN_URL.search(request.url)
    return named[1] if named else ""


def identity(request: Request, body: bytes) -> dict[str, Any]:
    """A request as nested data in which whatever does not count is gone."""
    return {**envelope(request), "body": body_identity(request, body)}


def envelope(request: Request) -> dict[str, Any]:
    url = urlsplit(request.url)
    query = parse_qsl(url.query, keep_blank_values=True, errors="surrogateescape")
    return {
        "method": request.method,
        "host": f"{url.scheme}://{url.netloc.rpartition('@')[2]}",
        "path": url.path,
        "query": grouped(pair for pair in query if pair[0].lower() not in _SIGNING_PARAMETERS),
        "headers": grouped(
            (name, _BOUNDARY.sub("boundary", value) if name == "content-type" else value)
            for name, value in request.headers
            if name not in _CREDENTIALS and "[REDACTED]" not in value
        ),
    }


def body_identity(request: Request, body: bytes) -> Any:
    content_type = header(request.headers, "content-type")
    body = decoded(body, header(request.headers, "content-encoding"))
    if content_type.startswith("multipart/") and (found := _BOUNDARY.search(content_type)):
        parts = body.split(b"--" + found[1].encode(errors="replace"))[1:-1]
        if parts:  # Otherwise all malformed bodies would be equal.
            return grouped(map(_form_part, parts))
    if content_type.startswith("application/x-www-form-urlencoded"):
        form = body.decode(errors="surrogateescape")
        return grouped(parse_qsl(form, keep_blank_values=True, errors="surrogateescape"))
    try:
        return json.loads(body)
    except ours(ValueError, RecursionError):
        return _text_or_digest(body)


def _form_part(part: bytes) -> tuple[str, dict[str, str]]:
    head, _, content = part.removesuffix(b"\r\n").partition(b"\r\n\r\n")
    name = re.search(rb' name="([^"]*)"', head)
    fields = {"headers": _text_or_digest(head.strip()), "content": _text_or_digest(content)}
    return _text_or_digest(name[1]) if name else "parts", fields


def unbounded(request: Request, body: bytes) -> bytes:
    """A body without its multipart boundary, which is random."""
    found = _BOUNDARY.search(header(request.headers, "content-type"))
    return body.replace(found[1].encode(errors="replace"), b"") if found else body


def _text_or_digest(content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return f"<{len(content)} bytes, sha256 {hashlib.sha256(content).hexdigest()}>"


def grouped(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    groups: dict[str, list[Any]] = {}
    for name, value in pairs:
        groups.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in groups.items()}


def show_request(request: Request, body: bytes) -> dict[str, Any]:
    return {"method": request.method, "url": request.url, **_show(request.headers, body)}


def show_response(head: Head, body: bytes) -> dict[str, Any]:
    return {"status": head.status, **_show(head.headers, body)}


def _show(headers: Headers, body: bytes) -> dict[str, Any]:
    body = decoded(body, header(headers, "content-encoding"))
    shown = {"headers": grouped(headers)}
    try:
        return {**shown, "body": json.loads(body, parse_constant=str)}
    except ours(ValueError, RecursionError):
        pass
    try:
        return {**shown, "body": body.decode()}
    except UnicodeDecodeError:
        return {**shown, "body_base64": base64.b64encode(body).decode()}
