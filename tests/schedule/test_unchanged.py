"""Recording changes neither the order of a program's steps nor its outcome."""

from tests.schedule.virtual import differing

AGENT = """
import asyncio, ctypes, threading
from concurrent.futures import ThreadPoolExecutor
from otel_replay import replayable, tool

libc = ctypes.CDLL(None)

@tool
async def answer(seconds):
    await asyncio.sleep(seconds)
    return "the answer"

@tool(skip=["gate"])
async def through(gate):
    return await gate

@tool
def echo(value):
    return value

def meeting(count):
    # Each blocks in C, where we cannot see it, until all have come. Taking turns would never end.
    barrier = ctypes.create_string_buffer(128)
    libc.pthread_barrier_init(barrier, None, count)
    return lambda: libc.pthread_barrier_wait(barrier) * 0

@replayable
async def threads_under_a_deadline():
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(16))
    meet = meeting(16)
    async with asyncio.timeout(60):
        return len(await asyncio.gather(*(asyncio.to_thread(meet) for _ in range(16))))

@replayable
def jobs_that_alternate_tools_and_c():
    meet = meeting(8)
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda n: sum(echo(n) + meet() for _ in range(3)), range(8)))

@replayable
async def an_answer_that_has_arrived():
    task = asyncio.create_task(answer(0.01))
    await asyncio.sleep(0)
    asyncio.get_running_loop().call_soon(libc.usleep, 30_000)
    try:
        return await asyncio.wait_for(task, 0.02)
    except TimeoutError:
        return "a timeout"

@replayable
async def five_calls_in_one_turn():
    gate = asyncio.get_running_loop().create_future()
    tasks = [asyncio.create_task(through(gate)) for _ in range(5)]
    asyncio.get_running_loop().call_later(0.001, gate.set_result, 1)
    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    return len(done)

def outcomes():
    awaited = (threads_under_a_deadline, an_answer_that_has_arrived, five_calls_in_one_turn)
    return [jobs_that_alternate_tools_and_c(), *(asyncio.run(each()) for each in awaited)]
"""


def test_generated_programs_take_the_same_steps_in_the_same_turns_of_the_loop():
    seeds, steps = differing(0, 100)

    assert seeds == []
    assert steps > 1000


def test_deadlines_and_waits_end_as_they_do_unrecorded(app):
    script = "print(json.dumps(agent.outcomes()))"
    app.write(AGENT)

    recorded = app.record(script).json
    unrecorded = app.python(f"import json, agent; {script}").json

    assert recorded == unrecorded
    assert recorded[:2] + recorded[3:] == [[3 * n for n in range(8)], 16, 5]
    assert sum(span.name.startswith("invoke_agent") for span in app.spans()) == 4
