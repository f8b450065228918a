"""Tell a run that is paused in a debugger from one that is stuck, and a prompt from the run."""

import gc
import operator
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from otel_replay._run.owner import begins_replay, site_of

_PAUSES = frozenset(
    {"interact", "mainloop", "interaction", "do_wait_suspend", "_do_wait_suspend", "trace_dispatch"}
)


def pause(action: Callable[[], object]) -> None:
    """Do something that may take as long as it likes, and whose calls are not the run's."""
    action()


_PAUSE = pause.__code__


def at_prompt(frame: FrameType | None) -> bool:
    """Whether this code runs under a debugger's pause: a prompt, a hook or a trace function."""
    hook = getattr(sys.breakpointhook, "__code__", None)
    while frame is not None and not begins_replay(frame):
        code, below, site = frame.f_code, frame.f_back, site_of(frame)
        tracer = site.package != "otel_replay" and below and below.f_trace
        if code is hook or code is _PAUSE or (tracer and getattr(tracer, "__code__", None) is code):
            return True
        if code.co_name in _PAUSES and site.role == "debugger":
            return True
        frame = below
    return False


def any_thread_paused() -> bool:
    return any(map(at_prompt, thread_frames().values()))


def thread_frames() -> dict[int, FrameType]:
    """Each thread's innermost frame. Before 3.11.9, a collection in this call can deadlock."""
    if not gc.isenabled():
        return sys._current_frames()
    # As one call into C, so that no other thread ever finds the collector off.
    steps: Any = map(operator.call, (gc.disable, sys._current_frames, gc.enable))
    frames: dict[int, FrameType] = list(steps)[1]
    return frames
