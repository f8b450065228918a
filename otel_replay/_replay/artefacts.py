"""Differences that replaying makes by itself, with the code unchanged."""

import re

from otel_replay._core.calls import MODULE
from otel_replay._core.diff import ABSENT, Difference

# A frame's line, then its source and markers, which are indented further. A group adds "| ".
_FRAME = re.compile(
    r"""^([ |]{0,80})  File ".*", line \d+.*\n(?:\1(?:    |  \[Previous line).*\n)*""", re.MULTILINE
)
_HEADING = re.compile(
    r"(?: *\+ Exception Group |[ |]{0,80})?Traceback \(most recent call last\):\n"
)
TRACEBACK = (
    "A traceback in the text differs in its frames, as it must: replay skips a tool's body. Only "
    "its exceptions were compared."
)


def only_in_frames(difference: Difference) -> bool:
    """Whether two texts are the same but for the frames of the tracebacks in them."""
    sides = difference.recorded, difference.replayed
    if not all(isinstance(side, str) and _HEADING.search(side) for side in sides):
        return False
    recorded, replayed = (_HEADING.sub("", _FRAME.sub("", side)) for side in sides)
    return recorded == replayed


def only_in_module(difference: Difference) -> bool:
    """Whether only the module differs by which a tool is told from another of the same name.

    Only one of the processes may have loaded that other tool, or the same module may have been
    imported under a longer name.
    """
    if not difference.path.endswith(MODULE):
        return False
    if difference.recorded is ABSENT or difference.replayed is ABSENT:
        return True
    short, long = sorted((f".{difference.recorded}", f".{difference.replayed}"), key=len)
    return long.endswith(short)
