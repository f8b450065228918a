"""A run's events, as a reader sees them."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta, timezone
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from otel_replay._core import http
from otel_replay._core.errors import TapeError
from otel_replay._core.values import plain
from otel_replay._core.wording import READ_SECRETS

NOTHING: Mapping[str, Any] = MappingProxyType({})

FIRST_WAKE_KEY = 2**48
"""Turns with a smaller key belong to the event with that step."""

MOST_UNCOUNTED = 1000
"""A turn that says "idle" comes after fewer callbacks than this."""

How = Literal["woken", "in time", "at once", "spared", "interrupted", "outlived", "stolen"]
StepType = Literal["head", "chunk", "value", "later", "error", "cancelled", "end"]


class Step(NamedTuple):
    """One thing that a call handed to its caller. A stream hands over many."""

    type: StepType
    data: Any = None
    extra: Mapping[str, Any] = NOTHING


@dataclass(frozen=True, slots=True, eq=False)
class Body:
    """A call's input bytes. They are built on demand, since requests share most of theirs."""

    size: int
    read: Callable[[], bytes]
    digest: str = ""
    """Stands in for the bytes when the run was over its budget."""
    whole: bool = True
    """False for an upload that broke off."""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Body):
            return NotImplemented
        return self.digest == other.digest and self.read() == other.read()

    def __repr__(self) -> str:
        return f"<{self.size} bytes>"


NO_BODY = Body(0, bytes)


@dataclass(frozen=True, slots=True)
class Event:
    """One crossing of a boundary.

    `step`, `kind`, `name`, `parent`, `input`, `output` and `error` are public; the rest may change.
    """

    step: int
    kind: str
    name: str
    parent: int | None = None
    """The step of the tool inside which it happened."""
    flow: int = field(default=0, repr=False)
    start_ms: float = field(default=0.0, repr=False)
    end_ms: float | None = field(default=None, repr=False)
    """None if the run ended first."""
    call_id: str = field(default="", repr=False)
    request: http.Request | None = field(default=None, repr=False)
    body: Body = field(default_factory=lambda: NO_BODY, repr=False)
    steps: tuple[Step, ...] = field(default=(), repr=False)
    place: str = field(default="", repr=False)
    """Where a clock or random value was read. Empty for a call."""
    implicit: Mapping[str, Any] = field(default_factory=lambda: NOTHING, repr=False)
    """The prints of a tool's receiver and closure, by path."""
    touched: tuple[str, ...] = field(default=(), repr=False)
    """The paths among those that changed during the call."""
    optional: bool = field(default=False, repr=False)
    """It is set-up, which a process that has done it already leaves out."""
    look: int = field(default=0, repr=False)
    """For a read of a file or a variable: its answer holds from this count of such reads on."""
    thinned: bool = field(default=False, repr=False)
    """Some of what happened inside it was left out, to save the budget."""

    @property
    def input(self) -> Any:
        """What went in, as plain JSON data."""
        if self.body.digest:
            return {"digest": self.body.digest}
        return plain_input(self.request, self.body.read())

    @property
    def output(self) -> Any:
        """What came out, as plain JSON data. A generator gives a list."""
        if self.steps and self.steps[0].type == "head":
            chunks = [step.data for step in self.steps if step.type == "chunk"]
            return http.show_response(self.steps[0].data, b"".join(chunks))
        return plain(stored_output(self))

    @property
    def error(self) -> str | None:
        """The exception that ended the call, if one did."""
        for step in reversed(self.steps):
            if step.type == "error":
                return str(plain(step.data))
            if step.type == "cancelled":
                return "CancelledError()"
        return None


def stored_output(event: Event) -> Any:
    """The tagged result of a call that is not HTTP. A generator gives a list."""
    values = [step.data for step in event.steps if step.type == "value"]
    if event.steps and event.steps[0].type == "later" and event.steps[0].data != "coroutine":
        return values
    return values[0] if values else None


def plain_input(request: http.Request | None, body: bytes) -> Any:
    return http.show_request(request, body) if request else plain(parse_input(body))


def parse_input(body: bytes) -> Any:
    """The tagged input of a call that is not HTTP."""
    try:
        return json.loads(body or b"null")
    except (ValueError, RecursionError):
        raise TapeError("The tape is damaged: a call's input is not JSON.") from None


class Read(NamedTuple):
    """A clock or random value, or the delay of a timer."""

    kind: str
    name: str
    site: str
    role: str
    """Who read it: "app", "library" or "quiet" (a deadline that asyncio or threading keeps)."""
    line: int
    flow: int
    parent: int | None
    value: Any
    step: int | None
    """Only the application's own reads are events."""


class Turn(NamedTuple):
    """One wake-up, in the order in which the run saw them."""

    key: int
    """Below 0 for a thread that goes on unwoken: it counts back to that thread's turn before."""
    after: int | None = None
    """How many callbacks of the run had started since the last turn. None if none was ready."""
    how: How = "woken"
    timeout: float | None = None
    """The wait ran out after this many seconds or, if it ended "in time", would have."""
    place: int = 0
    """Where its thread had stood while others took their turns."""


class Hash(NamedTuple):
    """That of a task, a future or a coroutine, which decides its place in a set."""

    key: int
    value: int


class Leak(NamedTuple):
    what: str
    place: str


class Outcome(NamedTuple):
    type: Literal["value", "error"]
    data: Any
    at_ms: float


@dataclass(frozen=True, slots=True)
class Tape:
    """A recorded run. `trace_id`, `entry` and `events` are public; the rest may change."""

    trace_id: str
    entry: str
    events: tuple[Event, ...] = field(repr=False)
    run_id: str = ""
    version: int = field(default=2, repr=False)
    """That of the format in which it was stored."""
    local: tuple[str, ...] = field(default=(), repr=False)
    """The user's packages besides the header's `app`."""
    header: Mapping[str, Any] = field(default_factory=dict, repr=False)
    labels: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The attributes of the run's own span, less the payload."""
    reads: tuple[Read, ...] = field(default=(), repr=False)
    turns: tuple[Turn, ...] = field(default=(), repr=False)
    hashes: Mapping[int, int] = field(default_factory=dict, repr=False)
    leaks: tuple[Leak, ...] = field(default=(), repr=False)
    tools_to_add: tuple[str, ...] = field(default=(), repr=False)
    """Names for `tools=` that would cover leaks."""
    notes: tuple[str, ...] = field(default=(), repr=False)
    reasons: Mapping[str, str] = field(default_factory=dict, repr=False)
    """For each reason why it will not replay, such as "signal", the first note that tells of it."""
    yields: tuple[Any, ...] = field(default=(), repr=False)
    resumes: Mapping[int, tuple[str, Any]] = field(default_factory=dict, repr=False)
    """What a generator's consumer did after so many items, where it was not `next`."""
    sources: Mapping[str, set[str]] = field(default_factory=dict, repr=False)
    """For each name of a tool, the marks of its source."""
    changed: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The entry's arguments and state, where the run changed them."""
    facts: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """What libraries had learned once per process, such as a database server's version."""
    outcome: Outcome | None = field(default=None, repr=False)
    raised_at: tuple[str, ...] = field(default=(), repr=False)
    """The user's lines that the run's exception passed, the innermost last."""
    cut: str = ""
    """Why the tape has no end, if it has none."""


def fixed_zone(tape: Tape) -> timezone:
    """The recorded machine's offset from UTC when the run began."""
    return timezone(timedelta(seconds=tape.header["offset"]))


def notes_on_secrets(tape: Tape) -> list[str]:
    """One for each function that drew a value which is not on the tape, and differs on replay."""
    return [note for note in tape.notes if READ_SECRETS in note]
