"""Finds the id of the conversation that a run belongs to, for `gen_ai.conversation.id`.

Content is searched only in its redacted form, and not at all if tapes are encrypted.
"""

import json
import re
from collections.abc import Mapping
from enum import IntEnum
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl, unquote

from opentelemetry import baggage, trace

from otel_replay._core.calls import Call
from otel_replay._core.errors import ignoring
from otel_replay._core.spans import CONVERSATION
from otel_replay._core.values.form import is_redacted, tag_of

_ATTRIBUTES = frozenset({CONVERSATION, "session.id"})
_WORDS = ("conversation", "thread", "chat", "session")
_RANKS = {
    name: rank
    for rank, word in enumerate(_WORDS)
    for name in (f"{word}_id", f"{word}Id", f"x-{word}-id")
}
_MENTION = re.compile(rb"(?:conversation|thread|chat|session)(?:_i|I)d")
_IN_A_PATH = re.compile(r"/(?:conversation|thread|chat)s?/(?!v\d+(?:/|$))([^/]*\d[^/]*)")
_OPENAI = re.compile(rb'"conversation": ?(?:\{"id": ?)?"([\w-]+)"')
_ID = re.compile(r"\S{1,200}")
_STATE_KINDS = ("checkpointer", "session", "store", "memory")
_DEEPEST, _MOST_FIELDS, _LARGEST = 4, 60, 2**20


class _Source(IntEnum):
    """The application's word counts for more than a framework's, which may be made up."""

    SPAN_ABOVE, ARGUMENT, SPAN_INSIDE, FRAMEWORK = range(4)


class Conversation:
    def __init__(self, reads_content: bool) -> None:
        self._reads_content = reads_content
        self._found: dict[_Source, str] = {}
        self._above = trace.get_current_span()
        self._baggage = baggage.get_baggage(CONVERSATION)

    def labels(self, own: trace.Span) -> dict[str, str]:
        """The spans are read last, since the application may have labelled them meanwhile."""
        for value in (_label_of(own), _label_of(self._above), self._baggage):
            if value is not None:
                self._note(_Source.SPAN_ABOVE, value)
        if not self._found or CONVERSATION in getattr(own, "attributes", ()):
            return {}
        return {CONVERSATION: self._found[min(self._found)]}

    def _note(self, source: _Source, value: Any) -> None:
        if tag_of(value) == "uuid":
            value = value.get("value")
        if (
            type(value) in (str, int)
            and _ID.fullmatch(text := str(value))
            and not is_redacted(text)
        ):
            self._found.setdefault(source, text)

    def see_span(self, span: object) -> None:
        if (label := _label_of(span)) is not None:
            self._note(_Source.SPAN_INSIDE, label)

    def see_arguments(self, stored: Mapping[str, Any], is_a_request: bool) -> None:
        if not self._reads_content:
            return
        given = {name: one.get(name) for name, one in stored.items() if type(one) is dict}
        if is_a_request and type(request := given.get("request")) is dict:
            path, _, query = str(request.get("target")).partition("?")
            if found := _IN_A_PATH.search(path):
                self._note(_Source.ARGUMENT, unquote(found[1]))
            given = {"query": dict(parse_qsl(query)), "headers": request.get("headers")}
        self._search(_Source.ARGUMENT, given)

    def see_request_body(self, body: bytes) -> None:
        if self._reads_content and len(body) < _LARGEST and _MENTION.search(body):
            with ignoring(ValueError, RecursionError):
                text = body.decode()
                is_json = text.lstrip().startswith("{")
                self._search(
                    _Source.ARGUMENT, json.loads(text) if is_json else dict(parse_qsl(text))
                )

    def see_call(self, call: Call, body: bytes) -> None:
        """A checkpointer is told its thread, and a session or OpenAI's conversation has an id."""
        if self._found or not self._reads_content or len(body) > _LARGEST:
            return
        if call.kind in _STATE_KINDS and b"{" in body[:1]:
            given = json.loads(body)
            self._search(_Source.FRAMEWORK, {"session_id": given.get("session")} | given)
        elif call.request and call.request.url.endswith("/responses"):
            self._note(_Source.FRAMEWORK, (found := _OPENAI.search(body)) and found[1].decode())

    def _search(self, source: _Source, data: Any) -> None:
        """The outermost names first. A list is of other things, such as an inbox's threads."""
        level = [data]
        for _ in range(_DEEPEST):
            holders = (
                each.get("fields") if "$" in each else each for each in level if type(each) is dict
            )
            fields = [
                pair
                for each in holders
                if type(each) is dict
                for pair in islice(each.items(), _MOST_FIELDS)
            ]
            named = [pair for pair in fields if pair[0] in _RANKS]
            for _name, value in sorted(named, key=lambda pair: _RANKS[pair[0]]):
                self._note(source, value)
            level = [value for _name, value in fields[: _MOST_FIELDS**2]]


def _label_of(span: object) -> object:
    # The SDK's mapping finds a missing key by an exception, so its keys are read instead.
    attributes: Mapping[str, object] = getattr(span, "attributes", None) or {}
    named = _ATTRIBUTES.intersection(attributes)
    return attributes[CONVERSATION if CONVERSATION in named else "session.id"] if named else None
