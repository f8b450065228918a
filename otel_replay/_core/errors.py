"""The errors that say a tape cannot be used, and those that are never ours to catch."""

import sys
from contextlib import suppress
from inspect import CO_VARARGS
from types import FrameType, TracebackType
from typing import Any, Literal, TypeVar

E = TypeVar("E", bound=BaseException)
Fault = Literal["damaged", "lost", "fault", "unfinished", "encrypted", "unreadable"]

MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What walking JSON of the wrong shape raises."""


class TapeError(Exception):
    """The tape is missing, incomplete, damaged or locked."""

    _fault: Fault = "unreadable"


def tape_error(fault: Fault, message: str) -> TapeError:
    """With the word that `find` lists it under. A subclass would change its name in tracebacks."""
    error = TapeError(message)
    error._fault = fault
    return error


def fault_of(error: TapeError) -> Fault:
    return error._fault


def from_signal_handler(error: BaseException) -> bool:
    """Whether a handler raised it while our code ran. It is then the application's own.

    A handler may have uninstalled itself by now, so it is known by how Python calls it: with a
    number and the frame that it interrupts.
    """
    tail = error.__traceback__
    # The first frame is the one that caught it.
    while tail is not None and (tail := tail.tb_next) is not None:
        if _is_a_handler(tail.tb_frame):
            return True
    return False


def is_signal(error: BaseException) -> bool:
    """Python's own handler for Ctrl-C has no frame to be known by."""
    return isinstance(error, KeyboardInterrupt) or from_signal_handler(error)


def _is_a_handler(frame: FrameType) -> bool:
    code, interrupted = frame.f_code, frame.f_back
    if interrupted is None or not (code.co_argcount > 1 or code.co_flags & CO_VARARGS):
        return False
    if str(frame.f_globals.get("__name__")).startswith("otel_replay."):
        return False
    values = list(frame.f_locals.values())
    given = [each for value in values for each in (value if type(value) is tuple else [value])]
    has_frame = any(each is interrupted for each in given)
    return has_frame and any(issubclass(type(each), int) for each in given)


def ours(*classes: type[E]) -> tuple[type[E], ...]:
    """`except ours(ValueError):` catches as usual, but lets a signal handler's exception pass.

    A handler can raise any class, between any two of our statements. Python works out what follows
    `except` only once something has been raised, so this costs nothing until then.
    """
    error = sys.exception()
    return () if isinstance(error, classes) and from_signal_handler(error) else classes


class ignoring(suppress):
    """As `suppress`, but it lets a signal handler's exception pass."""

    def __exit__(self, kind: Any, error: Any, tail: TracebackType | None) -> bool:
        return bool(super().__exit__(kind, error, tail)) and not from_signal_handler(error)
