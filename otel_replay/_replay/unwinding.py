"""Gets a failed replay out of code that catches every exception and tries again.

`Unwind` is no `Exception`, so ordinary handlers let it pass. A loop around `except BaseException`
would swallow it for ever. After many such rounds, a trace function raises it inside the handler.
"""

import sys
import threading
from types import FrameType
from typing import Any, NoReturn

from otel_replay._run import Unwind
from otel_replay._run.owner import Owner, begins_replay

_MOST_TRIES = 200
_MOST_TRIES_UNDER_A_TRACER = 2000


class _Displaced(threading.local):
    tracers: tuple[Any, ...] = ()
    """The trace function, such as a coverage tool's, that ours has replaced on this thread."""


_displaced = _Displaced()


def unwind(times: int, owner: Owner) -> NoReturn:
    """`times` is how often this replay has raised `Unwind`, this time included."""
    if times > (_MOST_TRIES if sys.gettrace() is None else _MOST_TRIES_UNDER_A_TRACER):
        _raise_in_next_handler(sys._getframe(1), owner)
    raise Unwind


def _raise_in_next_handler(frame: FrameType | None, owner: Owner) -> None:
    """A loop around `except BaseException` cannot catch what its own handler raises."""
    lines = 0
    raised_in: FrameType | None = None

    def trace(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal lines, raised_in
        lines += event == "line"
        if lines > 1:
            raised_in = frame
            if sys.getprofile() is None:
                sys.setprofile(once_left)
            raise Unwind  # This also ends the tracing.
        return trace

    def once_left(frame: FrameType, event: str, argument: Any) -> None:
        # That may have been only a `finally`, with the loop further out.
        if event == "return" and frame is raised_in:
            sys.setprofile(None)
            _raise_in_next_handler(frame.f_back, owner)

    armed = False
    while frame is not None and not begins_replay(frame):
        if owner.shows(frame):
            frame.f_trace, armed = trace, True
        frame = frame.f_back
    if armed:
        _displaced.tracers = _displaced.tracers or (sys.gettrace(),)
        sys.settrace(lambda *_: None)


def give_back_tracer() -> None:
    if tracers := _displaced.tracers:
        _displaced.tracers = ()
        sys.settrace(*tracers)
