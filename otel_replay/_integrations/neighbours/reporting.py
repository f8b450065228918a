"""What error trackers and tracers share: their reports are no part of a run."""

from typing import Any

from otel_replay._boundaries.off_tape import housekeeping
from otel_replay._patch.declaration import Target
from otel_replay._run import PROCESS

_off_the_tape = housekeeping()


def report(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A replay drops a report as it is made. Once queued, it would be sent after the seal lifts."""
    return None if PROCESS.for_replay else _off_the_tape(real, *args, **kwargs)


def reports(path: str, *, optional: bool = False) -> Target:
    return Target(path, report, "kept off the tape", optional=optional, always=True)
