"""Code that the garbage collector calls, in the middle of whatever else was running."""

import gc
import threading
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

_phases: dict[str, Any] = {"stop": None}
"""The collector's latest phase is the last key."""
_here = threading.local()
"""By phase, what the collector last said on this thread."""
# No Python code: it would be the first to run after a collection, so a signal's handler would run
# in it, and the collector would swallow that handler's exception.
_NOTE_PHASE = (_phases.pop, _phases.__setitem__, partial(setattr, _here))


def collecting() -> bool:
    """Whether the running code was called by a collection on this thread."""
    begun = getattr(_here, "start", False)
    return [*_phases][-1:] == ["start"] and _phases.get("start") is begun


def as_finalizer(action: Callable[..., T], *args: Any) -> T:
    """Python 3.11 may collect halfway through changing a context, so that one is left alone."""
    return copy_context().run(action, *args) if collecting() else action(*args)


def watch() -> Callable[[], None]:
    def stop() -> None:
        gc.callbacks[:] = [each for each in gc.callbacks if each not in _NOTE_PHASE]
        _phases.pop("start", None)

    gc.callbacks.extend(_NOTE_PHASE)
    return stop
