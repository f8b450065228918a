"""`array.array`, and numpy's arrays and scalars."""

from __future__ import annotations

import base64
import math
import re
from typing import TYPE_CHECKING, Any

from otel_replay._core.values.classes import library_name, loaded_module
from otel_replay._core.values.form import Kind, Node, expect, read_bytes

if TYPE_CHECKING:
    from otel_replay._core.values.decoder import Decoder
    from otel_replay._core.values.encoder import Encoder

_MAX_LISTED_NUMBERS = 1000
"""Up to here numbers are listed, so that a report can show the one that changed."""


def _store_array(encoder: Encoder, value: Any) -> Node:
    content = [value.tounicode()] if value.typecode in "uw" else value.tolist()
    return {"value": value.typecode, "items": encoder.items(content)}


def _array(decoder: Decoder, node: Node) -> Any:
    from array import array

    code, items = expect(str, node["value"]), decoder.items(node["items"])
    return array(code, "".join(items) if code in "uw" else items)


def _store_dtype(dtype: Any) -> Any:
    if dtype.names is None:
        return _simple_dtype(dtype.str)
    return [[name, _store_dtype(dtype[name])] for name in dtype.names]


def _simple_dtype(code: Any) -> str:
    if not re.fullmatch(r"[<>|][biufcmMOSU]\d*(\[\w+\])?", code):
        raise ValueError("not a supported dtype")
    return expect(str, code)


def _dtype(stored: Any) -> Any:
    if type(stored) is list:
        return [(name, _dtype(part)) for name, part in stored]
    return _simple_dtype(stored)


def _store_numpy(encoder: Encoder, value: Any) -> Node:
    dtype = value.dtype
    node = {
        "type": encoder.name(type(value)),
        "value": {"dtype": _store_dtype(dtype), "shape": list(value.shape)},
    }
    exact_as_list = dtype.kind in "biufc" and dtype.char not in "gG"
    if dtype.kind in "OSUV" or (exact_as_list and value.size <= _MAX_LISTED_NUMBERS):
        return node | {"items": encoder.items(value.reshape(-1).tolist())}
    return node | {"base64": base64.b64encode(value.tobytes()).decode()}


def _numpy(decoder: Decoder, node: Node) -> Any:
    numpy = loaded_module("numpy", "ndarray")
    dtype = numpy.dtype(_dtype(node["value"]["dtype"]))
    if "items" in node:
        items = decoder.items(node["items"])
        decoder.spend(len(items) * dtype.itemsize)
        flat = numpy.zeros(len(items), dtype)
        for index, item in enumerate(items):
            flat[index] = item if dtype.kind == "O" else _element(item, dtype)
    else:
        flat = numpy.frombuffer(read_bytes(node), dtype).copy()  # Refuses dtypes with pointers.
    shape = [expect(int, length) for length in node["value"]["shape"]]
    if len(shape) > 64 or math.prod(shape) != flat.size:
        raise ValueError("the shape does not fit the content")
    array = flat.reshape(shape)
    return array if node["type"] == "numpy:ndarray" else array[()]


def _element(item: Any, dtype: Any) -> Any:
    """numpy would print or unroll any other object, however large."""
    if dtype.names is not None:
        parts = zip(expect(tuple, item), dtype.names, strict=True)
        return tuple(_element(part, dtype[name]) for part, name in parts)
    if dtype.kind not in "OmM" and type(item) not in (bool, int, float, complex, str, bytes):
        raise TypeError("not an element of this array")
    return item


def _is_numpy_scalar(cls: type) -> bool:
    names = [library_name(base) for base in cls.__mro__]
    return names[0].startswith("numpy:") and "numpy:generic" in names


_NUMPY = Kind("numpy", _store_numpy, _numpy, shared=True)

BY_CLASS = {
    "array:array": Kind("array", _store_array, _array, shared=True),
    "numpy:ndarray": _NUMPY,
}
FAMILIES = [(_is_numpy_scalar, _NUMPY)]
