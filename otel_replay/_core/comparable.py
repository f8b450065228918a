"""A run's calls in the form in which two runs are compared."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from typing import Any

from otel_replay._core import http
from otel_replay._core.content import Content, content_of
from otel_replay._core.conversation import Message
from otel_replay._core.incidental import Mask
from otel_replay._core.tape import Event, Tape, parse_input, stored_output
from otel_replay._core.text import words
from otel_replay._core.values import canonical_data

_ID_OF_A_REQUEST = re.compile(r"(?i)(x-)?(request|correlation|trace)[-_]?id|idempotency[-_]?key")
_TELLING_HEADERS = ("location", "content-type")
_BOOKKEEPING = words("""
    id responseId created created_at completed_at createTime system_fingerprint usage
    usageMetadata metrics timings
""")


@dataclass(eq=False)
class ComparableCall:
    event: Event
    given: Any
    """The input. For a conversation, all but the messages."""
    answer: Any
    incidental: dict[str, Any] = field(default_factory=dict)
    """What differs between any two runs: ids, dates, token counts."""
    whole_reply: Any = None
    """A model's reply as it came, with the ids that `answer` leaves out."""
    messages: list[int] = field(default_factory=list)
    """What a model was sent, as positions in the run's `messages`."""
    said: list[int] = field(default_factory=list)
    """What it answered, likewise."""
    message_keys: list[str] = field(default_factory=list)
    given_key: str = ""
    answer_key: str = ""
    """Each key is equal in two runs where all that matters is equal."""


class ComparableRun:
    def __init__(self, tape: Tape) -> None:
        self.messages: list[Message] = []
        self._numbers: dict[str, int] = {}
        self._issued: set[str] = set()
        self.calls = [self._comparable(event) for event in tape.events if not event.place]
        self.mask = Mask(tape, self._issued)
        self.message_keys = [self._key(each) for each in self.messages]
        for call in self.calls:
            event = call.event
            given, answer = (call.given, call.answer) if event.request else _stored(event)
            call.message_keys = [self.message_keys[number] for number in call.messages]
            call.given_key = self._key(given, *call.message_keys)
            call.answer_key = self._key(answer)

    def _key(self, value: Any, *more: str) -> str:
        text = json.dumps(self.mask(value), sort_keys=True) + "".join(more)
        return hashlib.sha256(text.encode()).hexdigest()

    def _comparable(self, event: Event) -> ComparableCall:
        content = content_of(event)
        if not event.request:
            return ComparableCall(
                event, {"input": content.input}, {"result": content.output} | _end(event)
            )
        call = ComparableCall(event, http.envelope(event.request), _end(event))
        call.given["host"], *port = re.split(r":(\d+)$", call.given["host"])
        call.incidental = {"port": "".join(port), "headers": _take_ids(call.given["headers"])}
        if content.prompt:
            call.given["body"] = content.prompt.settings
            call.messages = [*map(self._number, content.prompt.messages)]
        else:
            body = event.body
            call.given["body"] = body.digest or http.body_identity(event.request, body.read())
        if isinstance(content.output, dict) and event.steps[0].type == "head":
            self._add_response(call, content)
        return call

    def _add_response(self, call: ComparableCall, content: Content) -> None:
        headers = {name.lower(): value for name, value in content.output["headers"].items()}
        body = content.output.get("body", content.output.get("body_base64"))
        telling = {name: headers.pop(name) for name in _TELLING_HEADERS if name in headers}
        call.incidental["response"] = incidental = {"headers": headers}
        if isinstance(body, dict):
            incidental |= _take_ids(body)
            if call.event.kind == "model":
                incidental |= {key: body.pop(key) for key in list(body) if key in _BOOKKEEPING}
                self._issued.add(str(incidental.get("id")))
        call.answer |= {"status": content.output["status"], "response": {"headers": telling}}
        if content.reply is None:
            call.answer["response"]["body"] = body
            return
        parts = [part for message in content.reply.messages for part in message["parts"]]
        self._issued.update(part["id"] for part in parts if "id" in part)
        call.whole_reply = body
        call.said = [*map(self._number, content.reply.messages)]
        call.answer |= {"reply": _readable(parts), "stop": content.reply.stop}
        call.answer["response"] |= {
            key: body.get(key) for key in ("model", "modelVersion", "error")
        }

    def _number(self, message: Message) -> int:
        number = self._numbers.setdefault(json.dumps(message), len(self.messages))
        if number == len(self.messages):
            self.messages.append({"role": message["role"], **_readable(message["parts"])})
        return number


def _readable(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """Without ids, and with short paths, such as `calls.move_meeting.day`."""
    fields: dict[str, Any] = {}
    for part in parts:
        holder, name = fields, part["type"]
        if name == "call":
            holder, name = fields.setdefault("calls", {}), part["name"]
        name = "error" if part.get("failed") else name
        name += f" ({len(holder) + 1})" * (name in holder)
        holder[name] = part["text"] if "text" in part else part["value"]
    return fields


def _take_ids(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: fields.pop(key) for key in list(fields) if _ID_OF_A_REQUEST.fullmatch(key)}


def _end(event: Event) -> dict[str, Any]:
    return {"error": event.error if event.steps else "no answer before the run ended"}


def _stored(event: Event) -> tuple[Any, Any]:
    """With their types, which `fields_of` leaves out."""
    given = event.body.digest or canonical_data(parse_input(event.body.read()))
    return given, [canonical_data(stored_output(event)), _end(event)]
