"""An MCP server whose answers never repeat: `mcp_server.py NAME [PORT]`, on stdio with no port."""

import asyncio
import os
import random
import secrets
import sys

from mcp.server import MCPServer

server = MCPServer(sys.argv[1], instructions="Ask about the weather.")


@server.tool()
async def forecast(city: str) -> str:
    await asyncio.sleep(random.random() / 30)
    return f"{city} {secrets.token_hex(4)}"


@server.tool()
def fail() -> str:
    raise ValueError("no forecast")


@server.tool()
async def hang() -> str:
    await asyncio.sleep(60)
    return ""


@server.tool()
def crash() -> str:
    os._exit(1)


@server.resource("notes://today")
def notes() -> str:
    return secrets.token_hex(4)


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name} with {secrets.token_hex(4)}"


if sys.argv[2:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2]))
else:
    server.run()
