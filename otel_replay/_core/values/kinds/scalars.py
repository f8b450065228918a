"""Numbers, text, bytes and the standard library's other values that hold no values."""

from __future__ import annotations

import io
import re
from typing import TYPE_CHECKING, Any

from otel_replay._core.limits import MAX_JOURNAL_BYTES
from otel_replay._core.values.form import (
    MAX_DECIMAL_BITS,
    Kind,
    Node,
    expect,
    parse_text,
    read_bytes,
    read_text,
    store_bytes,
    store_text,
)

if TYPE_CHECKING:
    from otel_replay._core.values.decoder import Decoder
    from otel_replay._core.values.encoder import Encoder

_MAX_DIVIDED_BITS = 2**16
_PATHS = ("PurePosixPath", "PureWindowsPath", "PosixPath", "WindowsPath")
_ADDRESSES = tuple(f"IPv{v}{what}" for v in "46" for what in ("Address", "Network", "Interface"))


def _store_int(number: int) -> str:
    return str(number) if number.bit_length() <= MAX_DECIMAL_BITS else hex(number)


def _read_int(text: Any) -> int:
    if len(expect(str, text)) > 640 and "x" not in text[:3]:
        raise ValueError("a number has too many digits")
    return int(text, 0)


def _divisible(*numbers: int) -> tuple[int, ...]:
    """Making a fraction or a range divides, which takes quadratic time."""
    if any(number.bit_length() > _MAX_DIVIDED_BITS for number in numbers):
        raise ValueError("a number is too large")
    return numbers


def _store_ints(*numbers: int) -> Node:
    return {"value": [_store_int(number) for number in _divisible(*numbers)]}


def _read_ints(node: Node) -> tuple[int, ...]:
    return _divisible(*map(_read_int, expect(list, node["value"])))


def _decimal(_: Decoder, node: Node) -> Any:
    from decimal import Decimal

    return Decimal(expect(str, node["value"]))


def _fraction(_: Decoder, node: Node) -> Any:
    from fractions import Fraction

    numerator, denominator = _read_ints(node)
    return Fraction(numerator, denominator)


def _uuid(_: Decoder, node: Node) -> Any:
    from uuid import UUID

    return UUID(node["value"])


def _class_name(node: Node, allowed: tuple[str, ...]) -> str:
    return allowed[allowed.index(node["type"].partition(":")[2])]


def _store_path(_: Encoder, path: Any) -> Node:
    return {"type": f"pathlib:{type(path).__name__}", **store_text(str(path))}


def _path(_: Decoder, node: Node) -> Any:
    import pathlib

    name = _class_name(node, _PATHS)
    if not name.startswith("Pure") and name != type(pathlib.Path()).__name__:
        name = f"Pure{name}"  # A tape from another operating system.
    return getattr(pathlib, name)(read_text(node))


def _address(_: Decoder, node: Node) -> Any:
    import ipaddress

    return parse_text(node, getattr(ipaddress, _class_name(node, _ADDRESSES)))


def _compile_cost(pattern: str | bytes) -> int:
    """The compiler visits each character of a range, and one range can hold 65,536 of them."""
    cost = 2000 * len(pattern)
    if isinstance(pattern, str) and (not pattern.isascii() or re.search(r"\\[uUN]", pattern)):
        cost += 2_000_000 * pattern.count("-")
    return cost


def _store_pattern(encoder: Encoder, pattern: re.Pattern[Any]) -> Node:
    if _compile_cost(pattern.pattern) > MAX_JOURNAL_BYTES:
        raise ValueError("the pattern is too large")
    return {"items": encoder.items([pattern.pattern]), "value": pattern.flags}


def _pattern(decoder: Decoder, node: Node) -> Any:
    [source] = decoder.items(node["items"])
    if type(source) not in (str, bytes):
        raise TypeError("a pattern is text or bytes")
    decoder.spend(_compile_cost(source))
    flags = expect(int, node["value"]) & ~re.DEBUG.value
    if type(source) is bytes:
        return re.compile(source, flags)
    return parse_text({"text": source}, lambda text: re.compile(text, flags))


def _store_view(_: Encoder, view: memoryview) -> Node:
    layout = {"format": view.format, "shape": list(view.shape or ()), "readonly": view.readonly}
    node = {**store_bytes(view.tobytes()), "value": layout}
    _view(node)  # Not every layout can be made again.
    return node


def _view(node: Node) -> memoryview:
    content, layout = read_bytes(node), node["value"]
    view = memoryview(content if layout["readonly"] else bytearray(content))
    if layout["format"] == "B" and len(layout["shape"]) == 1:
        return view
    return view.cast(layout["format"], layout["shape"])


def _bytes_io(_: Decoder, node: Node) -> io.BytesIO:
    stream = io.BytesIO(read_bytes(node))
    stream.seek(node["value"])
    return stream


def _store_string_io(_: Encoder, stream: Any) -> Node:
    text, newline, position, _attributes = stream.__getstate__()
    return {**store_text(text), "value": [position, newline]}


def _string_io(_: Decoder, node: Node) -> Any:
    position, newline = node["value"]
    stream: Any = io.StringIO()
    stream.__setstate__((read_text(node), newline, position, None))
    return stream


_PATH = Kind("path", _store_path, _path)
_ADDRESS = Kind("ip", lambda e, v: {"type": e.name(type(v)), "text": str(v)}, _address)

BY_CLASS = {
    "builtins:int": Kind(
        "int", lambda _, v: {"value": _store_int(v)}, lambda _, n: _read_int(n["value"])
    ),
    "builtins:float": Kind(
        "float", lambda _, v: {"value": repr(v)}, lambda _, n: float(n["value"])
    ),
    "builtins:complex": Kind(
        "complex",
        lambda _, v: {"value": [repr(v.real), repr(v.imag)]},
        lambda _, n: complex(*map(float, n["value"])),
    ),
    "builtins:str": Kind("str", lambda _, v: store_text(v), lambda _, n: read_text(n)),
    "builtins:bytes": Kind("bytes", lambda _, v: store_bytes(v), lambda _, n: read_bytes(n)),
    "builtins:bytearray": Kind(
        "bytearray", lambda _, v: store_bytes(v), lambda _, n: bytearray(read_bytes(n)), shared=True
    ),
    "builtins:memoryview": Kind("memoryview", _store_view, lambda _, n: _view(n)),
    "builtins:range": Kind(
        "range",
        lambda _, v: _store_ints(v.start, v.stop, v.step),
        lambda _, n: range(*_read_ints(n)),
    ),
    "builtins:ellipsis": Kind("ellipsis", lambda _, v: {}, lambda _, n: ...),
    "builtins:NotImplementedType": Kind(
        "notimplemented", lambda _, v: {}, lambda _, n: NotImplemented
    ),
    "decimal:Decimal": Kind("decimal", lambda _, v: {"value": str(v)}, _decimal),
    "fractions:Fraction": Kind(
        "fraction", lambda _, v: _store_ints(v.numerator, v.denominator), _fraction
    ),
    "uuid:UUID": Kind("uuid", lambda _, v: {"value": str(v)}, _uuid),
    "re:Pattern": Kind("pattern", _store_pattern, _pattern),
    "io:BytesIO": Kind(
        "bytesio",
        lambda _, v: {**store_bytes(v.getvalue()), "value": v.tell()},
        _bytes_io,
        shared=True,
    ),
    "io:StringIO": Kind("stringio", _store_string_io, _string_io, shared=True),
    **{f"pathlib:{name}": _PATH for name in _PATHS},
    **{f"ipaddress:{name}": _ADDRESS for name in _ADDRESSES},
}
