"""MCP servers of the OpenAI Agents SDK, which may answer a listing of tools from a cache."""

from typing import Any

from otel_replay._core.calls import Call
from otel_replay._integrations.frameworks.mcp.links import mcp_flow, request
from otel_replay._integrations.frameworks.openai_agents import VERSIONS
from otel_replay._patch.declaration import Integration, Target
from otel_replay._run import passes_errors

_SERVER = "agents.mcp.server:_MCPServerWithClientSession"


async def _list_tools(
    real: Any, server: Any, session: Any, /, *context: Any, apply_filter: bool
) -> Any:
    if (flow := mcp_flow()) is None:
        return await real(server, session, *context, apply_filter=apply_filter)
    filters, apply = apply_filter and server.tool_filter is not None, server._apply_tool_filter
    tools = await request(
        flow, Call("mcp", "tools/list"), lambda: real(server, session, *context, apply_filter=False)
    )
    return await _filtered(apply, tools, context) if filters else tools


@passes_errors
async def _filtered(apply: Any, tools: Any, context: tuple[Any, ...]) -> Any:
    """The filter is the application's own code, so a replay runs it too."""
    return await apply(tools, *context)


INTEGRATIONS = [
    Integration(
        "agents.mcp.server",
        # Without it the sessions are still hooked, and a cached listing is told as a divergence.
        [Target(f"{_SERVER}._list_tools", _list_tools, optional=True)],
        versions=VERSIONS,
        private=[f"{_SERVER}._apply_tool_filter"],
        common_name=True,
    )
]
