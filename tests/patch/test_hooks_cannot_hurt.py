"""Whatever breaks in an integration, the application's call happens once and gives its result.

A new integration needs a function `use_<library>` in a file of scenarios/. A file that is named
after a family of the corpus, or after a trace store, runs in that one's environment.
"""

import functools
import json
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import grpc
import pytest
import uvicorn
from mcp.server import MCPServer
from websockets.sync.server import serve

from tests.corpus.family import NAMES, family, python_of
from tests.integrations.neighbours import test_ddtrace
from tests.patch.sabotage import library_of, while_recording
from tests.stores.environments import NO_TELEMETRY, PACKAGES, python_for
from tests.support.app import App
from tests.support.servers import Server, Turn, default_model

ROOT = Path(__file__).parents[2]
FILES = {
    library: file.stem
    for file in (ROOT / "tests/patch/scenarios").glob("*.py")
    for library in re.findall(r"\buse_(\w+)(?=\(.*:$| = )", file.read_text(), re.MULTILINE)
}
LIBRARIES = {each.module: library_of(each) for each in while_recording()}


class World(Server, grpc.GenericRpcHandler):
    """Servers that always answer alike, and note each thing that they are asked to do."""

    def __init__(self, effects):
        super().__init__(self.think)
        self.effects = effects
        self.routes["/word"] = self.routes["/bucket/word"] = self.word

    def note(self, what):
        with self.effects.open("a") as file:
            file.write(f"{what}\n")
        return what

    def word(self, request):
        self.note(f"{request.method} {request.body}")
        return "word"

    def think(self, request):
        self.note("the model")
        turn = default_model(request)
        return turn if turn.calls else Turn("Done.")

    def answer(self, request):
        if request.path.startswith(("/v1/chat", "/v1/responses")):
            return super().answer(request)
        return {"candidates": [{"content": {"parts": [{"text": self.note(request.path)}]}}]}

    def service(self, details):
        if self.note(details.method) == "/test/Chat":
            return grpc.stream_stream_rpc_method_handler(lambda messages, context: messages)
        return grpc.unary_unary_rpc_method_handler(lambda message, context: message)

    def converse(self, connection):
        for message in connection:
            connection.send(self.note(message))

    def start_others(self, stack):
        rpc = grpc.server(ThreadPoolExecutor(4), [self])
        self.env["GRPC"] = f"127.0.0.1:{rpc.add_insecure_port('127.0.0.1:0')}"
        rpc.start()
        stack.callback(rpc.stop, None)
        sockets = stack.enter_context(serve(self.converse, "127.0.0.1", 0))
        threading.Thread(target=sockets.serve_forever, daemon=True).start()
        self.env["SOCKET"] = f"ws://127.0.0.1:{sockets.socket.getsockname()[1]}"
        tools = MCPServer("notes", log_level="ERROR")
        tools.add_tool(lambda: self.note("noted"), "note")
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        host = uvicorn.Server(uvicorn.Config(tools.streamable_http_app(), log_config=None))
        thread = threading.Thread(target=host.run, args=([listener],), daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, host, "should_exit", True)
        self.env["MCP_URL"] = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"


datadog = test_ddtrace.env


@pytest.fixture(scope="module")
def server():
    """Datadog's agent, apart from the world: it is called at times of the tracer's choosing."""
    with Server() as server:
        yield server


@pytest.fixture(scope="module")
def report_of(tmp_path_factory, datadog):
    app = App(tmp_path_factory.mktemp("sabotage"))
    app.env |= {"PYTHONPATH": str(ROOT), "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    app.env |= datadog | {"DD_UNLOAD_MODULES_FROM_SITECUSTOMIZE": "false"}

    @functools.cache
    def report(file):
        how = {"env": world.env}
        if file in NAMES:
            how = {"env": world.env | family(file).variables(world.url), "python": python_of(file)}
        elif file in PACKAGES:
            how = {"env": world.env | NO_TELEMETRY, "python": python_for(file)}
        done = app.run("-m", "tests.patch.sabotage", file, timeout=600, **how)
        return done, done.code or json.loads((app.folder / "report.json").read_text())

    with ExitStack() as stack:
        world = stack.enter_context(World(app.folder / "effects"))
        world.start_others(stack)
        yield report


def _case(module):
    is_heavy = FILES.get(LIBRARIES[module]) in (*NAMES, *PACKAGES, "stores")
    return pytest.param(module, marks=[pytest.mark.slow] * is_heavy)


@pytest.mark.parametrize("module", list(map(_case, LIBRARIES)))
def test_a_broken_integration_only_ends_the_tape(report_of, module):
    assert LIBRARIES[module] in FILES, f"Write use_{LIBRARIES[module]} in tests/patch/scenarios."
    done, reports = report_of(FILES[LIBRARIES[module]])
    assert done.code == 0, done.err[-5000:]
    report = reports[module]
    assert not report["expected"][0].startswith("raised"), report["expected"]
    assert report["cases"], "There was nothing to break."
    assert not report["unreached"], "The scenario reaches none of this module's hooks."
    hurt = {each["case"]: each["seen"] for each in report["cases"]}
    assert hurt == dict.fromkeys(hurt, report["expected"])
    silent = [each for each in report["cases"] if each["must_say"] not in (each["tape"] or "")]
    assert not silent
