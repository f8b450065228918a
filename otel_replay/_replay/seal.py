"""While a replay runs the whole process is sealed, and looks like the recorded one."""

import contextlib
import logging
import os
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk import trace as sdk

from otel_replay._boundaries.outside import reach
from otel_replay._core.tape import Tape
from otel_replay._patch.rebinding import replace_method
from otel_replay._replay.verdict import give_back_tracer
from otel_replay._run import PROCESS, Flow, Unwind

STAND_IN_KEY = "placeholder"

# A second line of defence: these fire even for a function that was bound before we patched it.
_AUDITED = {
    **dict.fromkeys(("socket.connect", "socket.sendto", "socket.sendmsg"), "a connection"),
    **dict.fromkeys(("socket.getaddrinfo", "socket.gethostbyname"), "a name look-up"),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.posix_spawn"), "a subprocess"),
    **dict.fromkeys(("os.exec", "os.fork", "os.forkpty", "os.spawn"), "a new process"),
}
_one_at_a_time = threading.Lock()
_lifted = threading.Event()
_installed = False


@contextlib.contextmanager
def sealed(stray: Flow, tape: Tape) -> Iterator[None]:
    """`stray` answers for everything that belongs to no run."""
    with _one_at_a_time, variables(stand_in_keys(tape)), _time_zone(tape):
        _install()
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
    return {name: STAND_IN_KEY for name in tape.header["variables"] if not os.environ.get(name)}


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
            os.environ.pop(name, None) if value is None else os.environ.update({name: value})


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


def _install() -> None:
    global _installed
    if not _installed:
        _installed = True
        sys.addaudithook(_audit)
        replace_method(sdk.Tracer, "start_span", _muted_start)
        replace_method(sdk.TracerProvider, "force_flush", _muted_flush)
        for name in ("asyncio", "concurrent.futures"):
            logging.getLogger(name).addFilter(_is_not_unwinding)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _AUDITED and PROCESS.seal is not None:
        reach(lambda: _AUDITED[event], sys._getframe(1))


def _muted_start(real: Any) -> Any:
    def start_span(tracer: Any, name: str, context: Any = None, *args: Any, **kwargs: Any) -> Any:
        if PROCESS.seal is None:
            return real(tracer, name, context, *args, **kwargs)
        return trace.NonRecordingSpan(trace.get_current_span(context).get_span_context())

    return start_span


def _muted_flush(real: Any) -> Any:
    def force_flush(*args: Any, **kwargs: Any) -> Any:
        return PROCESS.seal is not None or real(*args, **kwargs)

    return force_flush


def _is_not_unwinding(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    if isinstance(error, BaseExceptionGroup):
        return error.subgroup(Unwind) is None
    return not isinstance(error, Unwind) and not isinstance(error and error.__context__, Unwind)
