"""`--break-at` and `--enter`."""

import json
import queue
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support.app import App
from tests.support.servers import Server

AGENT = """
import asyncio, os, random, socket, time, urllib.parse
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from otel_replay import replayable, tool

def stamp():
    return datetime.now().isoformat(), time.monotonic(), random.random()

@tool
def price(item):
    open("ran", "w").close()
    return random.random()

@tool
async def stock(item):
    await asyncio.sleep(0.01)
    return random.random()

def helper(item):
    cost = price(item)  # sync
    total = cost + 1  # after sync
    return total

@replayable
def plain():
    outer = "outer value"
    return helper("tea"), stamp(), helper("jam")

async def branch(item):
    count = await asyncio.wait_for(stock(item), 1)  # async
    return count, stamp()  # after async

@replayable
async def tasks():
    return await asyncio.gather(branch("tea"), branch("jam"))

@replayable
def threads():
    with ThreadPoolExecutor(2) as pool:
        return [pool.submit(helper, "tea").result(timeout=1), *pool.map(helper, "ab")]

@tool
def quote(item):
    return price(item) * 2

@tool
def ping():
    socket.create_connection(("127.0.0.1", urllib.parse.urlsplit(os.environ["SERVER"]).port))

@replayable
def nested():
    return quote("tea"), ping()
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("step_in")).write(AGENT)
    with Server() as server:
        app.env["SERVER"] = server.url
        app.record(
            """
            with trace.get_tracer("t").start_as_current_span("all"):
                agent.plain(), asyncio.run(agent.tasks()), agent.threads(), agent.nested()
            """,
            env={"PYTHONHASHSEED": "7"},
            options="capture=['clock', 'rng']",  # The file only shows whether the tool ran.
        )
    (app.folder / "ran").unlink()
    app.env["PYTHONHASHSEED"] = "7"
    return app


def stops(text):
    return [(int(line), name) for line, name in re.findall(r"> \S+\((\d+)\)(\S+)\(\)", text)]


def test_pdb_stops_in_the_users_frame_and_moves_as_usual(recorded):
    typed = "p item\nup\np outer\ndown\nnext\np cost < 1\ncontinue\np item\ncontinue\n"
    done = recorded.replay("--run", "plain", "--break-at", "1", "--break-at", "6", stdin=typed)
    assert done.reproduced
    at = recorded.line_of
    call, above = (at("# sync"), "helper"), (at('helper("tea"), stamp'), "plain")
    assert stops(done.err) == [call, above, call, (at("# after sync"), "helper"), call]
    assert re.findall(r"\(Pdb\) ([^>\n]+)\n", done.err)[:3] == ["'tea'", "'outer value'", "True"]
    assert "(Pdb) 'jam'" in done.err


@pytest.mark.parametrize(
    ("entry", "marker", "function"), [("tasks", "async", "branch"), ("threads", "sync", "helper")]
)
def test_time_and_reads_at_the_prompt_change_nothing(recorded, entry, marker, function):
    # Longer than the agent's timeouts, and than the wait after which a replay counts as stalled.
    asides = "p datetime.now(), stamp()\np price('live')\n"
    typed = f"p item\np time.sleep(1.6)\n{asides}next\n{asides}continue\n"
    done = recorded.replay("--run", entry, "--break-at", "1", stdin=typed)
    assert done.reproduced
    assert stops(done.err)[0] == (recorded.line_of(f"# {marker}"), function)
    assert stops(done.err)[1][1] == function
    assert "(Pdb) 'tea'" in done.err
    assert done.err.count("not on the tape, and never live") == 2
    assert not (recorded.folder / "ran").exists()


def test_a_hook_sees_the_users_frame_as_its_caller(recorded):
    recorded.write(
        """
        import sys
        def look():
            frame = sys._getframe(1)
            print("saw", frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name,
                  frame.f_locals, frame.f_globals["__name__"])
        """,
        "hook.py",
    )
    done = recorded.replay(
        "--run", "plain", "--break-at", "1", env={"PYTHONBREAKPOINT": "hook.look"}
    )
    assert done.reproduced
    line = recorded.line_of("# sync")
    assert f"saw {recorded.folder / 'agent.py'} {line} helper {{'item': 'tea'}} agent" in done.err


def test_quitting_gives_no_verdict(recorded):
    done = recorded.replay("--run", "plain", "--break-at", "1", stdin="quit\n")
    assert (done.code, done.out) == (130, "")
    assert "Traceback" not in done.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--break-at 99", "The tape has no step 99: it has 4 steps."),
        ("--break-at 2", "inside a tool whose body does not run on replay. Add --enter quote."),
        ("--enter qoute", "The run called no tool qoute. Its tools: ping, price, quote."),
        ("--enter price", "price is only called inside another tool. Add --enter quote."),
    ],
)
def test_a_step_or_tool_that_replay_cannot_come_to_gets_a_message(recorded, options, message):
    done = recorded.replay("--run", "nested", *options.split())
    assert (done.code, done.out) == (2, "")
    assert message in done.err


def test_an_entered_tool_runs_against_its_recorded_calls(recorded):
    options = "--run", "nested", "--enter", "quote", "--break-at", "price"
    done = recorded.replay(*options, stdin="continue\n")
    assert done.reproduced
    assert stops(done.err) == [(recorded.line_of("price(item) * 2"), "quote")]
    assert not (recorded.folder / "ran").exists()


def test_a_changed_body_diverges_in_the_tool(recorded):
    recorded.write(AGENT.replace("price(item) * 2", "price(item.upper()) * 2"), "changed.py")
    options = "--run", "nested", "--enter", "quote", "--break-at", "ping"
    done = recorded.replay(*options, app="changed")
    assert (done.divergence["function"], done.divergence["step"]) == ("quote", 2)
    assert "never came to step 4" in done.err


def test_an_entered_tools_own_socket_is_stopped(recorded):
    divergence = recorded.replay("--run", "nested", "--enter", "ping").divergence
    assert (divergence["kind"], divergence["function"]) == ("outside", "ping")


class Editor:
    """Speaks the Debug Adapter Protocol to debugpy, as VS Code does."""

    def __init__(self, adapter):
        self.adapter, self.sent, self.came, self.kept = adapter, 0, queue.Queue(), []
        threading.Thread(target=self.read, daemon=True).start()

    def read(self):
        while line := self.adapter.stdout.readline():
            self.adapter.stdout.readline()
            self.came.put(json.loads(self.adapter.stdout.read(int(line.split()[1]))))

    def send(self, command, **arguments):
        self.sent += 1
        request = {"seq": self.sent, "type": "request", "command": command, "arguments": arguments}
        body = json.dumps(request).encode()
        self.adapter.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.adapter.stdin.flush()

    def wait(self, **fields):
        while not (found := [each for each in self.kept if fields.items() <= each.items()]):
            self.kept.append(self.came.get(timeout=60))
        self.kept.remove(found[0])
        return found[0].get("body")

    def ask(self, command, **arguments):
        self.send(command, **arguments)
        return self.wait(request_seq=self.sent)


@pytest.mark.slow
def test_the_documented_launch_entry_works_with_debugpy(recorded):
    pytest.importorskip("debugpy")
    page = (Path(__file__).parents[2] / "docs" / "debugging.md").read_text()
    launch = json.loads(re.search(r'```json\n(\{\s+"name".*?)```', page, re.DOTALL)[1])
    launch["args"] = ["replay", "tape.jsonl", "--run", "plain", "--app", "agent", "--break-at", "1"]
    launch |= {"cwd": str(recorded.folder), "console": "internalConsole"}
    with subprocess.Popen(
        [sys.executable, "-m", "debugpy.adapter"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**recorded.env, "PYTHONHASHSEED": "8"},
    ) as adapter:
        editor = Editor(adapter)
        try:
            editor.ask("initialize", adapterID="debugpy", linesStartAt1=True, pathFormat="path")
            editor.send("launch", **launch)
            editor.wait(event="initialized")
            editor.ask("configurationDone")
            thread = {"threadId": editor.wait(event="stopped")["threadId"]}
            top = editor.ask("stackTrace", **thread)["stackFrames"][0]
            assert (top["name"], top["line"]) == ("helper", recorded.line_of("# sync"))
            shown = editor.ask("evaluate", expression="item, len(stamp())", frameId=top["id"])
            assert shown["result"] == "('tea', 3)"
            editor.ask("next", **thread)
            editor.wait(event="stopped")
            top = editor.ask("stackTrace", **thread)["stackFrames"][0]
            assert (top["name"], top["line"]) == ("helper", recorded.line_of("# after sync"))
            editor.ask("continue", **thread)
            assert editor.wait(event="exited") == {"exitCode": 0}
            output = "".join(e["body"]["output"] for e in editor.kept if e.get("event") == "output")
            assert "PYTHONHASHSEED=7" in output
        finally:
            editor.send("disconnect", terminateDebuggee=True)
            adapter.stdin.close()
