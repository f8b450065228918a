"""The requests and replies of OpenAI, Anthropic, Gemini, Bedrock and Ollama, as messages."""

from typing import Any, NamedTuple

from otel_replay._core.conversation.streams import parsed
from otel_replay._core.errors import MALFORMED, ours
from otel_replay._core.tokens import token_counts

Message = dict[str, Any]
"""`role`, and `parts`. Each part has a `type`: text, thinking, call, result or other."""

_SYSTEM = ("system", "instructions", "systemInstruction", "system_instruction")
_MESSAGES = ("messages", "contents", "input", "prompt")
_STOP = ("finish_reason", "stop_reason", "finishReason", "stopReason", "done_reason", "status")


class Prompt(NamedTuple):
    messages: list[Message]
    settings: dict[str, Any]
    """The rest of the request: the model, the tools on offer and so on."""


class Reply(NamedTuple):
    messages: list[Message]
    stop: str
    tokens: dict[str, int]


def read_prompt(body: Any) -> Prompt | None:
    try:
        field = next(filter(body.get, _MESSAGES), "")
        given = body[field]
        if isinstance(given, str):
            given = [{"role": "user", "content": given}]
        system = [{"role": "system", "content": body[key]} for key in _SYSTEM if body.get(key)]
        settings = {key: value for key, value in body.items() if key not in (field, *_SYSTEM)}
        return Prompt([*map(_message, system + given)], settings)
    except ours(*MALFORMED):
        return None


def read_reply(body: Any) -> Reply | None:
    try:
        match body:
            case {"choices": [first, *_] as choices}:
                said = [each.get("message") or {"content": each["text"]} for each in choices]
            case {"candidates": [first, *_] as candidates}:
                said = [each.get("content") or {} for each in candidates]
            case {"output": list(said)}:
                first = body.get("incomplete_details") or {}
            case {"output": {"message": dict(message)}} | {"message": dict(message)}:
                first, said = {}, [message]
            case {"role": "assistant", "content": content} | {"response": str(content)}:
                first, said = {}, [{"content": content}]
            case _:
                return None
        stop = next(filter(None, map((body | first).get, ("reason", *_STOP))), "")
        messages = [_message({**each, "role": "assistant"}) for each in said]
        return Reply(messages, str(stop), _tokens(body))
    except ours(*MALFORMED):
        return None


def _tokens(body: dict[str, Any]) -> dict[str, int]:
    usage = body.get("usage") or body.get("usageMetadata") or body
    details = (each for each in usage.values() if isinstance(each, dict))
    found = (pair for each in (*details, usage) for pair in each.items())
    return token_counts({name: count for name, count in found if isinstance(count, int)})


def _message(message: dict[str, Any]) -> Message:
    role = str(message.get("role") or "user")
    if message.get("type", "message") != "message":  # An item of OpenAI's Responses API.
        role, parts = "assistant", _parts(message)
    elif role in ("tool", "function"):
        name = message.get("name") or message.get("tool_name")
        parts = [_result(message.get("tool_call_id"), name, message.get("content"))]
    else:
        thought = message.get("reasoning_content") or message.get("reasoning")
        parts = _text(thought or message.get("thinking"), "thinking")
        for field in ("content", "parts", "refusal", "tool_calls"):
            parts += _parts(message.get(field))
        if call := message.get("function_call"):
            parts.append(_part({"function": call}))
        parts += _parts([{key: message[key]} for key in ("audio", "images") if message.get(key)])
    if parts and all(part["type"] == "result" for part in parts):
        role = "tool"
    return {"role": "assistant" if role == "model" else role, "parts": parts}


def _text(text: Any, kind: str = "text") -> list[dict[str, Any]]:
    return [{"type": kind, "text": text}] if text and isinstance(text, str) else []


def _parts(content: Any) -> list[dict[str, Any]]:
    match content:
        case None | {"cachePoint": _}:
            return []
        case str(text) | {"text": str(text)} | {"refusal": str(text)}:
            thought = isinstance(content, dict) and content.get("thought")
            return _text(text, "thinking" if thought else "text")
        case list(items) | {"parts": list(items)}:
            return [part for item in items for part in _parts(item)]
        case {"thinking": text} | {"reasoningContent": {"reasoningText": {"text": text}}}:
            return _text(text, "thinking")
        case {"reasoningContent": {"text": text}}:
            return _text(text, "thinking")
        case {"type": "reasoning"}:
            said = _parts(content.get("summary")) + _parts(content.get("content"))
            return _text("\n\n".join(part["text"] for part in said) or "(not shown)", "thinking")
    return [_part(content)]


def _part(part: dict[str, Any]) -> dict[str, Any]:
    match part:
        case {"function": {"name": name} as function}:
            return _call(part.get("id"), name, function.get("arguments"))
        case {"type": "function_call", "name": name}:
            return _call(part.get("call_id"), name, part.get("arguments"))
        case {"name": name, "input": given}:
            return _call(part.get("call_id") or part.get("id"), name, given)
        case {"functionCall": dict(call)} | {"function_call": dict(call)}:
            return _call(call.get("id"), call["name"], call.get("args"))
        case {"toolUse": dict(call)}:
            return _call(call.get("toolUseId"), call["name"], call.get("input"))
        case {"call_id": call_id, "output": output}:
            return _result(call_id, None, output)
        case {"tool_use_id": call_id}:
            return _result(call_id, None, part.get("content"), bool(part.get("is_error")))
        case {"functionResponse": dict(result)} | {"function_response": dict(result)}:
            return _result(result.get("id"), result.get("name"), result.get("response"))
        case {"toolResult": dict(result)}:
            failed = result.get("status") == "error"
            return _result(result.get("toolUseId"), None, result.get("content"), failed)
    # A cache mark moves from message to message as the conversation grows.
    return {"type": "other", "value": {k: v for k, v in part.items() if k != "cache_control"}}


def _call(call_id: Any, name: Any, given: Any) -> dict[str, Any]:
    return {"type": "call", "id": str(call_id or ""), "name": str(name), "value": parsed(given)}


def _result(call_id: Any, name: Any, value: Any, failed: bool = False) -> dict[str, Any]:
    match value:
        case [{"text": only}] | [{"json": only}]:
            value = only
    named = {"id": str(call_id or ""), "name": str(name or "")}
    return {"type": "result", **named, "value": parsed(value), "failed": failed}
