"""One call being replayed: each step comes from the tape, in its turn."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from otel_replay._boundaries import lent
from otel_replay._boundaries.context_argument import WatchedArguments
from otel_replay._core.calls import Call, End, Later, Upload
from otel_replay._core.divergence import Divergence
from otel_replay._core.errors import TapeError
from otel_replay._core.matching import summary, value_differences
from otel_replay._core.tape import Event, Step
from otel_replay._replay import redacted
from otel_replay._replay.exceptions import CANCELLED
from otel_replay._replay.handles import Handle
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
from otel_replay._run.generators import scope
from otel_replay._schedule.protocol import Wake

if TYPE_CHECKING:
    from otel_replay._replay.replayer import Replayer


class ReplayedCrossing:
    def __init__(self, run: Replayer, flow: Flow, call: Call) -> None:
        self._run, self._flow, self._call = run, flow, call
        self._at = 0
        self._over = self._closed = False
        self._inner: Flow | None = None
        self._event: Event | None = None
        if not isinstance(call.input, Upload):
            self._match(call.input)

    def _match(self, given: Any) -> None:
        self._event = event = self._run.match(self._flow, self._call, given)
        if event.name in self._run.options.enter and not (event.request or self._call.expendable):
            self._inner = Flow(self._run, "inside", event.step)
            self._run.entered.append(event)
            self._run.served(event)

    @scope
    def _draining(self) -> Iterator[None]:
        """An upload is matched by what its source gave, even if the source then raised."""
        failure = None
        try:
            with self._within(Flow(self._run, "opaque")):
                yield
        except Exception as error:
            failure = error
        self._match(b"".join(self._call.input.chunks))
        if failure is not None and self._event and self._event.body.whole:
            raise failure

    @passes_errors
    def step(self, live: Callable[[], Any], sent: Any = None) -> Any:
        if self._event is None:
            with self._draining():
                list(self._call.input)
        step, wake = self._next(sent)
        actual: tuple[Any, BaseException | None] | None = None
        if self._inner and step:
            with self._within(self._inner):
                try:
                    actual = live(), None
                except Exception as error:
                    actual = None, error
        if wake:
            self._run.schedule.pause(wake)
        return self._hand_over(step, actual)

    @passes_errors
    async def astep(self, live: Callable[[], Awaitable[Any]], sent: Any = None) -> Any:
        if self._event is None:
            with self._draining():
                [chunk async for chunk in self._call.input]
        step, wake = self._next(sent)
        actual: tuple[Any, BaseException | None] | None = None
        cancellation = None
        turn = self._run.schedule.order.turn_of(wake.key) if wake else None
        task = running_task()
        earlier = task.cancelling() if task else 0
        if self._inner and step:
            with self._within(self._inner):
                try:
                    actual = await live(), None
                except asyncio.CancelledError as error:
                    cancellation = error
                except Exception as error:
                    actual = None, error
        if wake:
            if step and type(cancels := step.extra.get("cancelling")) is int:
                wake.cancels = max(cancels, 1)
            cancellation = await self._run.schedule.await_turn(wake) or cancellation
            if step and step.type == "cancelled" and not cancellation:
                cancellation = await self._late_cancellation(wake)
        elif step is None or step.type == "cancelled":
            await asyncio.get_running_loop().create_future()  # Until it is cancelled again.
        if not self._run.active:
            raise cancellation or asyncio.CancelledError()
        if step and not self._run.failed:
            # AnyIO spares a task whose answer has just come, and tries again in the next callback.
            expected = step.extra.get("cancelling", 0)
            if task and cancellation and type(expected) is int and PROCESS.cancellation_pending():
                while task.cancelling() > earlier + max(expected, 0):
                    task.uncancel()
            if step.type == "cancelled" and cancellation:
                raise cancellation
            busy = turn is not None and turn.after is not None
            was_due = "cancelling" in step.extra or (busy and PROCESS.cancellation_pending())
            if cancellation and not was_due:
                self._diverge(CANCELLED)
        return self._hand_over(step, actual)

    async def _late_cancellation(self, due: Wake) -> asyncio.CancelledError | None:
        """Changed code may take longer to cancel, and what it does meanwhile says more."""
        run, task = self._run, asyncio.current_task()
        if not run.active or run.failed or task is None:
            return None
        key, before = run.schedule.dispatcher.spare_key(), task.cancelling()
        last = Wake(key, due.what, due.flow, lambda: task.cancelling() > before, delay=0.0)
        if cancellation := await run.schedule.await_turn(last):
            run.verdict.defer_change(f"step {due.key} was cancelled later than in the recording")
        return cancellation

    @passes_errors
    def close(self, live: Callable[[], object] | None = None) -> None:
        event, run = self._event, self._run
        if self._inner and live:
            with self._within(self._inner):
                live()
        if event is None or self._closed or not run.active:
            return
        self._closed = True
        # Whether a reader sees the end of a stream depends on the SDK's version, not on the agent.
        if all(step.type == "end" for step in event.steps[self._at :]) and event.end_ms is not None:
            run.schedule.dispatcher.forget(event.step)

    def interject(self, value: Any) -> bool:
        return False  # A tool that replay enters has no turns until it has ended.

    @passes_errors
    async def aclose(self, live: Callable[[], Awaitable[object]]) -> None:
        flow = ordered() if not self._over and not self._run.failed else None
        if self._inner:
            with self._within(self._inner):
                await live()
        self.close()
        if flow is not None and flow.run is self._run:
            wake = Wake(flow.next_id("close"), "close")
            if cancellation := await self._run.schedule.await_turn(wake):
                raise cancellation

    @scope
    def _within(self, flow: Flow) -> Iterator[None]:
        """Runs the user's code apart from the order: an upload's source, or an entered tool."""
        self._run.schedule.dispatcher.unordered += 1
        token = FLOW.set(flow)
        try:
            yield
        finally:
            restore(token)
            self._run.schedule.dispatcher.unordered -= 1

    def _next(self, sent: Any) -> tuple[Step | None, Wake | None]:
        """The call's next recorded step, and the turn to wait for before it is handed over."""
        run, event = self._run, self._event
        assert event is not None
        run.check()
        step = event.steps[self._at] if self._at < len(event.steps) else None
        if step is None and event.end_ms is not None:
            self._diverge("the code reads on in a stream that the recorded run had closed by now.")
        if step is not None and (sent is not None or "sent" in step.extra):
            self._compare("what is sent into", step.extra.get("sent"), sent)
        self._at += 1
        flow = ordered()
        if flow is None or (step is not None and not run.schedule.order.left(event.step)):
            if event.step:
                run.schedule.may_have_outlived()
            was_open = event.end_ms is None or self._call.ends_at_once
            is_last = event.step and was_open and self._at == len(event.steps)
            if not (flow and is_last and run.schedule.order.was_outlived):
                return step, None
            step = None  # It was written just as the run ended, and its caller had yet to get it.
        return step, Wake(event.step, f"{event.kind} {event.name}", flow.id)

    def _hand_over(self, step: Step | None, actual: tuple[Any, BaseException | None] | None) -> Any:
        """Return or raise the step. `actual` is what an entered tool's body returned or raised."""
        run = self._run
        run.check()
        if step is None:
            if run.tape.cut:
                run.verdict.cut()
            self._diverge("this call had no answer when the recorded run ended.")
        if step.type == "cancelled":
            self._diverge("this call was cancelled in the recording, and now nothing cancels it.")
        self._over = step.type == "end"
        if self._event:
            run.served(self._event)
        if step.type == "chunk" or step.type == "head":
            return step.data
        if step.type == "later":
            return Later(step.data)
        if actual is not None:
            value, error = actual
            outcome = error or (value.value if type(value) is End else value)
            self._compare("the result of", step.data, outcome)
        else:
            outcome = self._repeat(step)
            value, error = (None, outcome) if step.type == "error" else (outcome, None)
            value = End(value) if step.type == "end" else value
        if error is not None:
            raise_as_it_is(error)
        return value

    def _repeat(self, step: Step) -> Any:
        """Do what the skipped body did. Its result comes last, since that may be a row it saved."""
        run, event = self._run, self._event
        assert event is not None
        try:
            with lent.repeating(
                run, step.extra.get("lent", ()), run.inputs.codec, self._compare_unsaved
            ):
                self._restore(step.extra.get("after") or {})
            value = run.rebuild(step)
        except TapeError as error:
            run.verdict.unusable(f"Step {event.step}, {summary(event)}, cannot be rebuilt. {error}")
            run.verdict.unwind()
        return value

    def _compare_unsaved(self, kind: str, recorded: Any, value: Any) -> None:
        data = self._run.inputs.value(value, "in")[0]
        if not redacted.same(self._run.inputs.redactor, recorded, data):
            found = value_differences(recorded or {}, data or {}, kind)
            self._diverge(f"the {kind} that {self._call.name} uses has other changes.", found)

    def _restore(self, after: dict[str, Any]) -> None:
        """Put back the changes that the skipped body had made to its arguments."""
        run, watch = self._run, self._call.watch
        given = watch.arguments if isinstance(watch, WatchedArguments) else {}
        for name, data in after.items():
            if type(given.get(name.partition(".")[0])) is Handle:
                continue  # Code that would look at the change is stopped.
            now = run.inputs.redactor.data(run.inputs.snapshot({name: watch.get(name)}), "in")
            if now.get(name) != data and not run.inputs.codec.restore(watch.get(name), data):
                run.verdict.change(
                    f"{self._call.name} changed its {name!r} in the recording, and replay could "
                    "not put that change back. Have the tool return what it changes."
                )
        if isinstance(watch, WatchedArguments):
            watch.apply()

    def _compare(self, what: str, recorded: Any, value: Any) -> None:
        data = self._run.inputs.value(value, "in")[0]
        if not redacted.same(self._run.inputs.redactor, recorded, data):
            found = value_differences(recorded, data, "result")
            self._diverge(f"{what} {self._call.name} differs.", found)
        self._run.compared(f"{what.capitalize()} {self._call.name}", value)

    def _diverge(self, message: str, found: list[Any] | None = None) -> NoReturn:
        event = self._event
        assert event is not None
        self._run.verdict.diverge(
            Divergence(
                "changed", message, event.step, nearest=summary(event), differences=found or []
            )
        )
