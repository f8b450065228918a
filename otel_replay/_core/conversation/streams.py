"""A streamed reply, put back together as its API would have sent it whole."""

import base64
import json
import re
import struct
from collections.abc import Iterator
from typing import Any

from otel_replay._core.errors import MALFORMED, ours

_NAMES = ("role", "id", "type", "name")
"""Some servers repeat these in every delta."""


def reassemble(body: bytes, content_type: str) -> tuple[dict[str, Any], int] | None:
    """The whole reply and how many events it came in. None unless it is a stream that we know."""
    try:
        amazon = "amazon.eventstream" in content_type
        events = list(_amazon_events(body) if amazon else _text_events(body))
        errors = [each for each in events if each.get("type") == "error" or each.get("error")]
        failure = {"error": errors[-1].get("error", errors[-1])} if errors else {}
        for build in (_responses, _anthropic, _chat, _gemini, _converse, _ollama):
            if whole := build(events):
                return whole | failure, len(events)
        if failure:
            return failure, len(events)
    except ours(*MALFORMED):
        pass
    return None


def parsed(text: Any) -> Any:
    """Tool arguments and results travel as JSON inside a string."""
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else text
    except ours(*MALFORMED):
        return text


def _text_events(body: bytes) -> Iterator[Any]:
    """Server-sent events, JSON lines or one JSON array. The last event may be cut off."""
    text = re.sub("\r\n?", "\n", body.decode("utf-8-sig", "replace"))
    if text.startswith("["):
        yield from json.loads(text)
        return
    payloads = text.split("\n")
    if not text.startswith("{"):
        payloads = ["\n".join(re.findall("(?m)^data:(.*)", block)) for block in text.split("\n\n")]
    payloads = [each for each in payloads if each.strip() not in ("", "[DONE]")]
    yield from map(json.loads, payloads[:-1])
    if isinstance(last := parsed(payloads[-1]), dict):
        yield last


def _amazon_events(body: bytes) -> Iterator[Any]:
    at = 0
    while at + 12 <= len(body):
        size, headers = struct.unpack_from(">II", body, at)
        if not 16 + headers <= size <= len(body) - at:
            return
        start = at + 12 + headers
        event = json.loads(body[start : at + size - 4])
        name = re.search(rb"(?s):event-type\x07..([a-zA-Z]+)", body[at:start])
        if "bytes" in event:
            yield json.loads(base64.b64decode(event["bytes"]))
        else:
            yield {name[1].decode() if name else "error": event}
        at += size


def _grow(whole: dict[str, Any], delta: dict[str, Any]) -> None:
    """Text is appended, and a list's items are found by their index."""
    for key, value in delta.items():
        old = whole.get(key)
        if isinstance(value, dict):
            whole[key] = old or {}
            _grow(whole[key], value)
        elif isinstance(value, list):
            items = whole[key] = old or []
            for item in value:
                if begun := _continued_by(item, items):
                    _grow(begun, item)
                else:
                    items.append(item)
        elif isinstance(value, str) and old and not (key in _NAMES and value == old):
            whole[key] += value
        elif value is not None or key not in whole:
            whole[key] = value


def _continued_by(item: Any, items: list[Any]) -> Any:
    if not isinstance(item, dict) or "index" not in item:
        return None
    for known in reversed(items):
        # Some servers give every tool call the index 0.
        other_call = item.get("id") and known.get("id") and item["id"] != known["id"]
        if item["index"] == known.get("index") and not other_call:
            return known
    return None


def _latest(event: dict[str, Any], *but: str) -> dict[str, Any]:
    return {key: value for key, value in event.items() if value and key not in but}


def _chat(events: list[Any]) -> dict[str, Any]:
    whole: dict[str, Any] = {}
    choices: dict[int, dict[str, Any]] = {}
    for event in events:
        whole |= _latest(event, "choices", "obfuscation")
        for piece in event.get("choices") or ():
            choice = choices.setdefault(piece.get("index", 0), {})
            choice |= _latest(piece, "delta", "text", "logprobs")
            said = {"text": piece["text"]} if "text" in piece else {"message": piece.get("delta")}
            _grow(choice, said | {"logprobs": piece.get("logprobs")})
    return whole | {"choices": [choices[index] for index in sorted(choices)]} if choices else {}


def _responses(events: list[Any]) -> dict[str, Any]:
    whole: dict[str, Any] = {}
    items: dict[int, dict[str, Any]] = {}
    for event in events:
        match event:
            case {"type": str(kind), "response": dict(whole)} if kind.startswith("response."):
                pass
            case {"output_index": index, "item": dict(item)}:
                items[index] = item
            case {"type": "response.function_call_arguments.delta", "output_index": index}:
                _grow(items[index], {"arguments": event["delta"]})
            case {"type": "response.output_text.delta", "output_index": index}:
                part = {"index": event.get("content_index"), "text": event["delta"]}
                _grow(items[index], {"content": [{"type": "output_text", **part}]})
    return whole and whole | {"output": whole.get("output") or list(items.values())}


def _anthropic(events: list[Any]) -> dict[str, Any]:
    whole: dict[str, Any] = {}
    blocks: dict[int, dict[str, Any]] = {}
    for event in events:
        match event:
            case {"type": "message_start", "message": dict(whole)}:
                pass
            case {"type": "content_block_start", "index": index}:
                blocks[index] = event["content_block"]
            case {"type": "content_block_delta", "index": index, "delta": {"citation": citation}}:
                _grow(blocks[index], {"citations": [citation]})
            case {"type": "content_block_delta", "index": index}:
                _grow(blocks[index], _latest(event["delta"], "type"))
            case {"type": "message_delta"}:
                whole |= event["delta"]
                _grow(whole, {"usage": event.get("usage")})
    for block in blocks.values():
        if "partial_json" in block:
            block["input"] = parsed(block.pop("partial_json"))
    return whole and whole | {"content": list(blocks.values())}


def _gemini(events: list[Any]) -> dict[str, Any]:
    whole: dict[str, Any] = {}
    candidates: dict[int, dict[str, Any]] = {}
    for event in events:
        whole |= _latest(event, "candidates")
        for piece in event.get("candidates") or ():
            empty = {"content": {"role": "model", "parts": []}}
            candidate = candidates.setdefault(piece.get("index", 0), empty)
            candidate |= _latest(piece, "content")
            parts = candidate["content"]["parts"]
            for part in piece.get("content", {}).get("parts", ()):
                last = parts[-1] if parts else {}
                if "text" in part and "text" in last and part.get("thought") == last.get("thought"):
                    _grow(last, part)
                else:
                    parts.append(part)
    return whole | {"candidates": list(candidates.values())} if candidates else {}


def _converse(events: list[Any]) -> dict[str, Any]:
    if "messageStart" not in events[0]:
        return {}
    whole: dict[str, Any] = {}
    blocks: dict[int, dict[str, Any]] = {}
    for event in events:
        if piece := event.get("contentBlockStart") or event.get("contentBlockDelta"):
            block = blocks.setdefault(piece["contentBlockIndex"], {})
            _grow(block, piece.get("start") or piece.get("delta") or {})
        # "p" is padding.
        whole |= _latest(event.get("messageStop") or event.get("metadata") or {}, "p")
    for block in blocks.values():
        if call := block.get("toolUse"):
            call["input"] = parsed(call.get("input") or "{}")
    return {"output": {"message": {"role": "assistant", "content": [*blocks.values()]}}, **whole}


def _ollama(events: list[Any]) -> dict[str, Any]:
    if "done" not in events[0]:
        return {}
    whole: dict[str, Any] = {}
    for event in events:
        said = {key: event[key] for key in ("message", "response", "thinking") if key in event}
        whole |= _latest(event, *said)
        _grow(whole, said)
    return whole
