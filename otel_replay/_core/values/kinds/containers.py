"""The built-in containers and those of `collections`."""

from __future__ import annotations

import builtins
import json
from collections import ChainMap, Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from otel_replay._core.values.form import Kind, Node, are_names

if TYPE_CHECKING:
    from otel_replay._core.values.decoder import Decoder
    from otel_replay._core.values.encoder import Encoder

# Reading a missing key calls the factory, so a tape may choose only among these.
_FACTORIES = {
    cls.__name__: cls
    for cls in (
        *(bool, int, float, complex, str, bytes, bytearray, list, tuple, dict, set, frozenset),
        *(Counter, OrderedDict, defaultdict, deque),
    )
}


def _store_items(encoder: Encoder, value: Any) -> Node:
    return {"items": encoder.items(list(value))}


def _store_members(encoder: Encoder, value: Any) -> Node:
    with encoder.mode(sharing=False):
        return {"items": sorted(encoder.items(value), key=json.dumps)}


def _store_mapping(encoder: Encoder, value: Any) -> Node:
    content = dict(value.items())
    if are_names(content):
        return {"fields": encoder.fields(content)}
    return {"pairs": encoder.pairs(content.items())}


def _entries(decoder: Decoder, node: Node) -> dict[Any, Any]:
    if "fields" in node:
        return decoder.fields(node["fields"])
    return dict(decoder.pairs(node["pairs"]))


def _sequence(new: Callable[[Node], Any]) -> Callable[[Decoder, Node], Any]:
    def decode(decoder: Decoder, node: Node) -> Any:
        sequence = decoder.keep(node, new(node))
        sequence.extend(decoder.items(node["items"]))
        return sequence

    return decode


def _mapping(new: Callable[[Node], Any]) -> Callable[[Decoder, Node], Any]:
    def decode(decoder: Decoder, node: Node) -> Any:
        mapping = decoder.keep(node, new(node))
        for key, value in _entries(decoder, node).items():
            mapping[key] = value
        return mapping

    return decode


def _store_defaultdict(encoder: Encoder, value: Any) -> Node:
    factory = value.default_factory
    if factory is None or factory in _FACTORIES.values():
        return {"value": factory and factory.__name__, **_store_mapping(encoder, value)}
    # The factory is opaque, but a change to the content still shows.
    return {"value": None, "items": encoder.items([factory]), **_store_mapping(encoder, value)}


def _defaultdict(decoder: Decoder, node: Node) -> Any:
    decoder.items(node.get("items", []))
    factory = None if node["value"] is None else _FACTORIES[node["value"]]
    return _mapping(lambda _: defaultdict(factory))(decoder, node)


def _view(tag: str, store: Callable[[Encoder, Any], Node], make: Any) -> dict[str, Kind]:
    """Views of a dict and of an OrderedDict. They come back over a dict of their own."""

    def kind(prefix: str, cls: type) -> Kind:
        def decode(decoder: Decoder, node: Node) -> Any:
            return getattr(cls(make(decoder, node)), tag)()

        return Kind(f"{prefix}_{tag}", store, decode, shared=True)

    return {
        f"builtins:dict_{tag}": kind("dict", dict),
        f"builtins:odict_{tag}": kind("odict", OrderedDict),
    }


def _store_keys(encoder: Encoder, view: Any) -> Node:
    with encoder.mode(sharing=False):
        return _store_items(encoder, view)


def _store_pairs(encoder: Encoder, mapping: Any) -> Node:
    return {"pairs": encoder.pairs(mapping.items())}


# It came with Python 3.15. An earlier one replays with the nearest that it has.
_frozendict = getattr(builtins, "frozendict", MappingProxyType)
_shared = partial(Kind, shared=True)
_cyclic = partial(Kind, shared=True, cyclic=True)

BY_CLASS = {
    "builtins:list": _cyclic("list", _store_items, _sequence(lambda _: [])),
    "builtins:dict": _cyclic("dict", _store_mapping, _mapping(lambda _: {})),
    "builtins:tuple": _shared("tuple", _store_items, lambda d, n: tuple(d.items(n["items"]))),
    "builtins:set": _shared("set", _store_members, lambda d, n: set(d.keys(n["items"]))),
    "builtins:frozenset": _shared(
        "frozenset", _store_members, lambda d, n: frozenset(d.keys(n["items"]))
    ),
    "builtins:slice": _shared(
        "slice",
        lambda e, v: _store_items(e, (v.start, v.stop, v.step)),
        lambda d, n: slice(*d.items(n["items"])),
    ),
    "builtins:mappingproxy": _shared(
        "mappingproxy", _store_mapping, lambda d, n: MappingProxyType(_entries(d, n))
    ),
    "builtins:frozendict": _shared(
        "frozendict", _store_mapping, lambda d, n: _frozendict(_entries(d, n)), in_format_1=False
    ),
    "collections:deque": _cyclic(
        "deque",
        lambda e, v: {"value": v.maxlen, **_store_items(e, v)},
        _sequence(lambda n: deque(maxlen=n["value"])),
    ),
    "collections:OrderedDict": _cyclic(
        "ordereddict", _store_pairs, _mapping(lambda _: OrderedDict())
    ),
    "collections:defaultdict": _cyclic("defaultdict", _store_defaultdict, _defaultdict),
    "collections:Counter": _cyclic("counter", _store_mapping, _mapping(lambda _: Counter())),
    "collections:ChainMap": _shared(
        "chainmap",
        lambda e, v: _store_items(e, v.maps),
        lambda d, n: ChainMap(*d.items(n["items"])),
    ),
    **_view("keys", _store_keys, lambda d, n: dict.fromkeys(d.keys(n["items"]))),
    **_view("values", _store_items, lambda d, n: enumerate(d.items(n["items"]))),
    **_view("items", lambda e, v: {"pairs": e.pairs(v)}, lambda d, n: d.pairs(n["pairs"])),
}
