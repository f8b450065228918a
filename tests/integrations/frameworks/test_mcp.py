"""MCP clients over stdio and streamable HTTP, connected in the run or long before it."""

import pytest

from tests.integrations.frameworks.mcp_hosting import SERVER, http_server
from tests.integrations.proof import Proof
from tests.support.servers import Server

AGENT = """
import asyncio, contextlib, os, sys, types
from mcp import Client, ClientSession, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from opentelemetry import propagate
from otel_replay import replayable
from cases import CASES, afailure, case

URL, GONE = os.environ["MCP_URL"], os.environ["GONE"]
STDIO = StdioServerParameters(command=sys.executable, args=[os.environ["MCP_SERVER"], "local"])

session = late = None
declared = Client(URL)
state = types.SimpleNamespace(clients={})

@contextlib.asynccontextmanager
async def lifespan():
    global session, late
    async with stdio_client(STDIO) as streams, ClientSession(*streams) as session:
        await session.initialize()
        async with declared, Client(URL, mode="legacy") as state.clients["weather"]:
            on_self.__self__.client = declared
            late = types.SimpleNamespace(client=declared)
            yield

async def forecast(client, city):
    meta = {}
    propagate.inject(meta)
    return (await client.call_tool("forecast", {"city": city}, meta=meta)).content[0].text

async def tour(client):
    names = [tool.name for tool in (await client.list_tools()).tools]
    calls = [forecast(client, city) for city in ("Rome", "Lima", "Rome")]
    return {
        "server": client.server_info.name,
        "instructions": client.instructions,
        "tools": names,
        "raced": [await done for done in asyncio.as_completed(calls)],
        "failed": (await client.call_tool("fail")).is_error,
        "note": (await client.read_resource("notes://today")).contents[0].text,
        "missing": await afailure(client.read_resource("notes://never")),
        "prompt": (await client.get_prompt("greet", {"name": "Al"})).messages[0].content.text,
        "deadline": await afailure(client.call_tool("hang", read_timeout_seconds=0.05)),
        "timeout": await afailure(asyncio.wait_for(client.call_tool("hang"), 0.05)),
    }

@case
async def basic():
    return await forecast(session, await forecast(session, "Bern") + " Oslo")

@case
async def global_session():
    return await tour(session)

@case
async def global_client():
    return await tour(declared)

@case
async def client_in_a_dict():
    return await tour(state.clients["weather"])

@case
async def stdio_in_the_run():
    async with Client(STDIO) as client:
        seen = await tour(client)
        assert "closed" in await afailure(client.call_tool("crash"))
        return seen

@case
async def http_in_the_run():
    async with streamable_http_client(URL) as streams, ClientSession(*streams) as own:
        await own.initialize()
        return await tour(own)

@case
async def raising():
    async def work():
        async with Client(URL) as client:
            raise LookupError(await forecast(client, "Quito"))
    return await afailure(work())

@case
async def unreachable():
    async def by_client():
        async with Client(GONE):
            pass
    async def by_session():
        async with streamable_http_client(GONE) as streams, ClientSession(*streams) as own:
            await own.initialize()
    return [await afailure(by_client()), await afailure(by_session())]

@case
async def lost():
    async def work():
        async with Client(os.environ["DOOMED"]) as client:
            await afailure(client.call_tool("crash"))
            await forecast(client, "Oslo")
    return await afailure(work())

class Bot:
    client = None

    @replayable
    async def on_self(self):
        return await tour(self.client)

on_self = Bot().on_self
CASES.append(on_self)

@case
async def out_of_reach():
    return await forecast(late.client, "Oslo")

@replayable(skip=["connection"])
async def handed(connection=None):
    return await tour(connection)

async def passed():
    async with Client(URL) as client:
        return await handed(client)

passed.__name__ = "handed"
CASES.append(passed)
"""


@pytest.fixture(scope="module")
def proof(tmp_path_factory):
    proof = Proof(tmp_path_factory.mktemp("mcp")).write(AGENT)
    with http_server() as url, http_server() as doomed:
        with Server() as gone:
            proof.env |= {"MCP_URL": url, "GONE": gone.url, "DOOMED": doomed}
        proof.record_cases(before="import agent", env={"MCP_SERVER": str(SERVER)})
    proof.env["MCP_SERVER"] = f"/not/here/{SERVER.name}"
    proof.replay_cases()
    return proof


def test_recording_gives_no_warning(proof):
    assert "otel-replay" not in proof.warnings


def test_a_tool_call_is_a_tool_event_and_nothing_else(proof):
    assert proof.command("basic").reproduced == proof.recorded("basic")
    assert [(event.kind, event.name) for event in proof.calls("basic")] == [
        ("tool", "forecast")
    ] * 2
    assert proof.calls("basic")[0].input["city"] == "Bern"


def test_an_edit_diverges_at_its_step(proof):
    divergence = proof.divergence_after("basic", "Oslo", "Bergen")
    assert divergence["step"] == proof.calls("basic")[1].step
    assert "Bergen" in str(divergence["differences"])


def test_a_call_to_another_server_diverges(proof):
    divergence = proof.divergence_after("basic", '(session, "Bern")', '(declared, "Bern")')
    assert divergence["step"] == proof.calls("basic")[0].step
    assert "remote" in str(divergence["differences"])


@pytest.mark.parametrize(
    ("case", "server"),
    [
        ("global_session", "local"),
        ("global_client", "remote"),
        ("client_in_a_dict", "remote"),
        ("handed", "remote"),
        ("on_self", "remote"),
        ("stdio_in_the_run", "local"),
        ("http_in_the_run", "remote"),
    ],
)
def test_tools_resources_prompts_and_errors(proof, case, server):
    seen = proof.reproduced(case)
    assert (seen["server"], seen["instructions"]) == (server, "Ask about the weather.")
    assert len(set(seen["raced"])) == 3
    assert seen["failed"]
    assert seen["missing"].startswith("MCPError")
    assert "timed out" in seen["deadline"]
    assert seen["timeout"].startswith("TimeoutError")


def test_an_error_that_passes_through_a_connection(proof):
    assert proof.reproduced("raising")
    divergence = proof.divergence_after("raising", "LookupError", "ValueError")
    assert divergence["step"] == proof.calls("raising")[-1].step


def test_a_connection_whose_owner_only_start_up_makes_is_named(proof):
    done = proof.command("out_of_reach")
    assert done.divergence["step"] == 1
    assert "an open connection at agent.late.client," in done.out


def test_a_server_that_cannot_be_reached(proof):
    assert all(proof.reproduced("unreachable"))


def test_a_server_that_dies_during_the_run(proof):
    assert proof.reproduced("lost")
