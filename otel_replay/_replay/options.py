"""What a replay is asked to do, and what it found."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, Literal

from otel_replay._core.divergence import Divergence, Location, ReplayDivergence
from otel_replay._core.errors import TapeError
from otel_replay._core.matching import Attempt
from otel_replay._core.tape import Event, Step

Status = Literal["reproduced", "diverged", "unusable", "partial", "altered"]


@dataclass(frozen=True)
class Options:
    arguments: Mapping[str, Any] = field(default_factory=dict)
    check_outcome: bool = True
    ignore: Sequence[str] = ()
    """Paths of fields, `host`, `header:NAME`, or `clock`, `rng` and `timer`."""
    enter: Sequence[str] = ()
    """Tools whose bodies run, against the calls recorded inside them."""
    changes: Sequence[str] = ()
    """What the caller changed on the tape. With any, the run counts as altered."""
    keep_calls: bool = False
    """List the attempted calls in the report. A long conversation's requests take much memory."""
    supply: Callable[[Attempt], Sequence[Step] | None] | None = None
    """Answers a call that is not on the tape."""
    before: Callable[[Event, FrameType | None], object] | None = None
    """Called before each step is served, with the user's frame."""
    on_step: Callable[[Event], object] | None = None
    """Called each time that a step hands the code something, or a tool's body is entered."""
    on_divergence: Callable[[Divergence, FrameType | None], object] | None = None
    """Called before the agent is unwound, with the user's frame if it is still there."""
    on_raise: Callable[[BaseException], object] | None = None
    """Called, with the process still sealed, with what the entry raised of its own accord.

    If it returned, with an exception in a task or a thread that nothing has caught.
    """


@dataclass
class Report:
    status: Status = "reproduced"
    result: Any = None
    error: BaseException | None = None
    """What the entry raised."""
    error_place: Location | None = None
    divergence: Divergence | None = None
    reason: str = ""
    """Why the tape is unusable or partial."""
    changes: list[str] = field(default_factory=list)
    """The differences that the replay went past. With any, the run is not reproduced."""
    unverified: list[str] = field(default_factory=list)
    """What could not be compared."""
    writes: list[str] = field(default_factory=list)
    """The paths whose writes went to scratch copies."""
    live_calls: list[str] = field(default_factory=list)
    """What really reached the outside, because the user allowed it while the code was imported."""
    notes: list[str] = field(default_factory=list)
    watches: list[dict[str, Any]] | None = None
    """The values of `--watch`, in the order in which their lines were reached."""
    calls: list[Attempt] = field(default_factory=list)
    """Every call that the agent attempted, the diverging one too."""

    def unwrap(self) -> Any:
        """Return what the entry returned, or raise what went wrong."""
        if self.divergence is not None:
            raise ReplayDivergence(self.divergence) from self.error or self.divergence.error
        if self.status in ("unusable", "partial"):
            raise TapeError(self.reason)
        if self.error is not None:
            raise self.error
        return self.result


class BadOption(ValueError):
    """An option that does not fit the tape. Its text says what would."""
