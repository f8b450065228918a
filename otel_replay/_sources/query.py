"""What a search asks for, and whether a trace answers it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from otel_replay._core.spans import ENTRY, Span


@dataclass(frozen=True)
class Query:
    """`service`, `entry` and the times hold for one run; each attribute for any span of its trace.

    `limit` is how many traces the caller expects to take. It sizes pages, and stops nothing.
    """

    service: str | None = None
    entry: str | None = None
    since_ns: int | None = None
    until_ns: int | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    limit: int = 20

    def matches(self, trace: list[Span]) -> bool:
        return any(map(self.matches_run, _run_spans(trace))) and all(
            any(key in span.attributes and _equals(span.attributes[key], value) for span in trace)
            for key, value in self.attributes.items()
        )

    def matches_run(self, span: Span) -> bool:
        """Whether this run's span has the service and entry, and was under way in the window.

        A part does not name its run's entry, so it may be of any.
        """
        entry = str(span.attributes.get(ENTRY, self.entry))
        return (
            (not self.service or span.service == self.service)
            and (not self.entry or f".{entry}".endswith((f".{self.entry}", f":{self.entry}")))
            and (self.since_ns is None or max(span.start_ns, span.end_ns) >= self.since_ns)
            and (self.until_ns is None or span.start_ns <= self.until_ns)
        )


def has_tape(span: Span) -> bool:
    return any(key.startswith("otel_replay.") for key in span.attributes)


def _run_spans(trace: list[Span]) -> list[Span]:
    """A run that was killed, or is still going, has no span of its own yet: its parts stand in."""
    return [span for span in trace if ENTRY in span.attributes] or list(filter(has_tape, trace))


def _equals(value: Any, wanted: str) -> bool:
    if isinstance(value, list):
        return any(_equals(item, wanted) for item in value)
    if isinstance(value, bool):
        return json.dumps(value) == wanted.lower()
    return str(value) == wanted
