"""MCP clients.

The boundary is the client's own methods, so transports, JSON-RPC ids, caches and the requests
that the SDK adds by itself all lie below it. A replay opens no transport.
"""

from importlib import import_module
from typing import Any

from otel_replay._boundaries.outside import watched
from otel_replay._integrations import require
from otel_replay._integrations.frameworks.mcp.calls import calling
from otel_replay._integrations.frameworks.mcp.connecting import Transport, entering, leaving
from otel_replay._patch.rebinding import rebind, replace_function, replace_method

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
_TRANSPORTS = {
    "stdio": ["stdio_client"],
    "sse": ["sse_client"],
    "streamable_http": ["streamable_http_client", "streamablehttp_client"],
}


def hook(mcp: Any) -> None:
    require(mcp.ClientSession, "__aenter__", "__aexit__", "initialize", "call_tool", "list_tools")
    modules = {name: import_module(f"mcp.client.{name}") for name in _TRANSPORTS}
    classes = [mcp.ClientSession]
    if hasattr(mcp, "Client"):  # Since version 2.
        require(mcp.Client, "_session", "__aenter__", "__aexit__")
        require(mcp.ClientSession, "adopt", "discover_result", "initialize_result")
        classes.append(mcp.Client)
    for cls in classes:
        replace_method(cls, "__aenter__", entering)
        replace_method(cls, "__aexit__", leaving)
        replace_method(cls, "listen", watched(lambda *args, **kwargs: "an MCP subscription"))
        for method, name in _METHODS.items():
            replace_method(cls, method, calling(name))
    for name, functions in _TRANSPORTS.items():
        for function in functions:
            replace_function(modules[name], function, Transport.factory)
    rebind()
