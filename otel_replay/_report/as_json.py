"""A tape as the plain JSON that `show --json` prints."""

from datetime import UTC, datetime
from typing import Any

from otel_replay._core import spans as names
from otel_replay._core.content import stored_arguments
from otel_replay._core.tape import Event, Tape
from otel_replay._core.values import plain
from otel_replay._report.panels import changed_arguments
from otel_replay._report.said import said


def started_at(tape: Tape) -> datetime:
    return datetime.fromtimestamp(tape.header["started"] // 10**9, UTC)


def arguments_of(tape: Tape, field: str = "arguments") -> dict[str, Any]:
    return stored_arguments(tape, field, plain)


def _event_json(event: Event) -> dict[str, Any]:
    changed = {name: plain(data) for name, data in changed_arguments(event).items()}
    return {
        "step": event.step,
        "kind": event.kind,
        "name": event.name,
        "parent": event.parent,
        "start_ms": event.start_ms,
        "end_ms": event.end_ms,
        **({"place": event.place} if event.place else {"input": event.input}),
        "output": event.output,
        "error": event.error,
        **({"changed": changed} if changed else {}),
    }


def outcome_json(tape: Tape) -> dict[str, Any]:
    if tape.outcome is None:
        return {"cut": tape.cut}
    if tape.outcome.type == "error":
        return {"error": plain(tape.outcome.data)}
    if tape.yields or "generator" in tape.header["shape"]:
        return {"result": [plain(item) for item in tape.yields]}
    return {"result": plain(tape.outcome.data)}


def tape_json(tape: Tape) -> dict[str, Any]:
    return {
        "trace_id": tape.trace_id,
        "run": tape.run_id,
        "entry": tape.entry,
        "started": started_at(tape).isoformat(),
        "arguments": arguments_of(tape),
        "state": arguments_of(tape, "state"),
        **outcome_json(tape),
        "raised_at": list(tape.raised_at),
        "conversation": tape.labels.get(names.CONVERSATION),
        "said": said(tape) or None,
        "flag": tape.labels.get(names.FLAG),
        "leaks": [leak._asdict() for leak in tape.leaks],
        "notes": list(tape.notes),
        "environment": tape.header["environment"],
        "events": [_event_json(event) for event in tape.events],
        "library_reads": [
            {"kind": read.kind, "name": read.name, "place": read.site, "output": read.value}
            for read in tape.reads
            if read.role == "library" and read.kind != "timer"
        ],
    }
