"""Connections, sends, look-ups and subprocesses: a leak while recording, stopped on replay."""

import asyncio
import os
import socket
import ssl
import subprocess
import sys
from collections.abc import Callable
from logging import LogRecord
from multiprocessing import process
from types import FrameType
from typing import Any

import wrapt

from otel_replay._patch.rebinding import replace_function, replace_method
from otel_replay._run import at_boundary


def reach(what: Callable[[], str], frame: FrameType) -> None:
    flow = at_boundary()
    if flow is not None and flow.run.watches(flow):
        reason = flow.run.owner.exemption(frame)
        if reason != "harmless":
            flow.run.reach_outside(flow, "" if reason else what(), frame)


def watched(describe: Callable[..., str]) -> Callable[[Any], Any]:
    def make(real: Any) -> Any:
        def checked(*args: Any, **kwargs: Any) -> Any:
            if at_boundary() is not None:
                reach(lambda: _described(describe, args, kwargs), sys._getframe(1))
            return real(*args, **kwargs)

        return checked

    return make


def _described(describe: Callable[..., str], args: Any, kwargs: Any) -> str:
    try:
        return describe(*args, **kwargs)
    except Exception:  # Wrong arguments, or a closed socket: the real call will say so.
        return "a call to the outside"


def address(peer: Any) -> str:
    return f"{peer[0]}:{peer[1]}" if isinstance(peer, tuple) else str(peer)


def program(command: Any) -> str:
    """Its name alone: the arguments may hold a secret."""
    words = (
        os.fsdecode(command).split() if isinstance(command, str | bytes | os.PathLike) else command
    )
    return os.path.basename(next(os.fsdecode(word) for word in words if "=" not in str(word)))


_connect = watched(lambda sock, peer: f"a connection to {address(peer)}")
_send = watched(lambda sock, *rest, **more: f"a send to {address(sock.getpeername())}")
_send_to = watched(lambda sock, *rest: f"a send to {address(rest[-1])}")
_look_up = watched(lambda host, *rest, **more: f"a look-up of {host!s}")
_fork = watched(lambda *args, **kwargs: "a new process")


def _loop_methods(cls: type) -> None:
    """A native loop makes these calls past the socket and subprocess modules."""
    connection = watched(
        lambda loop, factory, host="", port="", **more: f"a connection to {host}:{port}"
    )
    replace_method(cls, "create_connection", connection)
    replace_method(
        cls, "getaddrinfo", watched(lambda loop, host, *a, **k: f"a look-up of {host!s}")
    )
    for name in (
        "create_unix_connection",
        "create_datagram_endpoint",
        "sock_connect",
        "sock_sendall",
    ):
        replace_method(cls, name, watched(lambda *args, **kwargs: "a connection"))
    for name in ("subprocess_exec", "subprocess_shell"):
        replace_method(
            cls,
            name,
            watched(lambda loop, factory, command, *a, **k: f"the subprocess {program(command)}"),
        )


def install() -> None:
    for name in ("connect", "connect_ex"):
        replace_method(socket.socket, name, _connect)
    for name in ("send", "sendall", "sendmsg", "sendfile"):
        replace_method(socket.socket, name, _send)
    replace_method(socket.socket, "sendto", _send_to)
    for name in ("send", "write"):
        replace_method(ssl.SSLSocket, name, _send)
    stream = watched(lambda writer, data: f"a send to {address(writer.get_extra_info('peername'))}")
    for name in ("write", "writelines"):
        replace_method(asyncio.StreamWriter, name, stream)
    for name in (
        "getaddrinfo",
        "gethostbyname",
        "gethostbyname_ex",
        "gethostbyaddr",
        "getnameinfo",
    ):
        replace_function(socket, name, _look_up)
    spawn = watched(lambda self, args, *rest, **more: f"the subprocess {program(args)}")
    replace_method(subprocess.Popen, "_execute_child", spawn)
    replace_function(os, "system", watched(lambda command: f"the subprocess {program(command)}"))
    for name in ("fork", "forkpty", "posix_spawn", "posix_spawnp"):
        replace_function(os, name, _fork)
    replace_method(process.BaseProcess, "start", _fork)
    wrapt.register_post_import_hook(_executors, "concurrent.futures.process")
    wrapt.register_post_import_hook(_pools, "multiprocessing.pool")
    wrapt.register_post_import_hook(_queues, "multiprocessing.queues")
    wrapt.register_post_import_hook(_pipes, "multiprocessing.connection")
    wrapt.register_post_import_hook(lambda uvloop: _loop_methods(uvloop.Loop), "uvloop")


# A process that was started before the run is not sealed, and would run tools for real.
_job = watched(lambda *args, **kwargs: "a job for another process")
_message = watched(lambda *args, **kwargs: "a message to another process")


def _unless(harmless: Callable[[Any], bool], watch: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def make(real: Any) -> Any:
        checked = watch(real)
        return lambda *args, **kwargs: (real if harmless(args) else checked)(*args, **kwargs)

    return make


def _executors(module: Any) -> None:
    replace_method(module.ProcessPoolExecutor, "submit", _job)


def _pools(module: Any) -> None:
    of_threads = _unless(lambda args: isinstance(args[0], module.ThreadPool), _job)
    for name in ("apply_async", "_map_async", "imap", "imap_unordered"):
        replace_method(module.Pool, name, of_threads)


def _queues(module: Any) -> None:
    logged = _unless(lambda args: any(isinstance(arg, LogRecord) for arg in args), _message)
    for cls in (module.Queue, module.JoinableQueue):
        replace_method(cls, "put", logged)


def _pipes(module: Any) -> None:
    # A pool's own thread sends what was watched as a job, and the word to stop.
    replace_method(module.Connection, "send", _unless(_by_a_pool, _message))


def _by_a_pool(args: Any) -> bool:
    return sys._getframe(2).f_globals.get("__name__") == "multiprocessing.pool"
