"""A fork at any moment leaves parent and child as they would be without us."""

from otel_replay._sources import iter_traces
from otel_replay._wire.parts import find_runs
from otel_replay._wire.reader import read_tape

SIMPLE = "SimpleSpanProcessor(otel_replay.FileSpanExporter('tape.jsonl'))"
AGENT = """
import asyncio, faulthandler, multiprocessing, os, random, sys, threading, time
from concurrent.futures import ThreadPoolExecutor
import httpx
from otel_replay import replayable, tool

CLIENT = httpx.Client(transport=httpx.MockTransport(lambda request: httpx.Response(200, json={})))

@tool
def echo(value):
    return value

@replayable
def small(number):
    async def both():
        return await asyncio.gather(asyncio.sleep(0, number), asyncio.to_thread(echo, number))
    time.time(), random.random(), threading.Event().wait(0), CLIENT.get("http://localhost/")
    return asyncio.run(both())

def child(number):
    faulthandler.dump_traceback_later(30, exit=True)
    os._exit(0 if echo(number) == number and small(number) == [number, number] else 3)

def fork(number):
    process = multiprocessing.get_context("fork").Process(target=child, args=[number])
    process.start()
    os.read(process.sentinel, 1)
    return process

@tool
def forking_tool(number):
    pid = os.fork()
    if pid == 0:
        os._exit(0 if small(number) == [number, number] else 3)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

@replayable
def pool_jobs():
    def job(number):
        for _ in range(5):
            echo("x" * 20_000)
        return fork(number)
    with ThreadPoolExecutor(4) as pool:
        processes = list(pool.map(job, range(24)))
    return [each.join() or each.exitcode for each in processes]

@replayable
def in_a_tool():
    return [echo(1), forking_tool(2), echo(3)]
"""
WHILE_WE_WRITE = """
import contextvars, faulthandler, os, threading

class Slow:
    inside, release = threading.Event(), threading.Event()

def encode(slow):
    Slow.inside.set()
    Slow.release.wait()

@otel_replay.replayable
def run():
    contexts.append(contextvars.copy_context())
    agent.echo(Slow())

otel_replay.register_type(Slow, encode, lambda _: Slow())
contexts, thread = [], threading.Thread(target=run)
thread.start(), Slow.inside.wait()
if (pid := os.fork()) == 0:
    faulthandler.dump_traceback_later(30, exit=True)
    os._exit(contexts[0].run(lambda: agent.echo(1) + agent.small(6)[0]))
print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
Slow.release.set(), thread.join()
"""


def tapes(app):
    return [read_tape(run, []) for spans in iter_traces(app.tape) for run in find_runs(spans)]


def test_pool_jobs_fork_children_that_start_runs_of_their_own(app):
    script = "agent.small(0); print(agent.pool_jobs())"
    app.write(AGENT)

    recorded = app.record(script, exporter=SIMPLE)

    assert recorded.json == app.python(f"import agent; {script}").json == [0] * 24
    found = tapes(app)
    assert sorted(tape.entry for tape in found) == ["agent:pool_jobs"] + ["agent:small"] * 25
    assert [tape.cut for tape in found if tape.cut] == []


def test_a_fork_inside_a_tool_leaves_the_parents_tape_whole(app):
    script = "print(agent.in_a_tool())"
    app.write(AGENT)

    recorded = app.record(script, exporter=SIMPLE)

    assert recorded.json == app.python(f"import agent; {script}").json == [1, 0, 3]
    run = next(each for each in app.spans() if each.name == "invoke_agent in_a_tool")
    assert app.replay("--run", run.span_id[:8]).reproduced == [1, 0, 3]


def test_a_fork_while_another_thread_holds_the_runs_lock(app):
    assert app.write(AGENT).record(WHILE_WE_WRITE, exporter=SIMPLE).json == 7
    assert [bool(tape.cut) for tape in tapes(app)] == [False, False]


def test_a_fork_handler_that_comes_before_ours_writes_nothing_on_the_parents_tape(app):
    before = "import os; os.register_at_fork(after_in_child=lambda: agent.echo('in the child'))"

    recorded = app.write(AGENT).record("print(agent.in_a_tool())", before=before, exporter=SIMPLE)

    assert recorded.json == [1, 0, 3]
    run = next(each for each in app.spans() if each.name == "invoke_agent in_a_tool")
    tools = [each for each in app.spans() if each.parent_id == run.span_id and "tool" in each.name]
    inner = [each.name for each in app.spans() if each.parent_id == tools[1].span_id]
    assert inner == ["invoke_agent small"]
    assert app.replay("--run", run.span_id[:8]).reproduced == [1, 0, 3]


def test_a_run_imports_nothing_that_the_unrecorded_one_does_not(app):
    # A child that is forked during an import in another thread would wait for it for ever.
    script = "old = {*sys.modules}; agent.small(0); print(json.dumps([*{*sys.modules} - old]))"
    app.write(AGENT)

    recorded = app.record(script).json

    assert set(recorded) <= set(app.python(f"import json, sys, agent; {script}").json)
