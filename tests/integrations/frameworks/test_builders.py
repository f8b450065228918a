"""The two builders that integrations are made with, on a library written for the purpose."""

import pytest

from otel_replay import load
from tests.support.app import App

LIBRARY = """
import secrets

def act(what):
    with open("live.log", "a") as log:
        print(what, file=log)
    return f"{what} {secrets.token_hex(4)}"

class Store:
    def get(self, key): return act("get")
    async def aget(self, key): return act("aget")
    def scan(self, prefix): yield from (act("scan"), act("scan"))
    async def ascan(self, prefix):
        yield act("ascan")
        yield act("ascan")

class Mixin:
    def get(self, key): return act("mixed")

class Early(Mixin, Store):
    def scan(self, prefix): yield act("early")
    keys = scan

class Toolbox:
    def call(self, name, state):
        state["calls"] += 1
        return act(name)
    async def stream(self, name, state):
        yield act(name)

def lookup(key): return act("lookup")
"""
DECLARATION = """
from otel_replay._boundaries.methods import recorded_method
from otel_replay._boundaries.tool_methods import ToolUse, tool_method
from otel_replay._patch.declaration import Integration
from otel_replay._patch.registry import REGISTRY

def use(toolbox, name, state):
    if name == "broken":
        raise LookupError
    return ToolUse(name, {"name": name}, call_id="call_1", contexts={"state": state})

REGISTRY.declare([Integration("shelf", [
    *(
        recorded_method(f"shelf:Store.{name}", "store", subclasses=True)
        for name in ("get", "aget", "scan", "ascan")
    ),
    recorded_method("shelf:lookup", "index"),
    tool_method("shelf:Toolbox.call", use, subclasses=True),
    tool_method("shelf:Toolbox.stream", use),
])])
"""
AGENT = """
import declaration, shelf
from otel_replay import replayable

@replayable
async def run():
    class Late(shelf.Store):
        def get(self, key): return [super().get(key), shelf.act("late")]

    store, tools, state = shelf.Store(), shelf.Toolbox(), {"calls": 0}
    return [
        store.get("a"), await store.aget("b"), list(store.scan("c")),
        [each async for each in store.ascan("d")],
        shelf.Early().get("e"), list(shelf.Early().keys("f")), Late().get("g"),
        shelf.lookup("h"), tools.call("mail", state), state,
        [each async for each in tools.stream("search", state)],
    ]

@replayable
def broken():
    return shelf.Toolbox().call("broken", {"calls": 0})
"""


@pytest.fixture
def shelf(tmp_path):
    return (
        App(tmp_path).write(LIBRARY, "shelf.py").write(DECLARATION, "declaration.py").write(AGENT)
    )


def test_every_shape_of_method_answers_from_the_tape(shelf):
    recorded = shelf.record("print(json.dumps(asyncio.run(agent.run())))")
    assert recorded.err == ""
    events = [event for event in load(shelf.tape).events if not event.place and not event.parent]
    assert [f"{event.kind} {event.name}" for event in events] == [
        *(f"store {name}" for name in ("get", "aget", "scan", "ascan", "get", "scan", "get")),
        *("index lookup", "tool mail", "tool search"),
    ]
    (shelf.folder / "live.log").unlink()
    assert shelf.replay().reproduced == recorded.json
    assert {"calls": 1} in recorded.json
    shelf.edit('lookup("h")', 'lookup("changed")')
    assert "changed" in str(shelf.replay().divergence)
    assert not (shelf.folder / "live.log").exists()


def test_a_description_that_fails_ends_the_tape_and_the_tool_runs_once(shelf):
    assert shelf.record("print(agent.broken())").out.startswith("broken ")
    assert (shelf.folder / "live.log").read_text() == "broken\n"
    assert "LookupError in the hook on shelf:Toolbox.call" in load(shelf.tape).cut


def test_subclasses_keep_their_ways_and_are_restored(shelf):
    script = """
    import gc, inspect, weakref, cloudpickle, dill, declaration, otel_replay, shelf
    classes = shelf.Store, shelf.Mixin, shelf.Early, shelf.Toolbox
    before = [dict(vars(cls)) for cls in classes]
    processor = otel_replay.ReplaySpanProcessor()
    assert vars(shelf.Early)["scan"] is vars(shelf.Early)["keys"] is not before[2]["scan"]
    assert inspect.isasyncgenfunction(shelf.Store.ascan)
    assert inspect.iscoroutinefunction(shelf.Store.aget)

    def get(self, key): return key
    passing = weakref.ref(type("Passing", (shelf.Store,), {"get": get}))
    gc.collect()
    assert passing() is None

    class Late(shelf.Store):
        get = get
    assert Late.get is not get
    for pickler in cloudpickle, dill:
        assert pickler.loads(pickler.dumps(Late.get))(None, "key") == "key"
        pickler.dumps(Late())

    processor.shutdown()
    assert [dict(vars(cls)) for cls in classes] == before
    assert Late.get is get and type("Later", (shelf.Store,), {"get": get}).get is get
    """
    done = shelf.python(script)
    assert (done.code, done.err) == (0, ""), done.err


def test_shutdown_restores_the_real_frameworks(app):
    script = """
    import sys, otel_replay
    import agents.mcp, langchain.agents, langgraph.checkpoint.sqlite, langgraph.store.memory
    import langsmith.client, mcp, pydantic_ai.conversation_store, pydantic_ai.mcp
    from langchain_core.tracers import event_stream
    from otel_replay._core.values.kinds.registry import CONVERTERS

    names = {n for n in sys.modules if n.startswith(("agents", "lang", "mcp", "pydantic_ai"))}

    def everything():
        holders = [sys.modules[name] for name in names]
        classes = [v for m in holders for v in vars(m).values() if issubclass(type(v), type)]
        holders += [cls for cls in classes if cls.__module__ in names]
        return {(id(holder), key): v for holder in holders for key, v in vars(holder).items()}

    def changed(before):
        now = everything()
        keys = {key[1] for key in now | before if now.get(key) is not before.get(key)}
        return keys - {"__annotations__"}  # Python adds it to a class when it is first read.

    otel_replay.register_type(agents.RunResult, str, str)
    before, converters = everything(), dict(CONVERTERS)
    processor = otel_replay.ReplaySpanProcessor()
    assert {"_run", "put_writes", "executor", "get_items", "call_tool"} <= changed(before)
    assert agents.Agent in CONVERTERS
    processor.shutdown()
    assert not changed(before), changed(before)
    assert CONVERTERS == converters
    """
    done = app.python(script)
    assert (done.code, done.err) == (0, ""), done.err
