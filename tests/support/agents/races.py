"""Threads that block where no hook sees it, and work that only some processes do."""

import asyncio
import ctypes
import os
import queue
import random
import select
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import background
import httpx

from otel_replay import replayable, tool

COLD = bool(os.environ.get("CHANGED"))
LOCK = threading.Lock()
_world = random.SystemRandom()


@tool
def ask(number):
    time.sleep(_world.random() / 50)
    return number


@tool
async def ask_later(number):
    await asyncio.sleep(_world.random() / 50)
    return number


@replayable
def cancelled_just_too_late():
    """As if the worker were preempted between taking its job and starting it."""
    taken, held = threading.Lock(), threading.Lock()
    taken.acquire(), held.acquire()

    def hold_the_worker(frame, event, _):
        if event == "return" and frame.f_code.co_name == "set_running_or_notify_cancel":
            sys.setprofile(None)
            taken.release()
            held.acquire()

    pool = ThreadPoolExecutor(
        1, initializer=None if COLD else sys.setprofile, initargs=[hold_the_worker]
    )
    jobs = [pool.submit(ask, number) for number in range(2)]
    if not COLD:
        taken.acquire()
    cancelled = [job.cancel() for job in jobs]
    pool.shutdown(wait=False, cancel_futures=True)
    held.release()
    return cancelled, jobs[0].result()


def in_threads(work, count=6):
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(work, range(count)))


def blocking_in(block):
    done = []

    def work(number):
        done.append(ask(number))
        block(0.004 * (6 - number))
        done.append(-number)

    in_threads(work)
    return done


@replayable
def blocked_in_ctypes():
    return blocking_in(lambda seconds: ctypes.CDLL(None).usleep(int(seconds * 1e6)))


@replayable
def blocked_in_select():
    return blocking_in(lambda seconds: select.select([], [], [], seconds))


@replayable
def module_lock():
    won = []

    def work(number):
        ask(number)
        with LOCK:
            won.append(number)
            ask(-number)

    in_threads(work)
    return won


@replayable
def simple_queue():
    questions, answers = queue.SimpleQueue(), queue.SimpleQueue()

    def serve(name):
        while (number := questions.get()) is not None:
            answers.put([name, ask(number)])
            ask(-number)  # So that the servers come back to the queue in a random order.

    servers = [threading.Thread(target=serve, args=[name]) for name in "abc"]
    for server in servers:
        server.start()
    # One at a time: two servers that took an item each could be preempted before they ask.
    found = [questions.put(number) or answers.get() for number in range(6)]
    for _ in servers:
        questions.put(None)
    for server in servers:
        server.join()
    return found


@replayable
def simple_queue_times_out():
    try:
        return queue.SimpleQueue().get(timeout=600 if COLD else 0.01)
    except queue.Empty:
        return ask(1)


@replayable
def raced_in_a_library():
    """No code of the user's runs between the library's block and what it changes."""
    done = []
    in_threads(lambda n: background.append_after(done, ask(n), (n if COLD else 2 - n) / 20), 3)
    return done


# Only the recording's thread is held up, and outside the user's code, as when it is preempted.
HELD = 0 if COLD else 0.3


@tool
def numbers():
    yield from range(3)


@replayable
def preempted_before_a_put():
    results, seen = queue.Queue(), []

    def work():
        background.preempt("put", HELD)
        results.put("put")

    threading.Thread(target=work).start()
    while "put" not in seen:
        try:
            seen.append(results.get(timeout=0.1))
        except queue.Empty:
            seen.append("empty")
    return seen


def _beside_the_entry(work, preempted_in, after=0):
    done = []
    held = {"initializer": background.preempt, "initargs": [preempted_in, HELD, after]}
    with ThreadPoolExecutor(1, **held) as pool:
        pool.submit(work, done)
        time.sleep(0.1)
        done.append("entry")
    return done


@replayable
def preempted_before_a_job():
    return _beside_the_entry(lambda done: done.append("job"), "work")


@replayable
def preempted_in_the_next_round():
    def work(done):
        for number in numbers():
            done.append(number)

    return _beside_the_entry(work, "step", after=1)


@replayable
def preempted_before_a_callback():
    done = []
    with ThreadPoolExecutor(1) as pool:
        background.then(pool.submit(time.sleep, 0.1), done, HELD)
    return done


@tool
async def ask_slowly():
    await asyncio.sleep(0.1)


@replayable
def ended_just_before_an_answer():
    """The answer is on the tape, but its task had not gone on with it when the run ended."""

    async def late():
        return await ask_slowly(), await ask_later(2)

    async def beside_it():
        task = asyncio.create_task(late())
        await asyncio.sleep(0.01)
        background.preempt("note", HELD * 5)
        await task

    threading.Thread(target=lambda: asyncio.run(beside_it())).start()
    time.sleep(0.5)
    return ask(3)


@tool
async def ask_after_blocking(seconds, held):
    time.sleep(0.3)
    await asyncio.sleep(seconds)
    background.preempt("note", held)


def _beside_two_calls(seconds, held):
    """The entry takes a turn between two tasks' calls, and ends before either goes on."""
    answers = []

    async def one(seconds):
        answers.append((time.time(), await ask_after_blocking(seconds, held)))

    async def both():
        await asyncio.gather(one(seconds), one(0.8))

    threading.Thread(target=lambda: asyncio.run(both())).start()
    time.sleep(0.15)
    time.sleep(0.7)
    return answers[:]


@replayable
def ended_just_before_one_of_two_answers():
    return _beside_two_calls(0.35, 1) or 3


@replayable
def answered_while_the_end_was_written():
    answers = _beside_two_calls(0.8, 0)
    background.preempt("safely", 0 if COLD else 1)
    return answers or 3


def _outlived_in(held_up, extra):
    """The run ends while a job is held up after a call, which changed code makes twice."""

    def work():
        for _ in range(1 + extra):
            ask(1)
        held_up()
        ask(2)

    threading.Thread(target=work).start()
    time.sleep(0.5)
    return ask(3)


def _outlived_on_a_loop(extra):
    """The job's loop has run more callbacks since the call that changed code makes twice."""

    async def branch():
        for _ in range(1 + extra):
            await ask_later(1)
        await asyncio.create_task(asyncio.sleep(0))
        await asyncio.sleep(1)

    threading.Thread(target=lambda: asyncio.run(branch())).start()
    time.sleep(0.5)
    return ask(3)


@replayable
def outlived_on_a_loop():
    return _outlived_on_a_loop(False)


@replayable
def changed_on_a_loop():
    return _outlived_on_a_loop(COLD)


def _beside_an_idle_loop(step, extra, held_up):
    """The job's loop has finished the callback in which changed code takes its step twice."""

    async def branch():
        for _ in range(1 + extra):
            await step()
        background.preempt("call_soon", held_up * HELD * 5)
        await (asyncio.sleep(0) if held_up else asyncio.Event().wait())

    threading.Thread(target=lambda: asyncio.run(branch()), daemon=True).start()
    time.sleep(0.5)
    return ask(3)


def _idling(step, extra, held_up):
    return lambda: _beside_an_idle_loop(step, extra, held_up)


def _beside_a_loop_in_a_tool(extra):
    """Another task holds the job's loop, so the tape cannot say how far the first had come."""

    async def branch():
        other = asyncio.create_task(blocks_its_loop())
        for _ in range(1 + extra):
            await ask_later(1)
        await other

    threading.Thread(target=lambda: asyncio.run(branch())).start()
    time.sleep(0.5)
    return ask(3)


@tool
async def blocks_its_loop():
    await asyncio.sleep(0.3)
    time.sleep(1)


@replayable
def outlived_in_another_task():
    return _beside_a_loop_in_a_tool(False)


@replayable
def changed_beside_another_task():
    return _beside_a_loop_in_a_tool(COLD)


def _before_the_next_job(extra):
    """The run ends as a worker takes up its next job. Changed code calls twice in the first."""

    def first():
        for _ in range(1 + extra):
            ask(1)
        background.preempt("note", 0 if COLD else 1)

    pool = ThreadPoolExecutor(1)
    pool.submit(first)
    pool.submit(ask, 2)
    time.sleep(0.5)
    return ask(3)


@replayable
def outlived_by_the_next_job():
    return _before_the_next_job(False)


@replayable
def changed_before_the_next_job():
    return _before_the_next_job(COLD)


def _outlived_in_a_read(first_reads, calls):
    """The run ends during one thread's read, at the line where another had made its own."""

    def now():
        return time.time()

    def late():
        for _ in range(calls):
            ask(1)
        background.preempt("read", 0 if COLD else 1)
        now()

    (first := threading.Thread(target=lambda: first_reads and now())).start()
    first.join()
    threading.Thread(target=late).start()
    time.sleep(0.5)
    return ask(3)


def _reading(first_reads, calls):
    return lambda: _outlived_in_a_read(first_reads, calls)


def _outliving(held_up, extra):
    return lambda: _outlived_in(held_up, extra)


def _starting_a_thread():
    background.preempt("outside_the_run", HELD * 5)
    threading.Thread(target=dict).start()


def _blocking_in_c():
    select.select([], [], [], HELD * 5)


@tool
async def slow_to_clean_up():
    try:
        await asyncio.sleep(60)
    finally:
        await asyncio.sleep(60)


@replayable
async def cancelled_again_while_cleaning_up():
    with anyio.move_on_after(0.3):
        try:
            async with asyncio.timeout(0.01):
                await slow_to_clean_up()
        except TimeoutError:
            return "timed out"
    return "moved on"


class _SlowToClose(httpx.AsyncByteStream):
    async def __aiter__(self):
        await asyncio.sleep(60)
        yield b""

    async def aclose(self):
        with anyio.CancelScope(shield=True):  # As httpcore does.
            await asyncio.sleep(0.5)


@replayable
async def spared_while_closing():
    transport = httpx.MockTransport(lambda _: httpx.Response(200, stream=_SlowToClose()))
    client = httpx.AsyncClient(transport=transport)
    with anyio.move_on_after(0.3):
        try:
            async with asyncio.timeout(0.01):
                await client.get("http://localhost/")
        except TimeoutError:
            return "timed out"
    return "moved on"


@tool
async def _shielded():
    with anyio.CancelScope(shield=True):
        await asyncio.sleep(0.01)


@replayable
async def spared_in_a_tool():
    with anyio.CancelScope() as scope:
        scope.cancel()
        await _shielded()
        return asyncio.current_task().cancelling()  # asyncio.timeout goes by this count.


def _with_jobs(extra):
    pool = background.POOL
    background.emit(extra)
    results = [background.run(lambda number=number: ask(number)) for number in range(2)]
    return results + list(pool.map(ask, range(3)))


async def _with_tasks(extra, work):
    async def one(number):
        await work(extra)
        await asyncio.sleep(0.001)
        return await ask_later(number)

    return [await each for each in asyncio.as_completed([one(number) for number in range(4)])]


def _either_way(name, run):
    """Two cases: only the replay's process does the extra work, and only the recording's."""
    one_more, one_fewer = replayable(lambda: run(COLD)), replayable(lambda: run(not COLD))
    CASES.update({f"one_more_{name}": (one_more,) * 2, f"one_fewer_{name}": (one_fewer,) * 2})


CASES = {}
_either_way("job", _with_jobs)
_either_way("task", lambda extra: asyncio.run(_with_tasks(extra, background.in_a_task)))
_either_way("timer", lambda extra: asyncio.run(_with_tasks(extra, background.after_a_timer)))
_either_way("thread", lambda extra: asyncio.run(_with_tasks(extra, background.in_a_thread)))
for _held_up in (_starting_a_thread, _blocking_in_c):
    for _name, _extra in (("outlived", False), ("changed", COLD)):
        CASES[_name + _held_up.__name__] = (replayable(_outliving(_held_up, _extra)),) * 2
for _how, _step, _held_up in (
    ("call", lambda: ask_later(1), False),
    ("timer", lambda: asyncio.sleep(0.01), False),
    ("call_and_held_up", lambda: ask_later(1), True),
):
    for _name, _extra in (("outlived", False), ("changed", COLD)):
        CASES[f"{_name}_idle_after_{_how}"] = (replayable(_idling(_step, _extra, _held_up)),) * 2
for _calls in (0, 1):
    for _name, _reads in (("outlived", True), ("changed", not COLD)):
        CASES[f"{_name}_reading_after_{_calls}"] = (replayable(_reading(_reads, _calls)),) * 2
