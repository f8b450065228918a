"""Another response to an HTTP request, a model's included."""

import json
import re
from http.client import responses
from typing import Any
from urllib.parse import urlsplit

from otel_replay._core.diff import brief
from otel_replay._core.http import Head, header
from otel_replay._core.matching import Attempt
from otel_replay._core.tape import Event, Step
from otel_replay._replay.options import BadOption
from otel_replay._replay.what_if.replies import APIS
from otel_replay._replay.what_if.written import Response, Written, encoded

_JSON, _EVENTS = "application/json", "text/event-stream"
_OF_THE_OLD_BODY = ("content-encoding", "content-length", "content-type", "transfer-encoding")


def respond(call: Attempt, event: Event | None, answer: Any) -> tuple[list[Step], str]:
    answered = event is not None and event.steps[0].type == "head"
    head: Head = event.steps[0].data if event and answered else Head(200, ())
    recorded = event.output.get("body") if event and answered else None
    if isinstance(answer, Written) and call.kind != "model" and answer.text.isdecimal():
        answer = int(answer.text) if re.fullmatch(r"[1-5]\d\d", answer.text) else answer
    if type(answer) is int:
        answer = Response(answer, None)

    status, content_type = head.status, header(head.headers, "content-type")
    if hasattr(answer, "status_code"):
        status, body, told = answer.status_code, answer.content, f"answers {answer.status_code}"
        if body is None:
            failure = {"error": {"type": "error", "message": responses.get(status, "")}}
            body = _bytes(failure if status >= 400 else recorded or "")
        content_type = _JSON if _is_json(body) else content_type.replace(_EVENTS, "text/plain")
    elif call.kind == "model":
        told = f"replies {brief(_shown(answer))}"
        body, content_type = _reply(call, answer, recorded if status == 200 else None, content_type)
        status = 200
    else:
        if isinstance(answer, Written) and "json" in content_type:
            answer.data()  # This raises for broken JSON, which is likelier a slip than meant.
        if isinstance(answer, Written) and ("json" in content_type or not content_type):
            answer = answer.unfenced()
        body, told = _bytes(answer), f"answers {status} with {brief(_shown(answer))}"
        content_type = content_type or (_JSON if _is_json(body) else "text/plain")

    # Those of a response made in a test, such as Retry-After, come with it.
    given = [(name.lower(), value) for name, value in getattr(answer, "headers", {}).items()]
    dropped = {*_OF_THE_OLD_BODY, *dict(given)}
    headers = [pair for pair in head.headers if pair[0].lower() not in dropped]
    headers += [pair for pair in given if pair[0] not in _OF_THE_OLD_BODY]
    headers += [("content-type", content_type or "text/plain"), ("content-length", str(len(body)))]
    head = Head(status, tuple(headers), responses.get(status, ""), head.version)
    return [Step("head", head), *([Step("chunk", body)] if body else []), Step("end")], told


def _reply(call: Attempt, answer: Any, recorded: Any, content_type: str) -> tuple[bytes, str]:
    """A model's reply, given as its text, as a whole body or as a whole stream."""
    assert call.request is not None
    path = urlsplit(call.request.url).path.rstrip("/")
    api = next((api for ending, api in APIS.items() if path.endswith(ending)), None)
    if isinstance(answer, Written):
        # A model may well answer with a fence, but not with one around a whole body.
        inside = answer.unfenced().text
        answer = (
            inside if _is_json(inside) and _is_body(api, json.loads(inside)) else answer.as_text()
        )
    text = _bytes(answer).decode(errors="replace")
    if re.match(r"(data|event): .*\n\n", text, re.DOTALL):
        return _bytes(answer), _EVENTS
    body = json.loads(text) if _is_json(text) else None
    if api is None:
        if body is None:
            raise BadOption(
                "plain text stands for a reply of OpenAI's chat and responses APIs and of "
                "Anthropic's. Give this one's whole body; `otel-replay show --json` has it."
            )
        streamed = _EVENTS in content_type
        return (_events([("", body)]), _EVENTS) if streamed else (_bytes(answer), _JSON)
    # Any other JSON is the reply's text: a structured output.
    if body is None or not _is_body(api, body):
        body = api.saying(text)
    old = recorded if isinstance(recorded, dict) else {}
    kept = {name: old[name] for name in ("id", "model", "usage") if name in old}
    body = {**api.envelope, "id": "what-if", "model": call.name, **kept, **body}
    asked = call.fields["body"]
    asked = asked if isinstance(asked, dict) else {}
    if not (_EVENTS in content_type or asked.get("stream") is True):
        return _bytes(body), _JSON
    try:
        return _events(list(api.stream(body, asked))), _EVENTS
    except (LookupError, TypeError, AttributeError) as error:
        raise BadOption(f"that is not a whole reply, and cannot be streamed ({error!r}).") from None


def _is_body(api: Any, data: Any) -> bool:
    return api is None or (isinstance(data, dict) and isinstance(data.get(api.content), list))


def _events(events: list[tuple[str, Any]]) -> bytes:
    return b"".join(
        (b"event: %s\n" % name.encode() if name else b"") + b"data: %s\n\n" % _bytes(data)
        for name, data in events
    )


def _bytes(answer: Any) -> bytes:
    if isinstance(answer, Written | str):
        return encoded(answer.text if isinstance(answer, Written) else answer)
    return answer if isinstance(answer, bytes) else json.dumps(answer, default=str).encode()


def _shown(answer: Any) -> Any:
    text = answer.text if isinstance(answer, Written) else answer
    return json.loads(text) if isinstance(text, str) and _is_json(text) else text


def _is_json(body: bytes | str) -> bool:
    try:
        return isinstance(json.loads(body), dict | list)
    except (ValueError, RecursionError):
        return False
