"""What `repr` gave for a stored value, worked out from its data."""

from collections.abc import Callable, Iterable
from typing import Any

from otel_replay._core.errors import MALFORMED, TapeError
from otel_replay._core.values.codec import Codec
from otel_replay._core.values.form import Node, read_bytes, read_text

# Rebuilt from the standard library's own classes, cheaply, and printed without an address.
_REBUILT = frozenset(
    {"int", "float", "complex", "str", "bytes", "bytearray", "range", "ellipsis", "notimplemented"}
    | {"decimal", "fraction", "uuid", "path", "ip", "date", "time", "datetime", "timedelta"}
    | {"tzinfo"}
)


def show(data: Any) -> str:
    if type(data) is list:
        return f"[{_join(data)}]"
    if type(data) is not dict:
        return repr(data)
    if "$" not in data:
        return _braces(data.items())
    try:
        if data["$"] in _REBUILT:
            return _rebuilt(data)
        return _BY_TAG.get(data["$"], _call)(data)
    except MALFORMED:
        return "<damaged value>"


def entries(node: Node) -> list[tuple[Any, Any]]:
    return [*node.get("fields", {}).items(), *((k, v) for k, v in node.get("pairs", ()))]


def shown_name(node: Node) -> str:
    """The class's `__name__`."""
    name, bracket, parameters = _qualname(node).partition("[")
    return name.rpartition(".")[2] + bracket + parameters


def _qualname(node: Node) -> str:
    return str(node.get("type", node["$"])).split(":", 1)[-1]


def _rebuilt(node: Node) -> str:
    try:
        value = Codec().decode(node)
    except TapeError:
        return f"<{node['$']} {node.get('value')}>"
    return node["value"] if type(value) is int else repr(value)


def _join(items: Iterable[Any]) -> str:
    return ", ".join(map(show, items))


def _braces(pairs: Iterable[tuple[Any, Any]]) -> str:
    return "{" + ", ".join(f"{show(key)}: {show(value)}" for key, value in pairs) + "}"


def _keywords(node: Node) -> str:
    notes = node["value"] if type(node.get("value")) is dict else {}
    hidden = {*notes.get("hidden", ()), *notes.get("private", ())}
    return ", ".join(f"{name}={show(item)}" for name, item in entries(node) if name not in hidden)


def _call(node: Node) -> str:
    parts = [_join(node.get("items", ())), _keywords(node)]
    if "text" in node:
        parts.insert(0, repr(node["text"]))
    return f"{shown_name(node)}({', '.join(filter(None, parts))})"


def _object(node: Node) -> str:
    name = "namespace" if node["type"] == "types:SimpleNamespace" else _qualname(node)
    return f"{name}({_keywords(node)})"


def _row(node: Node) -> str:
    """One that has expired still has its key."""
    fields = (node.get("items", [None])[0] or {}) | node["fields"]
    return f"{shown_name(node)}({_keywords({'fields': fields})})"


def _opaque(node: Node) -> str:
    if node.get("items"):
        return f"{shown_name(node)}({_join(node['items'])})"
    if node.get("fields"):
        return f"{shown_name(node)}({_keywords(node)})"
    return f"<{shown_name(node)} {node['value']}>" if "value" in node else f"<{node['type']}>"


def _tuple(node: Node) -> str:
    return f"({_join(node['items'])}{',' * (len(node['items']) == 1)})"


def _set(node: Node) -> str:
    members = "{" + _join(node["items"]) + "}" if node["items"] else ""
    return members if members and node["$"] == "set" else f"{node['$']}({members})"


def _deque(node: Node) -> str:
    limit = "" if node["value"] is None else f", maxlen={node['value']}"
    return f"deque([{_join(node['items'])}]{limit})"


def _defaultdict(node: Node) -> str:
    factory = node["value"] and f"<class {node['value']!r}>"
    return f"defaultdict({factory}, {_braces(entries(node))})"


def _enum(node: Node) -> str:
    member = f".{node['value']}" if node["value"] else ""
    return f"<{shown_name(node)}{member}: {_join(node['items'])}>"


def _exception(node: Node) -> str:
    return f"{shown_name(node)}({_join(node['items'])})"


def _numpy(node: Node) -> str:
    layout = node["value"]
    if not layout["shape"] and "items" in node:
        return f"np.{shown_name(node)}({_join(node['items'])})"
    content = show(node["items"]) if "items" in node else f"<{len(read_bytes(node))} bytes>"
    return f"array({content}, shape={tuple(layout['shape'])}, dtype={layout['dtype']!r})"


def _mapping(name: str) -> Callable[[Node], str]:
    return lambda node: f"{name}({_braces(entries(node))})"


def _view(node: Node) -> str:
    pairs = [{"$": "tuple", "items": pair} for pair in node.get("pairs", ())]
    return f"{node['$']}({show(node.get('items', pairs))})"


def _request(node: Node) -> str:
    url = node["fields"]["url"]
    return f"<Request({node['fields']['method']!r}, {url['text'] if type(url) is dict else url!r})>"


_BY_TAG: dict[str, Callable[[Node], str]] = {
    "list": lambda node: show(node["items"]),
    "dict": lambda node: _braces(entries(node)),
    "tuple": _tuple,
    "set": _set,
    "frozenset": _set,
    "deque": _deque,
    "defaultdict": _defaultdict,
    "ordereddict": _mapping("OrderedDict"),
    "counter": _mapping("Counter"),
    "mappingproxy": _mapping("mappingproxy"),
    "frozendict": _mapping("frozendict"),
    "chainmap": lambda node: f"ChainMap({_join(node['items'])})",
    **{f"{o}dict_{view}": _view for o in ("", "o") for view in ("keys", "values", "items")},
    "array": lambda node: f"array({node['value']!r}, {show(node['items'])})",
    "pattern": lambda node: f"re.compile({_join(node['items'])})",
    "memoryview": lambda node: f"memoryview({read_bytes(node)!r})",
    "bytesio": lambda node: f"BytesIO({read_bytes(node)!r})",
    "stringio": lambda node: f"StringIO({read_text(node)!r})",
    "object": _object,
    "opaque": _opaque,
    "sqlalchemy_row": _row,
    "django_row": _row,
    "asyncpg_uuid": lambda node: f"UUID({node['value']!r})",
    "subclass": lambda node: show(node["items"][0]),
    "enum": _enum,
    "flag": _enum,
    "exception": _exception,
    "validation_error": lambda node: str(node["text"]),
    "secret": lambda node: f"{shown_name(node)}('**********')",
    "numpy": _numpy,
    "http_headers": _mapping("Headers"),
    "requests_headers": lambda node: _braces(entries(node)),
    **dict.fromkeys(("http_request", "requests_request"), _request),
    **dict.fromkeys(
        ("http_response", "requests_response"),
        lambda node: f"<Response [{node['fields']['status_code']}]>",
    ),
    "handle": lambda node: f"<{node['name']}>",
    "ref": lambda _: "...",
    "cycle": lambda _: "...",
}
