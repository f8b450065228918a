"""The agent of the sample that has an MCP session from before its run."""

import uuid

from mcp import Client
from mcp.server import MCPServer

from otel_replay import replayable


@replayable(skip=["client"])
async def forecast(client, city):
    names = [each.name for each in (await client.list_tools()).tools]
    return [names, (await client.call_tool("weather", {"city": city})).content[0].text]


async def connect_and_ask():
    server = MCPServer("weather", log_level="ERROR")
    server.add_tool(lambda city: f"{city} {uuid.uuid4().hex[:8]}", "weather")
    async with Client(server) as client:
        return await forecast(client, "Oslo")
