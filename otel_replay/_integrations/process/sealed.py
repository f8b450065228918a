"""While a replay runs nothing leaves the process: no call, no span, no log of its unwinding."""

import functools
import logging
import sys
from collections.abc import Callable
from typing import Any

from opentelemetry import trace

from otel_replay._boundaries.outside import reach
from otel_replay._patch.declaration import Effect, Integration, Target
from otel_replay._run import PROCESS, Unwind

# A second line of defence: these fire even for a function that was bound before we patched it.
_AUDITED = {
    **dict.fromkeys(("socket.connect", "socket.sendto", "socket.sendmsg"), "a connection"),
    **dict.fromkeys(("socket.getaddrinfo", "socket.gethostbyname"), "a name look-up"),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.posix_spawn"), "a subprocess"),
    **dict.fromkeys(("os.exec", "os.fork", "os.forkpty", "os.spawn"), "a new process"),
}


@functools.cache
def _add_audit_hook() -> Callable[[], None]:
    """Python cannot remove one. It does nothing outside a replay."""
    sys.addaudithook(_audit)
    return lambda: None


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _AUDITED and PROCESS.seal is not None:
        reach(lambda: _AUDITED[event], sys._getframe(1))


def _start_span(
    real: Any, tracer: Any, /, name: str, context: Any = None, *args: Any, **kwargs: Any
) -> Any:
    if PROCESS.seal is None:
        return real(tracer, name, context, *args, **kwargs)
    return trace.NonRecordingSpan(trace.get_current_span(context).get_span_context())


def _force_flush(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    return PROCESS.seal is not None or real(*args, **kwargs)


def _log_filter(name: str) -> Effect:
    def start() -> Callable[[], None]:
        logging.getLogger(name).addFilter(_is_not_unwinding)
        return lambda: logging.getLogger(name).removeFilter(_is_not_unwinding)

    return Effect(f"a filter on the logger {name}", start, "kept off the tape")


def _is_not_unwinding(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    if isinstance(error, BaseExceptionGroup):
        return error.subgroup(Unwind) is None
    return not isinstance(error, Unwind) and not isinstance(error and error.__context__, Unwind)


_SDK = "opentelemetry.sdk.trace"

INTEGRATIONS = [
    Integration(
        "sys",
        [Effect("an audit hook", _add_audit_hook, "forbidden on replay")],
        needs=["replay"],
        acts_past_the_seal=True,
    ),
    Integration(
        "logging", [_log_filter("asyncio"), _log_filter("concurrent.futures")], needs=["replay"]
    ),
    Integration(
        _SDK,
        [
            Target(f"{_SDK}:Tracer.start_span", _start_span, "kept off the tape"),
            Target(f"{_SDK}:TracerProvider.force_flush", _force_flush, "kept off the tape"),
        ],
        versions="opentelemetry-sdk>=1.30,<2",
        needs=["replay"],
    ),
]
