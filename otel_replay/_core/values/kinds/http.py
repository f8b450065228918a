"""The requests, responses, headers and URLs that hang on the exceptions of HTTP clients."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from otel_replay._core.values.classes import loaded_module, set_state
from otel_replay._core.values.form import Kind, Node, expect, parse_text

if TYPE_CHECKING:
    from otel_replay._core.values.decoder import Decoder
    from otel_replay._core.values.encoder import Encoder


def _typed(value: Any, /, **content: Any) -> Node:
    cls = type(value)
    return {"type": f"{cls.__module__.partition('.')[0]}:{cls.__name__}", **content}


def _httpx(node: Node) -> Any:
    package, _, name = node["type"].partition(":")
    if package not in ("httpx", "httpx2"):
        raise ValueError("not a class of httpx")
    return loaded_module(package, name)


def _store_headers(encoder: Encoder, headers: Any) -> Node:
    encoding = headers.encoding
    pairs = [(name.decode(encoding), value.decode(encoding)) for name, value in headers.raw]
    return _typed(headers, value=encoding, pairs=encoder.pairs(pairs))


def _store_other_headers(encoder: Encoder, headers: Any) -> Node:
    return _typed(headers, pairs=encoder.pairs((str(k), v) for k, v in headers.items()))


def _other_headers(name: str, pairs: Any) -> Any:
    if name == "http:HTTPMessage":
        message = importlib.import_module("http.client").HTTPMessage()
        for key, value in pairs:
            message[expect(str, key)] = expect(str, value)
        return message
    if name == "urllib3:HTTPHeaderDict":
        return loaded_module("urllib3", "HTTPHeaderDict").HTTPHeaderDict(pairs)
    multidict = loaded_module("multidict", "CIMultiDict")
    headers = multidict.CIMultiDict(pairs)
    return multidict.CIMultiDictProxy(headers) if name.endswith("Proxy") else headers


def _store_url(encoder: Encoder, url: Any) -> Node:
    return _typed(url, text=str(url))


def _url(decoder: Decoder, node: Node) -> Any:
    if node["type"] != "yarl:URL":
        return parse_text(node, _httpx(node).URL)
    return parse_text(node, lambda text: loaded_module("yarl", "URL").URL(text, encoded=True))


def _headers(decoder: Decoder, node: Node) -> Any:
    if node["type"] in _OTHER_HEADERS:
        return _other_headers(node["type"], decoder.pairs(node["pairs"]))
    # A codec's name is a module's name, so it must not come from the tape.
    encoding = "iso-8859-1" if node["value"] == "iso-8859-1" else "utf-8"
    pairs = decoder.pairs(node["pairs"])
    return _httpx(node).Headers([(k.encode(encoding), v.encode(encoding)) for k, v in pairs])


def _content(message: Any) -> dict[str, Any]:
    """The body, if it has been read. Reading it here would take it from the application."""
    body = vars(message).get("_content")
    return {"content": body} if type(body) is bytes else {}


def _as_bytes(body: Any) -> bytes:
    return body.encode() if type(body) is str else expect(bytes, body)


def _store_request(encoder: Encoder, request: Any) -> Node:
    fields = {"method": request.method, "url": request.url, "headers": request.headers}
    return _typed(request, fields=encoder.fields(fields | _content(request)))


def _request(decoder: Decoder, node: Node) -> Any:
    httpx, fields = _httpx(node), decoder.fields(node["fields"])
    body = _as_bytes(fields.get("content", b""))
    request = httpx.Request(expect(str, fields["method"]), "", stream=httpx.ByteStream(body))
    request.url, request.headers = fields["url"], fields["headers"]
    if "content" in fields:
        request._content = body
    return request


def _store_response(encoder: Encoder, response: Any) -> Node:
    content = _content(response)
    if not (content or response.is_closed or encoder.lenient):
        raise ValueError("the body is still to come")
    extensions = response.extensions
    fields = {
        "status_code": response.status_code,
        "headers": response.headers,
        **content,
        "request": response._request,
        "history": response.history,
        "extensions": {
            name: extensions[name]
            for name in ("http_version", "reason_phrase")
            if name in extensions
        },
    }
    if "_elapsed" in vars(response):
        fields["_elapsed"] = response._elapsed
    # Reading `text` sets it too, so it is stored only if a rebuilt response would find another.
    stated = response.charset_encoding
    encoding = vars(response).get("_encoding") or stated or response.default_encoding
    if type(encoding) is str and encoding != (stated or "utf-8"):
        fields["_encoding"] = encoding
    return _typed(response, fields=encoder.fields(fields))


def _response(decoder: Decoder, node: Node) -> Any:
    httpx, fields = _httpx(node), decoder.fields(node["fields"])
    # Given as content, the body would be decompressed again and the headers added to.
    response = httpx.Response(fields["status_code"], stream=httpx.ByteStream(b""))
    response.is_closed = response.is_stream_consumed = True
    response._request = fields["request"]
    if "content" in fields:
        response._content = _as_bytes(fields["content"])
    names = ("headers", "history", "extensions", "_elapsed", "_encoding")
    set_state(response, {name: fields[name] for name in names if name in fields})
    return response


_REQUESTS_REQUEST = ("method", "url", "headers", "body")
_REQUESTS_RESPONSE = (
    *("status_code", "reason", "url", "headers", "encoding", "elapsed", "history", "request"),
)


def _attributes(value: Any, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names}


def _requests_request(decoder: Decoder, node: Node) -> Any:
    request = loaded_module("requests", "PreparedRequest").PreparedRequest()
    fields = decoder.fields(node["fields"])
    set_state(request, {name: fields[name] for name in _REQUESTS_REQUEST})
    return request


def _store_requests_response(encoder: Encoder, response: Any) -> Node:
    content = _content(response)
    if not (content or encoder.lenient):
        raise ValueError("the body is still to come")
    fields = _attributes(response, _REQUESTS_RESPONSE) | content
    return _typed(response, fields=encoder.fields(fields))


def _requests_response(decoder: Decoder, node: Node) -> Any:
    response = loaded_module("requests", "Response").Response()
    fields = decoder.fields(node["fields"])
    set_state(response, {name: fields[name] for name in _REQUESTS_RESPONSE})
    response._content_consumed = True
    if "content" in fields:
        response._content = _as_bytes(fields["content"])
    return response


def _requests_headers(decoder: Decoder, node: Node) -> Any:
    structures = loaded_module("requests.structures", "CaseInsensitiveDict")
    return structures.CaseInsensitiveDict(decoder.pairs(node["pairs"]))


_OTHER_HEADERS = (
    *("http:HTTPMessage", "urllib3:HTTPHeaderDict"),
    *("multidict:CIMultiDict", "multidict:CIMultiDictProxy"),
)
_HTTPX = {
    "URL": Kind("http_url", _store_url, _url),
    "Headers": Kind("http_headers", _store_headers, _headers, shared=True),
    "Request": Kind("http_request", _store_request, _request, shared=True),
    "Response": Kind("http_response", _store_response, _response, shared=True),
}

BY_CLASS = {
    **{f"{lib}:{name}": kind for lib in ("httpx", "httpx2") for name, kind in _HTTPX.items()},
    **dict.fromkeys(
        _OTHER_HEADERS,
        Kind("http_headers", _store_other_headers, _headers, shared=True, in_format_1=False),
    ),
    "yarl:URL": Kind("http_url", _store_url, _url, in_format_1=False),
    "requests:CaseInsensitiveDict": Kind(
        "requests_headers",
        lambda e, v: _typed(v, pairs=e.pairs(v.items())),
        _requests_headers,
        shared=True,
    ),
    "requests:PreparedRequest": Kind(
        "requests_request",
        lambda e, v: _typed(v, fields=e.fields(_attributes(v, _REQUESTS_REQUEST))),
        _requests_request,
        shared=True,
    ),
    "requests:Response": Kind(
        "requests_response", _store_requests_response, _requests_response, shared=True
    ),
}
