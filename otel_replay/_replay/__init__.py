"""Replay: call an entry again, with every boundary answered from its tape."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from otel_replay import _integrations
from otel_replay._boundaries.connections import standing_in
from otel_replay._boundaries.driver import Driver
from otel_replay._core.errors import TapeError
from otel_replay._core.tape import Tape
from otel_replay._replay import explain
from otel_replay._replay.arguments import bind, entry_of
from otel_replay._replay.options import Options, Report
from otel_replay._replay.playing import play_sealed
from otel_replay._replay.replayer import Replayer
from otel_replay._replay.web import takes_applications
from otel_replay._run import FLOW, PROCESS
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
    if PROCESS.seal is not None and FLOW.get() is not None:
        raise TypeError("replay() cannot be called from inside a replay.")
    _integrations.install([*tape.header["captures"], "replay"])
    if danger := _integrations.unsafe_to_replay():
        return Report("unusable", reason=danger)
    with ExitStack() as undo:
        try:
            run = Replayer(tape, entry, options)
            _stand_in_for_connections(run, function, undo)
            args, kwargs = bind(run, function)
        except TapeError as error:
            return Report("unusable", reason=str(error))
        report = play_sealed(run, Driver(run, lambda: entry.function(*args, **kwargs)))
    danger = _integrations.unsafe_to_replay()
    return Report("unusable", reason=danger) if danger else report


def _stand_in_for_connections(run: Replayer, function: Any, undo: ExitStack) -> None:
    if "connections" not in run.tape.header:
        return
    from otel_replay._integrations.frameworks.mcp.sessions import stand_in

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
