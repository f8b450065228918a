"""Calls the entry, whatever its shape, with the process sealed and watched for stalls."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import Context, copy_context
from typing import Any

from otel_replay._boundaries.driver import Driver
from otel_replay._core.calls import End
from otel_replay._core.errors import TapeError
from otel_replay._integrations.process.scratch import Scratch
from otel_replay._patch.registry import REGISTRY
from otel_replay._replay import seal
from otel_replay._replay.options import Report
from otel_replay._replay.replayer import Replayer
from otel_replay._run import FLOW, Flow, Unwind
from otel_replay._schedule.hooks.locks import cover_earlier
from otel_replay._schedule.parking import stop_parking
from otel_replay._schedule.watchdog import Watchdog, can_interrupt_here


def play_sealed(run: Replayer, driver: Driver) -> Report:
    watchdog = Watchdog(run.schedule, run.cannot_move)
    run.root_task = lambda: driver.task
    Scratch.replays.add(run)
    context = copy_context()
    context.run(FLOW.set, None)
    with seal.sealed(Flow(run, "opaque"), run.tape), ExitStack() as undo:
        # Work that outlives the replay must still be stopped at its next boundary.
        let_go = REGISTRY.hold([*run.captures, "replay"])
        undo.callback(run.schedule.when_all_work_is_over, let_go)
        undo.callback(run.schedule.when_all_work_is_over, run.schedule.forget_unwinding)
        undo.callback(cover_earlier(run.owner))
        if can_interrupt_here() and asyncio._get_running_loop() is None:
            with watchdog.watching(interrupts=True):
                context.run(_play, run, driver)
        else:
            with watchdog.watching(interrupts=False):
                _play_on_a_thread(context, run, driver, watchdog.gave_up)
    report = run.verdict.report
    if report.status == "reproduced" and report.changes:
        report.status = "altered"
    return report


def _play_on_a_thread(
    context: Context, run: Replayer, driver: Driver, over: threading.Event
) -> None:
    """On a thread of its own, which has no event loop and can be left behind if it is stuck."""

    def play() -> None:
        # The threads that the agent starts would inherit the flag, which they did not have live.
        vars(threading.current_thread())["_daemonic"] = False
        try:
            context.run(_play, run, driver)
        finally:
            over.set()

    Context().run(threading.Thread(target=play, name="otel-replay", daemon=True).start)
    try:
        Context().run(over.wait)
    finally:
        run.active = False
        run.schedule.close()


def _play(run: Replayer, driver: Driver) -> None:
    report = run.verdict.report
    run.schedule.begin_here()
    try:
        shape: str | None = run.entry.shape
        if shape == "function":
            report.result = driver.call_plain()
            shape = driver.resumable
        if shape == "coroutine":

            async def call() -> None:
                # Here, since work that outlives the run may unwind the loop as it shuts down.
                report.result = await driver.acall()

            _on_new_loop(run, call)
        elif shape == "generator":
            report.result = items = []
            while type(item := driver.advance(*_resumption(run))) is not End:
                items.append(item)
        elif shape == "async generator":
            report.result = items = []

            async def consume() -> None:
                while type(item := await driver.aadvance(*_resumption(run))) is not End:
                    items.append(item)

            _on_new_loop(run, consume)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        run.finish(None, error)
        report.error = run.raised
    finally:
        stop_parking()


def _on_new_loop(run: Replayer, main: Callable[[], Any]) -> Any:
    # With a factory the runner leaves the thread's current loop as it is.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        if run.tape.header["eager"]:
            runner.get_loop().set_task_factory(getattr(asyncio, "eager_task_factory", None))
        return runner.run(main())


def _resumption(run: Replayer) -> tuple[str, Any]:
    """What the recorded consumer did after this many items."""
    how, data = run.tape.resumes.get(len(run.yields), ("send", None))
    if run.failed and run.yields:
        how, data = "throw", None
    try:
        value = run.inputs.codec.decode(data, run.handle)
    except TapeError as error:
        run.verdict.unusable(str(error))
        value = None
    return how, Unwind() if how == "throw" and not isinstance(value, BaseException) else value
