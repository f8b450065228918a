"""Clock reads, with no change to the code that makes them."""

import sys
import time
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

from otel_replay._boundaries import wall_clock
from otel_replay._core.errors import from_signal_handler
from otel_replay._patch.declaration import Effect, InOwnCodeAndTools, Integration, Target
from otel_replay._patch.guard import caller
from otel_replay._run import FLOW, current

STEADY = ("monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns")


def read(frame: FrameType, name: str, live: Callable[[], Any]) -> Any:
    """A time or a duration through the tape, for the code in `frame`."""
    flow = current()
    if flow is None or flow.mode == "opaque":
        return live()
    run = flow.run
    place = run.owner.reader(frame)
    if place is None or ("clock" not in run.captures and place.role != "quiet"):
        return live()
    return run.read(flow, "clock", name, place, live)


def _steady(name: str) -> Target:
    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        return real(*args, **kwargs) if args or kwargs else read(caller(), name, real)

    return InOwnCodeAndTools(f"time:{name}", hook)


def _wall_time(live: Callable[[], int], depth: int = 1) -> Any:
    """C code calls this, with no guard around it, so it reports its own faults."""
    if (flow := FLOW.get()) is None or flow.mode == "opaque":
        return live()
    try:
        return read(sys._getframe(depth), "time", live)
    except Exception as error:
        if from_signal_handler(error):
            raise
        flow.run.fault("the hook on the wall clock", error)
    return live()


def _ctime(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    if kwargs or len(args) > 1 or (args and args[0] is not None):
        return real(*args, **kwargs)
    return real(read(caller(), "time", wall_clock.unmoved) // 10**9)


def _asctime(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    if args or kwargs:
        return real(*args, **kwargs)
    return real(time.localtime(read(caller(), "time", wall_clock.unmoved) // 10**9))


INTEGRATIONS = [
    # Waits work out their deadlines from these, so they are hooked whatever `capture` says.
    Integration("time", [_steady(name) for name in STEADY]),
    Integration(
        "time",
        [
            Effect("time:time", partial(wall_clock.divert, _wall_time)),
            Target("time:ctime", _ctime),
            Target("time:asctime", _asctime),
        ],
        needs=["clock"],
    ),
]
