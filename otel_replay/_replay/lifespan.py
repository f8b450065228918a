"""An application's start-up and shutdown around a replay. They run sealed, and are on no tape.

Start-up makes the clients that endpoints use, so a replay needs it. It has an event loop of its
own, which stands still during the replay: tasks that it leaves behind take no part.
"""

import asyncio
import contextlib
import sys
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from types import FrameType
from typing import Any, NoReturn, cast

from otel_replay._core.calls import Call
from otel_replay._core.tape import Tape
from otel_replay._replay import seal
from otel_replay._run import Flow, Run, passes_errors
from otel_replay._run.owner import owner_of

_START_SECONDS, _STOP_SECONDS = 30, 2
# They connect from C, where the seal does not reach.
_NATIVE_DRIVERS = (
    *("MySQLdb", "_mysql_connector", "confluent_kafka", "cx_Oracle", "mariadb", "oracledb"),
    *("psycopg", "psycopg2", "pycurl", "pymssql", "pyodbc"),
)


class Absent:
    """Stands for something that replay does not have. It can only be passed to a tool."""

    def __init__(self, what: str) -> None:
        self._what = what

    def __repr__(self) -> str:
        return f"<{self._what}, which replay does not have>"

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self._used()

    def _used(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise RuntimeError(
            f"otel-replay: {self._what} is not on the tape. Use it only inside a @tool."
        )

    __call__ = __getitem__ = __iter__ = __contains__ = _used


class _SkippedCall:
    def __init__(self, name: str) -> None:
        self._result = Absent(f"what {name} gave at start-up")

    def step(self, live: object, sent: object = None) -> Absent:
        return self._result

    async def astep(self, live: object, sent: object = None) -> Absent:
        return self._result

    def close(self, live: object = None) -> None:
        pass


class _Offline:
    """As much of a run as the seal asks for: tools are skipped, and all else is refused."""

    active = False

    def __init__(self, tape: Tape) -> None:
        self.refused = ""
        self.owner = owner_of(tape)

    def fault(self, where: str, error: Exception) -> NoReturn:
        raise error

    def watches(self, flow: Flow) -> bool:
        return True

    def after_end(self, flow: Flow) -> Flow:
        return flow

    def note(self, text: str, spoils: str = "") -> None:
        pass

    @passes_errors
    def open(self, flow: Flow, call: Call) -> _SkippedCall:
        if call.request:
            self.reach_outside(flow, f"a {call.request.method} request", None)
        if call.kind == "mcp":
            self.reach_outside(flow, "an MCP connection", None)
        return _SkippedCall(call.name)

    @passes_errors
    def reach_outside(self, flow: Flow, what: str, frame: FrameType | None) -> NoReturn:
        self.refused = self.refused or what
        raise ConnectionRefusedError(f"otel-replay stopped {what or 'an export'}.")


class Lifespan:
    def __init__(self, app: Callable[..., Awaitable[None]], tape: Tape) -> None:
        self.state: dict[str, Any] = {}
        self.notes: list[str] = []
        self._app, self._tape, self._offline = app, tape, _Offline(tape)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._inbox: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._outbox: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._listened = False

    def __enter__(self) -> None:
        if driver := next((name for name in _NATIVE_DRIVERS if sys.modules.get(name)), None):
            self._incomplete(f"was skipped, since replay cannot stop {driver} from connecting")
            return
        self._loop = asyncio.new_event_loop()
        self._sealed(self._start)

    def __exit__(self, *_: object) -> None:
        if self._loop is not None:
            self._sealed(self._stop)
            self._loop.close()

    def _sealed(self, phase: Callable[[], Awaitable[None]]) -> None:
        def run() -> None:
            assert self._loop is not None
            stray = Flow(cast(Run, self._offline), "opaque")
            with seal.sealed(stray, self._tape), _without_native_drivers():
                Context().run(self._loop.run_until_complete, phase())

        if asyncio._get_running_loop() is None:
            run()
        else:
            with ThreadPoolExecutor(1) as pool:
                pool.submit(run).result()

    async def _serve(self) -> None:
        async def receive() -> dict[str, Any]:
            self._listened = True
            return await self._inbox.get()

        scope = {"type": "lifespan", "asgi": {"version": "3.0"}, "state": self.state}
        try:
            await self._app(scope, receive, self._outbox.put)
        except (Exception, SystemExit) as error:
            self._outbox.put_nowait({"type": "failed", "message": repr(error)})
        self._outbox.put_nowait({"type": "complete"})

    async def _ask(self, what: str, seconds: float) -> dict[str, Any]:
        self._inbox.put_nowait({"type": f"lifespan.{what}"})
        try:
            return await asyncio.wait_for(self._outbox.get(), seconds)
        except TimeoutError:
            return {"type": "failed", "message": f"no end after {seconds} seconds"}

    async def _start(self) -> None:
        self._task = asyncio.create_task(self._serve())
        answer = await self._ask("startup", _START_SECONDS)
        if answer["type"].endswith("complete") or not self._listened:
            return
        if self._offline.refused:
            self._incomplete(f"was stopped at {self._offline.refused}")
        else:
            last_line = str(answer.get("message", "")).strip().rpartition("\n")[2]
            self._incomplete(f"failed ({last_line})")

    async def _stop(self) -> None:
        if not self._task.done():
            await self._ask("shutdown", _STOP_SECONDS)
        if left := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in left:
                task.cancel()
            await asyncio.wait(left, timeout=_STOP_SECONDS)

    def _incomplete(self, why: str) -> None:
        self.notes.append(
            f"The application's start-up {why}, so the request ran without the rest of it. Make "
            "what endpoints need at import, or put @tool on the start-up function that connects."
        )


@contextlib.contextmanager
def _without_native_drivers() -> Iterator[None]:
    """A start-up that imports one only now fails there, before it can connect."""
    blocked = [name for name in _NATIVE_DRIVERS if name not in sys.modules]
    sys.modules.update(dict.fromkeys(blocked))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in blocked:
            sys.modules.pop(name, None)
