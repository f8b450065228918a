"""Calls to an MCP server that was connected at start-up. Their replay starts no server.

    pip install mcp
    python examples/mcp_agent.py

It prints the command that replays the run, and writes its spans to traces.jsonl.
"""

import asyncio
import random
import sys

from mcp import Client, StdioServerParameters
from mcp.server import MCPServer
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from otel_replay import FileSpanExporter, ReplaySpanProcessor, replayable

server = MCPServer("weather")


@server.tool()
def celsius(city: str) -> int:
    return random.randint(-10, 30)


@replayable(skip=["client"])  # On replay it is a client with no connection.
async def warmest(client: Client, cities: list[str]) -> str:
    results = await asyncio.gather(*(client.call_tool("celsius", {"city": c}) for c in cities))
    degrees = [result.structured_content["result"] for result in results]
    return f"{cities[degrees.index(max(degrees))]}, at {max(degrees)} degrees"


async def main() -> None:
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(FileSpanExporter("traces.jsonl")))
    provider.add_span_processor(ReplaySpanProcessor())
    trace.set_tracer_provider(provider)

    this_file = StdioServerParameters(command=sys.executable, args=[__file__, "serve"])
    async with Client(this_file) as client:
        with trace.get_tracer("example").start_as_current_span("request") as span:
            print(await warmest(client, ["Oslo", "Rome", "Lima"]))
    trace_id = trace.format_trace_id(span.get_span_context().trace_id)
    print(f"otel-replay replay {trace_id} --file traces.jsonl --app {sys.argv[0]}")


if __name__ == "__main__":
    if sys.argv[1:] == ["serve"]:
        server.run()
    else:
        asyncio.run(main())
