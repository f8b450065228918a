"""The names and cleartext attributes that make a tape read as an ordinary GenAI trace."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from otel_replay._core.content_coding import Uninspectable, codings

_PROVIDERS = {
    "/messages": "anthropic",
    "Content": "gcp.gemini",
    "/converse": "aws.bedrock",
    "/converse-stream": "aws.bedrock",
    "/invoke": "aws.bedrock",
    "-response-stream": "aws.bedrock",
}
_COUNT = rb'"(?:%b)": ?(\d{1,12})'
_INPUT = b"prompt_tokens|input_tokens|inputTokens|promptTokenCount|prompt_eval_count"
_OUTPUT = b"completion_tokens|output_tokens|outputTokens|candidatesTokenCount|eval_count"
_COUNTS = {
    "gen_ai.usage.input_tokens": re.compile(_COUNT % _INPUT),
    "gen_ai.usage.output_tokens": re.compile(_COUNT % _OUTPUT),
}
_MODEL = re.compile(rb'"model(?:Version)?": ?"([^"\\]{1,200})"')
_EDGE = 1024


def for_call(kind: str, name: str, call_id: str) -> tuple[str, dict[str, Any]]:
    if kind != "tool":
        return f"{kind} {name}".rstrip(), {}
    labels = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return f"execute_tool {name}", labels | ({"gen_ai.tool.call.id": call_id} if call_id else {})


@lru_cache(maxsize=64)
def for_request(kind: str, method: str, address: str, model: str) -> tuple[str, Mapping[str, Any]]:
    if kind == "request":
        return "request body", {}
    url = urlsplit(address)
    if kind != "model":
        labels = {"http.request.method": method, "server.address": url.hostname or ""}
        return f"{method} {url.hostname}", labels
    operation = "embeddings" if "/embeddings" in url.path or ":embed" in url.path else "chat"
    provider = next((name for end, name in _PROVIDERS.items() if url.path.endswith(end)), "openai")
    return f"{operation} {model}".rstrip(), {
        "gen_ai.operation.name": operation,
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": model,
    }


class Usage:
    """Finds the token counts of a reply. They stand at its start or its end."""

    def __init__(self, content_encoding: str) -> None:
        self._codings = codings(content_encoding)
        self._start = self._end = b""

    def see(self, content: bytes) -> None:
        with suppress(Uninspectable):
            for coding in self._codings:
                content = coding.decode(content)
        room = _EDGE - len(self._start)
        self._start += content[:room]
        self._end = (self._end + content[room:][-8 * _EDGE :])[-8 * _EDGE :]

    def labels(self) -> dict[str, Any]:
        text = self._start + self._end
        labels: dict[str, Any] = {}
        if model := _MODEL.search(text):
            labels["gen_ai.response.model"] = model[1].decode(errors="replace")
        at = max(text.rfind(b'"usage'), 0)
        for name, pattern in _COUNTS.items():
            if counts := pattern.findall(text, at) or pattern.findall(text):
                labels[name] = int(counts[-1])
        return labels
