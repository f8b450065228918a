"""While a replay runs nothing leaves the process: no call, no write, no span, no stray log."""

import errno
import functools
import logging
import os
import sys
from collections.abc import Callable
from typing import Any

from opentelemetry import trace

from otel_replay._boundaries import outside
from otel_replay._integrations.process.files import WRITING, is_harmless
from otel_replay._integrations.process.scratch import Scratch, outlived_a_replay
from otel_replay._patch.declaration import Effect, Integration, Target
from otel_replay._run import PROCESS, Unwind, is_unwinding, passes_errors

# A second line of defence: these fire even for a function that was bound before we patched it.
_AUDITED = {
    **dict.fromkeys(("socket.connect", "socket.sendto", "socket.sendmsg"), "a connection"),
    **dict.fromkeys(("socket.getaddrinfo", "socket.gethostbyname"), outside.LOOK_UP),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.posix_spawn"), "a subprocess"),
    **dict.fromkeys(("os.exec", "os.fork", "os.forkpty", "os.spawn"), "a new process"),
    "os.startfile": "a new process",
    "cpython.PyInterpreterState_New": "another interpreter",
}
# For each change to the disk: where its paths stand among the arguments, each with its dir_fd.
_CHANGES: dict[str, dict[int, int | None]] = {
    **{name: {0: None} for name in ("open", "os.truncate", "os.chflags")},
    **{name: {0: None} for name in ("os.setxattr", "os.removexattr")},
    **{name: {0: -1} for name in ("os.remove", "os.rmdir", "os.mkdir")},
    **{name: {0: -1} for name in ("os.chmod", "os.chown", "os.utime")},
    **{name: {0: 2, 1: 3} for name in ("os.rename", "os.link")},
    "os.symlink": {1: 2},
    "socket.bind": {1: None},
}


@functools.cache
def _add_audit_hook() -> Callable[[], None]:
    """Python cannot remove one. It does nothing outside a replay."""
    sys.addaudithook(_audit)
    return lambda: None


@passes_errors
def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if not _AUDITED:  # The interpreter is shutting down, and has cleared this module.
        return
    if event in _AUDITED:
        if PROCESS.seal or outside.Gate.keeper:
            is_look_up = _AUDITED[event] == outside.LOOK_UP
            what = outside.look_up(*arguments) if is_look_up else _AUDITED[event]
            outside.reach(lambda: what, sys._getframe(1))
    elif event in ("os.kill", "os.killpg"):
        # A tape that lacks the step still gives the number, which some process here may have.
        target, signal = arguments
        if PROCESS.seal and signal and (event, target) != ("os.kill", os.getpid()):
            outside.reach(lambda: "a signal to another process", sys._getframe(1))
    elif event in _CHANGES and (event != "open" or _opens_to_write(*arguments)):
        if outlived_a_replay():
            raise Unwind
        scratch = Scratch.current
        if scratch and (path := _real_path(scratch, event, arguments)) and not scratch.is_exempt():
            if PROCESS.seal:
                outside.reach(lambda: f"a write to {path}", sys._getframe(1))
            raise PermissionError(errno.EACCES, "otel-replay stopped a write", path)


def _opens_to_write(path: Any, mode: Any, flags: int) -> bool:
    return not isinstance(path, int) and bool(flags & WRITING)


def _real_path(scratch: Scratch, event: str, arguments: tuple[Any, ...]) -> str:
    """The path of a change that has come past the hooks, if it would reach the disk."""
    for position, folder_at in _CHANGES[event].items():
        given, dir_fd = arguments[position], -1 if folder_at is None else arguments[folder_at]
        if isinstance(given, tuple) or not given:  # A socket's address on a network.
            continue
        if is_harmless(scratch, given) if isinstance(given, int) else os.fsdecode(given)[0] == "\0":
            continue
        follow = event in ("open", "os.truncate")
        path = scratch.resolve(given, dir_fd if dir_fd >= 0 else None, follow)
        if not scratch.lets_through(path):
            return path
    return ""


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
    return not (record.exc_info and is_unwinding(record.exc_info[1]))


_SDK = "opentelemetry.sdk.trace"

INTEGRATIONS = [
    Integration(
        "sys",
        [Effect("an audit hook", _add_audit_hook, "forbidden on replay")],
        needs=["replay"],
        acts_past_the_seal=True,
    ),
    # Another interpreter has none of the hooks.
    *(
        Integration(
            module,
            [
                outside.forbidden(f"{module}:{name}", outside.INTERPRETER, optional=True)
                for name in ("create", "exec", "call", "run_string", "run_func")
            ],
            needs=["replay"],
            acts_past_the_seal=True,
        )
        for module in ("_interpreters", "_xxsubinterpreters")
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
