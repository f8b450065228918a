"""One call being recorded: it is really made, and its caller goes on in turn."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from opentelemetry import context as otel_context
from opentelemetry import trace

from otel_replay._core.calls import Call, End
from otel_replay._record.call_writer import CallWriter
from otel_replay._run import FLOW, PROCESS, Flow, ordered, passes_errors, raise_as_it_is, restore
from otel_replay._run.collection import as_finalizer
from otel_replay._schedule.loop_queue import running_task
from otel_replay._schedule.protocol import Wake

if TYPE_CHECKING:
    from otel_replay._record.recorder import Recorder

_BATCH = 32 * 1024
_CHUNK_OVERHEAD = 64
_CHUNKS = (bytes, bytearray, memoryview)


class Unrecorded:
    """A call that is simply made: the tape has ended, or an outer call has it already."""

    @passes_errors
    def step(self, live: Callable[[], Any], sent: Any = None) -> Any:
        return live()

    @passes_errors
    async def astep(self, live: Callable[[], Awaitable[Any]], sent: Any = None) -> Any:
        return await live()

    @passes_errors
    def close(self, live: Callable[[], object] | None = None) -> None:
        if live:
            live()

    @passes_errors
    async def aclose(self, live: Callable[[], Awaitable[object]]) -> None:
        await live()


class RecordedCrossing:
    def __init__(self, run: Recorder, flow: Flow, call: Call) -> None:
        self._run, self._http = run, call.request is not None
        self._writer = writer = CallWriter(run, flow, call)
        self._inner = Flow(run, "opaque" if self._http else "inside", writer.number)
        self._inner.on_span = writer.scrub if self._http else None
        self._context: otel_context.Context | None = trace.set_span_in_context(writer.span)
        self._turn = writer.number, None
        self._room = _BATCH
        self._over = False

    # These two run for every chunk of a stream, so what a chunk does not need is kept off its path.

    @passes_errors
    def step(self, live: Callable[[], Any], sent: Any = None) -> Any:
        run = self._run
        if not run.active:
            return live()
        flow = FLOW.get()
        in_turn = flow is not None and flow.run is run and flow.mode == "ordered"
        if in_turn and not run.schedule.solo:
            run.schedule.release()
        token, attached = FLOW.set(self._inner), self._context and self._attach()
        value = error = None
        try:
            value = live()
            return value
        except BaseException as raised:
            error = raised
            raise
        finally:
            if attached:
                self._detach(attached)
            FLOW.reset(token)
            if in_turn:
                run.schedule.arrive(self._turn)
            self._write(value, error, sent, False)
            del error

    @passes_errors
    async def astep(self, live: Callable[[], Awaitable[Any]], sent: Any = None) -> Any:
        run = self._run
        if not run.active:
            return await live()
        flow, token = FLOW.get(), FLOW.set(self._inner)
        value = error = None
        attached, cancels = (self._attach(), _cancellations()) if self._context else (None, 0)
        try:
            value = await live()
        except GeneratorExit:
            raise
        except BaseException as raised:
            error = raised
        finally:
            if attached:
                self._detach(attached)
            restore(token)
        cancelling = (attached or type(value) is not bytes) and self._cancelling(cancels)
        in_turn = flow is not None and flow.run is run and flow.mode == "ordered"
        lane = in_turn and run.active and run.schedule.queue_for(self._turn)
        if lane and (cancellation := await lane.wait(Wake(self._writer.number, "call"))):
            value, cancelling = None, True
            error = error if isinstance(error, asyncio.CancelledError) else cancellation
        self._write(value, error, sent, cancelling)
        if error is None:
            return value
        try:
            raise_as_it_is(error)
        finally:
            del error

    def _cancelling(self, earlier: int) -> bool:
        """Whether a cancellation came while the call was made."""
        if (task := running_task()) is None:
            return False
        return task.cancelling() > earlier or (not self._http and PROCESS.cancellation_pending())

    def _write(self, value: Any, error: BaseException | None, sent: Any, cancelling: bool) -> None:
        if self._http and isinstance(value, _CHUNKS):
            self._writer.chunks.append(value if type(value) is bytes else bytes(value))
            self._room -= len(value) + _CHUNK_OVERHEAD
            if self._room < 0:
                self._room = _BATCH
                self._run.safely(self._writer.write_chunks)
            return
        self._over = type(value) is End
        extra = ({} if sent is None else {"sent": sent}) | ({"pressed": True} if cancelling else {})
        self._run.safely(self._writer.step, value, error, extra)

    @passes_errors
    def close(self, live: Callable[[], object] | None = None) -> None:
        as_finalizer(self._close, live)

    def _close(self, live: Callable[[], object] | None) -> None:
        token, attached = FLOW.set(self._inner), live and self._context and self._attach()
        try:
            if live:
                live()
        finally:
            self._closed(token, attached)

    @passes_errors
    async def aclose(self, live: Callable[[], Awaitable[object]]) -> None:
        """Closing a stream before its end may suspend, so that too is a wake-up."""
        flow = None if self._over else ordered()
        key = flow.next_id("close") if flow and flow.run is self._run else 0
        raised: BaseException | None = None
        token, attached = FLOW.set(self._inner), self._context and self._attach()
        try:
            await live()
        except asyncio.CancelledError as cancellation:
            raised = cancellation
        finally:
            self._closed(token, attached)
        if key and self._run.active:
            lane = self._run.schedule.lane(asyncio.get_running_loop())
            raised = await lane.wait(Wake(key, "close")) or raised
        if raised:
            raise raised

    def _closed(self, token: Any, attached: Any) -> None:
        if attached:
            self._detach(attached)
        restore(token)
        as_finalizer(self._run.safely, self._writer.end)

    def _attach(self) -> Any:
        assert self._context is not None
        return otel_context.attach(self._context)

    def _detach(self, attached: Any) -> None:
        # A generator may have opened a span of its own. A response body opens none.
        self._context = None if self._http else otel_context.get_current()
        otel_context.detach(attached)


def _cancellations() -> int:
    return task.cancelling() if (task := running_task()) else 0
