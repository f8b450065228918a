"""The report of a replay that left its tape."""

import textwrap
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from otel_replay._core.diff import Difference
from otel_replay._core.text import printable

Kind = Literal["unrecorded", "changed", "leftover", "outcome", "stall", "outside"]

SECTIONS: dict[Kind, str] = {
    "unrecorded": "a-call-is-not-on-the-tape",
    "changed": "an-input-changed",
    "leftover": "the-run-ended-early",
    "outcome": "the-result-differs",
    "stall": "the-order-or-the-timing-differs",
    "outside": "a-live-call-was-stopped",
}
"""Where docs/diverged.md explains each kind."""

_MOST_DIFFERENCES = 12
_MOST_DIFFERENCES_IN_JSON = 100


class Location(NamedTuple):
    file: str
    line: int
    function: str
    code: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line} in {self.function}"


@dataclass
class Divergence:
    kind: Kind
    message: str
    step: int | None = None
    location: Location | None = None
    call: str = ""
    """What the code tried to do."""
    nearest: str = ""
    """The recorded call that comes closest."""
    differences: list[Difference] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    """The calls left over, or who waits for what."""
    causes: list[str] = field(default_factory=list)
    environment: list[Difference] = field(default_factory=list)
    error: BaseException | None = None
    """The application's exception, if that is what took the run off the tape."""

    def as_json(self) -> dict[str, Any]:
        place = self.location._asdict() if self.location else dict.fromkeys(Location._fields)
        return {
            "kind": self.kind,
            "message": self.message,
            "step": self.step,
            **place,
            "call": self.call,
            "nearest": self.nearest,
            "differences": [
                each.as_json() for each in self.differences[:_MOST_DIFFERENCES_IN_JSON]
            ],
            "details": self.details,
            "causes": self.causes,
            "environment": [each._asdict() for each in self.environment],
        }

    def lines(self) -> list[tuple[str, str]]:
        """The report, each line with its role: title, place, recorded, replayed or plain."""
        at = f" at step {self.step}" if self.step else ""
        lines = [("title", f"Diverged{at}: {self.message}")]
        if self.location:
            lines += [("plain", ""), ("place", f"  {self.location}")]
            lines += [("plain", f"    {self.location.code}")] if self.location.code else []
        if self.call or self.nearest:
            lines.append(("plain", ""))
        if self.call:
            lines.append(("plain", f"  now:     {self.call}"))
        if self.nearest:
            lines.append(("plain", f"  on tape: {self.nearest}"))
        lines += self._difference_lines()
        if self.details:
            lines += [("plain", ""), *(("plain", f"  {detail}") for detail in self.details)]
        for cause in self.causes:
            wrapped = textwrap.wrap(cause, 96, break_long_words=False, break_on_hyphens=False)
            lines += [("plain", ""), *(("plain", f"  {line}") for line in wrapped)]
        if self.environment:
            lines += [("plain", ""), ("plain", "  The environment differs (recorded, now):")]
            lines += [("plain", f"    {name}: {old}, {new}") for name, old, new in self.environment]
        section = f"docs/diverged.md#{SECTIONS[self.kind]}"
        lines += [("plain", ""), ("plain", f"  Help: {section} in otel-replay's manual")]
        return [(role, printable(line)) for role, line in lines]

    def _difference_lines(self) -> list[tuple[str, str]]:
        lines = [("plain", "")] if self.differences else []
        for difference in self.differences[:_MOST_DIFFERENCES]:
            recorded, replayed = difference.excerpts()
            lines.append(("plain", f"  {difference.path}"))
            lines.append(("recorded", f"    - recorded: {recorded}"))
            lines.append(("replayed", f"    + now:      {replayed}"))
        if (more := len(self.differences) - _MOST_DIFFERENCES) > 0:
            lines.append(("plain", f"  and {more} more"))
        return lines

    def __str__(self) -> str:
        return "\n".join(line for _, line in self.lines())


class ReplayDivergence(Exception):
    """The code left the tape. Its text is the whole report."""

    def __init__(self, report: Divergence | str) -> None:
        super().__init__(str(report))  # As text, so that `args` holds no private class.
