"""The names and cleartext attributes that make a tape read as an ordinary GenAI trace."""

import binascii
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import SplitResult, urlsplit

from otel_replay._core.content_coding import Uninspectable, codings
from otel_replay._core.errors import ignoring
from otel_replay._core.tokens import token_counts

# The first that fits HOST:PORT/PATH. Hosts come first, since many speak another's protocol.
_PROVIDERS = {
    r"^[^/]*\.(openai\.azure|cognitiveservices\.azure)\.": "azure.ai.openai",
    r"^[^/]*\.(ai\.azure\.com|inference\.azure\.com):": "azure.ai.inference",
    r"^[^/]*aiplatform\.googleapis\.com:": "gcp.vertex_ai",
    r"^generativelanguage\.googleapis\.com:": "gcp.gemini",
    r"^bedrock[^/]*\.(amazonaws\.com|api\.aws)": "aws.bedrock",
    r"^[^/]*\.ml\.cloud\.ibm\.com:": "ibm.watsonx.ai",
    r"^api\.anthropic\.com:": "anthropic",
    r"^api\.cohere\.(com|ai):": "cohere",
    r"^api\.deepseek\.com:": "deepseek",
    r"^api\.fireworks\.ai:": "fireworks",
    r"^api\.groq\.com:": "groq",
    r"^(api|codestral)\.mistral\.ai:": "mistral_ai",
    r"^api\.perplexity\.ai:": "perplexity",
    r"^api\.together\.(xyz|ai):": "together",
    r"^api\.x\.ai:": "x_ai",
    r"^openrouter\.ai:": "openrouter",
    r"^ollama\.com:|^[^/]*:11434/|/api/(chat|generate|embed|embeddings)$": "ollama",
    r"/openai/deployments/": "azure.ai.openai",
    r"/publishers/": "gcp.vertex_ai",
    r"Contents?$": "gcp.gemini",
    r"/model/.+/(converse|invoke)[-a-z]*$": "aws.bedrock",
    r"/messages$": "anthropic",
}
_OPERATIONS = {
    r"[eE]mbed\w*$|/model/[^/]*embed": "embeddings",
    r"Content$": "generate_content",
    r"(?<!/chat)/completions$|/api/generate$": "text_completion",
}
_TOKEN_LABELS = {
    "input": "gen_ai.usage.input_tokens",
    "output": "gen_ai.usage.output_tokens",
    "cache_read": "gen_ai.usage.cache_read.input_tokens",
    "cache_creation": "gen_ai.usage.cache_creation.input_tokens",
    "reasoning": "gen_ai.usage.reasoning.output_tokens",
}
_NUMBER = re.compile(rb'"(\w+)": ?(\d{1,12})')
_USAGE = re.compile(rb'"usage(?:Metadata)?": ?\{')
_BEDROCK_EVENT = re.compile(rb'"bytes": ?"([\w+/=]+)"')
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
    host, path, port = url.hostname or "", url.path.rstrip("/"), _port(url)
    labels: dict[str, Any] = {"server.address": host, "server.port": port}
    if kind != "model":
        return f"{method} {host}", labels | {"http.request.method": method}
    operation = _first(_OPERATIONS, path, "chat")
    return f"{operation} {model}".rstrip(), labels | {
        "gen_ai.operation.name": operation,
        "gen_ai.provider.name": _first(_PROVIDERS, f"{host}:{port}{path}", "openai"),
        "gen_ai.request.model": model,
    }


def _port(url: SplitResult) -> int:
    with ignoring(ValueError):  # Redaction may have replaced it.
        if url.port:
            return url.port
    return 443 if url.scheme == "https" else 80


def _first(table: Mapping[str, str], text: str, otherwise: str) -> str:
    return next((name for pattern, name in table.items() if re.search(pattern, text)), otherwise)


class Usage:
    """Finds the token counts of a reply. They stand at its start or its end."""

    def __init__(self, content_encoding: str, counts: bool = True) -> None:
        self._counts = counts
        self._codings = codings(content_encoding) if content_encoding else []
        self._start = self._end = b""

    def see(self, content: bytes) -> None:
        for coding in self._codings:
            with suppress(Uninspectable):
                content = coding.decode(content)
        room = _EDGE - len(self._start)
        self._start += content[:room]
        self._end = (self._end + content[room:][-8 * _EDGE :])[-8 * _EDGE :]

    def labels(self) -> dict[str, Any]:
        text = _BEDROCK_EVENT.sub(_unwrapped, self._start + self._end)
        numbers: dict[str, int] = {}
        # A stream gives its usage in pieces. In each, the totals come before their breakdown.
        for usage in _USAGE.split(text)[1:] or [text]:
            for name, number in reversed(_NUMBER.findall(usage)):
                numbers[name.decode()] = int(number)
        counts = token_counts(numbers) if self._counts else {}
        labels: dict[str, Any] = {_TOKEN_LABELS[name]: count for name, count in counts.items()}
        if model := _MODEL.search(text):
            labels["gen_ai.response.model"] = model[1].decode(errors="replace")
        return labels


def _unwrapped(event: re.Match[bytes]) -> bytes:
    with ignoring(ValueError):  # Where the reply's start meets its end, an event is cut.
        return binascii.a2b_base64(event[1])
    return b""
