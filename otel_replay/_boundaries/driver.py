"""Runs an entry inside its run. Recording and replay go through the same steps."""

from __future__ import annotations

import asyncio
import weakref
from collections.abc import Callable, Iterator
from threading import get_ident
from typing import Any

from opentelemetry import trace

from otel_replay._boundaries.shapes import shape_given
from otel_replay._core.calls import End, Shape
from otel_replay._core.errors import ignoring
from otel_replay._run import FLOW, EntryRun, Flow, running_task
from otel_replay._run.collection import as_finalizer
from otel_replay._run.generators import apush, async_relay, push, relay, scope
from otel_replay._run.visit import Visit
from otel_replay._schedule.protocol import Wake


class Driver:
    def __init__(self, run: EntryRun, start: Callable[[], Any]) -> None:
        self._run, self._start = run, start
        self._flow = Flow(run)
        self._visit = Visit(self._flow, None)
        self._starts: Callable[[], object] = lambda: None
        self._generator: Any = None
        self.task: asyncio.Task[Any] | None = None
        self.resumable: Shape | None = None
        """The shape of what a plain function gave, if the run goes on in it."""

    def _inside(self) -> Visit:
        self._flow.thread = get_ident()
        self._visit.context = self._visit.context or trace.set_span_in_context(self._run.span)
        return self._visit

    def _failed(self, error: BaseException) -> None:
        self._visit.mend()
        as_finalizer(self._run.finish, None, error)

    def call(self) -> Any:
        result = self.call_plain()
        if self.resumable is None:
            return result
        if self.resumable == "coroutine":
            return self.acall()
        is_async = self.resumable == "async generator"
        generator = async_relay(lambda: self.aadvance)() if is_async else relay(self.advance)
        # One that is never started runs no `finally`, and the run's span would stay open.
        self._starts = weakref.finalize(generator, as_finalizer, self._finish_unstarted).detach
        return generator

    def call_plain(self) -> Any:
        """A plain decorator may stand between us and a coroutine or generator function."""
        try:
            with self._inside():
                result = self._start()
            self._start, self.resumable = lambda: result, shape_given(result)
            if self.resumable is None:
                self._run.finish(result, None)
        except BaseException as error:
            self._failed(error)
            raise
        return result

    def step(self, value: Any) -> Any:
        """For a run that pauses: `start` gives a generator, whose items stay off the tape."""
        try:
            with self._inside():
                self._generator = self._generator or self._start()
                item = push(self._generator, "send", value)
            if type(item) is End:
                self._run.finish(item.value, None)
        except BaseException as error:
            self._failed(error)
            raise
        return item

    def _finish_unstarted(self) -> None:
        if self._generator is None:
            self._run.resumed("close", None)
            self._run.finish(None, None)

    async def acall(self) -> Any:
        try:
            with self._inside(), self._on_loop():
                result = await self._start()
            self._run.finish(result, None)
        except BaseException as error:
            self._failed(error)
            raise
        return result

    def advance(self, how: str, value: Any) -> Any:
        schedule = self._run.schedule
        try:
            with self._inside():
                if self._resuming(how, value):
                    schedule.go_on(Wake(self._flow.next_id("resume"), "its consumer"))
                item = push(self._generator, how, value)
            return self._hand_over(item)
        except BaseException as error:
            self._failed(error)
            raise

    async def aadvance(self, how: str, value: Any) -> Any:
        schedule = self._run.schedule
        try:
            with self._inside(), self._on_loop():
                # A loop that shuts down throws this into `aclose()`, which may then not suspend.
                urgent = how == "throw" and isinstance(value, asyncio.CancelledError)
                in_turn = self._run.active and asyncio._get_running_loop() and not urgent
                if self._resuming(how, value) and in_turn:
                    wake = Wake(self._flow.next_id("resume"), "its consumer")
                    try:
                        await schedule.await_resumption(wake)
                    except asyncio.CancelledError as cancellation:
                        how, value = "throw", cancellation
                item = await apush(self._generator, how, value)
            return self._hand_over(item)
        except BaseException as error:
            self._failed(error)
            raise

    def _resuming(self, how: str, value: Any) -> bool:
        if self._generator is None:
            self._starts()
            self._generator = self._start()
            return False
        self._run.resumed(how, value)
        return True

    def _hand_over(self, item: Any) -> Any:
        if type(item) is End:
            self._run.finish(item.value, None)
            return item
        if asyncio._get_running_loop() is None:
            self._run.schedule.seen()
        self._run.yielded(item)
        return item

    @scope
    def _on_loop(self) -> Iterator[None]:
        """Join the running loop, and put a cancellation from outside the run on the tape."""
        task = running_task()
        if task is None or not self._run.active:
            yield
            return
        run, cancel = self._run, task.cancel
        self.task = task
        noted = run.schedule.join_loop(
            task.get_loop(),
            self._cancel_key,
            lambda: self.task and type(self.task).cancel(self.task),
        )

        def watched(*args: Any, **kwargs: Any) -> bool:
            caller = FLOW.get()
            if run.active and (caller is None or caller.run is not run):
                noted()
            return cancel(*args, **kwargs)

        task.cancel = watched  # type: ignore[method-assign]
        try:
            yield
        finally:
            with ignoring(AttributeError):
                del task.cancel

    def _cancel_key(self) -> int:
        return self._flow.next_id("cancel")
