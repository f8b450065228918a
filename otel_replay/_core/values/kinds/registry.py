"""Types that the application has taught us to store."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from otel_replay._core.values.classes import UnknownType
from otel_replay._core.values.form import Kind, Node, expect

if TYPE_CHECKING:
    from otel_replay._core.values.decoder import Decoder
    from otel_replay._core.values.encoder import Encoder


class Converter(NamedTuple):
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


CONVERTERS: dict[type, Converter] = {}


def _encode(encoder: Encoder, value: Any) -> Node:
    if id(value) not in encoder.converted:
        encoder.converted[id(value)] = (value, CONVERTERS[type(value)].encode(value))
    _, content = encoder.converted[id(value)]
    return {"type": encoder.name(type(value)), "items": encoder.items([content])}


def _decode(decoder: Decoder, node: Node) -> Any:
    name = expect(str, node["type"])
    for cls, converter in reversed(list(CONVERTERS.items())):
        if decoder.name(cls) == name:
            [content] = decoder.items(node["items"])
            return converter.decode(content)
    raise UnknownType(
        f"The tape holds a value of the registered type {name!r}, which is not registered here. "
        "Call otel_replay.register_type() for it in the module given to --app, or one it imports."
    )


REGISTERED = Kind("registered", _encode, _decode, shared=True)
