"""Lists that libraries make from sets. Their order differs between processes, and means nothing."""

import json
from typing import Any

from otel_replay._core.errors import ours

# LangGraph keeps a graph's edges in sets, and a node writes to a channel for each.
_EDGES = ("branch:to:", "join:")
# Microsoft Agent Framework keeps an agent's handoffs in a set, and offers a tool for each.
_HANDOFF = "handoff_to_"
# In a JSON schema.
_SETS = ("required", "type")


def in_fixed_order(kind: str, body: bytes) -> bytes:
    """A call's stored input, with such lists sorted."""
    sort = {"checkpointer": _sort_edges, "model": _sort_request}.get(kind)
    try:
        if sort is None or not sort(data := json.loads(body)):
            return body
        return json.dumps(data).encode()
    except ours(ValueError, RecursionError):
        return body


def _sort_edges(data: Any) -> bool:
    writes = data.get("writes") if type(data) is dict else None
    if type(writes) is not list:
        return False
    edges = [w for w in writes if type(w) is list and w and str(w[0]).startswith(_EDGES)]
    writes[:] = [each for each in writes if each not in edges] + sorted(edges, key=str)
    return len(edges) > 1


def _sort_request(data: Any) -> bool:
    tools = data.get("tools") if type(data) is dict else None
    return any([_sort_schemas(data), type(tools) is list and _sort_handoffs(tools)])


def _sort_handoffs(tools: list[Any]) -> bool:
    places = [at for at, tool in enumerate(tools) if _name_of(tool).startswith(_HANDOFF)]
    for at, tool in zip(places, sorted((tools[at] for at in places), key=_name_of), strict=True):
        tools[at] = tool
    return len(places) > 1


def _name_of(tool: Any) -> str:
    named = tool.get("function", tool) if type(tool) is dict else None
    return str(named.get("name")) if type(named) is dict else ""


def _sort_schemas(data: Any) -> bool:
    found = False
    if type(data) is dict:
        for names in map(data.get, _SETS):
            if type(names) is list and all(type(name) is str for name in names):
                names.sort()
                found = True
        if type(names := data.get("type")) is str and ", " in names:  # As ollama writes a union.
            data["type"], found = ", ".join(sorted(names.split(", "))), True
        # What the conversation holds is data, whatever it looks like.
        data = [each for key, each in data.items() if key not in ("messages", "contents", "input")]
    return (type(data) is list and any([*map(_sort_schemas, data)])) or found
