"""Pydantic AI's MCPToolset.

Runs share its connection and its caches, so whether a run connects or lists depends on the other
runs. The boundary lies above all of that.
"""

from typing import Any

from otel_replay._core.calls import Call
from otel_replay._integrations.frameworks.mcp.calls import calling
from otel_replay._integrations.frameworks.mcp.links import as_one_step, leave, mcp_flow
from otel_replay._integrations.frameworks.pydantic_ai import VERSIONS
from otel_replay._patch.declaration import Integration, Target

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
_TOOLSET = "pydantic_ai.mcp:MCPToolset"


async def _entering(real: Any, toolset: Any, /) -> Any:
    if (flow := mcp_flow()) is None:
        return await real(toolset)

    async def live() -> list[Any]:
        await real(toolset)
        return [getattr(toolset, name, None) for name in _GREETING]

    def instead(greeting: list[Any]) -> None:
        vars(toolset).update(zip(_GREETING, greeting, strict=True))

    await as_one_step(flow, Call("mcp", "open", toolset.id), live, instead)
    return toolset


async def _leaving(real: Any, toolset: Any, /, *failure: Any) -> Any:
    # It does not look at the error, so the error is no input.
    return await leave(toolset, "close", lambda: real(toolset, *failure), (None, None, None))


INTEGRATIONS = [
    Integration(
        "pydantic_ai.mcp",
        [
            Target(f"{_TOOLSET}.__aenter__", _entering),
            Target(f"{_TOOLSET}.__aexit__", _leaving),
            *(Target(f"{_TOOLSET}.{key}", calling(key, name)) for key, name in _METHODS.items()),
        ],
        versions=VERSIONS,
        private=[f"{_TOOLSET}.{name}" for name in _GREETING],
    )
]
