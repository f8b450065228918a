"""Replay: call an entry again, with every boundary answered from its tape."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from contextvars import Context, copy_context
from dataclasses import replace
from typing import Any

from otel_replay import _integrations
from otel_replay._boundaries.connections import standing_in
from otel_replay._boundaries.driver import Driver
from otel_replay._core.calls import End
from otel_replay._core.errors import TapeError
from otel_replay._core.tape import Tape
from otel_replay._replay import explain, seal
from otel_replay._replay.arguments import bind, entry_of
from otel_replay._replay.options import Options, Report
from otel_replay._replay.replayer import Replayer
from otel_replay._replay.resent import remembering_messages
from otel_replay._replay.watchdog import Watchdog, can_interrupt_here
from otel_replay._replay.web import takes_applications
from otel_replay._run import PROCESS, STRAND, Strand, Unwind
from otel_replay._run.log import log


def replay(
    tape: Tape,
    entry: Callable[..., Any],
    *,
    arguments: Mapping[str, Any] | None = None,
    check_outcome: bool = True,
) -> Any:
    """Run `entry` against the tape, offline. A plain call, whatever the entry's shape.

    Returns what the entry returns (a list, for a generator) and raises what it raises. Raises
    `ReplayDivergence` if its path or outcome differs from the tape, and `TapeError` if the tape
    cannot take it to the end. `arguments` supplies those that `skip=` kept off the tape.
    """
    if not isinstance(tape, Tape):
        raise TypeError("replay() takes the Tape that load() gives, and then the entry.")
    if mismatch := explain.seed_mismatch(tape):
        log.warning("otel-replay: %s", mismatch)
    report = run_replay(tape, entry, Options(arguments or {}, check_outcome))
    for text in report.changes:
        log.warning("otel-replay: the replay is not exact: %s", text)
    for text in report.notes:
        log.info("otel-replay: %s", text)
    return report.unwrap()


@takes_applications
def run_replay(tape: Tape, function: Callable[..., Any], options: Options) -> Report:
    """Replay, and give every finding as a report. Wrong usage raises TypeError."""
    entry = entry_of(function, tape)
    if PROCESS.seal is not None and STRAND.get() is not None:
        raise TypeError("replay() cannot be called from inside a replay.")
    _integrations.install(frozenset(tape.header["captures"]))
    if danger := _integrations.unsafe_to_replay():
        return Report("unusable", reason=danger)
    with ExitStack() as undo:
        try:
            run = Replayer(tape, entry, options)
            _stand_in_for_connections(run, function, undo)
            args, kwargs = bind(run, function)
        except TapeError as error:
            return Report("unusable", reason=str(error))
        return _sealed_replay(run, Driver(run, lambda: entry.function(*args, **kwargs)))


def _stand_in_for_connections(run: Replayer, function: Any, undo: ExitStack) -> None:
    if "connections" not in run.tape.header:
        return
    from otel_replay._integrations.mcp.sessions import stand_in

    found = run.inputs.codec.decode(run.tape.header["connections"], run.handle)
    given, entry = run.options.arguments, run.entry
    held = {entry.receiver or "": getattr(function, "__self__", None), **given}
    try:
        filled = undo.enter_context(standing_in(run, found, entry.module, held, stand_in))
    except ImportError:
        return  # Without its library, the code cannot use the connection either.
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise TapeError(
            f"The tape's MCP connections cannot be rebuilt ({type(error).__name__}). "
            "Replay with the version of mcp that recorded it."
        ) from None
    skipped = {name: filled[name] for name in run.tape.header["handles"] if name in filled}
    run.options = replace(run.options, arguments={**skipped, **given})


def _sealed_replay(run: Replayer, driver: Driver) -> Report:
    watchdog = Watchdog(run.schedule, run.cannot_move)
    run.root_task = lambda: driver.task
    context = copy_context()
    context.run(STRAND.set, None)
    with seal.sealed(Strand(run, "opaque"), run.tape), remembering_messages():
        if can_interrupt_here() and asyncio._get_running_loop() is None:
            with watchdog.watching(interrupts=True):
                context.run(_play, run, driver)
        else:
            with watchdog.watching(interrupts=False):
                _play_aside(context, run, driver, watchdog.gave_up)
    if danger := _integrations.unsafe_to_replay():
        return Report("unusable", reason=danger)
    report = run.verdict.report
    if report.status == "reproduced" and report.changes:
        report.status = "altered"
    return report


def _play_aside(context: Context, run: Replayer, driver: Driver, over: threading.Event) -> None:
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
            report.result = _on_new_loop(run, driver.acall)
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
