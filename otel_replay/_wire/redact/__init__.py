"""Take secrets out of everything that goes on a tape. See docs/reference/redaction.md."""

from otel_replay._core.content_coding import Uninspectable
from otel_replay._wire.redact.drawn import Draw
from otel_replay._wire.redact.pieces import Joiner
from otel_replay._wire.redact.redactor import Redactor
from otel_replay._wire.redact.rules import Rules
from otel_replay._wire.redact.stream import StreamRedactor

__all__ = ["Draw", "Joiner", "Redactor", "Rules", "StreamRedactor", "Uninspectable"]
