"""The calls by which an application speaks to its run."""

import os
import sys
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from otel_replay._run import FLOW, current

_EPOCH = datetime.fromtimestamp(0, UTC)


def now() -> datetime:
    """The current time in UTC, through the tape even when automatic capture is off."""
    return _EPOCH + timedelta(microseconds=_read("clock", "time", time.time_ns) // 1000)


def random_id() -> str:
    """A random UUID as text, through the tape even when automatic capture is off."""
    return str(_read("rng", "random_id", lambda: str(uuid.UUID(bytes=os.urandom(16), version=4))))


def flag(reason: str) -> None:
    """Mark the current run to be kept. Outside a run it does nothing."""
    if (flow := FLOW.get()) is not None:
        flow.run.flag(reason)


def _read(kind: str, name: str, live: Callable[[], Any]) -> Any:
    flow = current()
    if flow is None or flow.mode == "opaque":
        return live()
    place = flow.run.owner.reader(sys._getframe(2))
    if place is None:
        return live()
    # Called from here, `live` is plumbing, and automatic capture does not record it again.
    return flow.run.read(flow, kind, name, place._replace(role="app"), lambda: live())
