"""Pydantic AI's MCPToolset.

Runs share its connection and its caches, so whether a run connects or lists depends on the other
runs. The boundary lies above all of that.
"""

from typing import Any

from otel_replay._core.calls import Call
from otel_replay._integrations import require
from otel_replay._integrations.frameworks.mcp.calls import calling
from otel_replay._integrations.frameworks.mcp.links import leave, mcp_flow, whole
from otel_replay._patch.rebinding import replace_method

_METHODS = {
    "direct_call_tool": "tools/call",
    "get_prompt": "prompts/get",
    "list_prompts": "prompts/list",
    "list_resource_templates": "resources/templates/list",
    "list_resources": "resources/list",
    "list_tools": "tools/list",
    "read_resource": "resources/read",
}
_GREETING = ("_server_info", "_server_capabilities", "_instructions")


def hook(module: Any) -> None:
    if (toolset := getattr(module, "MCPToolset", None)) is None:
        return  # Earlier versions use sessions directly, and those are hooked.
    require(toolset, "__aenter__", "__aexit__", *_METHODS)
    replace_method(toolset, "__aenter__", _entering)
    replace_method(toolset, "__aexit__", _leaving)
    for method, name in _METHODS.items():
        replace_method(toolset, method, calling(name))


def _entering(real: Any) -> Any:
    async def __aenter__(toolset: Any) -> Any:
        if (flow := mcp_flow()) is None:
            return await real(toolset)

        async def live() -> list[Any]:
            await real(toolset)
            return [getattr(toolset, name, None) for name in _GREETING]

        def instead(greeting: list[Any]) -> None:
            vars(toolset).update(zip(_GREETING, greeting, strict=True))

        await whole(flow, Call("mcp", "open", toolset.id), live, instead)
        return toolset

    return __aenter__


def _leaving(real: Any) -> Any:
    async def __aexit__(toolset: Any, *failure: Any) -> Any:
        # It does not look at the error, so the error is no input.
        return await leave(toolset, "close", lambda: real(toolset, *failure), (None, None, None))

    return __aexit__
