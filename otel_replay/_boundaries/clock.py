"""Clock reads, with no change to the code that makes them."""

import sys
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

from otel_replay._patch.rebinding import replace_function
from otel_replay._run import FLOW, current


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


def through_tape(name: str, real: Callable[[], Any], depth: int = 1) -> Callable[[], Any]:
    get_flow, get_frame = FLOW.get, sys._getframe

    def read() -> Any:
        flow = get_flow()
        if flow is None or flow.mode == "opaque" or (flow := current()) is None:
            return real()
        run = flow.run
        place = run.owner.reader(get_frame(depth))
        if place is None or ("clock" not in run.captures and place.role != "quiet"):
            return real()
        return run.read(flow, "clock", name, place, real)

    return read


def install_monotonic() -> None:
    for name in ("monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns"):
        replace_function(time, name, lambda real, name=name: through_tape(name, real))  # type: ignore[misc]


def install_wall() -> None:
    """time-machine patches the C functions in place, so early references are caught too."""
    import _time_machine  # type: ignore[import-not-found]
    import time_machine

    traveller = time_machine.Traveller(0, None, False)
    vars(traveller)["time_ns"] = through_tape("time", _time_machine.original_time_ns)
    if not time_machine.traveller_stack:
        _time_machine.patch()
    # At the bottom, so that a test's own travelling still works.
    time_machine.traveller_stack.insert(0, traveller)

    # These two it leaves alone.
    now = through_tape("time", lambda: time.time_ns(), depth=2)

    def ctime(real: Any) -> Any:
        return lambda seconds=None, /: real(now() // 10**9 if seconds is None else seconds)

    def asctime(real: Any) -> Any:
        return lambda *given: real(*(given or [time.localtime(now() // 10**9)]))

    replace_function(time, "ctime", ctime)
    replace_function(time, "asctime", asctime)
