"""What a vector store is given, in a form that is short enough to store and to read."""

import hashlib
from array import array
from typing import Any

from otel_replay._core.errors import ignoring
from otel_replay._core.values.classes import library_name

_SHORTEST = 16
_DEEPEST = 40


def condensed(value: Any, depth: int = 0) -> Any:
    """Each long vector becomes its digest, and each model the fields that it has a value for."""
    cls: type = type(value)
    if depth > _DEEPEST:
        return value
    if library_name(cls) == "numpy:ndarray":
        return condensed(value.tolist(), depth + 1)
    if "__pydantic_fields__" in vars(cls):
        fields = {name: each for name, each in vars(value).items() if each is not None}
        return condensed(fields, depth + 1)
    if cls is dict:
        return {name: condensed(each, depth + 1) for name, each in value.items()}
    if cls not in (list, tuple):
        return value
    if len(value) >= _SHORTEST and isinstance(value[0], float):
        with ignoring(TypeError, OverflowError):
            digest = hashlib.sha256(array("d", value)).hexdigest()[:16]
            return f"<vector of {len(value)}, {digest}>"
    return [condensed(each, depth + 1) for each in value]
