"""Checks on the fields of an untrusted span. Each raises one of MALFORMED."""

import base64
import re
from typing import Any

_HEX = re.compile(r"[0-9a-fA-F]+")


def hex_id(value: str, digits: int) -> str:
    """Jaeger's v1 API drops leading zeros; Tempo and protobuf's own JSON use base64."""
    if len(value) <= digits and _HEX.fullmatch(value):
        return value.lower().zfill(digits)
    decoded = base64.b64decode(value, validate=True).hex()
    if len(decoded) != digits:
        raise ValueError("not an id")
    return decoded


def parent_id(value: str | None) -> str:
    found = hex_id(value, 16) if value else ""
    return found if found.strip("0") else ""


def text(value: Any) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise TypeError("not a string")
    return value


def nanoseconds(value: Any) -> int:
    number = int(value or 0)
    if not 0 <= number < 2**64:
        raise ValueError("not a time")
    return number
