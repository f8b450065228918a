"""Python values as JSON-ready tagged data, and back. See docs/reference/tagged-values.md."""

from otel_replay._core.values.canonical import canonical, canonical_data
from otel_replay._core.values.classes import UnknownType
from otel_replay._core.values.codec import Codec
from otel_replay._core.values.display import as_written, fields_of, plain, plain_value
from otel_replay._core.values.kinds import register_for_now, register_type

__all__ = [
    "Codec",
    "UnknownType",
    "as_written",
    "canonical",
    "canonical_data",
    "fields_of",
    "plain",
    "plain_value",
    "register_for_now",
    "register_type",
]
