"""The vocabulary of the tagged form."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from otel_replay._core.errors import ours

if TYPE_CHECKING:
    from otel_replay._core.values.decoder import Decoder
    from otel_replay._core.values.encoder import Encoder

T = TypeVar("T")

Node = dict[str, Any]
"""A tagged object: `{"$": tag, ...}`."""

REDACTED = "[REDACTED]"
ERROR_TAGS = ("exception", "validation_error")
MAX_EXACT_INT = 2**53
MAX_DECIMAL_BITS = 2000
"""Reading decimal digits takes quadratic time, and Python may refuse more than 640 of them."""


class Kind(NamedTuple):
    """How one kind of value is stored and rebuilt."""

    tag: str
    encode: Callable[[Encoder, Any], Node]
    """Gives the node less its tag. Raising makes the value opaque."""
    decode: Callable[[Decoder, Node], Any]
    """May raise anything: the decoder reports it as damage."""
    shared: bool = False
    """A second occurrence is stored as a `ref` to the first."""
    cyclic: bool = False
    """`decode` calls `Decoder.keep` before it reads the content, so that may refer to it."""
    in_format_1: bool = True
    """False if such values were opaque there, as they must stay to equal those on its tapes."""


class ContextArgument(NamedTuple):
    """In a tool's input, in the place of an object that is followed field by field."""

    value: Any


def tag_of(data: Any) -> Any:
    return data.get("$") if type(data) is dict else None


def expect(cls: type[T], data: Any) -> T:
    if type(data) is not cls:
        raise TypeError(f"expected {cls.__name__}, found {type(data).__name__}")
    return data


def is_text(string: str) -> bool:
    """Whether UTF-8, and so any JSON reader, can carry the string: it has no surrogates."""
    try:
        string.encode()
    except UnicodeEncodeError:
        return False
    return True


def are_names(keys: Iterable[Any]) -> bool:
    """Whether the keys can be those of an untagged JSON object."""
    for key in keys:
        if type(key) is not str or key == "$" or not (key.isascii() or is_text(key)):
            return False
    return True


def is_redacted(text: str) -> bool:
    return (
        re.search(r"REDACTED|\[(EMAIL|PHONE|CARD|FIELD|MATCH|PRIVATE)-[is]?\d+\]", text) is not None
    )


def store_bytes(content: bytes | bytearray) -> Node:
    try:
        return {"text": content.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(content).decode()}


def read_bytes(node: Node) -> bytes:
    if "text" in node:
        return expect(str, node["text"]).encode()
    return base64.b64decode(node["base64"], validate=True)


def store_text(string: str) -> Node:
    if is_text(string):
        return {"text": string}
    # Surrogates go as numbers between readable pieces, which the redactor can still search.
    items: list[str | int] = []
    start = 0
    for at, character in enumerate(string):
        if "\ud800" <= character <= "\udfff":
            items += [string[start:at], ord(character)]
            start = at + 1
    return {"items": [item for item in [*items, string[start:]] if item != ""]}


def read_text(node: Node) -> str:
    if "text" in node:
        return expect(str, node["text"])
    return "".join(part if type(part) is str else chr(part) for part in node["items"])


def parse_text(node: Node, parse: Callable[[str], Any]) -> Any:
    """The object that the node's text spells, or the text itself if redaction has spoiled it."""
    text = read_text(node)
    try:
        return parse(text)
    except ours(Exception):
        if is_redacted(text):
            return text
        raise
