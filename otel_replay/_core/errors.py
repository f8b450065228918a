"""The errors that say a tape cannot be used, and those that are never ours to catch."""

from typing import Literal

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
    while tail is not None:
        frame, tail = tail.tb_frame, tail.tb_next
        if frame.f_back and not str(frame.f_globals.get("__name__")).startswith("otel_replay."):
            values = list(frame.f_locals.values())
            given = [
                each for value in values for each in (value if type(value) is tuple else [value])
            ]
            if any(each is frame.f_back for each in given):
                return any(issubclass(type(each), int) for each in given)
    return False
