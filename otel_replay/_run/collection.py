"""Code that the garbage collector calls, in the middle of whatever else was running."""

import gc
import threading
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

from otel_replay._run.lost_signals import see_that_it_arrives

T = TypeVar("T")

_latest = Exception("stop", None)
"""Its `args` are the collector's latest phase, and what it said of that.

It is never raised. An exception's `__init__` is a C function that keeps its arguments.
"""
_here = threading.local()
"""By phase, what the collector last said on this thread."""
# No Python code: it would be the first to run after a collection, so a signal's handler would run
# in it, and the collector would swallow that handler's exception.
_NOTE_PHASE = (vars(BaseException)["__init__"].__get__(_latest), partial(setattr, _here))


def collecting() -> bool:
    """Whether the running code was called by a collection on this thread."""
    phase, said = _latest.args
    return phase == "start" and said is getattr(_here, "start", None)


def as_finalizer(action: Callable[..., T], *args: Any) -> T:
    """Python 3.11 may collect halfway through changing a context, and crashes if that one changes.

    Hooks do the same in their guard.
    """
    try:
        return copy_context().run(action, *args) if collecting() else action(*args)
    except BaseException as error:
        see_that_it_arrives(error)
        raise


def watch() -> Callable[[], None]:
    def stop() -> None:
        gc.callbacks[:] = [each for each in gc.callbacks if each not in _NOTE_PHASE]
        _latest.args = "stop", None

    gc.callbacks.extend(_NOTE_PHASE)
    return stop
