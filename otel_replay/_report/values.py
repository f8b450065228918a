"""One short line for what an event asked, and one for what it gave."""

import uuid
from datetime import UTC, datetime, tzinfo
from typing import Any

from otel_replay._core.content import Content
from otel_replay._core.diff import brief
from otel_replay._core.tape import Event, Tape, stored_output
from otel_replay._core.text import plural, shortened
from otel_replay._core.values.display import as_line
from otel_replay._core.values.form import ERROR_TAGS, tag_of
from otel_replay._core.values.reprs import show
from otel_replay._core.values.sharing import unshare
from otel_replay._integrations.kinds import serves_requests
from otel_replay._report.panels import changed_arguments, is_table

_LINE = 140
_MOST_CAUSES = 10
_SUBJECTS = {"db": "statement", "file": "path", "process": "command"}


def read_text(name: str, value: object, zone: tzinfo = UTC) -> str:
    """A clock or random value as a person would write it."""
    try:
        if name == "time" and isinstance(value, int):
            return datetime.fromtimestamp(value / 1e9, zone).isoformat(" ", "milliseconds")
        if name == "uuid4/bytes":
            return str(uuid.UUID(str(value), version=4))
    except (ValueError, OverflowError, OSError):
        pass  # The tape is untrusted.
    bits = name.partition("bits(")[2].rstrip(")")
    return f"{value} ({bits} random bits)" if bits else str(value)


def code_text(tape: Tape) -> str:
    environment = tape.header["environment"]
    commit = f"commit {found}" if (found := environment.get("commit")) else "no commit recorded"
    return f"{commit}, Python {environment.get('python')}"


def answer_text(event: Event, width: int = _LINE) -> str:
    if event.place:
        return read_text(event.name, event.output)
    if not event.steps:
        return "no answer before the run ended"
    if event.steps[0].type != "head":
        if event.error:
            return f"raised {event.error[:width]}"
        return brief(as_line(stored_output(event)), width)
    chunks = [step.data for step in event.steps if step.type == "chunk"]
    size = plural(sum(map(len, chunks)), "byte") + f" in {len(chunks):,} chunks" * (len(chunks) > 1)
    return f"{event.steps[0].data.status}, {size}" + f", then {event.error}" * bool(event.error)


def arguments_text(given: Any, width: int = _LINE) -> str:
    if not isinstance(given, dict):
        return "" if given is None else brief(given, width)
    return shortened(
        ", ".join(f"{name}={brief(value, width)}" for name, value in given.items()), width
    )


def request_line(entry: str, arguments: Any) -> str:
    """The method and target of a web request. Empty for any other run."""
    match arguments:
        case {"request": {"method": str(method), "target": str(target)}} if serves_requests(entry):
            return shortened(f"{method} {target}", _LINE)
    return ""


def call_line(event: Event, content: Content) -> tuple[str, str]:
    """A call's name, and what it was given."""
    if not event.request:
        given = dict(content.input) if isinstance(content.input, dict) else content.input
        if isinstance(given, dict) and isinstance(given.get(key := _SUBJECTS.get(event.kind)), str):
            subject = " ".join(given.pop(key)[: 4 * _LINE].split())
            if event.kind != "file":  # Its name is its first words.
                subject = f"{subject} ".removeprefix(f"{event.name} ").strip()
            rest = "" if event.kind == "process" else arguments_text(given)
            return event.name, shortened(f"{subject}  {rest}".strip(), _LINE)
        return event.name, arguments_text(given)
    if event.kind == "model":
        return event.name, ""
    return event.request.method, shortened(event.request.url.partition("://")[2], _LINE)


def answer_line(event: Event, content: Content) -> str:
    """As `answer_text`, but it tells what a model or a server said."""
    if not event.steps or event.error:
        return answer_text(event)
    if event.steps[0].type != "head":
        is_repr = isinstance(content.output, dict) and isinstance(event.output, str)
        line = shortened(event.output, _LINE) if is_repr else _result_line(event, content.output)
        changed = ", ".join(changed_arguments(event))
        return f"{line}, and it changed {changed}" if changed else line
    if failure := content.failure:
        message = failure.get("message", failure) if isinstance(failure, dict) else failure
        return f"ended in an error: {brief(message, _LINE)}"
    if not content.reply:
        body = content.output.get("body")
        return f"{content.output['status']} {brief(body, _LINE)}" if body else answer_text(event)
    parts = [part for message in content.reply.messages for part in message["parts"]]
    said = [" ".join(part["text"][:_LINE].split()) for part in parts if part["type"] == "text"]
    calls = [f"{p['name']}({arguments_text(p['value'])})" for p in parts if p["type"] == "call"]
    asked = [f"calls {', '.join(calls)}"] if calls else []
    return shortened(" · ".join(asked + said), _LINE) or answer_text(event)


def has_failed(event: Event, content: Content) -> bool:
    """Whether a call that raised nothing gave bad news."""
    result = content.output if isinstance(content.output, dict) else {}
    if event.request:
        return bool(content.failure) or (
            type(status := result.get("status")) is int and status >= 400
        )
    return event.kind == "process" and bool(result.get("exit_code"))


def _result_line(event: Event, result: Any) -> str:
    if event.kind == "db" and is_table(result):
        rows = result["rows"]
        count = plural(len(rows), "row") + " so far" * bool(result.get("more"))
        return f"{count}: {brief(rows[:20], _LINE)}" if rows else count
    if tag_of(stored := unshare(stored_output(event))) == "dict" and stored.get("pairs"):
        return shortened(show(stored), _LINE)  # JSON would make text of its keys.
    match event.kind, result:
        case "db", {"rowcount": int(changed)}:
            return f"{plural(changed, 'row')} changed" if changed >= 0 else "done"
        case "file", int(size) if event.name == "open":
            return f"it held {plural(size, 'byte')}"
        case "file", None if event.name in ("write", "append"):
            return "done"
        case "process", {"exit_code": int(code)}:
            output = result.get("stdout") or result.get("stderr")
            return f"exit code {code}" + f": {brief(output, _LINE)}" * bool(output)
    return answer_text(event)


def raised_lines(tape: Tape) -> list[str]:
    """Where the exception that ended the run was raised, and what led to it."""
    if tape.outcome is None or tape.outcome.type != "error":
        return []
    places = enumerate(reversed(tape.raised_at))
    lines = [f"{'from' if outer else 'at'} {place}" for outer, place in places]
    return lines + causes_of(tape.outcome.data)


def causes_of(error: Any) -> list[str]:
    """What led to a stored exception, nearest first, and the members of a group."""
    node, lines = unshare(error), list[str]()
    while tag_of(node) in ERROR_TAGS and len(lines) < _MOST_CAUSES:
        fields, items = node.get("fields"), node.get("items")
        if not (isinstance(fields, dict) and isinstance(items, list)):
            break
        members = items[1] if len(items) == 2 and isinstance(items[1], list) else []
        members = [each for each in members if tag_of(each) in ERROR_TAGS]
        lines += (f"holding {show(each)}" for each in members[:_MOST_CAUSES])
        is_caused = "__cause__" in fields or fields.get("__suppress_context__")
        if node := fields.get("__cause__" if is_caused else "__context__"):
            lines.append(f"{'caused by' if is_caused else 'while handling'} {show(node)}")
    return lines
