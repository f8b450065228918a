"""The errors that say a tape cannot be used."""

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
