"""What makes an agent replay whose framework we do not know: tools=, a context and state=."""

import colorsys
import re
import socket
import threading

import pytest

from otel_replay import ReplaySpanProcessor, load, replayable
from otel_replay._patch.declaration import FORMAT_1, Integration, Target
from otel_replay._patch.registry import Registry
from tests.support.app import App
from tests.support.exported import everything_in
from tests.support.servers import Server, fresh

FRAMEWORK = """
import httpx, os, socket

class Index:
    def __init__(self, port):
        self.port = port

    def query(self, text, *, limit=3):
        return self._ask(text)

    def _ask(self, text):
        with socket.create_connection(("127.0.0.1", self.port)) as line:
            return line.recv(100).decode()

    @staticmethod
    async def later(text):
        return os.urandom(4).hex()

    @classmethod
    def pages(cls, count):
        yield from (os.urandom(4).hex() for _ in range(count))

class ChatAgent:
    def __init__(self, tools):
        self.tools, self.messages = tools, [{"role": "system", "content": "Be brief."}]

    def run(self, question):
        self.messages.append({"role": "user", "content": question})
        body = {"model": "small", "messages": self.messages}
        reply = httpx.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body).json()
        self.messages.append({"role": "assistant", "content": reply["id"]})
        return [reply["id"], *(each(question) for each in self.tools)]
"""
AGENT = """
import asyncio, os
from acme import ChatAgent, Index
from otel_replay import replayable

index = Index(int(os.environ["PORT"]))
bot = ChatAgent([index.query])

@replayable(state=["bot.messages"])
def run(question):
    return bot.run(question)

@replayable
def other_shapes():
    return [asyncio.run(index.later("x")), *Index.pages(2)]

@replayable
def forgetful(question):
    return forgetful_bot.run(question)

forgetful_bot = ChatAgent([])
"""
THIRD_RUNS = """
def traced(entry, *arguments):
    with trace.get_tracer("test").start_as_current_span("request") as span:
        result = entry(*arguments)
    return [f"{span.get_span_context().trace_id:032x}", result]
for question in "abc":
    runs = {name: traced(getattr(agent, name), question) for name in ("run", "forgetful")}
print(json.dumps(runs | {"other_shapes": traced(agent.other_shapes)}))
"""


def serve(listener):
    with listener:
        for _ in range(4):
            with listener.accept()[0] as line:
                line.sendall(fresh().encode())


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """First without tools=, and then with the very name that the warning gave."""
    app = App(tmp_path_factory.mktemp("any")).write(AGENT)
    site = tmp_path_factory.mktemp("site-packages")
    (site / "acme.py").write_text(FRAMEWORK)
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, args=[listener], daemon=True).start()
    with Server() as server:
        app.env |= server.env | {"PORT": str(listener.getsockname()[1]), "PYTHONPATH": str(site)}
        app.warning = app.record("agent.run('a')").err
        app.leaky = app.tape.rename(app.folder / "leaky.jsonl")
        names = [re.search(r'Add "(.*?)"', app.warning)[1], "acme:Index.later", "acme:Index.pages"]
        options = f"tools={[*names, 'acme:Index.misspelt', 'acne.x:y', 'this:s']}"
        app.live = app.record(THIRD_RUNS, options=options, before="import agent")
    return app


def replayed(app, name):
    return app.replay("--file", app.tape, trace=app.live.json[name][0])


def test_a_leak_names_the_clients_method_and_not_the_agents_loop(recorded):
    cure = 'Add "acme:Index.query" to ReplaySpanProcessor(tools=[...])'
    assert cure in recorded.warning and cure in recorded.cli("show", recorded.leaky).out
    assert cure in recorded.replay(trace=recorded.leaky).divergence["causes"][0]


def test_the_third_run_replays_with_its_history_and_its_named_tool(recorded):
    done = replayed(recorded, "run")
    assert (done.reproduced, done.json["unverified"]) == (recorded.live.json["run"][1], [])
    assert "Zen of Python" not in done.out + done.err  # The tape's names import nothing.
    tape = load(recorded.live.json["run"][0], file=recorded.tape)
    [event] = [each for each in tape.events if each.kind == "tool"]
    assert (event.name, event.input) == ("query", {"self": "Index", "text": "c", "limit": 3})


def test_static_class_async_and_generator_methods(recorded):
    assert replayed(recorded, "other_shapes").reproduced == recorded.live.json["other_shapes"][1]


def test_a_name_that_leads_nowhere_is_warned_of_once(recorded):
    line, other = sorted(recorded.live.err.splitlines())
    assert "cannot make a tool of acne.x:y: there is no module acne" in other
    assert "cannot make a tool of acme:Index.misspelt: there is no such function" in line


def test_a_missing_history_is_named_with_its_cure(recorded):
    [cause] = replayed(recorded, "forgetful").divergence["causes"]
    assert "earlier messages" in cause and "@replayable(state=[" in cause


def test_bad_names_are_refused():
    with pytest.raises(ValueError, match="a colon after the module"):
        ReplaySpanProcessor(tools=["acme.Index.query"])
    with pytest.raises(ValueError, match="state= takes names, as text"):
        replayable(state=[[]])(lambda: None)


CONTEXT = """
import os, secrets, httpx
from dataclasses import dataclass, field
from otel_replay import replayable, tool

class Session:
    def __init__(self):
        self.signer, self.notes, self.http = os.environ["SIGNER"], {}, None

@dataclass
class Shop:
    customer: str
    http: httpx.Client = field(default_factory=httpx.Client)
    dsn: str = os.environ["SIGNER"]
    cart: list = field(default_factory=list)
    total: int = 0

@tool
def buy(ctx, item):
    ctx.cart.append(secrets.token_hex(4))
    ctx.total += 1

@tool
def note(tool_context):
    tool_context.http = tool_context.http or httpx.Client()
    tool_context.notes[secrets.token_hex(4)] = True

@tool(skip=["context"])
def remember(context):
    context["seen"] = secrets.token_hex(4)

@replayable
def run():
    shop, session, plain = Shop("Ada"), Session(), {"signer": os.environ["SIGNER"]}
    buy(shop, "tea"), buy(shop, "milk"), note(session), note(session), remember(plain)
    return [shop.cart, shop.total, session.notes, plain["seen"]]

@replayable(skip=["ctx"])
def handed_on(ctx):
    return buy(ctx, "tea")
"""


def test_a_context_is_followed_by_field_and_compared_by_digest(app):
    app.env["OTEL_REPLAY_CAPTURE"] = "clock,rng"
    live = app.write(CONTEXT).record(env={"SIGNER": "held-by-the-context"})
    assert "held-by-the-context" not in everything_in(app.tape)
    app.env["SIGNER"] = "none-on-this-machine"
    assert app.replay().reproduced == live.json
    app.edit('"Ada"', '"Bob"')
    assert app.replay().divergence["differences"][0]["path"] == "input.ctx.customer"
    app.record("agent.handed_on(agent.Shop('Ada'))")
    assert app.replay().json["status"] == "reproduced"


def test_an_integration_that_format_1_lacks_is_off_while_such_a_tape_replays():
    registry, real = Registry(), colorsys.rgb_to_hls
    target = Target("colorsys:rgb_to_hls", lambda real, *args: real(*args))
    registry.declare([Integration("colorsys", [target], in_format_1=False)])
    let_go = registry.hold([])
    end_replay = registry.hold([FORMAT_1])
    during = colorsys.rgb_to_hls
    end_replay()
    after = colorsys.rgb_to_hls
    let_go()
    assert during is real and after is not real
