"""MCP servers in the OpenAI Agents SDK and in Pydantic AI."""

import pytest

from tests.integrations.frameworks.mcp_hosting import SERVER, http_server
from tests.integrations.proof import Proof
from tests.support.servers import Call, Server, Turn, default_model

pytestmark = pytest.mark.slow

AGENT = """
import contextlib, os, sys
import agents, pydantic_ai
from agents.mcp import MCPServerStdio, MCPServerStreamableHttp
from pydantic_ai.mcp import MCPToolset
from cases import CASES, case

agents.set_tracing_disabled(True)
URL = os.environ["MCP_URL"]

weather = MCPServerStreamableHttp({"url": URL}, cache_tools_list=True)
shared = MCPToolset(URL, include_instructions=True)
connected = MCPToolset(URL)

@contextlib.asynccontextmanager
async def lifespan():
    async with weather, connected:
        await connected.list_tools()
        yield

async def ask_openai(server):
    agent = agents.Agent("forecaster", model="m", mcp_servers=[server])
    return (await agents.Runner.run(agent, "Is it cold in Oslo?")).final_output

async def ask_pydantic(toolset):
    agent = pydantic_ai.Agent("openai-chat:m", toolsets=[toolset])
    return (await agent.run("Is it warm in Rome?")).output

@case
async def openai_connected():
    return await ask_openai(weather)

@case
async def openai_in_the_run():
    command = {"command": sys.executable, "args": [os.environ["MCP_SERVER"], "local"]}
    async with MCPServerStdio(command, client_session_timeout_seconds=60) as server:
        return await ask_openai(server)

@case
async def pydantic_connected():
    return await ask_pydantic(connected)

@case
async def pydantic_in_the_run():
    return await ask_pydantic(shared)

@case
async def pydantic_beside_another_run():
    return await ask_pydantic(shared)
"""


def model(request):
    turn = default_model(request)
    return Turn(calls=[Call("forecast", {"city": "Oslo"})]) if turn.calls else turn


@pytest.fixture(scope="module")
def proof(tmp_path_factory):
    proof = Proof(tmp_path_factory.mktemp("mcp")).write(AGENT)
    with http_server() as url, Server(model) as server:
        proof.env |= server.env | {"MCP_URL": url, "MCP_SERVER": str(SERVER)}
        proof.record_cases()
    proof.replay_cases()
    return proof


def test_recording_gives_no_warning(proof):
    assert "otel-replay" not in proof.warnings


@pytest.mark.parametrize(
    "case",
    [
        *("openai_connected", "openai_in_the_run"),
        *("pydantic_connected", "pydantic_in_the_run", "pydantic_beside_another_run"),
    ],
)
def test_it_reproduces_with_no_server(proof, case):
    assert proof.reproduced(case).startswith("The answer is")
    outer = [event for event in proof.calls(case) if event.parent is None]
    assert [event.name for event in outer if event.kind == "tool"] == ["forecast"]


def test_an_edit_diverges_at_its_step(proof):
    divergence = proof.divergence_after("openai_connected", "cold", "wet")
    calls = proof.calls("openai_connected")
    assert divergence["step"] == next(event.step for event in calls if event.kind == "model")
