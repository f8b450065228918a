"""Haystack: tools, what they do to an agent's state, and the in-memory document store."""

import inspect
from functools import partial
from typing import Any

from otel_replay._boundaries import tool as plain
from otel_replay._boundaries.call_ids import models_call
from otel_replay._boundaries.methods import recorded_method
from otel_replay._boundaries.tool_methods import ToolUse, tool_method
from otel_replay._core.values.classes import library_name
from otel_replay._patch.declaration import Integration

_STORE = "haystack.document_stores.in_memory.document_store:InMemoryDocumentStore"
_METHODS = (
    *("count_documents", "filter_documents", "write_documents", "delete_documents"),
    *("delete_all_documents", "update_by_filter", "delete_by_filter", "count_documents_by_filter"),
    *("count_unique_metadata_by_filter", "get_metadata_fields_info", "get_metadata_field_min_max"),
    *("get_metadata_field_unique_values", "bm25_retrieval", "embedding_retrieval"),
)


def _tool(tool: Any, /, **given: Any) -> ToolUse | None:
    function = tool.function or tool.async_function
    # An agent that serves as a tool is replayed call by call. `invoke_async` may call `invoke`.
    if type(tool).__name__ == "AgentTool" or plain.COVERED.get() is inspect.unwrap(function):
        return None
    states = {k: v.data for k, v in given.items() if library_name(type(v)) == "haystack:State"}
    if (call := models_call("haystack", "tool_call", tool.name)) is None:
        arguments = {name: each for name, each in given.items() if name not in states}
        return ToolUse(tool.name, arguments, contexts=states, function=function)
    return ToolUse(tool.name, call.arguments, call_id=call.id, contexts=states, function=function)


_integration = partial(Integration, versions="haystack-ai>=3.4,<4", in_format_1=False)

INTEGRATIONS = [
    _integration(
        "haystack.tools.tool",
        [
            tool_method("haystack.tools.tool:Tool.invoke", _tool, subclasses=True),
            tool_method(
                "haystack.tools.tool:Tool.invoke_async", _tool, subclasses=True, optional=True
            ),
        ],
        acts_past_the_seal=True,
    ),
    _integration(
        "haystack.document_stores.in_memory.document_store",
        [
            recorded_method(f"{_STORE}.{name}{ending}", "store", optional=True)
            for name in _METHODS
            for ending in ("", "_async")
        ],
    ),
]
