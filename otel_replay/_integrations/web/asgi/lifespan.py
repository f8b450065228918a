"""An ASGI application's start-up and shutdown around a replay.

Start-up makes the clients that endpoints use, so a replay needs it. It has an event loop of its
own, which stands still during the replay: tasks that it leaves behind take no part.
"""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from typing import Any

from otel_replay._integrations.kinds import StartUp

_START_SECONDS, _STOP_SECONDS = 30, 2


class Lifespan:
    def __init__(self, app: Callable[..., Awaitable[None]], start_up: StartUp) -> None:
        self.state: dict[str, Any] = {}
        self._app, self._start_up = app, start_up
        self._loop: asyncio.AbstractEventLoop | None = None
        self._inbox: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._outbox: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._listened = False

    def __enter__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._sealed(self._start)

    def __exit__(self, *_: object) -> None:
        if self._loop is not None:
            self._sealed(self._stop)
            self._loop.close()

    def _sealed(self, phase: Callable[[], Awaitable[None]]) -> None:
        def run() -> None:
            assert self._loop is not None
            with self._start_up.sealed():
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
        if self._start_up.refused:
            self._start_up.incomplete(f"was stopped at {self._start_up.refused}")
        else:
            last_line = str(answer.get("message", "")).strip().rpartition("\n")[2]
            self._start_up.incomplete(f"failed ({last_line})")

    async def _stop(self) -> None:
        if not self._task.done():
            await self._ask("shutdown", _STOP_SECONDS)
        if left := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in left:
                task.cancel()
            await asyncio.wait(left, timeout=_STOP_SECONDS)
