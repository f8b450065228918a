"""One short line for what an event gave."""

import uuid
from datetime import UTC, datetime

from otel_replay._core.diff import brief
from otel_replay._core.tape import Event
from otel_replay._core.text import plural


def read_text(name: str, value: object) -> str:
    """A clock or random value as a person would write it."""
    try:
        if name == "time" and isinstance(value, int):
            return datetime.fromtimestamp(value / 1e9, UTC).isoformat(" ", "milliseconds")
        if name == "uuid4/bytes":
            return str(uuid.UUID(str(value), version=4))
    except (ValueError, OverflowError, OSError):
        pass  # The tape is untrusted.
    bits = name.partition("bits(")[2].rstrip(")")
    return f"the {bits} bits {value}" if bits else str(value)


def answer_text(event: Event, width: int) -> str:
    if event.place:
        return read_text(event.name, event.output)
    if not event.steps:
        return "no answer before the run ended"
    if event.steps[0].type != "head":
        return f"raised {event.error[:width]}" if event.error else brief(event.output, width)
    chunks = [step.data for step in event.steps if step.type == "chunk"]
    size = plural(sum(map(len, chunks)), "byte") + f" in {len(chunks):,} chunks" * (len(chunks) > 1)
    return f"{event.steps[0].data.status}, {size}" + f", then {event.error}" * bool(event.error)
