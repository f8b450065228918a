"""Where in the user's code a thread stands, as one number that a replay can find again."""

import functools
import zlib
from collections.abc import Callable
from inspect import CO_COROUTINE, CO_GENERATOR
from opcode import opmap
from operator import attrgetter
from types import CodeType, FrameType
from typing import Any, TypeVar

from otel_replay._run.owner import Owner, is_a_tasks_first, site_of
from otel_replay._run.stacks import outward

T = TypeVar("T")

_CODE_OF, _OFFSET_OF = attrgetter("f_code"), attrgetter("f_lasti")
_MOST_KNOWN = 64
_CACHE, _CALL, _PRECALL = opmap["CACHE"], opmap["CALL"], opmap.get("PRECALL")
_SEND, _RESUME = opmap["SEND"], opmap["RESUME"]
_NEXT_ITEM = (_RESUME, opmap["JUMP_BACKWARD"])
_WITH = opmap.get("BEFORE_WITH") or opmap["LOAD_SPECIAL"]
_AFTER_SEND = {_CACHE, *(opmap[n] for n in ("YIELD_VALUE", "RESUME", "JUMP_BACKWARD_NO_INTERRUPT"))}
_LOOPS = ("Watcher.run_loop", "Handle._run", "BaseEventLoop._run_once")
# A stretch of the run's code begins above one of these. What lies below differs on replay.
_FLOORS = frozenset(
    {
        *("Job.run", "Driver.call_plain", "Driver.acall", "Driver.advance", "Driver.aadvance"),
        *("Watched.__call__", "Gate.open", "Steering.run_loop", *_LOOPS),
    }
)
# These come before a call or a wait, and never after one.
_ON_THE_WAY_IN = frozenset({"_describer.<locals>.describe", "Recorder.open", "Watcher.seen"})
_OFFSET = 0xFFFF
# Places that are in none of the user's instructions.
AT_THE_START = 1
"""A job has had its first turn, and has not run any code yet."""
ON_ITS_WAY = 2
"""No more of the user's code comes before the thread's next call, or the result of its job."""
BETWEEN_TASKS = 3
"""The run's end found an event loop in none of its tasks, so their steps had all finished."""
NOT_BEGUN = 1
"""Added to an instruction's offset, which is even: the thread stops before it, and not after."""
WAS_WAITING = 0
"""As the `after` of a thread that outlived its run: its place is that of a call or a wait."""

AS_RECORDED: dict[int, tuple[dict[int, int], CodeType]] = {}
"""By the id of code that `--watch` has added calls to, each instruction's offset without them."""

Trail = list[tuple[CodeType, int]]
"""The code and the offset of each frame. It keeps none of their variables alive."""
Glance = tuple[int, int, int, CodeType, int, CodeType] | None
"""While it stays the same, a thread still blocks in the same line of the user's code.

Its depth and its reads, then the offset and the code of its innermost and its outermost frame.
`Watcher` compares the first four itself, since a call for each thread would slow every turn.
"""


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
    """0 if it runs none of the user's code. `reads` tells the rounds of a loop apart."""
    users = []
    for each in outward(frame):
        if _is_floor(each):
            break
        if owner.is_users(site_of(each)):
            users.append(each)
        if is_a_tasks_first(each):
            break
    if not users:
        return 0
    mark = zlib.crc32(f"{site_of(users[0]).key}/{len(users)}/{reads}".encode(errors="replace"))
    return (mark | 1) << 16 | (instruction(users[0]) if at is None else at) & _OFFSET


def inward(innermost: FrameType | None, owner: Owner) -> list[FrameType]:
    """The frames from the user's innermost, or else the stretch's first, to this one."""
    frames = []
    for frame in outward(innermost):
        frames.append(frame)
        code = frame.f_code  # This runs at every turn, so most frames are spared two calls.
        may_be_first = code.co_flags & CO_COROUTINE or code.co_qualname in _FLOORS
        if owner.is_users(site_of(frame)) or (
            may_be_first and (_is_floor(frame) or is_a_tasks_first(frame))
        ):
            break
    frames.reverse()
    return frames


class Stacks:
    """Trails and places, worked out once for each stack, since a pool's threads all stand alike."""

    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._known: dict[Any, tuple[Any, object]] = {}
        """Each answer is kept with the objects whose ids are in its key."""

    def trail(self, frame: FrameType) -> Trail:
        return self._once(frame, None, None, _trail)

    def place(self, frame: FrameType | None, reads: int, woken: Trail) -> tuple[int, int]:
        """With it, how many frames a glance has to take in."""

        def find(frames: list[FrameType]) -> tuple[int, int]:
            return place_of(frames, self._owner, reads, woken), len(frames)

        return self._once(frame, reads, woken or None, find)

    def _once(
        self,
        frame: FrameType | None,
        reads: int | None,
        woken: Trail | None,
        find: Callable[[list[FrameType]], T],
    ) -> T:
        frames = outward(frame)
        codes, offsets = [*map(_CODE_OF, frames)], [*map(_OFFSET_OF, frames)]
        if (known := self._known.get(key := (reads, id(woken), *map(id, codes), *offsets))) is None:
            known = find(inward(frame, self._owner)), (codes, woken)
            if len(self._known) >= _MOST_KNOWN:
                self._known.clear()
            if offsets == [*map(_OFFSET_OF, outward(frame))]:  # Or its thread moved on meanwhile.
                self._known[key] = known
        answer: T = known[0]
        return answer

    def forget(self) -> None:
        self._known.clear()


def _trail(frames: list[FrameType]) -> Trail:
    return [(each.f_code, each.f_lasti) for each in frames]


def glance(frame: FrameType | None, depth: int, reads: int) -> Glance:
    """Looks only at the first and the last of the `depth` frames that `inward` gave."""
    frames = [frame] if frame and depth == 1 else outward(frame, depth)
    if frame is None or not depth or len(frames) < depth:
        return None
    outer = frames[-1]
    return depth, reads, frame.f_lasti, frame.f_code, outer.f_lasti, outer.f_code


def place_of(frames: list[FrameType], owner: Owner, reads: int, woken: Trail) -> int:
    """Where a replay is to stop this thread, or 0. `woken` is its trail at its last wake-up."""
    if not frames:
        return 0
    if not (place := position(frames[0], owner, reads)):
        if frames[0].f_code.co_qualname != "Job.run":
            return 0
        return AT_THE_START if _is_starting(frames, woken) else ON_ITS_WAY
    if _has_done_nothing_yet(frames[1:]):
        return place | NOT_BEGUN
    return ON_ITS_WAY if woken and not reads and _calls_again(frames, woken) else place


def is_between_tasks(frames: list[FrameType]) -> bool:
    """`frames` are from `inward`. A callback that has just been counted may be a task's step."""
    match [each.f_code.co_qualname for each in frames[:2]]:
        case ["Watched.__call__", called]:
            return called not in ("Watcher.count", "Watcher.note")
        case [first, *_]:
            return first in _LOOPS
    return False


def _is_starting(frames: list[FrameType], woken: Trail) -> bool:
    """For a job that is in none of the user's code: does that lie ahead of it, or behind?"""
    innermost, names = frames[-1], {each.f_code.co_name for each in frames}
    if "start_job" in names:
        return True
    has_returned = site_of(innermost).role != "code" and _operation(innermost) != _RESUME
    had_other_turns = not any(code.co_name == "start_job" for code, _ in woken)
    return not (has_returned or had_other_turns or names & {"seen", "thread_ends"})


def _operation(frame: FrameType) -> int:
    return frame.f_code.co_code[instruction(frame)]


def _has_done_nothing_yet(called: list[FrameType]) -> bool:
    """Queues, semaphores, events and futures do all that others can see under one lock."""
    method = next((each for each in called if not each.f_code.co_name.endswith("_nowait")), None)
    if method is None or site_of(method).package not in ("queue", "threading", "concurrent"):
        return False
    return instruction(method) <= _takes_its_lock_at(method.f_code)


@functools.cache
def _takes_its_lock_at(code: CodeType) -> int:
    operations = code.co_code[::2]
    if (first := operations.find(_WITH)) < 0:
        return -1
    return 2 * (first if "BEFORE_WITH" in opmap else operations.index(_CALL, first))


def _calls_again(frames: list[FrameType], woken: Trail) -> bool:
    """A thread in the same call as when it was woken has yet to return, or is making it again."""
    (user, *called), (code, at) = frames, woken[0]
    if code is not user.f_code or _settled(code.co_code, at) != instruction(user):
        return False
    if called and _is_on_its_way_in(called, woken):
        return True
    for frame, (code, at) in zip(called, woken[1:], strict=False):
        # By line, since the compiler makes two copies of a loop's test.
        line = next((line for start, end, line in code.co_lines() if start <= at < end), None)
        if frame.f_code is not code or frame.f_lineno != line:
            return frame.f_code is code and (frame.f_lineno or 0) < (line or 0)
    return False


def _is_on_its_way_in(called: list[FrameType], woken: Trail) -> bool:
    innermost, names = called[-1], [each.f_code.co_qualname for each in called]
    if "Watcher.note" in names[:-1] or not _ON_THE_WAY_IN.isdisjoint(names):
        return True
    # A generator that has just been asked for its next item stands past the line that woke it.
    is_asked = innermost.f_code.co_flags & CO_GENERATOR and _operation(innermost) in _NEXT_ITEM
    return bool(is_asked) and any(code is innermost.f_code for code, _ in woken)


def may_be_at(place: int, offset: int) -> bool:
    return place & _OFFSET == offset & _OFFSET


def _is_floor(frame: FrameType) -> bool:
    is_named = frame.f_code.co_qualname in _FLOORS
    return is_named and site_of(frame).package in ("otel_replay", "asyncio")
