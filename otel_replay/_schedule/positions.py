"""Where in the user's code a thread stands, as one number that a replay can find again."""

import zlib
from opcode import opmap
from types import FrameType

from otel_replay._run.owner import Owner, is_a_tasks_first, site_of

_CACHE, _CALL, _PRECALL = opmap["CACHE"], opmap["CALL"], opmap.get("PRECALL")
_SEND = opmap["SEND"]
_AFTER_SEND = {_CACHE, *(opmap[n] for n in ("YIELD_VALUE", "RESUME", "JUMP_BACKWARD_NO_INTERRUPT"))}
# A stretch of the run's code begins above one of these. What lies below differs on replay.
_FLOORS = frozenset(
    {
        *("Job.run", "Driver.call_plain", "Driver.acall", "Driver.advance", "Driver.aadvance"),
        *("Watched.__call__", "Watcher.run_loop", "Gate.open", "Steering.run_loop"),
        *("Handle._run", "BaseEventLoop._run_once"),
    }
)
_OFFSET = 0xFFFF
AT_THE_START = 1
"""The place of a job that has had its first turn, and has not run any code yet."""


def instruction(frame: FrameType) -> int:
    """The one that is running, the same whether or not the interpreter has specialised it."""
    code, at = frame.f_code.co_code, max(frame.f_lasti, 0)
    while code[at] == _CACHE and at:
        at -= 2
    earlier = at
    while code[earlier] in _AFTER_SEND and earlier:
        earlier -= 2
    if code[earlier] == _SEND:  # An await stands elsewhere when an exception is thrown into it.
        return earlier
    return code[::2].index(_CALL, at // 2) * 2 if code[at] == _PRECALL else at


def position(frame: FrameType | None, owner: Owner, reads: int, at: int | None = None) -> int:
    """0 if it runs none of the user's code. `reads` tells the rounds of a loop apart."""
    users = []
    while frame is not None and not _is_floor(frame):
        if owner.is_users(site_of(frame)):
            users.append(frame)
        elif frame.f_code.co_qualname == "Watcher.start_job":
            return AT_THE_START
        if is_a_tasks_first(frame):
            break
        frame = frame.f_back
    if not users:
        return 0
    mark = zlib.crc32(f"{site_of(users[0]).key}/{len(users)}/{reads}".encode(errors="replace"))
    return (mark | 1) << 16 | (instruction(users[0]) if at is None else at) & _OFFSET


def may_be_at(place: int, offset: int) -> bool:
    return place & _OFFSET == offset & _OFFSET


def _is_floor(frame: FrameType) -> bool:
    is_named = frame.f_code.co_qualname in _FLOORS
    return is_named and site_of(frame).package in ("otel_replay", "asyncio")
