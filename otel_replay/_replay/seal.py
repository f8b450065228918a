"""While a replay runs the whole process is sealed, and looks like the recorded one."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator, Mapping

from opentelemetry import trace

from otel_replay._core.tape import Tape
from otel_replay._replay import service_keys
from otel_replay._replay.unwinding import give_back_tracer
from otel_replay._run import PROCESS, Flow

STAND_IN_KEY = "placeholder"

_one_at_a_time = threading.Lock()
_lifted = threading.Event()


@contextlib.contextmanager
def sealed(stray: Flow, tape: Tape) -> Iterator[None]:
    """`stray` is the flow of every thread and task that belongs to no run, and stops its calls."""
    with _one_at_a_time, variables(stand_in_keys(tape)), _time_zone(tape):
        _lifted.clear()
        PROCESS.seal = stray
        try:
            yield
        finally:
            PROCESS.seal = None
            _lifted.set()
            give_back_tracer()


def hold_until_lifted() -> None:
    """An exporter that was already at work sends its earlier spans once the replay is over."""
    _lifted.wait()


def stand_in_keys(tape: Tape) -> dict[str, str]:
    """Clients refuse to start without a key, though replay never sends one."""
    # A request's credentials are redacted, so a key that they must equal is too.
    keys = dict.fromkeys(tape.header["variables"], STAND_IN_KEY) | service_keys.placeholders(tape)
    return {name: key for name, key in keys.items() if not os.environ.get(name)}


def recorded_span(tape: Tape) -> trace.Span:
    """The run's own ids, for code that puts them in a message or a log."""
    ids = int(tape.trace_id, 16), int(tape.run_id, 16)
    return trace.NonRecordingSpan(trace.SpanContext(*ids, False, trace.TraceFlags(1)))


@contextlib.contextmanager
def variables(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextlib.contextmanager
def _time_zone(tape: Tape) -> Iterator[None]:
    try:
        with variables({"TZ": os.environ.get("TZ", "")}):
            set_time_zone(tape)
            yield
    finally:
        _reread_zone()


def set_time_zone(tape: Tape) -> None:
    offset = tape.header["offset"]
    minutes, seconds = divmod(abs(offset), 60)
    fixed = f"LOC{'-' if offset > 0 else '+'}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    # The fixed offset serves where the zone had no name, or this machine does not know it.
    for zone in filter(None, (tape.header["zone"], fixed)):
        os.environ["TZ"] = zone
        _reread_zone()
        if time.localtime(tape.header["started"] // 10**9).tm_gmtoff == offset:
            return


def _reread_zone() -> None:
    if hasattr(time, "tzset"):
        time.tzset()
