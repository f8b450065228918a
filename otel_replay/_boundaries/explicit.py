"""The calls by which an application speaks to its run."""

import os
import sys
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from otel_replay._run import STRAND, current
from otel_replay._run.sites import reader

_EPOCH = datetime.fromtimestamp(0, UTC)


def now() -> datetime:
    """The current time in UTC, through the tape even when automatic capture is off."""
    return _EPOCH + timedelta(microseconds=_read("clock", "time", time.time_ns) // 1000)


def random_id() -> str:
    """A random UUID as text, through the tape even when automatic capture is off."""
    return str(_read("rng", "random_id", lambda: str(uuid.UUID(bytes=os.urandom(16), version=4))))


def flag(reason: str) -> None:
    """Mark the current run to be kept. Outside a run it does nothing."""
    if (strand := STRAND.get()) is not None:
        strand.run.flag(reason)


def _read(kind: str, name: str, live: Callable[[], Any]) -> Any:
    strand = current()
    if strand is None or strand.mode == "opaque":
        return live()
    place = reader(sys._getframe(2), strand.run.app_packages)
    if place is None:
        return live()
    # Called from here, `live` is plumbing, and automatic capture does not record it again.
    return strand.run.read(strand, kind, name, place._replace(role="app"), lambda: live())
