"""One string for all the ways in which equal values can be stored."""

import json
import re
from typing import Any, TypeGuard

from otel_replay._core.http import steady_headers
from otel_replay._core.values.form import ERROR_TAGS, Node
from otel_replay._core.values.sharing import too_deep, unshare

_dumps = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode

_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]+")
_UNORDERED = {
    "set": "items",
    "frozenset": "items",
    **dict.fromkeys(
        ("dict", "defaultdict", "counter", "mappingproxy", "frozendict", "model"), "pairs"
    ),
}
# A replay has its own locks, tasks and futures, and format 1 was recorded with such locks.
_SAME_TYPES = [
    (re.compile(r"_thread:(lock|RLock)|otel_replay\..*\.locks:\w+"), "_thread:lock"),
    (re.compile(r"otel_replay\..*:Task"), "_asyncio:Task"),
    (re.compile(r"otel_replay\..*:Future"), "_asyncio:Future"),
]
# The rest of a request or response that hangs on an exception varies by machine and attempt.
_STABLE_IN_ERRORS = {
    "http_request": ("method", "url"),
    "http_response": ("status_code", "content"),
    "requests_request": ("method", "url"),
    "requests_response": ("status_code", "content"),
}


def canonical(data: Any) -> str:
    """Equal for equal values of the same types, whatever their order or sharing."""
    try:
        text = _dumps(data)
        return _dumps(_normal(unshare(data), False)) if '"$":' in text else text
    except RecursionError:
        raise too_deep() from None


def canonical_data(data: Any) -> Any:
    """The same as tagged data, to be compared part by part."""
    return json.loads(canonical(data))


def _normal(data: Any, in_error: bool) -> Any:
    if type(data) is str:
        return _ADDRESS.sub("0x", data) if in_error else data
    if type(data) is list:
        return [_normal(item, in_error) for item in data]
    if type(data) is not dict:
        return data
    if type(tag := data.get("$")) is not str:
        return {key: _normal(item, in_error) for key, item in data.items()}
    in_error = in_error or tag in ERROR_TAGS
    node = {key: _normal(item, in_error) for key, item in _essence(data, in_error).items()}
    if (key := _UNORDERED.get(tag)) and type(node.get(key)) is list:
        node[key].sort(key=_dumps)
    return node


def _essence(node: Node, in_error: bool) -> Node:
    """The node less what is there for display, or depends on the process."""
    tag, fields = node["$"], node.get("fields")
    if tag == "opaque" and type(name := node.get("type")) is str:
        return node | {
            "type": next((same for form, same in _SAME_TYPES if form.fullmatch(name)), name)
        }
    if tag == "enum":
        return _without(node, "items")
    if tag in ("object", "sqlalchemy_row", "django_row"):
        return _without(node, "value")
    if tag == "model" and type(name := node.get("type")) is str:
        # A generic model is rebuilt as its origin when its parameters are not loaded.
        return _without(node, "parameters") | {"type": name.partition("[")[0]}
    if tag == "http_headers" and _are_headers(pairs := node.get("pairs")):
        return node | {"pairs": [list(pair) for pair in steady_headers(pairs, "")]}
    if type(fields) is not dict:
        return node
    if tag in ERROR_TAGS:
        return node | {"fields": _without(fields, "__context__")}
    if tag == "http_response" and not in_error:
        return node | {"fields": _without(fields, "_elapsed")}
    if in_error and tag in _STABLE_IN_ERRORS:
        return {"$": tag, "fields": {name: fields.get(name) for name in _STABLE_IN_ERRORS[tag]}}
    return node


def _are_headers(pairs: Any) -> TypeGuard[list[tuple[str, str]]]:
    return type(pairs) is list and all(
        type(pair) is list and list(map(type, pair)) == [str, str] for pair in pairs
    )


def _without(mapping: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: item for key, item in mapping.items() if key != name}
