"""Classes that are plain data: dataclasses, enums, named tuples, subclasses of built-ins."""

from __future__ import annotations

import enum
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from otel_replay._core.values.classes import (
    changed_class,
    get_state,
    instance_dict,
    library_name,
    native_base,
    set_state,
)
from otel_replay._core.values.form import Kind, Node, expect

if TYPE_CHECKING:
    from otel_replay._core.values.decoder import Decoder
    from otel_replay._core.values.encoder import Encoder

# Classes, and bases of classes, whose attributes are all there is to them.
_PLAIN_CLASSES = frozenset(
    {"types:SimpleNamespace", "argparse:Namespace", "subprocess:CompletedProcess"}
    | {"collections:UserDict", "collections:UserList", "collections:UserString"}
    | {"langgraph:Send", "langgraph:Interrupt"}
)


def _is_plain(cls: Any) -> bool:
    return native_base(cls) in (object, SimpleNamespace) and any(
        "__dataclass_fields__" in vars(base)
        or "__attrs_attrs__" in vars(base)
        or library_name(base) in _PLAIN_CLASSES
        for base in cls.__mro__
    )


def _declared_fields(cls: Any) -> Any:
    if hasattr(cls, "__dataclass_fields__"):
        import dataclasses

        return dataclasses.fields(cls)
    return getattr(cls, "__attrs_attrs__", ())


def _store_object(encoder: Encoder, value: Any) -> Node:
    cls, state = type(value), get_state(value)
    node: Node = {"type": encoder.name(cls)}
    if declared := _declared_fields(cls):
        state = {field.name: state[field.name] for field in declared if field.name in state} | state
        shown = {field.name for field in declared if field.repr}
        if hidden := sorted(state.keys() - shown):
            node["value"] = {"hidden": hidden}
    return node | {"fields": encoder.attributes(state)}


def _object(decoder: Decoder, node: Node) -> Any:
    cls = decoder.find(node)
    instance = decoder.keep(node, native_base(cls).__new__(cls))
    set_state(instance, decoder.fields(node["fields"]))
    return instance


def _store_enum(encoder: Encoder, member: Any) -> Node:
    cls = type(member)
    if not issubclass(cls, enum.Flag) and cls._member_map_[member._name_] is not member:
        raise ValueError("not a member")
    with encoder.mode(sharing=False, lenient=True):
        items = encoder.items([member._value_])
    return {"type": encoder.name(cls), "value": member._name_, "items": items}


def _enum(decoder: Decoder, node: Node) -> Any:
    cls = decoder.find(node)
    if node["value"] not in cls._member_map_:
        raise changed_class(cls, f"has no member {node['value']!r}")
    return cls._member_map_[node["value"]]


def _flag(decoder: Decoder, node: Node) -> Any:
    cls = decoder.find(node)
    [bits] = decoder.items(node["items"])
    if expect(int, bits).bit_length() > 4096:
        raise ValueError("too many flags")
    if bits in cls._value2member_map_:
        return cls._value2member_map_[bits]
    return vars(enum.Flag)["_missing_"].__func__(cls, bits)  # Not the class's own override.


def _store_named_tuple(encoder: Encoder, value: Any) -> Node:
    cls = type(value)
    fields = dict(zip(cls._fields, tuple.__iter__(value), strict=True))
    node: Node = {"type": encoder.name(cls), "fields": encoder.attributes(fields)}
    if state := get_state(value):
        node["pairs"] = encoder.pairs(state.items())
    return node


def _named_tuple(decoder: Decoder, node: Node) -> Any:
    cls = decoder.find(node)
    fields = getattr(cls, "_field_defaults", {}) | decoder.fields(node["fields"])
    if fields.keys() != set(cls._fields):
        raise changed_class(cls, "has other fields")
    instance = tuple.__new__(cls, [fields[name] for name in cls._fields])
    set_state(instance, dict(decoder.pairs(node.get("pairs", []))))
    return instance


def _store_struct(encoder: Encoder, value: Any) -> Node:
    cls, (items, unlisted) = value.__reduce__()
    node = {"type": encoder.name(cls), "items": encoder.items(items)}
    return node | {"fields": encoder.attributes(unlisted)}


def _struct(decoder: Decoder, node: Node) -> Any:
    return decoder.find(node)(decoder.items(node["items"]), decoder.fields(node["fields"]))


# Copies of the built-in part of an instance, made with none of the subclass's methods.
_BASE_VALUE: dict[type, Callable[[Any], Any]] = {
    str: str.__str__,
    bytes: lambda v: bytes(memoryview(v)),
    int: int.__int__,
    float: float.__float__,
    complex: complex.__complex__,
    tuple: lambda v: tuple(tuple.__iter__(v)),
    frozenset: lambda v: frozenset(frozenset.__iter__(v)),
    list: list.copy,
    set: lambda v: set(set.__iter__(v)),
    bytearray: bytearray.copy,
    dict: lambda v: dict(dict.items(v)),
    OrderedDict: lambda v: OrderedDict(OrderedDict.items(v)),
    defaultdict: lambda v: defaultdict(v.default_factory, dict.items(v)),
    deque: lambda v: deque(deque.__iter__(v), v.maxlen),
}
_MUTABLE_BASES = (list, set, bytearray, dict, OrderedDict, defaultdict, deque)


def builtin_base(cls: type) -> Any:
    """The built-in container or scalar that holds all the native state of `cls`, if any."""
    base = next((base for base in cls.__mro__ if base in _BASE_VALUE), None)
    return base if base and native_base(cls) is native_base(base) else None


def base_value(value: Any) -> Any:
    return _BASE_VALUE[builtin_base(type(value))](value)


def fill(instance: Any, content: Any) -> None:
    """Gives a mutable built-in, or an instance of a subclass, the content of another."""
    base = builtin_base(type(instance))
    base.clear(instance)
    if issubclass(base, dict):
        if base is defaultdict:
            vars(defaultdict)["default_factory"].__set__(instance, content.default_factory)
        for key, value in content.items():
            base.__setitem__(instance, key, value)
    elif base is deque:
        deque.__init__(instance, content, content.maxlen)
    else:
        (set.update if base is set else base.extend)(instance, content)


def _store_subclass(encoder: Encoder, value: Any) -> Node:
    node = {"type": encoder.name(type(value)), "items": encoder.items([base_value(value)])}
    if instance_dict(value) is value:  # The usual recipe for a dict with attribute access.
        return node | {"value": "own __dict__"}
    return node | {"fields": encoder.attributes(get_state(value))}


def _subclass(decoder: Decoder, node: Node) -> Any:
    cls = decoder.find(node)
    base = builtin_base(cls)
    if base in _MUTABLE_BASES:
        instance = decoder.keep(node, base.__new__(cls))
        fill(instance, expect(base, *decoder.items(node["items"])))
    else:
        instance = base.__new__(cls, expect(base, *decoder.items(node["items"])))
    if node.get("value") == "own __dict__":
        object.__setattr__(instance, "__dict__", instance)
    else:
        set_state(instance, decoder.fields(node["fields"]))
    return instance


def _is_named_tuple(cls: Any) -> bool:
    return native_base(cls) is tuple and hasattr(cls, "_fields")


def _is_struct(cls: type) -> bool:
    return cls.__base__ is tuple and native_base(cls) is cls and "n_fields" in vars(cls)


OBJECT = Kind("object", _store_object, _object, shared=True, cyclic=True)
FAMILIES: list[tuple[Callable[[Any], bool], Kind]] = [
    (lambda cls: issubclass(cls, enum.Flag), Kind("flag", _store_enum, _flag)),
    (lambda cls: issubclass(cls, enum.Enum), Kind("enum", _store_enum, _enum)),
    (_is_named_tuple, Kind("namedtuple", _store_named_tuple, _named_tuple, shared=True)),
    (_is_struct, Kind("structseq", _store_struct, _struct, shared=True)),
    (_is_plain, OBJECT),
    (
        lambda cls: builtin_base(cls) in _MUTABLE_BASES,
        Kind("subclass", _store_subclass, _subclass, shared=True, cyclic=True),
    ),
    (
        lambda cls: builtin_base(cls) is not None,
        Kind("subclass", _store_subclass, _subclass, shared=True),
    ),
]
