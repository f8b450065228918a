"""Tasks and jobs that a run does not wait for, or that only a process's first run starts."""

import pytest

AGENT = """
import asyncio, os, random, threading, time, uuid
from concurrent.futures import ThreadPoolExecutor
import anyio
from otel_replay import replayable, tool

POOL, STARTED = ThreadPoolExecutor(2), []

@tool
def ask(question):
    return random.random()

@tool
def charge():
    open("charged", "w").close()

async def acharge():
    charge()

def sweep():
    while time.time():
        time.sleep(60)

async def asweep():
    while time.time():
        await asyncio.sleep(60)

@replayable
async def run():
    {first}
    answers = [ask(1), await asyncio.sleep(0.01), ask(2)]
    {last}
    return answers
"""
ONCE = "import asyncio; asyncio.run(agent.run())"


def agent(first="pass", last="pass"):
    return AGENT.format(first=first, last=last)


@pytest.mark.parametrize(
    ("where", "start"),
    [
        ("first", "POOL.submit(charge)"),
        ("last", "threading.Thread(target=charge).start()"),
        ("last", "asyncio.get_running_loop().run_in_executor(None, charge)"),
    ],
)
def test_a_new_job_that_nobody_waits_for_diverges_at_its_call(app, start, where):
    app.write(agent()).record(ONCE)

    replayed = app.write(agent(**{where: start})).replay()

    assert replayed.divergence["message"] == "tool charge is not on the tape."
    assert "did not start this job" in replayed.divergence["causes"][-1]
    assert not (app.folder / "charged").exists()


def test_a_task_that_had_not_begun_when_the_run_ended_is_unverified(app):
    app.write(agent(last="asyncio.create_task(acharge())")).record(ONCE)

    replayed = app.replay()

    assert len(replayed.reproduced) == 3
    assert replayed.json["unverified"] == [
        "The run ended before acharge began. What that does is not on the tape."
    ]


@pytest.mark.parametrize(
    "start",
    [
        "asyncio.create_task(asweep())",
        "threading.Thread(target=sweep, daemon=True).start()",
        "threading.Thread(target=lambda: os.read(os.pipe()[0], 1), daemon=True).start()",
        "threading.Timer(60, charge).start()",
        "POOL.submit(lambda: time.time())",
    ],
)
def test_work_that_only_the_first_run_starts_lets_a_later_run_replay(app, start):
    app.write(agent(first=f"STARTED or STARTED.append({start})"))
    app.record(f"agent.STARTED.append('earlier'); {ONCE}")

    replayed = app.replay()

    assert len(replayed.reproduced) == 3
    [doubt] = replayed.json["unverified"]
    assert "at work, which the recorded run did not start" in doubt


@pytest.mark.parametrize("first", ["not STARTED", "STARTED"], ids=["one more", "one fewer"])
def test_a_cold_process_may_wait_once_more_or_less_with_another_timeout(app, first):
    wait = "POOL.submit(ask, 0).result(timeout=30)"
    app.write(agent(f"{first} and POOL.submit(select, [], [], [], 0.1).result(120)", wait))
    app.edit("import anyio", "import anyio; from select import select")
    app.record(f"agent.STARTED.append('earlier'); {ONCE}")

    assert len(app.replay().reproduced) == 3


def test_a_new_task_that_the_run_waits_for_diverges_at_its_timer(app):
    nap = "async def nap():\n        await asyncio.sleep(5)\n    await asyncio.create_task(nap())"
    app.write(agent()).record(ONCE)

    divergence = app.write(agent(first=nap)).replay().divergence

    assert divergence["message"] == "a timer (sleep) in agent:run.nap is not on the tape."
    assert divergence["line"] == app.line_of("asyncio.sleep(5)")


@pytest.mark.parametrize("hand_over", ["asyncio.to_thread", "anyio.to_thread.run_sync"])
def test_a_job_may_be_a_read_or_a_sleep_by_itself(app, hand_over):
    reads = f"[str(await {hand_over}(each)) for each in (uuid.uuid4, random.random, time.time)]"
    app.write(agent(first=f"await {hand_over}(time.sleep, 0.02)", last=f"answers = {reads}"))
    live = app.record("import asyncio; print(json.dumps(asyncio.run(agent.run())))").json

    assert app.replay().reproduced == live
    app.edit("0.02", "20")
    assert "a delay or timeout changed" in app.replay().divergence["message"]
