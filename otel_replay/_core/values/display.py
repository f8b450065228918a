"""Values as JSON without tags, for people and scripts. No class of the application is rebuilt."""

import json
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from enum import Enum
from math import isfinite
from types import MappingProxyType
from typing import Any

from otel_replay._core.diff import Shown
from otel_replay._core.errors import MALFORMED, TapeError, ours
from otel_replay._core.limits import MAX_NESTING
from otel_replay._core.values.canonical import canonical
from otel_replay._core.values.codec import Codec
from otel_replay._core.values.form import ERROR_TAGS, MAX_DECIMAL_BITS, Node, tag_of
from otel_replay._core.values.kinds.objects import base_value, builtin_base
from otel_replay._core.values.reprs import entries, show, shown_name
from otel_replay._core.values.sharing import unshare

_LISTS = ("list", "tuple", "set", "frozenset", "deque")
_DICTS = ("dict", "ordereddict", "defaultdict", "counter", "mappingproxy", "frozendict")
_MAX_REPEATED_SIZE = 500_000


def plain(data: Any) -> Any:
    """Tuples and sets as lists, dicts with string keys as dicts, other objects as their repr."""
    return _Simplifier(expand=False).simplify(unshare(data))


def fields_of(data: Any) -> Any:
    """As `plain`, but an object is a dict of its fields, and any dict is a dict."""
    return _Simplifier(expand=True).simplify(unshare(data))


def as_written(data: Any) -> Any:
    """As `fields_of`, but a repr is `Shown`, as are the keys of a dict unless all are text."""
    return _Faithful(expand=True).simplify(unshare(data))


def as_line(data: Any) -> Shown:
    """As `plain` in JSON, but a repr has no quotes, so that a date is not taken for text."""
    return Shown(_line(_Faithful(expand=False).simplify(unshare(data))))


def lines_by_name(data: Any) -> Any:
    """For arguments: `as_line` of each, if they are a dict."""
    simple = _Faithful(expand=False).simplify(unshare(data))
    if type(simple) is not dict:
        return simple
    return {name: Shown(_line(value)) for name, value in simple.items()}


def _line(value: Any) -> str:
    if type(value) is list:
        return f"[{', '.join(map(_line, value))}]"
    if type(value) is dict:
        return f"{{{', '.join(f'{_line(key)}: {_line(each)}' for key, each in value.items())}}}"
    return value if type(value) is Shown else json.dumps(value, ensure_ascii=False)


class _Simplifier:
    def __init__(self, *, expand: bool) -> None:
        self._expand = expand

    def simplify(self, data: Any) -> Any:
        if type(data) is list:
            return list(map(self.simplify, data))
        if type(data) is not dict:
            return data
        if "$" not in data:
            return dict(zip(data, map(self.simplify, data.values()), strict=True))
        try:
            return self._tagged(data)
        except (*MALFORMED, TapeError):
            return "<damaged value>"

    def _tagged(self, node: Node) -> Any:
        tag = node["$"]
        if tag in _LISTS:
            return self.simplify(list(node["items"]))
        if tag == "namedtuple" and not self._expand:
            return self.simplify(list(node["fields"].values()))
        if tag == "subclass" or (
            tag in ("registered", "opaque") and "items" in node and self._expand
        ):
            return self.simplify(node["items"][0])
        if tag in ("str", "int"):
            return _scalar(Codec().decode(node))
        if tag in _DICTS:
            pairs = [(Codec().decode(k) if tag_of(k) == "str" else k, v) for k, v in entries(node)]
            if (keys := _json_keys([key for key, _ in pairs])) is not None:
                return {key: self.simplify(pair[1]) for key, pair in zip(keys, pairs, strict=True)}
            if self._expand:
                return {show(key): self.simplify(value) for key, value in entries(node)}
        if self._expand and (parts := _parts(node)):
            return {name: self.simplify(part) for name, part in parts.items()}
        return show(node)


class _Faithful(_Simplifier):
    def _tagged(self, node: Node) -> Any:
        tag = node["$"]
        if tag in _DICTS and not all(type(key) is str for key, _ in entries(node)):
            return {Shown(show(key)): self.simplify(value) for key, value in entries(node)}
        simple = super()._tagged(node)
        return Shown(simple) if type(simple) is str and tag not in ("str", "subclass") else simple


def _parts(node: Node) -> dict[str, Any]:
    tag = node["$"]
    if tag == "structseq":
        return {}
    if tag == "numpy" and node["value"]["shape"] and "items" in node:
        return {**node["value"], "items": node["items"]}
    parts: dict[str, Any] = {}
    for key, value in entries(node):
        name = key if type(key) is str else show(key)
        repeated = tag == "http_headers" and name in parts
        parts[name] = f"{parts[name]}, {value}" if repeated else value
    if tag in ERROR_TAGS:
        parts.pop("__context__", None)
        parts.pop("__suppress_context__", None)
        head = {"type": shown_name(node), "message": node.get("text"), "args": node["items"]}
        return head | {f".{name}" if name in head else name: part for name, part in parts.items()}
    return parts


def _scalar(value: Any) -> Any:
    if type(value) is int and value.bit_length() > MAX_DECIMAL_BITS:
        return hex(value)
    return repr(value) if type(value) is float and not isfinite(value) else value


def plain_value(value: Any) -> Any:
    """As `plain`, for a live value: objects give their real repr."""
    return _LiveSimplifier().simplify(value)


class _LiveSimplifier:
    def __init__(self) -> None:
        self._open: set[int] = set()
        self._seen: dict[int, Any] = {}
        self._repeated_size = 0

    def simplify(self, value: Any) -> Any:
        cls = type(value)
        if value is None or cls in (str, bool, int, float):
            return _scalar(value)
        if id(value) in self._open or len(self._open) >= MAX_NESTING:
            return "..."
        self._open.add(id(value))
        try:
            return self._compound(value)
        except ours(Exception):
            return f"<{cls.__qualname__}>"
        finally:
            self._open.remove(id(value))

    def _compound(self, value: Any) -> Any:
        cls = type(value)
        convert: Callable[[Any], Any]
        if cls in (list, tuple, deque):
            convert = self._list
        elif cls in (set, frozenset):
            convert = self._set
        elif cls in (dict, OrderedDict, defaultdict, Counter, MappingProxyType):
            convert = self._dict
        elif builtin_base(cls) not in (None, cls) and not _prints_itself(cls):
            return self.simplify(base_value(value))
        else:
            return repr(value)
        if id(value) in self._seen:
            self._repeated_size += len(value)
            if self._repeated_size > _MAX_REPEATED_SIZE:
                return "..."
        self._seen[id(value)] = value
        return convert(value)

    def _list(self, value: Any) -> Any:
        return list(map(self.simplify, value))

    def _set(self, value: Any) -> Any:
        return self._list(sorted(value, key=lambda member: canonical(Codec().encode(member)[0])))

    def _dict(self, value: Any) -> Any:
        if (keys := _json_keys(list(value))) is not None:
            return dict(zip(keys, map(self.simplify, value.values()), strict=True))
        return repr(value)


def _json_keys(keys: list[Any]) -> list[str] | None:
    """Keys as JSON spells them, if it can and they stay distinct."""
    if not all(key is None or type(key) in (str, int, float, bool) for key in keys):
        return None
    spelled = [key if type(key) is str else json.dumps(key) for key in keys]
    return spelled if len(set(spelled)) == len(keys) else None


def _prints_itself(cls: type) -> bool:
    return issubclass(cls, Enum) or cls.__module__.partition(".")[0] == "numpy"
