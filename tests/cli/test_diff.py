"""`diff`, on live runs of an agent that does what its script says."""

import json

import pytest
from click.testing import CliRunner

from otel_replay._cli import main
from otel_replay._sources import iter_traces, to_otlp_json
from tests.support.app import App
from tests.support.servers import Call, Server, Turn

AGENT = """
import asyncio, dataclasses, datetime, os, time, uuid
import httpx
from otel_replay import replayable, tool

HTTP = httpx.Client(base_url=os.environ["SERVER"])
ANSWERS, DELAYS = {}, {}

@dataclasses.dataclass
class Approved:
    amount: int

@dataclasses.dataclass
class Refused:
    amount: int

@tool
def get(key):
    return ANSWERS.get(str(key), "fine")

@tool
def put(item):
    return None

@tool
def outer(key):
    return get(key)

@tool
async def slow(key):
    await asyncio.sleep(DELAYS.get(key.split()[0], 0.001))
    return ANSWERS.get(key, "fine")

async def branches(*names):
    async def branch(name):
        await slow(name)
        await slow(name + " again")
    await asyncio.gather(*map(branch, names))

def stamped(which=0):
    ids = uuid.uuid4(), uuid.uuid4()
    put([f"order-{ids[which]}", ids[which].hex[:8], ids[which], time.time()])
    put([datetime.datetime.now().isoformat(), datetime.datetime.now(datetime.UTC)])

def chat(*questions, keep=99):
    messages = []
    for question in questions:
        messages.append({"role": "user", "content": question})
        body = {"model": "gpt", "messages": messages[-keep:]}
        reply = HTTP.post("/v1/chat/completions", json=body).json()["choices"][0]["message"]
        call = reply["tool_calls"][0]["id"]
        messages += [reply, {"role": "tool", "tool_call_id": call, "content": str(put(call))}]

@replayable(skip=["script"])
def run(script, user="ann"):
    return script()
"""
BRANCHES = "asyncio.run(branches('paris', 'rome', 'oslo'))"
# name: what the run does, and the world that it meets.
RUNS = {
    "plain": ("get(1), get(2), get(3), put(4)", ""),
    "other answer": ("get(1), get(2), get(3), put(5)", "ANSWERS['2'] = 'x\\x1b[2J'"),
    "inserted": ("get(1), get(9), put(8), get(2), get(3), put(4)", ""),
    "swapped": ("get(1), get(3), get(2), put(4)", ""),
    "raises": ("get(1), get(2), get(3), put(4), 1 / 0", ""),
    "approved": ("get(1)", "ANSWERS['1'] = Approved(5)"),
    "refused": ("get(1)", "ANSWERS['1'] = Refused(5)"),
    "outer": ("outer(1)", ""),
    "outer other": ("outer(1)", "ANSWERS['1'] = 'x'"),
    "parallel": (BRANCHES, "DELAYS.update(paris=0.08, rome=0.04)"),
    "parallel reversed": (BRANCHES, "DELAYS.update(oslo=0.08, rome=0.04)"),
    "parallel changed": ("asyncio.run(branches('oslo now', 'rome', 'paris now'))", ""),
    "stamped": ("stamped(), chat('a', 'b')", ""),
    "stamped again": ("stamped(), chat('a', 'b')", "time.sleep(0.01)"),
    "wrong id": ("stamped(1), chat('a', 'b')", ""),
    "chat": ("chat('a', 'b', 'c')", ""),
    "reworded": ("chat('a', 'B', 'c')", ""),
    "forgetful": ("chat('a', 'b', 'c', keep=4)", ""),
    "loop": ("[get(n % 3) for n in range(600)]", ""),
    "loop changed": ("[get(7 if n == 300 else n % 3) for n in range(600)]", ""),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("diff")).write(AGENT)
    with Server(lambda request: Turn("On it.", [Call("put", {})])) as server:
        app.env |= server.env
        app.record(f"""
            import contextlib
            for name, (script, world) in {RUNS!r}.items():
                agent.ANSWERS.clear(), agent.DELAYS.clear()
                exec(world, vars(agent))
                with trace.get_tracer("test").start_as_current_span("case " + name):
                    with contextlib.suppress(ZeroDivisionError):
                        agent.run(eval(f"lambda: [{{script}}] and None", vars(agent)))
            with trace.get_tracer("test").start_as_current_span("case two"):
                agent.run(list), agent.run(list, "bob")
        """)
    for trace in iter_traces(app.tape):
        name = next(span.name[5:] for span in trace if span.name.startswith("case "))
        (app.folder / name).write_text(to_otlp_json(trace))
    return app.folder


@pytest.fixture
def diff(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return lambda *given: CliRunner().invoke(main, ["diff", *given], catch_exceptions=False)


def changes(done):
    """Each row that is not the same, as its change, its two steps and its differing paths."""
    found = json.loads(done.stdout)
    rows = [row for row in found["steps"] if row["change"] != "same"]
    assert (done.exit_code, found["status"]) == ((1, "different") if rows else (0, "same"))
    assert found["first_difference"] == (rows[0] if rows else None)
    return [
        (row["change"], row["step_a"], row["step_b"], *(f["path"] for f in fields))
        for row in rows
        for fields in [row["input"] + row["output"]]
    ]


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("plain", "plain", []),
        ("plain", "other answer", [("changed", 2, 2, "result"), ("changed", 4, 4, "input.item")]),
        ("plain", "inserted", [("only_b", None, 2), ("only_b", None, 3)]),
        ("inserted", "plain", [("only_a", 2, None), ("only_a", 3, None)]),
        ("plain", "swapped", [("moved", 3, 2)]),
        ("plain", "raises", [("changed", None, None, "result", "raised")]),
        ("approved", "refused", [("changed", 1, 1, "result")]),
        ("outer", "outer other", [("changed", 2, 2, "result"), ("changed", 1, 1, "result")]),
        ("parallel", "parallel reversed", []),
        ("stamped", "stamped again", []),
        ("chat", "reworded", [("changed", 3, 3, "messages[3].text"), ("carried", 5, 5)]),
        ("chat", "forgetful", [("changed", 5, 5, "messages[0]", "messages[1]", "messages[2]")]),
        ("loop", "loop changed", [("changed", 301, 301, "input.key")]),
    ],
)
def test_it_lines_runs_up(diff, a, b, expected):
    assert changes(diff(a, b, "--json")) == expected


def test_changed_parallel_calls_go_with_their_like(diff):
    steps = json.loads(diff("parallel", "parallel changed", "--json").stdout)["steps"]
    assert {(field["a"], field["b"]) for row in steps for field in row["input"]} == {
        ("paris", "paris now"),
        ("oslo", "oslo now"),
        ("paris again", "paris now again"),
        ("oslo again", "oslo now again"),
    }


def test_ids_and_times_are_shown_but_do_not_count(diff):
    done = diff("stamped", "stamped again")
    assert done.exit_code == 0
    assert all(text in done.stdout for text in ("The same", "uuid4", "clock time", "input.item"))
    assert "response.id: " in diff("stamped", "stamped again", "--full").stdout


def test_passing_on_the_wrong_id_counts(diff):
    ((change, *_),) = changes(diff("stamped", "wrong id", "--json"))
    assert change == "changed"


def test_it_leads_with_the_first_difference_and_keeps_text_as_text(diff):
    lines = diff("plain", "other answer").stdout.splitlines()
    assert lines[3:5] == [
        "First difference: step 2, tool get: the answer differs.",
        "First other action: step 4, tool put: the input differs.",
    ]
    assert 'B: "x\\u001b[2J"' in map(str.strip, lines)
    assert len(diff("loop", "loop changed").stdout.splitlines()) < 20


def test_two_runs_of_one_trace(diff):
    refused = diff("two", "two")
    assert (refused.exit_code, refused.stdout) == (3, "")
    ids = [line.split()[0] for line in refused.stderr.splitlines()[1:]]
    done = diff("two", "two", "--run", ",".join(ids), "--json")
    assert changes(done) == [("changed", None, None, "arguments.user")]
