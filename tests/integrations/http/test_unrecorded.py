"""What is not recorded is a leak, and is stopped on replay. Here `capture` leaves out "rpc"."""

import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from websockets.sync.server import serve

from tests.integrations.proof import Proof
from tests.support.servers import Server

AGENT = """
import asyncio, contextlib, http.client, os, queue
import aiohttp, grpc, websockets.asyncio.client, websockets.sync.client
from otel_replay import tool
from cases import CASES, case

GRPC, SOCKET = os.environ["GRPC"], os.environ["SOCKET"]
channel = grpc.insecure_channel(GRPC)
grpc.channel_ready_future(channel).result()
echo = channel.unary_unary("/test/Echo")
blocking_socket = websockets.sync.client.connect(SOCKET).__enter__()
early = {}

@contextlib.asynccontextmanager
async def lifespan():
    async with aiohttp.ClientSession() as http, http.ws_connect(SOCKET) as early["aiohttp"]:
        async with websockets.asyncio.client.connect(SOCKET) as early["websockets"]:
            yield
    blocking_socket.close()

@case
def grpc_call():
    return echo(b"hi").decode()

@case
def grpc_future():
    return echo.future(b"hi").result().decode()

@case
def grpc_stream():
    return [reply.decode() for reply in channel.stream_stream("/test/Chat")(iter([b"hi"]))]

@case
async def grpc_aio():
    async with grpc.aio.insecure_channel(GRPC) as own:
        return (await own.unary_unary("/test/Echo")(b"hi")).decode()

@case
def socket_opened_before():
    blocking_socket.send("hi")
    return blocking_socket.recv()

@case
async def socket_opened_in_the_run():
    async with websockets.asyncio.client.connect(SOCKET) as own:
        await own.send("hi")
        return await own.recv()

@case
async def aiohttp_socket():
    async with aiohttp.ClientSession() as http, http.ws_connect(SOCKET) as own:
        await own.send_str("hi")
        return await own.receive_str()

@case
async def early_websockets():
    await early["websockets"].send("hi")
    return await early["websockets"].recv()

@case
async def early_aiohttp():
    await early["aiohttp"].send_json("hi")
    return await early["aiohttp"].receive_json()

@case
def bare_http_client():
    connection = http.client.HTTPConnection(os.environ["SERVER"].removeprefix("http://"))
    connection.request("GET", "/")
    return connection.getresponse().reason

@case
def inside_a_tool():
    return tool(lambda: echo(b"hi").decode())()
"""
STOPPED = {
    "grpc_call": "the gRPC call /test/Echo",
    "grpc_future": "the gRPC call /test/Echo",
    "grpc_stream": "the gRPC call /test/Chat",
    "grpc_aio": "the gRPC call /test/Echo",
    "socket_opened_before": "a WebSocket message",
    "socket_opened_in_the_run": "127.0.0.1",
    "aiohttp_socket": "a WebSocket to 127.0.0.1",
    "bare_http_client": "127.0.0.1",
}
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


class Echo(grpc.GenericRpcHandler):
    def __init__(self):
        self.heard = []

    def service(self, details):
        self.heard.append(details.method)
        if details.method == "/test/Chat":
            return grpc.stream_stream_rpc_method_handler(lambda messages, context: messages)
        reply = b"" if details.method == EXPORT else b"hi"
        return grpc.unary_unary_rpc_method_handler(lambda message, context: reply)

    def converse(self, socket):
        for message in socket:
            self.heard.append(message)
            socket.send(message)


@pytest.fixture(scope="module")
def proof(tmp_path_factory):
    """The servers stay up during the replay, to show that nothing reaches them."""
    proof, echo = Proof(tmp_path_factory.mktemp("unrecorded")).write(AGENT), Echo()
    rpc = grpc.server(ThreadPoolExecutor(4), [echo])
    address = f"127.0.0.1:{rpc.add_insecure_port('127.0.0.1:0')}"
    rpc.start()
    with Server() as server, serve(echo.converse, "127.0.0.1", 0) as sockets:
        threading.Thread(target=sockets.serve_forever, daemon=True).start()
        port = sockets.socket.getsockname()[1]
        proof.env |= {"SERVER": server.url, "GRPC": address, "SOCKET": f"ws://127.0.0.1:{port}"}
        before = (
            "from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter"
        )
        exporter = (
            "SimpleSpanProcessor(otel_replay.FileSpanExporter('tape.jsonl')));"
            "provider.add_span_processor("
            f"SimpleSpanProcessor(OTLPSpanExporter('{address}', insecure=True))"
        )
        proof.record_cases(before=before, exporter=exporter, options="capture=[]")
        proof.heard, echo.heard, server.requests = echo.heard, [], []
        proof.replay_cases()
        proof.heard_on_replay = echo.heard + server.requests
    rpc.stop(0)
    return proof


@pytest.mark.parametrize("case", STOPPED)
def test_it_is_a_leak_and_is_stopped(proof, case):
    assert proof.recorded(case) in ("hi", ["hi"], "OK")
    assert STOPPED[case] in proof.tape_of(case).leaks[0].what
    failure = proof.outcomes[case]["failure"]
    assert STOPPED[case] in failure
    assert "was stopped" in failure


@pytest.mark.parametrize("case", ["early_websockets", "early_aiohttp"])
def test_a_socket_opened_before_the_run_is_a_leak(proof, case):
    assert proof.recorded(case) == "hi"
    assert "a WebSocket message" in proof.tape_of(case).leaks[0].what


def test_nothing_reaches_a_server_on_replay(proof):
    assert proof.heard_on_replay == []


def test_a_tool_and_the_otlp_exporter_are_no_leak(proof):
    assert EXPORT in proof.heard
    assert proof.reproduced("inside_a_tool") == "hi"
    assert not proof.tape_of("inside_a_tool").leaks
    assert "Export" not in proof.warnings
