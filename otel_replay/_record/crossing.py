"""One call being recorded: it is really made, and its caller goes on at once."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from opentelemetry import context as otel_context
from opentelemetry import trace

from otel_replay._core.calls import Call, End, Later
from otel_replay._record.call_writer import CallWriter
from otel_replay._record.http_writer import HttpWriter
from otel_replay._record.tool_writer import ToolWriter
from otel_replay._run import (
    FLOW,
    PROCESS,
    Flow,
    ordered,
    passes_errors,
    raise_as_it_is,
    restore,
    running_task,
)
from otel_replay._run.collection import as_finalizer
from otel_replay._run.visit import Visit
from otel_replay._schedule.turns import in_turn
from otel_replay._schedule.watching import telling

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

    def interject(self, value: Any) -> bool:
        return True


class RecordedCrossing:
    def __init__(self, run: Recorder, flow: Flow, call: Call) -> None:
        self._run, self._http = run, call.request is not None
        kind = HttpWriter if self._http else CallWriter if call.expendable else ToolWriter
        writer: Any = kind(run, flow, call)
        self._writer = writer
        self._inner = Flow(run, "opaque" if self._http or call.opaque else "inside", writer.number)
        if self._http:
            self._inner.on_span = writer.scrub
        self._context = None if writer.is_frequent else trace.set_span_in_context(writer.span)
        self._room = _BATCH
        self._flow, self._over, self._first = flow, False, True
        self._ends_at_once, self._has_ended = call.ends_at_once, False

    # These two run for every chunk of a stream, so what a chunk does not need is kept off its path.

    @passes_errors
    def step(self, live: Callable[[], Any], sent: Any = None) -> Any:
        run = self._run
        if not run.active:
            return live()
        flow, outer = FLOW.get(), None if self._context is None else otel_context.get_current()
        is_ordered = flow is not None and flow.run is run and flow.mode == "ordered"
        value = error = None
        try:
            if is_ordered and not self._first:  # The first step comes straight after `open`.
                run.schedule.seen()
            self._first = False
            token, attached = FLOW.set(self._inner), self._context and self._attach()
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
                self._write(value, error, sent)
                if self._ends_at_once:
                    self._end_unless_more_follows(value)
                if is_ordered:
                    run.schedule.note(self._writer.number)
        except BaseException as raised:
            if raised is not error:
                self._interrupted(raised, flow, outer)
            raise
        finally:
            del error

    @passes_errors
    async def astep(self, live: Callable[[], Awaitable[Any]], sent: Any = None) -> Any:
        run = self._run
        if not run.active:
            return await live()
        flow, outer = FLOW.get(), None if self._context is None else otel_context.get_current()
        value = error = None
        suspended: list[bool] = []
        try:
            token = FLOW.set(self._inner)
            attached = self._context and self._attach()
            in_body = self._http and not attached
            cancels = 0 if in_body else _cancellations()
            try:
                value = await telling(live(), suspended)
            except GeneratorExit:
                raise
            except BaseException as raised:
                error = raised
            finally:
                if attached:
                    self._detach(attached)
                restore(token)
            cancelling = None if in_body and type(value) is bytes else self._cancelling(cancels)
            self._write(value, error, sent, cancelling)
            if flow is not None and flow.run is run and flow.mode == "ordered":
                run.schedule.note(self._writer.number, "woken" if suspended else "at once")
        except GeneratorExit:
            raise
        except BaseException as raised:
            self._interrupted(raised, flow, outer)
            raise
        if error is None:
            return value
        try:
            raise_as_it_is(error)
        finally:
            del error

    def _end_unless_more_follows(self, value: Any) -> None:
        """Before the turn, since writing may block, and other threads would then overtake."""
        self._ends_at_once = False
        if type(value) is not Later:
            self._end_writer()

    def _interrupted(
        self, error: BaseException, flow: Flow | None, outer: otel_context.Context | None
    ) -> None:
        """A signal handler has raised in our part of a step, and a token may be lost."""
        FLOW.set(flow)
        if outer is not None:
            otel_context.attach(outer)
        self._run.interrupt(error)

    def interject(self, value: Any) -> bool:
        if self._run.active:
            self._write(value, None, None)
            if self._flow.mode == "ordered":
                self._run.schedule.note(self._writer.number)
        return True

    def _cancelling(self, earlier: int) -> int | None:
        """How many cancellations came during the call. 0 if AnyIO has one, and spared the call."""
        if (task := running_task()) is None:
            return None
        if (count := task.cancelling() - earlier) > 0:
            return count
        return 0 if not self._http and PROCESS.cancellation_pending() else None

    def _write(
        self, value: Any, error: BaseException | None, sent: Any, cancelling: int | None = None
    ) -> None:
        if self._run.schedule.closed:  # It gets no turn, so the tape must show the call as open.
            return
        if self._http and isinstance(value, _CHUNKS):
            self._writer.chunks.append(value if type(value) is bytes else bytes(value))
            self._room -= len(value) + _CHUNK_OVERHEAD
            if self._room < 0:
                self._room = _BATCH
                self._run.safely(self._writer.write_chunks)
            return
        self._over = type(value) is End
        if isinstance(sent, BaseException):  # A handler may raise just as a generator resumes.
            self._run.see_error(sent)
        if error is not None:
            self._run.see_error(error, stored=True)
        extra = {} if sent is None else {"sent": sent}
        if cancelling is not None:
            extra["cancelling"] = cancelling
        self._run.safely(self._writer.step, value, error, extra)

    @passes_errors
    def close(self, live: Callable[[], object] | None = None) -> None:
        if live is None:
            self._end()
        else:
            as_finalizer(self._close, live)

    def _close(self, live: Callable[[], object]) -> None:
        visit = Visit(self._inner, self._context)
        try:
            with visit:
                live()
        finally:
            self._closed(visit)

    @passes_errors
    async def aclose(self, live: Callable[[], Awaitable[object]]) -> None:
        """Closing a stream before its end may suspend, so that too is a wake-up."""
        flow = None if self._over else ordered()
        takes_turn = flow is not None and flow.run is self._run

        async def close() -> None:
            visit = Visit(self._inner, self._context)
            try:
                with visit:
                    await live()
            finally:
                self._closed(visit)

        await (in_turn(flow, "close", close) if flow and takes_turn else close())

    def _closed(self, visit: Visit) -> None:
        visit.mend()
        self._end()

    def _end(self) -> None:
        if self._end_writer():
            self._run.schedule.goes_on()  # That came after the call's turn, and may have blocked.

    def _end_writer(self) -> bool:
        """Whether it ended now. A call that outlives the run stays open on the tape."""
        if self._has_ended or self._run.schedule.closed:
            return False
        as_finalizer(self._run.safely, self._writer.end)
        self._has_ended = True
        return True

    def _attach(self) -> Any:
        assert self._context is not None
        return otel_context.attach(self._context)

    def _detach(self, attached: Any) -> None:
        # A generator may have opened a span of its own. A response body opens none.
        self._context = None if self._http else otel_context.get_current()
        otel_context.detach(attached)


def _cancellations() -> int:
    return task.cancelling() if (task := running_task()) else 0
