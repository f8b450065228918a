"""How each model API says a text, and how it streams a whole reply."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

Body = dict[str, Any]
Events = Iterator[tuple[str, Any]]


class Api(NamedTuple):
    content: str
    """The list that every whole body has."""
    envelope: Body
    """The other fields that an SDK expects."""
    saying: Callable[[str], Body]
    stream: Callable[[Body, Body], Events]
    """Takes the reply and the request."""


def _chat_saying(text: str) -> Body:
    message = {"role": "assistant", "content": text}
    return {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}


def _chat_stream(body: Body, request: Body) -> Events:
    chunk = {**body, "object": "chat.completion.chunk", "usage": None}
    for index, choice in enumerate(body["choices"]):
        delta = {"role": "assistant", **choice["message"]}
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [{"index": at, **call} for at, call in enumerate(calls)]
        reason = choice.get("finish_reason") or ("tool_calls" if calls else "stop")
        yield "", {**chunk, "choices": [{"index": index, "delta": delta, "finish_reason": None}]}
        yield "", {**chunk, "choices": [{"index": index, "delta": {}, "finish_reason": reason}]}
    if (request.get("stream_options") or {}).get("include_usage"):
        yield "", {**chunk, "choices": [], "usage": body["usage"]}
    yield "", "[DONE]"


def _responses_saying(text: str) -> Body:
    part = {"type": "output_text", "text": text, "annotations": []}
    message = {"type": "message", "id": "msg_what_if", "role": "assistant", "status": "completed"}
    return {"output": [{**message, "content": [part]}]}


def _responses_stream(body: Body, request: Body) -> Events:
    for number, (name, fields) in enumerate(_response_events(body)):
        yield f"response.{name}", {"type": f"response.{name}", "sequence_number": number, **fields}


def _response_events(body: Body) -> Events:
    yield "created", {"response": {**body, "status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(body["output"]):
        at = {"output_index": index, "item_id": item.get("id", "")}
        empty = {key: type(item[key])() for key in ("content", "arguments") if key in item}
        yield "output_item.added", {**at, "item": {**item, **empty}}
        if item["type"] == "function_call":
            yield "function_call_arguments.delta", {**at, "delta": item["arguments"]}
            yield "function_call_arguments.done", {**at, "arguments": item["arguments"]}
        for number, part in enumerate(item["content"] if item["type"] == "message" else ()):
            inner = {**at, "content_index": number}
            yield "content_part.added", {**inner, "part": {**part, "text": ""}}
            if part["type"] == "output_text":
                yield "output_text.delta", {**inner, "delta": part["text"], "logprobs": []}
                yield "output_text.done", {**inner, "text": part["text"], "logprobs": []}
            yield "content_part.done", {**inner, "part": part}
        yield "output_item.done", {**at, "item": item}
    yield "completed", {"response": body}


def _messages_saying(text: str) -> Body:
    return {"content": [{"type": "text", "text": text}]}


def _messages_stream(body: Body, request: Body) -> Events:
    def event(name: str, **fields: Any) -> tuple[str, Body]:
        return name, {"type": name, **fields}

    yield event("message_start", message={**body, "content": [], "stop_reason": None})
    for index, block in enumerate(body["content"]):
        delta = None
        if block["type"] == "text":
            block, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        elif block["type"] == "tool_use":
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            block = {**block, "input": {}}
        yield event("content_block_start", index=index, content_block=block)
        if delta:
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    ending = {name: body[name] for name in ("stop_reason", "stop_sequence")}
    yield event("message_delta", delta=ending, usage=body["usage"])
    yield event("message_stop")


_CHAT = {
    "object": "chat.completion",
    "created": 0,
    "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
}
_RESPONSE = {
    "object": "response",
    "created_at": 0,
    "status": "completed",
    "parallel_tool_calls": True,
    "tool_choice": "auto",
    "tools": [],
    "usage": {
        "input_tokens": 0,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": 0,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": 0,
    },
}
_MESSAGE = {
    "type": "message",
    "role": "assistant",
    "stop_reason": "end_turn",
    "stop_sequence": None,
    "usage": {"input_tokens": 0, "output_tokens": 0},
}

APIS = {
    "/chat/completions": Api("choices", _CHAT, _chat_saying, _chat_stream),
    "/responses": Api("output", _RESPONSE, _responses_saying, _responses_stream),
    "/messages": Api("content", _MESSAGE, _messages_saying, _messages_stream),
}
"""By the end of the request's path."""
