"""MCP clients.

The boundary is the client's own methods, so transports, JSON-RPC ids, caches and the requests
that the SDK adds by itself all lie below it. A replay opens no transport.
"""

from otel_replay._boundaries.outside import forbidden
from otel_replay._integrations.frameworks.mcp.calls import calling
from otel_replay._integrations.frameworks.mcp.connecting import entering, leaving, transport
from otel_replay._patch.declaration import Integration, Target

# The methods of Client and ClientSession, each with the name of its event.
_METHODS = {
    "call_tool": "tools/call",
    "complete": "completion/complete",
    "discover": "server/discover",
    "get_prompt": "prompts/get",
    "initialize": "initialize",
    "list_prompts": "prompts/list",
    "list_resource_templates": "resources/templates/list",
    "list_resources": "resources/list",
    "list_tools": "tools/list",
    "notify": "notify",
    "read_resource": "resources/read",
    "request": "request",
    "send_discover": "server/discover",
    "send_notification": "notify",
    "send_ping": "ping",
    "send_request": "request",
    "set_logging_level": "logging/setLevel",
    "subscribe_resource": "resources/subscribe",
    "unsubscribe_resource": "resources/unsubscribe",
    "validate_tool_result": "validate",
}
_REQUIRED = ("call_tool", "list_tools")
_TRANSPORTS = (
    *("stdio:stdio_client", "sse:sse_client"),
    *("streamable_http:streamable_http_client", "streamable_http:streamablehttp_client"),
)


def _client(cls: str) -> list[Target]:
    return [
        # A connection that is opened outside any run is noted too, for the runs that will use it.
        Target(f"{cls}.__aenter__", entering, always=True),
        Target(f"{cls}.__aexit__", leaving, always=True),
        forbidden(f"{cls}.listen", "an MCP subscription", optional=True),
        *(
            Target(f"{cls}.{method}", calling(method, name), optional=method not in _REQUIRED)
            for method, name in _METHODS.items()
        ),
    ]


INTEGRATIONS = [
    Integration(
        "mcp",
        [
            *_client("mcp:ClientSession"),
            *(
                Target(f"mcp.client.{path}", transport, optional=True, always=True)
                for path in _TRANSPORTS
            ),
        ],
        versions="mcp>=1.30,<3",
        common_name=True,
    ),
    Integration(
        "mcp.client.client",
        _client("mcp.client.client:Client"),
        versions="mcp>=2.4,<3",
        private=[
            "mcp.client.client:Client._session",
            "anyio._backends._asyncio:CancelScope._parent_scope",
        ],
        common_name=True,
    ),
]
