"""Connections, sends, look-ups and subprocesses: a leak while recording, stopped on replay."""

import os
import sys
from collections.abc import Callable
from logging import LogRecord
from types import FrameType
from typing import Any, ClassVar

from otel_replay._core.errors import ours
from otel_replay._patch.declaration import Integration, Target
from otel_replay._patch.guard import caller
from otel_replay._run import Flow, at_boundary, outside_the_run, passes_errors
from otel_replay._run.owner import Owner, begins_replay, site_of

Describe = Callable[..., str] | str
"""What a call is, such as "a connection to db:5432", or a function of its arguments that says."""


LOOK_UP = "a look-up of"


class Gate:
    keeper: ClassVar[Callable[[str, FrameType], None] | None] = None
    """Set by a command that replays. It is asked about each call that no run has stopped."""


def is_cut_off(capture: str) -> bool:
    """Whether such calls may reach nothing: in a replay, and the import or start-up before one."""
    flow = at_boundary()
    if flow is None:
        return capture in getattr(Gate.keeper, "offline", ())
    return capture in flow.run.captures and flow.run.watches(Flow(flow.run, "opaque"))


@passes_errors
def reach(what: Callable[[], str], frame: FrameType) -> None:
    flow = at_boundary()
    if flow is not None and not flow.run.watches(flow):
        return
    if flow is None and Gate.keeper is None:
        return
    owner = flow.run.owner if flow else Owner([])
    reason = owner.exemption(frame)
    if reason == "harmless":
        return
    text = "" if reason else what() + _library_function(owner, frame)
    if flow is not None:
        flow.run.reach_outside(flow, text, frame)
    if Gate.keeper is not None:
        Gate.keeper(text, frame)


def _library_function(owner: Owner, frame: FrameType | None) -> str:
    """The innermost one under the user's line. The standard library's counts if it is alone."""
    found = ""
    while frame is not None and not (owner.shows(frame) or begins_replay(frame)):
        site = site_of(frame)
        if site.package != "otel_replay":
            name = f" (in {site.module}.{site.key.partition(':')[2]})"
            if site.package not in sys.stdlib_module_names:
                return name
            found = found or name
        frame = frame.f_back
    return found


def adds_nothing(what: str) -> bool:
    """Whether this only goes on with a call that was named already."""
    return what.startswith("a send") or not what.partition(" (in ")[0].split()[3:]


def forbidden(
    path: str,
    describe: Describe,
    *,
    optional: bool = False,
    unless: Callable[..., bool] | None = None,
    forks: bool = False,
) -> Target:
    """A call that goes out unrecorded. `unless(frame, *args)` tells the calls that do not."""

    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        flow = at_boundary()
        matters = flow.run.watches(flow) if flow else Gate.keeper
        if matters and not (unless and unless(caller(), *args)):
            reach(lambda: _described(describe, args, kwargs), caller())
        if forks:
            # In the child, others' fork handlers may run before ours has let go of the run's locks.
            return outside_the_run(real, *args, **kwargs)
        return real(*args, **kwargs)

    return Target(path, hook, "forbidden on replay", optional=optional, always=True)


def _described(describe: Describe, args: Any, kwargs: Any) -> str:
    try:
        return describe if isinstance(describe, str) else describe(*args, **kwargs)
    except ours(Exception):  # Wrong arguments, or a closed socket: the real call will say so.
        return "a call to the outside"


def address(peer: Any) -> str:
    return f"{peer[0]}:{peer[1]}" if isinstance(peer, tuple) else str(peer)


def program(command: Any) -> str:
    """Its name alone: the arguments may hold a secret."""
    words = (
        os.fsdecode(command).split() if isinstance(command, str | bytes | os.PathLike) else command
    )
    return os.path.basename(next(os.fsdecode(word) for word in words if "=" not in str(word)))


def _each(holder: str, names: str, describe: Describe, **options: Any) -> list[Target]:
    return [forbidden(holder + name, describe, **options) for name in names.split()]


def _send(sock: Any, *args: Any, **kwargs: Any) -> str:
    return f"a send to {address(sock.getpeername())}"


def _write(writer: Any, *args: Any, **kwargs: Any) -> str:
    return f"a send to {address(writer.get_extra_info('peername'))}"


def look_up(host: Any, *args: Any, **kwargs: Any) -> str:
    return f"{LOOK_UP} {os.fsdecode(host) if isinstance(host, bytes) else host}"


def subprocess(command: Any, *args: Any, **kwargs: Any) -> str:
    return f"the subprocess {program(command)}"


def _connection(loop: Any, factory: Any, host: Any = "", port: Any = "", **more: Any) -> str:
    return f"a connection to {host}:{port}"


def _of_threads(frame: FrameType, pool: Any, *args: Any) -> bool:
    return isinstance(pool, sys.modules["multiprocessing.pool"].ThreadPool)


def _is_taped(frame: FrameType, writer: Any, *args: Any) -> bool:
    """The pipe to a process that is recorded."""
    return hasattr(type(writer.transport), "is_on_the_tape")


def _is_logged(frame: FrameType, *args: Any) -> bool:
    return any(isinstance(arg, LogRecord) for arg in args)


def _by_a_pool(frame: FrameType, *args: Any) -> bool:
    """A pool's own thread sends what was seen as a job, and the word to stop."""
    return frame.f_globals.get("__name__") == "multiprocessing.pool"


# A process that was started before the run is not sealed, and would run tools for real.
_JOB = "a job for another process"
INTERPRETER = "a job for another interpreter"
_MESSAGE = "a message to another process"
_LOOK_UPS = "getaddrinfo gethostbyname gethostbyname_ex gethostbyaddr getnameinfo"
_TARGETS = {
    "socket": [
        *_each(
            "socket:socket.", "connect connect_ex", lambda _, to: f"a connection to {address(to)}"
        ),
        *_each("socket:socket.", "send sendall sendfile", _send),
        forbidden("socket:socket.sendmsg", _send, optional=True),
        forbidden("socket:socket.sendto", lambda *args: f"a send to {address(args[-1])}"),
        *_each("socket:", _LOOK_UPS, look_up),
    ],
    "ssl": _each("ssl:SSLSocket.", "send write", _send),
    "asyncio": _each("asyncio:StreamWriter.", "write writelines", _write, unless=_is_taped),
    "os": [
        *_each("os:", "fork forkpty", "a new process", optional=True, forks=True),
        *_each("os:", "posix_spawn posix_spawnp", "a new process", optional=True),
    ],
    "multiprocessing.process": [
        forbidden("multiprocessing.process:BaseProcess.start", "a new process")
    ],
    "concurrent.futures.process": [
        forbidden("concurrent.futures.process:ProcessPoolExecutor.submit", _JOB)
    ],
    "concurrent.futures": [
        forbidden("concurrent.futures:InterpreterPoolExecutor.submit", INTERPRETER, optional=True)
    ],
    "multiprocessing.pool": _each(
        "multiprocessing.pool:Pool.",
        "apply_async _map_async imap imap_unordered",
        _JOB,
        unless=_of_threads,
    ),
    "multiprocessing.queues": _each(
        "multiprocessing.queues:", "Queue.put JoinableQueue.put", _MESSAGE, unless=_is_logged
    ),
    "multiprocessing.connection": [
        forbidden("multiprocessing.connection:Connection.send", _MESSAGE, unless=_by_a_pool)
    ],
}
# A native loop makes these calls past the socket and subprocess modules.
_UVLOOP = [
    forbidden("uvloop:Loop.create_connection", _connection),
    forbidden("uvloop:Loop.getaddrinfo", lambda _, host, *a, **k: look_up(host)),
    *_each(
        "uvloop:Loop.",
        "create_unix_connection create_datagram_endpoint sock_connect sock_sendall",
        "a connection",
    ),
]
INTEGRATIONS = [
    *(Integration(module, each, acts_past_the_seal=True) for module, each in _TARGETS.items()),
    Integration("uvloop", _UVLOOP, versions="uvloop>=0.19,<1", acts_past_the_seal=True),
]
