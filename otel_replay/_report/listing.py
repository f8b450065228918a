"""What `find` says of a run: what it was, and whether it will replay."""

from collections.abc import Mapping, Sequence
from typing import Any

from otel_replay._boundaries.leak_cure import cure
from otel_replay._core import spans as names
from otel_replay._core.errors import TapeError, fault_of
from otel_replay._core.tape import Tape, notes_on_secrets
from otel_replay._report.as_json import arguments_of
from otel_replay._report.said import said
from otel_replay._wire.parts import RunSpans
from otel_replay._wire.reader import read_tape

_RAISES = " The same code will raise the same exception."
_CUT_SHORT = ("unfinished", "budget", "fault", "signal")
_REASONS = {
    "unstorable": "A value could not be stored. Call register_type() for its type at start-up.",
    "budget": "Recording stopped at the byte budget. Raise OTEL_REPLAY_MAX_BYTES.",
    "fault": "A fault ended the recording early. The application's log has the cause.",
    "signal": "A signal handler raised an exception, and a replay gets no signal.",
}


def examine(run: RunSpans, keys: Sequence[bytes]) -> dict[str, Any]:
    """A run's row in `find`. If it is not `replayable`, `reason` says why in one word.

    `detail` says it in full. For a replayable run, it is a doubt about that, if there is one.
    """
    labels = run.own.attributes if run.own else {}
    facts: dict[str, Any] = {"entry": run.entry, "arguments": None, "said": None}
    try:
        tape = read_tape(run, keys)
        facts = {"entry": tape.entry, "arguments": arguments_of(tape), "said": said(tape) or None}
        reason, detail = obstacle(tape)
        detail = detail or _doubt(tape)
    except TapeError as error:
        cause = fault_of(error), str(error)
        # A key would not help a run that its recorder gave up on.
        reason, detail = (cause[0] == "encrypted" and _from_labels(labels, None)) or cause
    return facts | {"replayable": not reason, "reason": reason or None, "detail": detail or None}


def _from_labels(labels: Mapping[str, Any], tape: Tape | None) -> tuple[str, str] | None:
    """The recorder's own verdict, which can be read without a key."""
    reason = str(labels.get(names.REASON, ""))
    if not reason or (reason == "leak" and tape and tape.leaks):
        return None
    if reason == "leak":
        return reason, f"A call at {labels.get(names.LEAK_PLACE)} is not recorded. {cure()}"
    note = _note_about(reason, tape) if tape and not tape.cut else ""
    return reason, note or _REASONS.get(reason, "`otel-replay show` says why.")


def _note_about(reason: str, tape: Tape) -> str:
    if tape.version > 1:
        return tape.reasons.get(reason, "")
    # Format 1 does not say which of its notes tells of the reason.
    return next((n for n in tape.notes if reason != "unstorable" or "cannot be stored" in n), "")


def _doubt(tape: Tape) -> str:
    """What may stop the replay of a whole tape. Only a replay can tell whether it does."""
    if not (notes := notes_on_secrets(tape)):
        return ""
    return f"It diverges if a value that is not on the tape goes into a call. {notes[0]}"


def prospect(tape: Tape) -> tuple[str, str]:
    """Whether it will replay, in a few words and in full."""
    reason, detail = obstacle(tape)
    if reason:
        is_cut = tape.cut and reason in _CUT_SHORT and not tape.leaks
        return "replays only in part" if is_cut else "will not replay", detail
    if doubt := _doubt(tape):
        return "may replay", doubt
    raised = tape.outcome and tape.outcome.type == "error"
    return "will replay", "The tape is whole, and has no known leak." + _RAISES * bool(raised)


def obstacle(tape: Tape) -> tuple[str, str]:
    """Why it will not replay, as one word and in full. Both are empty if it will."""
    if verdict := _from_labels(tape.labels, tape):
        return verdict
    if tape.leaks:
        what, place = tape.leaks[0]
        more = f" (and {len(tape.leaks) - 1} more)" * (len(tape.leaks) > 1)
        return "leak", f"{what} at {place}{more}, outside any boundary. {cure(*tape.tools_to_add)}"
    if tape.cut:
        return "unfinished", f"It replays only as far as the tape goes. {tape.cut}"
    return "", ""
