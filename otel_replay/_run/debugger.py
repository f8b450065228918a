"""Tell a run that is paused in a debugger from one that is stuck, and a prompt from the run."""

import sys
from collections.abc import Callable
from types import FrameType

from otel_replay._run.owner import begins_replay, site_of
from otel_replay._run.stacks import caller_of, thread_frames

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
        code, below, site = frame.f_code, caller_of(frame), site_of(frame)
        tracer = site.package != "otel_replay" and below and below.f_trace
        if code is hook or code is _PAUSE or (tracer and getattr(tracer, "__code__", None) is code):
            return True
        if code.co_name in _PAUSES and site.role == "debugger":
            return True
        frame = below
    return False


def any_thread_paused() -> bool:
    return any(map(at_prompt, thread_frames().values()))
