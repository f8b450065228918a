"""What went into a call and what came out, opened up for a reader."""

from collections.abc import Callable
from typing import Any, NamedTuple

from otel_replay._core import http
from otel_replay._core.content_coding import decoded
from otel_replay._core.conversation import Prompt, Reply, read_prompt, read_reply, reassemble
from otel_replay._core.tape import Event, Tape, parse_input, stored_output
from otel_replay._core.values import fields_of


class Content(NamedTuple):
    input: Any
    output: Any
    """For a model's stream, the reply as a whole."""
    prompt: Prompt | None = None
    reply: Reply | None = None
    streamed: int = 0
    """How many events the reply was put together from."""
    failure: Any = None
    """The error in a model's reply, which in a stream comes after a status of 200."""


def content_of(event: Event) -> Content:
    """Objects come as their fields."""
    if not event.request:
        given = event.input if event.body.digest else fields_of(parse_input(event.body.read()))
        return answer_of(event)._replace(input=given)
    request = event.input
    chat = event.kind == "model" and "embed" not in event.request.url.rpartition("/")[2]
    prompt = read_prompt(request.get("body")) if chat else None
    return answer_of(event)._replace(input=request, prompt=prompt)


def answer_of(event: Event) -> Content:
    """Without the input, which for a long conversation is most of the work."""
    if not event.request:
        return Content(None, fields_of(stored_output(event)))
    response, reply, streamed, failure = event.output, None, 0, None
    if event.kind == "model" and event.steps and event.steps[0].type == "head":
        if not isinstance(response.get("body"), dict) and (stream := _whole_reply(event)):
            response.pop("body_base64", None)
            response["body"], streamed = stream
        reply = read_reply(response.get("body"))
        if isinstance(body := response.get("body"), dict) and response["status"] < 400:
            failure = body.get("error")
    return Content(None, response, None, reply, streamed, failure or None)


def _whole_reply(event: Event) -> tuple[dict[str, Any], int] | None:
    kind = http.header(event.steps[0].data.headers, "content-type")
    return reassemble(response_body(event), kind)


def response_body(event: Event) -> bytes:
    body = b"".join(step.data for step in event.steps if step.type == "chunk")
    return decoded(body, http.header(event.steps[0].data.headers, "content-encoding"))


def stored_arguments(
    tape: Tape, field: str = "arguments", opener: Callable[[Any], Any] = fields_of
) -> dict[str, Any]:
    """The entry's arguments, or its `state`, by name. `opener` makes each readable.

    The tape stores each as a dict of one, under its own name, so that redaction sees that name.
    """
    opened = {name: opener(data) for name, data in tape.header[field].items()}
    return {name: one.get(name) if isinstance(one, dict) else one for name, one in opened.items()}
