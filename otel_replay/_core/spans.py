"""A span as the loader sees it, and the names of the attributes that otel-replay writes."""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any

PART = "otel_replay.part"
DATA = "otel_replay.data."
MANIFEST = "otel_replay.manifest"

# Labels of a run's own span.
ENTRY = "otel_replay.entry"
STATUS = "otel_replay.status"
REPLAYABLE = "otel_replay.replayable"
REASON = "otel_replay.reason"
LEAKS = "otel_replay.leaks"
LEAK_PLACE = "otel_replay.leak_place"
FLAGGED = "otel_replay.flagged"
FLAG = "otel_replay.flag"
BYTES = "otel_replay.bytes"
CONVERSATION = "gen_ai.conversation.id"
TRACE = "otel_replay.trace"

PART_SPAN_NAME = "otel_replay.part"


@dataclass(frozen=True, slots=True)
class Span:
    """Ids are lower-case hex: 32 digits for a trace, 16 for a span, empty for no parent."""

    trace_id: str
    span_id: str
    parent_id: str = ""
    name: str = ""
    start_ns: int = 0
    end_ns: int = 0
    attributes: dict[str, Any] = field(default_factory=dict)
    service: str = ""
    kind: int = 1
    error: bool = False
    status_message: str = ""


as_row = attrgetter(*(each.name for each in fields(Span)))
"""A span's fields as a tuple, which `marshal` can store. `Span(*row)` gives it back."""
