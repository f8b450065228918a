"""MCP servers of the OpenAI Agents SDK, which may answer a listing of tools from a cache."""

import inspect
from typing import Any

from otel_replay._core.calls import Call
from otel_replay._integrations.frameworks.mcp.links import mcp_flow, request
from otel_replay._patch.rebinding import replace_method

_PARAMETERS = ["self", "session", "run_context", "agent", "apply_filter"]


def hook(module: Any) -> None:
    server_class = getattr(module, "_MCPServerWithClientSession", object)
    listing = getattr(server_class, "_list_tools", None)
    if listing is None or list(inspect.signature(listing).parameters) != _PARAMETERS:
        return  # Its sessions are still hooked, and a cached listing is told as a divergence.

    def make(real: Any) -> Any:
        async def _list_tools(server: Any, session: Any, *context: Any, apply_filter: bool) -> Any:
            if (flow := mcp_flow()) is None:
                return await real(server, session, *context, apply_filter=apply_filter)
            tools = await request(
                flow,
                Call("mcp", "tools/list"),
                lambda: real(server, session, *context, apply_filter=False),
            )
            # The filter is the application's own code, so a replay runs it too.
            if apply_filter and server.tool_filter is not None:
                return await server._apply_tool_filter(tools, *context)
            return tools

        return _list_tools

    replace_method(server_class, "_list_tools", make)
