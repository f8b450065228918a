"""What went into a call and what came out, opened up for a reader."""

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
    response, reply, streamed = event.output, None, 0
    if event.kind == "model" and event.steps and event.steps[0].type == "head":
        if not isinstance(response.get("body"), dict) and (stream := _whole_reply(event)):
            response.pop("body_base64", None)
            response["body"], streamed = stream
        reply = read_reply(response.get("body"))
    return Content(None, response, None, reply, streamed)


def _whole_reply(event: Event) -> tuple[dict[str, Any], int] | None:
    headers = event.steps[0].data.headers
    body = b"".join(step.data for step in event.steps if step.type == "chunk")
    body = decoded(body, http.header(headers, "content-encoding"))
    return reassemble(body, http.header(headers, "content-type"))


def stored_arguments(tape: Tape, field: str = "arguments") -> dict[str, Any]:
    """Each is stored as a dict of one, under its own name."""
    opened = {name: fields_of(data) for name, data in tape.header[field].items()}
    return {name: one.get(name) if isinstance(one, dict) else one for name, one in opened.items()}
