"""What the user said to start a run, and what the run answered. Both are guesses, for display."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl

from otel_replay._core.content import answer_of, content_of, stored_arguments
from otel_replay._core.conversation import Message, read_prompt
from otel_replay._core.tape import Tape
from otel_replay._core.values import fields_of
from otel_replay._integrations.kinds import serves_requests

# The likelier names come first.
_ASKED = (
    *("message", "user_message", "user_input", "question", "prompt", "query", "q"),
    *("input", "text", "content", "messages", "contents"),
)
_ANSWERED = ("answer", "reply", "response", "output", "message", "text", "content", "result")
_DEEPEST = 3
_FIRST_CALLS = 3


def said(tape: Tape) -> str:
    """From the request or the arguments, or else the last user message that a model was sent."""
    if serves_requests(tape.entry):
        given, alone = list(_request_parts(tape)), []
    else:
        given = [stored_arguments(tape)]
        alone = [each for each in given[0].values() if isinstance(each, str)]
    if text := next(filter(None, (_named_text(each, _ASKED) for each in given)), ""):
        return text
    for event in [each for each in tape.events if each.kind == "model"][:_FIRST_CALLS]:
        if (prompt := content_of(event).prompt) and (text := _last(prompt.messages, "user")):
            return max((each for each in alone if " " in each and each in text), default=text)
    return ""


def answered(tape: Tape) -> str:
    """From the result, or else the last thing that a model said."""
    if tape.outcome is None or tape.outcome.type == "error":
        return ""
    result = fields_of(tape.outcome.data)
    if items := [*map(fields_of, tape.yields)]:
        result = "".join(items) if all(isinstance(item, str) for item in items) else None
    if serves_requests(tape.entry) and isinstance(result, dict):
        result = result.get("body")
    if isinstance(result, str) and not result.startswith(("data:", "event:", "{")):
        return result
    if text := _named_text(result, _ANSWERED):
        return text
    replies = (answer_of(each).reply for each in reversed(tape.events) if each.kind == "model")
    return next(filter(None, (_last(each.messages, "assistant") for each in replies if each)), "")


def _request_parts(tape: Tape) -> Iterator[Any]:
    for event in tape.events:
        if event.kind == "request" and isinstance(message := event.output, dict):
            body, kind = message.get("body"), str(message.get("headers"))
            if isinstance(body, str):
                body = dict(parse_qsl(body)) if "form-urlencoded" in kind else {"text": body}
            yield None if "multipart/" in kind else body
    if isinstance(request := stored_arguments(tape).get("request"), dict):
        yield dict(parse_qsl(str(request.get("target")).partition("?")[2]))


def _named_text(value: Any, names: tuple[str, ...], depth: int = 0) -> str:
    if not isinstance(value, dict) or depth > _DEEPEST:
        return ""
    for found in map(value.get, names):
        if isinstance(found, list) and (prompt := read_prompt({"messages": found})):
            found = _last(prompt.messages, "user" if names is _ASKED else "assistant")
        if isinstance(found, str) and found.strip():
            return found
    inner = [*map(value.get, names), *value.values()]
    return next(filter(None, (_named_text(each, names, depth + 1) for each in inner)), "")


def _last(messages: list[Message], role: str) -> str:
    for message in reversed(messages):
        texts = [part["text"] for part in message["parts"] if part["type"] == "text"]
        if message["role"] == role and texts:
            return "\n".join(texts)
    return ""
