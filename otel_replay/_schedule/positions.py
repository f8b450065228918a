"""Where in the user's code a thread stands, as one number that a replay can find again."""

import zlib
from opcode import opmap
from types import CodeType, FrameType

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
# Places that are in none of the user's instructions.
AT_THE_START = 1
"""A job has had its first turn, and has not run any code yet."""
ON_ITS_WAY = 2
"""No more of the user's code comes before the thread's next call, or the result of its job."""

AS_RECORDED: dict[int, tuple[dict[int, int], CodeType]] = {}
"""By the id of code that `--watch` has added calls to, each instruction's offset without them."""

Trail = tuple[int, list[int]]
"""A position, and the offset in each frame from there inward."""


def instruction(frame: FrameType) -> int:
    """The one that is running, the same whether or not the interpreter has specialised it."""
    at = _settled(frame.f_code.co_code, max(frame.f_lasti, 0))
    watched = AS_RECORDED.get(id(frame.f_code))
    return watched[0].get(at, _OFFSET) if watched else at


def _settled(code: bytes, at: int) -> int:
    while code[at] == _CACHE and at:
        at -= 2
    earlier = at
    while code[earlier] in _AFTER_SEND and earlier:
        earlier -= 2
    if code[earlier] == _SEND:  # An await stands elsewhere when an exception is thrown into it.
        return earlier
    return code[::2].index(_CALL, at // 2) * 2 if code[at] == _PRECALL else at


def position(frame: FrameType | None, owner: Owner, reads: int, at: int | None = None) -> int:
    """0 if it runs none of the run's code. `reads` tells the rounds of a loop apart."""
    return trail(frame, owner, reads, at)[0]


def trail(frame: FrameType | None, owner: Owner, reads: int, at: int | None = None) -> Trail:
    users, offsets, names = [], [], set()
    while frame is not None and not _is_floor(frame):
        if owner.is_users(site_of(frame)):
            users.append(frame)
        elif not users:
            offsets.append(frame.f_lasti)
            names.add(frame.f_code.co_qualname)
        frame = None if is_a_tasks_first(frame) else frame.f_back
    if users:
        mark = zlib.crc32(f"{site_of(users[0]).key}/{len(users)}/{reads}".encode(errors="replace"))
        offset = instruction(users[0]) if at is None else at
        return (mark | 1) << 16 | offset & _OFFSET, offsets[::-1]
    if "Watcher.start_job" in names:
        return AT_THE_START, []
    return ON_ITS_WAY if frame and frame.f_code.co_qualname == "Job.run" else 0, []


def since(woken: Trail | None, now: Trail) -> int:
    """A thread in the same call as when it was woken has yet to return, or is making it again."""
    is_again = woken is not None and now[0] == woken[0] and now[1] < woken[1][: len(now[1])]
    return ON_ITS_WAY if is_again else now[0]


def may_be_at(place: int, offset: int) -> bool:
    return place & _OFFSET == offset & _OFFSET


def _is_floor(frame: FrameType) -> bool:
    is_named = frame.f_code.co_qualname in _FLOORS
    return is_named and site_of(frame).package in ("otel_replay", "asyncio")
