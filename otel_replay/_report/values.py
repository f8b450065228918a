"""One short line for what an event asked, and one for what it gave."""

import uuid
from datetime import UTC, datetime, tzinfo
from typing import Any

from otel_replay._core.content import Content
from otel_replay._core.diff import brief
from otel_replay._core.tape import Event, Tape
from otel_replay._core.text import plural

_LINE = 140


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
        return f"raised {event.error[:width]}" if event.error else brief(event.output, width)
    chunks = [step.data for step in event.steps if step.type == "chunk"]
    size = plural(sum(map(len, chunks)), "byte") + f" in {len(chunks):,} chunks" * (len(chunks) > 1)
    return f"{event.steps[0].data.status}, {size}" + f", then {event.error}" * bool(event.error)


def arguments_text(given: Any, width: int = _LINE) -> str:
    if not isinstance(given, dict):
        return "" if given is None else brief(given, width)
    return _cut(", ".join(f"{name}={brief(value, width)}" for name, value in given.items()), width)


def call_line(event: Event, content: Content) -> tuple[str, str]:
    """A call's name, and what it was given."""
    if not event.request:
        return event.name, arguments_text(content.input)
    if event.kind == "model":
        return event.name, ""
    return event.request.method, _cut(event.request.url.partition("://")[2], _LINE)


def answer_line(event: Event, content: Content) -> str:
    """As `answer_text`, but it tells what a model or a server said."""
    if not event.steps or event.error:
        return answer_text(event)
    if event.steps[0].type != "head":
        is_repr = isinstance(content.output, dict) and isinstance(event.output, str)
        return _cut(event.output, _LINE) if is_repr else answer_text(event)
    if not content.reply:
        body = content.output.get("body")
        return f"{content.output['status']} {brief(body, _LINE)}" if body else answer_text(event)
    parts = [part for message in content.reply.messages for part in message["parts"]]
    said = [" ".join(part["text"][:_LINE].split()) for part in parts if part["type"] == "text"]
    calls = [f"{p['name']}({arguments_text(p['value'])})" for p in parts if p["type"] == "call"]
    asked = [f"calls {', '.join(calls)}"] if calls else []
    return _cut(" · ".join(asked + said), _LINE) or answer_text(event)


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."
