"""Where in the user's code a replay left the tape, and what else was different."""

import asyncio
import inspect
import linecache
import os
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any

from otel_replay._boundaries import leak_cure
from otel_replay._core.diff import Difference
from otel_replay._core.divergence import Location
from otel_replay._core.tape import Tape
from otel_replay._replay.failures import Failure, first_member
from otel_replay._run import environment
from otel_replay._run.owner import Owner
from otel_replay._run.stacks import thread_frames
from otel_replay._schedule.order import is_call
from otel_replay._schedule.protocol import never
from otel_replay._schedule.steering import Steering

_MOST_FRAMES = 6


def cure_for_leak() -> str:
    """What to do about the call that is going out now."""
    how = (
        "Put @tool on the function that does this, or wrap the call: "
        'intercept("db", "name", lambda: ...).'
    )
    tool = leak_cure.tool_to_add()
    return (
        f"Replay makes no live call. {leak_cure.cure(tool) if tool else how} Then record the run "
        "again."
    )


def location(frame: FrameType | None) -> Location | None:
    if frame is None:
        return None
    code = frame.f_code  # A thread may stand at an instruction that is on no line.
    return _location(code.co_filename, frame.f_lineno or code.co_firstlineno, code.co_name)


def definition(function: Any) -> Location | None:
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return None
    # Its first line is that of its first decorator.
    lines = range(code.co_firstlineno, code.co_firstlineno + 30)
    at = (n for n in lines if f"def {code.co_name}" in linecache.getline(code.co_filename, n))
    return _location(code.co_filename, next(at, code.co_firstlineno), code.co_name)


def raised_at(error: BaseException, owner: Owner) -> Location | None:
    frames = _frames(first_member(error), owner) or _frames(error, owner)
    return frames[-1] if frames else None


def failure_lines(failure: Failure, owner: Owner) -> list[str]:
    """An exception, and the way to it through the user's code."""
    error = first_member(failure.error)
    text = str(failure._replace(error=error))
    frames = _frames(error, owner)[-_MOST_FRAMES:]
    return [text[0].upper() + text[1:], *(f"  at {each}: {each.code}" for each in frames)]


def _frames(error: BaseException, owner: Owner) -> list[Location]:
    return [
        _location(frame.f_code.co_filename, line, frame.f_code.co_name)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if owner.shows(frame)
    ]


def _location(file: str, line: int, function: str) -> Location:
    inside = file.startswith(os.getcwd() + os.sep)
    code = linecache.getline(file, line).strip()
    return Location(os.path.relpath(file) if inside else file, line, function, code)


def awaiting_frame(task: asyncio.Task[Any] | None, owner: Owner) -> FrameType | None:
    """The innermost frame of the user's code in a suspended task."""
    found, link = None, task and task.get_coro()
    while link is not None:
        frame = getattr(link, "cr_frame", None) or getattr(link, "gi_frame", None)
        if frame is not None and owner.shows(frame):
            found = frame
        link = getattr(link, "cr_await", None) or getattr(link, "gi_yieldfrom", None)
    return found


def who_waits(schedule: Steering, owner: Owner) -> Iterator[str]:
    for wake in list(schedule.dispatcher.waiting.values())[:20]:
        if is_call(wake.key):
            when = "comes later" if schedule.order.left(wake.key) else "never came in the recording"
            yield f"step {wake.key}, {wake.what}, waits for an answer that {when}"
        elif wake.known and wake.ready is never and not wake.timed_out:
            yield f"{wake.what} is set, and did not fire in the recording"
    for loop in list(schedule.queues):
        for task in sorted(asyncio.all_tasks(loop), key=hash)[:20]:
            if place := location(awaiting_frame(task, owner)):
                yield f"a task waits at {place}: {place.code}"
    for frame in thread_frames().values():
        if place := location(owner.user_frame(frame)):
            yield f"a thread waits at {place}: {place.code}"


def race(schedule: Steering) -> str:
    """Where threads raced in the recording, as a cause of a divergence. Empty if they did not."""
    places = [str(_location(*place)) for place in list(schedule.races)[-3:]]
    if not places:
        return ""
    return (
        "If the code is unchanged, this may be a race between threads. While it was recorded, "
        f"others ran at a point that no boundary marks, near {' or '.join(reversed(places))}. Read "
        "shared results in a fixed order, such as that of pool.map, or put @tool on what blocks "
        "there."
    )


def changed_environment(tape: Tape, source_file: str) -> list[Difference]:
    now = environment.describe(source_file)
    return [
        Difference(name, recorded, now[name])
        for name, recorded in tape.header["environment"].items()
        if recorded and now.get(name) and recorded != now[name]
        if name != "commit" or not environment.is_same_commit(recorded, now[name])
    ]


def other_commit(changed: list[Difference]) -> Iterator[str]:
    for name, recorded, _ in changed:
        if name == "commit":
            yield (
                f"The run was recorded on another commit, {recorded}. To replay it on that code, "
                "with the packages that it had: otel-replay replay --as-recorded."
            )


def seed_mismatch(tape: Tape) -> str:
    seed = tape.header["hash_seed"]
    if not seed or seed == environment.hash_seed():
        return ""
    return (
        f"The run was recorded with PYTHONHASHSEED={seed} and this process has another, so sets "
        "may come out in another order. Start Python with that value."
    )
