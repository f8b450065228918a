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
from otel_replay._core.values import fields_of
from otel_replay._integrations.kinds import EntryKind, connection_kinds, entry_kind
from otel_replay._patch.declaration import FORMAT_1
from otel_replay._replay import explain, seal, service_keys
from otel_replay._replay.arguments import bind, entry_of
from otel_replay._replay.jobs import replay_job
from otel_replay._replay.options import Options, Report
from otel_replay._replay.playing import play_sealed
from otel_replay._replay.plug_ins import lacking_plug_in
from otel_replay._replay.replayer import Replayer
from otel_replay._replay.scratch_folder import scratch_for, without_temp_folder_probe, writes_of
from otel_replay._replay.start_up import SealedStartUp
from otel_replay._run import FLOW, PROCESS, Run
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
    with ExitStack() as undo:
        # An error tracker would otherwise send what is logged here to its server.
        undo.callback(_integrations.install(_needs(tape)))
        undo.callback(setattr, PROCESS, "for_replay", PROCESS.for_replay)
        PROCESS.for_replay = True
        if mismatch := explain.seed_mismatch(tape):
            log.warning("otel-replay: %s", mismatch)
        report = run_replay(tape, entry, Options(arguments or {}, check_outcome))
        _log_findings(report)
    return report.unwrap()


def _needs(tape: Tape) -> list[str]:
    return [*tape.header["captures"], "replay", *([FORMAT_1] if tape.version == 1 else [])]


def _log_findings(report: Report) -> None:
    for text in report.changes:
        log.warning("otel-replay: the replay is not exact: %s", text)
    for text in report.unverified:
        log.warning("otel-replay: unverified: %s", text)
    for text in report.notes:
        log.info("otel-replay: %s", text)
    for path in report.writes:
        log.info("otel-replay: what was written to %s went to a scratch copy.", path)


def run_replay(tape: Tape, app: Callable[..., Any], options: Options) -> Report:
    """Replay, and give every finding as a report. Wrong usage raises TypeError."""
    if PROCESS.seal is not None and FLOW.get() is not None:
        raise TypeError("replay() cannot be called from inside a replay.")
    let_go = _integrations.install(_needs(tape), tape.header.get("tools", ()))
    try:
        if refusal := _integrations.unsafe_to_replay() or lacking_plug_in(tape):
            return Report("unusable", reason=refusal)
        kind = entry_kind(tape.entry)
        tape = without_temp_folder_probe(tape)
        with scratch_for(tape) as scratch:
            if kind:
                report = _set_up(kind, tape, app, options)
            else:
                report = replay_job(_replay, tape, app, options)
            report.writes += writes_of(scratch)
        danger = _integrations.unsafe_to_replay()  # The code may have imported more.
        return Report("unusable", reason=danger) if danger else report
    finally:
        let_go()


def _set_up(kind: EntryKind, tape: Tape, app: Any, options: Options) -> Report:
    start_up = SealedStartUp(tape)
    with seal.variables(seal.stand_in_keys(tape)), ExitStack() as shut_down:
        try:
            function = shut_down.enter_context(kind.set_up(app, start_up))
        except TapeError as error:
            return Report("unusable", reason=str(error))
        report = _replay(tape, function, options)
    if report.divergence:
        was_refused = bool(tape.outcome and kind.is_refusal(fields_of(tape.outcome.data)))
        if was_refused != kind.is_refusal(report.result):
            service_keys.explain(report.divergence, tape, was_refused)
    return replace(report, notes=[*start_up.notes, *report.notes])


def _replay(tape: Tape, function: Callable[..., Any], options: Options) -> Report:
    entry = entry_of(function, tape)
    with ExitStack() as undo:
        try:
            run = Replayer(tape, entry, options)
            _stand_in_for_connections(run, function, undo)
            args, kwargs = bind(run, function)
        except TapeError as error:
            return Report("unusable", reason=str(error))
        return play_sealed(run, Driver(run, lambda: entry.function(*args, **kwargs)))


def _stand_in_for_connections(run: Replayer, function: Any, undo: ExitStack) -> None:
    if "connections" not in run.tape.header:
        return
    found = run.inputs.codec.decode(run.tape.header["connections"], run.handle)
    given, entry = run.options.arguments, run.entry
    held = {entry.receiver or "": getattr(function, "__self__", None), **given}
    try:
        filled = undo.enter_context(standing_in(run, found, entry.module, held, _stand_in))
    except ImportError:
        return  # Without its library, the code cannot use the connection either.
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise TapeError(
            f"The tape's open connections cannot be rebuilt ({type(error).__name__}). "
            "Replay with the version of their client library that recorded it."
        ) from None
    skipped = {name: filled[name] for name in run.tape.header["handles"] if name in filled}
    run.options = replace(run.options, arguments={**skipped, **given})


def _stand_in(run: Run, description: Any) -> Any:
    for kind in connection_kinds():
        if kind.recognises(description):
            return kind.stand_in(run, description)
    raise LookupError("an unknown kind of connection")
