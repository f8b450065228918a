"""An event loop's subprocesses, under asyncio's `create_subprocess_*` and AnyIO's.

The process is one call. Each thing that its transport reports is a step, which a task of ours
passes on to the application's protocol. So its streams are asyncio's own, live and on replay.
"""

import asyncio
import subprocess
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from otel_replay._boundaries import outside
from otel_replay._core.calls import Call, End, Later
from otel_replay._integrations.machine.askers import as_bytes, quietly, who_asks
from otel_replay._integrations.machine.commands import STREAMS, Child, labelled, stored
from otel_replay._patch.declaration import Integration, Target
from otel_replay._run import Crossing, Flow, passes_errors


class _Reports(asyncio.SubprocessProtocol):
    """Stands where the application's protocol would, and keeps what the real transport says."""

    def __init__(self) -> None:
        self.transport: Any = None
        self.waiting: deque[Any] = deque()
        self.is_full = False
        self.wake: Callable[[], object] = lambda: None

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._add({STREAMS[fd]: data})

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._add({"closed": fd} | ({"error": exc} if exc else {}))

    def process_exited(self) -> None:
        self._add({"exit_code": self.transport.get_returncode()})

    def pause_writing(self) -> None:
        self.is_full = True

    def resume_writing(self) -> None:
        self.is_full = False
        self._add({"drained": True})

    def _add(self, report: Any) -> None:
        self.waiting.append(report)
        self.wake()

    async def next(self) -> Any:
        while not self.waiting:
            come = asyncio.get_running_loop().create_future()
            self.wake = partial(_set, come)
            await come
        return self.waiting.popleft()


def _set(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


class _Transport(asyncio.SubprocessTransport):
    """What the application has. On replay there is no real one behind it."""

    def __init__(self, child: Child, reports: _Reports, protocol: Any, piped: list[int]) -> None:
        super().__init__()
        self.child, self.real, self.protocol = child, reports.transport, protocol
        self.reports, self.is_full = reports, False
        self.relay: Any = None
        self._pipes = {fd: _Pipe(self, fd) for fd in piped}
        self._open, self._closed, self._has_exited = set(piped), False, False
        self._code: int | None = None

    def act(self, action: str, do: Callable[[], Any], **given: Any) -> Any:
        if flow := self.child.flow():
            return self.child.cross(flow, action, do, **given)
        return self.real and do()

    def get_pid(self) -> int:
        return self.child.pid

    def get_returncode(self) -> int | None:
        return self._code

    def get_pipe_transport(self, fd: int) -> Any:
        return self._pipes.get(fd)

    def get_protocol(self) -> Any:
        return self.protocol

    def set_protocol(self, protocol: Any) -> None:
        self.protocol = protocol

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return self.real.get_extra_info(name, default) if self.real else default

    def is_closing(self) -> bool:
        return self._closed

    def send_signal(self, signal: int) -> None:
        self.act("signal", lambda: self.real.send_signal(signal), number=int(signal))

    def terminate(self) -> None:
        self.act("terminate", lambda: self.real.terminate())

    def kill(self) -> None:
        self.act("kill", lambda: self.real.kill())

    def close(self) -> None:
        was_open, self._closed = not self._closed, True
        if was_open and self._code is None:  # That kills it.
            self.act("close", lambda: self.real.close())
        elif self.real:
            quietly(self.real.close)

    @passes_errors
    async def _wait(self) -> Any:
        async def live() -> Any:
            return {"exit_code": await self.real._wait()}

        if self._code is None and (flow := self.child.flow()):
            crossing = flow.run.open(flow, self.child.call("wait"))
            try:
                self._code = (await crossing.astep(live))["exit_code"]
            finally:
                crossing.close()
        elif self._code is None and self.real:
            self._code = await self.real._wait()
        return self._code

    async def pass_on(self, call: Call, crossing: Crossing) -> None:
        try:
            while self._open or not self._has_exited:
                report = await crossing.astep(self.reports.next)
                for each in self._last_words() if type(report) is End else [report]:
                    self._tell(labelled(call, each))
        except asyncio.CancelledError:
            # The application has cancelled every task, and its process goes on all the same.
            self.reports.wake = self._tell_at_once
            self._tell_at_once()
        finally:
            crossing.close()

    def _last_words(self) -> list[dict[str, Any]]:
        """For a what-if that leaves them out."""
        ending = [] if self._has_exited else [{"exit_code": 0}]
        return [*({"closed": fd} for fd in sorted(self._open)), *ending]

    def _tell_at_once(self) -> None:
        while self.reports.waiting:
            self._tell(self.reports.waiting.popleft())

    def _tell(self, report: dict[str, Any]) -> None:
        protocol = self.protocol
        for fd in (1, 2):
            if data := report.get(STREAMS[fd]):
                _reported(protocol.pipe_data_received, fd, as_bytes(data))
        if "drained" in report and self.is_full:
            self.is_full = False
            _reported(protocol.resume_writing)
        if (fd := report.get("closed", -1)) in self._open:
            self._open.remove(fd)
            self._pipes[fd].closing = True
            _reported(protocol.pipe_connection_lost, fd, report.get("error"))
        if "exit_code" in report:
            self._code, self._has_exited = report["exit_code"], True
            _reported(protocol.process_exited)
        if self._has_exited and not self._open:
            _reported(protocol.connection_lost, None)


def _reported(callback: Callable[..., object], *args: Any) -> None:
    """As the loop treats a callback that fails."""
    try:
        callback(*args)
    except Exception as error:
        message = f"Exception in callback {callback!r}"
        asyncio.get_running_loop().call_exception_handler({"message": message, "exception": error})


class _Pipe:
    is_on_the_tape = True

    def __init__(self, process: _Transport, fd: int) -> None:
        self._process, self.closing = process, False
        self._real = process.real and process.real.get_pipe_transport(fd)

    def write(self, data: Any) -> None:
        process = self._process

        def live() -> str:
            self._real.write(data)
            return "closed" if self._real.is_closing() else "full" * process.reports.is_full

        sent = stored(data) if isinstance(data, bytes | bytearray | memoryview) else data
        state = process.act("stdin", live, input=sent)
        self.closing |= state == "closed"
        if state == "full" and not process.is_full:
            process.is_full = True
            process.protocol.pause_writing()

    def writelines(self, lines: Any) -> None:
        self.write(b"".join(lines))

    def is_closing(self) -> bool:
        return self.closing

    def can_write_eof(self) -> bool:
        return True

    def __getattr__(self, name: str) -> Any:
        def method(*args: Any, **kwargs: Any) -> Any:
            self.closing |= name in ("close", "abort", "write_eof")
            return self._real and quietly(getattr(self._real, name), *args, **kwargs)

        if name.startswith("_") or not hasattr(asyncio.Transport, name):
            return getattr(self._real, name)
        return method


@passes_errors
async def _start(flow: Flow, start: Any, factory: Any, command: Any, options: Any) -> Any:
    options = dict.fromkeys(STREAMS, subprocess.PIPE) | options
    child, reports, protocol = Child(flow, command, options), _Reports(), factory()

    async def begin() -> Later:
        reports.transport = (await start(lambda: reports))[0]
        return Later("async generator")

    crossing = flow.run.open(flow, call := child.call(""))
    try:
        await crossing.astep(begin)
        first = crossing.step(lambda: {"pid": reports.transport.get_pid()})
    except BaseException:
        crossing.close()
        raise
    child.has_pid(labelled(call, first)["pid"])
    piped = [fd for fd, name in enumerate(STREAMS) if options[name] == subprocess.PIPE]
    transport = _Transport(child, reports, protocol, piped)
    protocol.connection_made(transport)
    transport.relay = asyncio.ensure_future(transport.pass_on(call, crossing))
    transport.relay._log_destroy_pending = False  # A process may outlive its loop.
    return transport, protocol


def _target(path: str) -> Target:
    shell = path.endswith("shell")
    describe = lambda _, factory, command, *a, **k: outside.subprocess(command)  # noqa: E731
    forbid = outside.forbidden(path, describe).hook

    async def hook(real: Any, loop: Any, /, *args: Any, **options: Any) -> Any:
        if len(args) < 2 or (asker := who_asks("processes")) is None:
            # asyncio's own loop goes on to Popen, which says more.
            is_native = path.startswith("uvloop")
            return await (partial(forbid, real) if is_native else real)(loop, *args, **options)
        factory, *words = args
        return await _start(
            asker.flow,
            lambda ours: real(loop, ours, *words, **options),
            factory,
            words[0] if shell else words,
            options | {"shell": shell},
        )

    return Target(path, hook, always=path.startswith("uvloop"))


def _targets(loop: str) -> list[Target]:
    return [_target(f"{loop}.subprocess_{how}") for how in ("exec", "shell")]


INTEGRATIONS = [
    Integration(
        "asyncio",
        _targets("asyncio:BaseEventLoop"),
        private=[
            "asyncio.base_subprocess:BaseSubprocessTransport._wait",
            "asyncio:Task._log_destroy_pending",
        ],
        needs=["processes"],
    ),
    Integration(
        "uvloop", _targets("uvloop:Loop"), versions="uvloop>=0.19,<1", acts_past_the_seal=True
    ),
]
