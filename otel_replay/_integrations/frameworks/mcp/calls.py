"""A client's requests. A tool call is a `tool` event under the tool's name."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from otel_replay._boundaries.off_tape import nothing
from otel_replay._core.calls import Call
from otel_replay._integrations.frameworks.mcp.links import mcp_flow, request
from otel_replay._integrations.frameworks.mcp.sessions import (
    SERVERS,
    adopt,
    note_server,
    server_name,
)
from otel_replay._run import Run
from otel_replay._run.entry import named_arguments, signature_of

_NOT_SENT = ("self", "result_type", "cache_mode", "progress_callback", "result", "use_task")
_TRACING = ("traceparent", "tracestate", "baggage", "progressToken", "progress_token")
_signature = cache(signature_of)


def calling(method: str, name: str) -> Callable[..., Any]:
    greets = method in ("initialize", "discover")

    async def hook(real: Any, client: Any, /, *args: Any, **kwargs: Any) -> Any:
        live = partial(real, client, *args, **kwargs)
        if (flow := mcp_flow()) is None:
            return await live()
        given = named_arguments(_signature(real.__wrapped__), (client, *args), kwargs)
        if given is None:
            return await live()  # It raises TypeError before it sends anything.
        instead = partial(adopt, client) if greets else nothing
        result = await request(flow, _describe(flow.run, client, name, given), live, instead)
        if greets:
            note_server(flow.run, client)
        return result

    return hook


def _describe(run: Run, client: Any, name: str, given: dict[str, Any]) -> Call:
    sent = {
        key: data
        for key, value in given.items()
        if not (key in _NOT_SENT or key.startswith("allow_") or "timeout" in key)
        and (data := _plain(key, value)) not in (None, {})
    }
    if name == "request" and isinstance(message := sent.get("request"), dict):
        name, sent = message.get("method", name), message.get("params", {})
    kind = "mcp"
    if name == "tools/call":
        kind, name = "tool", str(sent.pop("name", ""))
        arguments = sent.pop("arguments", None) or sent.pop("args", {})
        sent = {**arguments, **{f"_{key.lstrip('_')}": value for key, value in sent.items()}}
    if len(known := SERVERS.get(run, ())) > 1 and (server := server_name(client)) in known:
        sent["_server"] = server
    return Call(kind, name, sent or None)


def _plain(key: str, value: Any) -> Any:
    """An argument as data, without what only ties it to a trace."""
    if key == "method":
        return getattr(value, "name", value)
    if key == "metadata" and not isinstance(value, dict):
        return None  # Options for the transport.
    if key == "uri":
        return str(value)
    if hasattr(value, "model_dump"):
        value = value.model_dump(mode="json", by_alias=True, exclude_none=True)
    if key in ("meta", "_meta", "metadata") and isinstance(value, dict):
        return {name: item for name, item in value.items() if name not in _TRACING}
    if key in ("request", "notification", "params") and isinstance(value, dict):
        items = ((name, _plain(name, item)) for name, item in value.items())
        return {name: item for name, item in items if item != {}}
    return value
