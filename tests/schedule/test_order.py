"""What the generated programs do not cover: whole-process settings and work that outlives a run."""

import json
import sys
from pathlib import Path

import pytest

TOOLS = """
    import asyncio, queue, random, threading, time
    from concurrent.futures import ThreadPoolExecutor, as_completed
    from otel_replay import replayable, tool

    world = random.SystemRandom()

    @tool
    def fetch(name, delay=0.01):
        time.sleep(delay * (1 + world.random()))
        return [name, world.random()]

    @tool
    async def afetch(name, delay=0.01):
        await asyncio.sleep(delay * (1 + world.random()))
        return [name, world.random()]
"""
RACE = """
    @replayable
    async def run():
        return [await each for each in asyncio.as_completed([afetch(n) for n in range(6)])]
"""
RUN_ASYNC = "print(json.dumps(asyncio.run(agent.run())))"


def test_recording_does_not_make_calls_wait_for_each_other(app):
    # Each tool returns only once all have begun, so calls made one after another would hang.
    app.write(
        TOOLS
        + """
    barrier, abarrier = threading.Barrier(4), asyncio.Barrier(4)

    @tool
    def meet(n):
        return barrier.wait(60)

    @tool
    async def ameet(n):
        return await asyncio.wait_for(abarrier.wait(), 60)

    @replayable
    async def run():
        with ThreadPoolExecutor(4) as pool:
            threads = list(pool.map(meet, range(4)))
        return threads, await asyncio.gather(*map(ameet, range(4)))
    """
    )
    live = app.record(RUN_ASYNC).json

    assert app.replay().reproduced == live


def test_replay_works_inside_a_running_loop_and_off_the_main_thread(app):
    live = app.write(TOOLS + RACE).record(RUN_ASYNC).json

    replayed = app.python("""
        import asyncio, json, agent, otel_replay
        tape = otel_replay.load("tape.jsonl")

        async def notebook():
            here = otel_replay.replay(tape, agent.run)
            return here, await asyncio.to_thread(otel_replay.replay, tape, agent.run)

        print(json.dumps(asyncio.run(notebook())))
    """)

    assert replayed.json == [live, live]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="eager tasks came with Python 3.12")
def test_eager_tasks(app):
    app.write(
        TOOLS
        + """
    @replayable
    async def run():
        log = []

        async def branch(n):
            log.append(n)
            log.append(await afetch(n))

        tasks = [asyncio.create_task(branch(n)) for n in range(4)]
        log.append("started")
        await asyncio.gather(*tasks)
        return log
    """
    )
    live = app.record("""
        async def main():
            asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
            return await agent.run()
        print(json.dumps(asyncio.run(main())))
    """).json

    assert live[:5] == [0, 1, 2, 3, "started"]
    assert app.replay().reproduced == live


def test_a_cancellation_from_outside_the_run_comes_back_at_the_same_point(app):
    app.write(
        TOOLS
        + """
    @replayable
    async def run():
        log = []
        try:
            while True:
                log.append(await afetch(len(log)))
        except asyncio.CancelledError:
            return log, await afetch("goodbye")
    """
    )
    live = app.record("""
        async def main():
            task = asyncio.create_task(agent.run())
            await asyncio.sleep(0.1)
            task.cancel()
            return await task
        print(json.dumps(asyncio.run(main())))
    """).json

    assert app.replay().reproduced == live


def test_a_generator_entry_keeps_its_order_while_the_consumer_dawdles(app):
    app.write(
        TOOLS
        + """
    @replayable
    async def run():
        log = []

        async def background():
            for n in range(8):
                log.append(await afetch(n, 0.003))

        task = asyncio.create_task(background())
        while not task.done():
            yield len(log)
    """
    )
    live = app.record("""
        async def main():
            seen = []
            async for item in agent.run():
                seen.append(item)
                await asyncio.sleep(agent.world.random() / 100)
            return seen
        print(json.dumps(asyncio.run(main())))
    """).json

    assert app.replay().reproduced == live


def test_a_loop_on_a_background_thread(app):
    app.write(
        TOOLS
        + """
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()

    @replayable
    def run():
        jobs = [asyncio.run_coroutine_threadsafe(afetch(n), loop) for n in range(4)]
        return [job.result() for job in as_completed(jobs)]
    """
    )
    live = app.record().json

    assert app.replay().reproduced == live


def test_a_worker_does_not_stay_with_the_run_that_started_it(app):
    app.write(
        TOOLS
        + """
    jobs, done = queue.Queue(), queue.Queue()

    def work():
        while True:
            done.put(fetch(jobs.get()))

    @replayable
    def run():
        threading.Thread(target=work, daemon=True).start()
        jobs.put("mine")
        return done.get()

    @replayable
    def later():
        return "nothing"
    """
    )
    live = app.record("""
        print(json.dumps(agent.run()))
        agent.jobs.put("no run's")
        agent.done.get()
    """).json

    assert [e["input"]["name"] for e in app.cli("show", app.tape, "--json").json["events"]] == [
        "mine"
    ]
    assert app.replay().reproduced == live


def test_work_that_outlives_a_run_goes_on_live_and_never_on_replay(app):
    app.write(
        TOOLS
        + """
    @tool
    def notify(when):
        open(f"notified-{when}", "w").close()

    def afterwards():
        fetch("slow", 0.2)
        notify("late")

    @replayable
    def run():
        threading.Thread(target=afterwards).start()
        return fetch("quick", 0.001)
    """
    )
    live = app.record().json
    (app.folder / "notified-late").unlink()

    replayed = app.python("""
        import json, agent, otel_replay
        print(json.dumps(otel_replay.replay(otel_replay.load("tape.jsonl"), agent.run)))
    """)

    assert (replayed.json, replayed.err) == (live, "")
    assert not (app.folder / "notified-late").exists()


@pytest.mark.parametrize(
    "wait", ["results.get()", "simple.get()", "helper.join()", "held.acquire()"]
)
def test_python_exits_after_a_replay_that_left_a_job_waiting(app, wait):
    app.write(
        TOOLS
        + f"""
    def job():
        results, simple, held = queue.Queue(), queue.SimpleQueue(), threading.Lock()
        held.acquire()

        def produce():
            results.put(fetch("a")), results.put(0), simple.put(0), held.release()

        threading.Thread(target=produce).start()
        (helper := threading.Thread(target=results.get, daemon=True)).start()
        {wait}

    @replayable
    def run():
        # A pool that a daemon starts has daemons, and Python waits for those all the same.
        pool = ThreadPoolExecutor(1)
        (starter := threading.Thread(target=lambda: pool.submit(job).result(), daemon=True)).start()
        starter.join()
    """
    ).record()
    app.edit('fetch("a")', 'fetch("b")')

    replayed = app.python(
        "import agent, otel_replay; otel_replay.replay(otel_replay.load('tape.jsonl'), agent.run)",
        timeout=60,
    )

    assert replayed.code == 1
    assert "ReplayDivergence" in replayed.err


@pytest.mark.parametrize(
    "start",
    [
        "asyncio.create_task(afetch(n))",
        "asyncio.gather(afetch(n), afetch(n))",
        "asyncio.shield(afetch(n))",
        "asyncio.get_running_loop().run_in_executor(None, fetch, n)",
    ],
)
def test_tasks_that_a_diverged_replay_stopped_log_nothing_when_they_are_collected(app, start):
    app.write(
        TOOLS
        + f"""
    @replayable
    async def run():
        return [await each for each in asyncio.as_completed([{start} for n in range(1, 4)])]
    """
    ).record(RUN_ASYNC)
    app.edit("range(1, 4)", "range(7, 10)")

    replayed = app.python(
        """
        import gc, agent, otel_replay

        gc.disable()
        try:
            otel_replay.replay(otel_replay.load("tape.jsonl"), agent.run)
        except otel_replay.ReplayDivergence:
            print("diverged")
        gc.collect()
        """
    )

    assert (replayed.out, replayed.err) == ("diverged\n", "")


@pytest.mark.parametrize("closes", ["loop.create_task(asyncio.sleep(0))", "forget()"])
def test_a_finalizer_in_the_middle_of_setting_a_variable_crashes_nothing(app, closes):
    app.write(
        TOOLS
        + f"""
    import contextvars, gc

    VARIABLES = [contextvars.ContextVar(str(number)) for number in range(40)]

    @tool
    def forget():
        pass

    class Client:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            loop = asyncio.get_running_loop()
            {closes}

    @replayable
    async def run():
        for number in range(400):
            gc.set_threshold(2 + number % 7)
            Client()
            for variable in VARIABLES:
                variable.set([number])
            gc.set_threshold(700)
            await asyncio.sleep(0)
        gc.collect()
        return [variable.get() for variable in VARIABLES]
    """
    )

    assert app.record(RUN_ASYNC, env={"PYTHONMALLOC": "debug"}).json == [[399]] * 40


def test_a_task_that_a_finalizer_starts_is_no_part_of_the_run(app):
    app.write(
        TOOLS
        + """
    import gc, os

    class Client:
        def __del__(self):
            asyncio.get_running_loop().create_task(asyncio.sleep(0.001))

    @replayable
    async def run():
        if "WARM" in os.environ:
            client = Client()
            client.cycle, client = client, None
        gc.collect()
        return [await each for each in asyncio.as_completed([afetch(n) for n in range(6)])]
    """
    )
    live = app.record(RUN_ASYNC, env={"WARM": "1"}, options="capture=['clock']").json

    assert app.replay().reproduced == live


def test_waits_take_no_real_time_on_replay(app):
    app.write(
        TOOLS
        + """
    @replayable
    def run():
        time.sleep(600)
        timed_out = not threading.Event().wait(600)
        try:
            queue.Queue().get(timeout=0.05)
        except queue.Empty:
            asyncio.run(asyncio.sleep(600))
        return timed_out, fetch("after")
    """
    )
    # The recording's own waits are cut short underneath; the replay would outlast the test.
    live = app.record(
        before="""
        import threading, time
        sleep, wait, call_at = time.sleep, threading.Condition.wait, asyncio.BaseEventLoop.call_at
        time.sleep = lambda seconds: sleep(min(seconds, 0.06))
        threading.Condition.wait = lambda c, timeout=None: wait(c, timeout and min(timeout, 0.06))
        asyncio.BaseEventLoop.call_at = lambda loop, when, *a, **k: call_at(loop, 0, *a, **k)
    """
    ).json

    assert app.replay().reproduced == live


def test_a_threads_changed_or_added_timeout_is_a_divergence_even_if_it_never_fired(app):
    waits = ("job.result(timeout=30)", "items.get(timeout=20)", "thread.join(10)", "done.wait()")
    app.write(
        f"""
    import queue, threading, time
    from concurrent.futures import ThreadPoolExecutor
    from otel_replay import replayable, tool

    @tool
    def ask():
        time.sleep(0.2)

    @replayable
    def run():
        pool, items, done = ThreadPoolExecutor(), queue.Queue(), threading.Event()
        job = pool.submit(ask)
        {waits[0]}
        pool.submit(lambda: items.put(ask()))
        {waits[1]}
        (thread := threading.Thread(target=ask)).start()
        {waits[2]}
        pool.submit(lambda: (ask(), done.set()))
        return {waits[3]}
    """
    ).record("agent.run()")
    assert app.replay().reproduced is True

    edits = ("job.result(timeout=10)", "items.get()", "thread.join(0.05)", "done.wait(5)")
    for wait, changed in reversed(list(zip(waits, edits, strict=True))):
        app.edit(wait, changed)
        divergence = app.replay().divergence
        assert "a delay or timeout changed" in divergence["message"]
        assert divergence["line"] == app.line_of(changed)


def test_a_changed_timeout_is_a_divergence_even_if_it_never_fired(app):
    app.write(
        TOOLS
        + """
    @replayable
    async def run():
        return await asyncio.wait_for(afetch("a"), 30)
    """
    ).record(RUN_ASYNC)
    app.edit(", 30)", ", 0.001)")

    divergence = app.replay().divergence

    assert divergence["line"] == app.line_of("wait_for")
    assert "30" in json.dumps(divergence["differences"])
    assert app.replay("--ignore", "timer").json["status"] == "altered"


STALLS = {
    "side by side no more": (
        """
    @replayable
    async def run():
        return await asyncio.gather(afetch("slow", 0.2), afetch("quick", 0))
    """,
        'await asyncio.gather(afetch("slow", 0.2), afetch("quick", 0))',
        '[await afetch("slow", 0.2), await afetch("quick", 0)]  # here',
    ),
    "an event that nobody sets": (
        """
    @replayable
    async def run():
        pass
        return await afetch("a")
    """,
        "pass",
        "await asyncio.Event().wait()  # here",
    ),
    "an empty queue": (
        """
    @replayable
    def run():
        pass
        return fetch("a")
    """,
        "pass",
        "queue.Queue().get()  # here",
    ),
    "a plain lock": (
        """
    @replayable
    def run():
        lock = threading.Lock()
        lock.acquire()
        pass
        return fetch("a")
    """,
        "pass",
        "lock.acquire()  # here",
    ),
    "endless polling": (
        """
    @replayable
    async def run():
        pass
        return await afetch("a")
    """,
        "pass",
        "while True: await asyncio.sleep(0)  # here",
    ),
}


@pytest.mark.parametrize("case", STALLS)
def test_a_replay_that_cannot_go_on_says_who_waits(app, case):
    source, old, new = STALLS[case]
    app.write(TOOLS + source).record(RUN_ASYNC if "async def" in source else "agent.run()")
    app.edit(old, new)

    divergence = app.replay().divergence

    assert (divergence["kind"], divergence["line"]) == ("stall", app.line_of("# here"))
    assert any(f"agent.py:{app.line_of('# here')}" in line for line in divergence["details"])


def test_a_pause_in_a_debugger_changes_nothing(app):
    app.write(
        TOOLS
        + """
    from datetime import datetime

    def stamp():
        return datetime.now().isoformat()

    async def branch(n):
        try:
            return await asyncio.wait_for(afetch(n), 0.015), stamp()
        except TimeoutError:
            return "late", stamp()

    @replayable
    async def run():
        tasks = [asyncio.create_task(branch(n)) for n in range(6)]
        await afetch("first", 0.001)
        breakpoint()
        return await asyncio.gather(*tasks)
    """
    )
    live = app.record(RUN_ASYNC, env={"PYTHONBREAKPOINT": "0"}).json
    # Longer than it takes to call a replay stalled.
    typed = "p datetime.now()\np stamp()\np __import__('select').select([], [], [], 7)\ncontinue\n"

    assert app.replay(stdin=typed).reproduced == live


def test_the_race_example(app):
    example = Path(__file__).parents[2] / "examples" / "race.py"
    live = app.run(example).out.splitlines()

    assert len(live) == 3
    assert app.replay(app=example, trace="race.jsonl").reproduced == live


def test_a_job_that_only_a_cold_process_starts_takes_no_other_jobs_turn(app):
    app.write(
        TOOLS
        + """
    warm = False

    @replayable
    async def run():
        if not warm:
            await asyncio.to_thread(int)
        return await afetch("a"), await asyncio.to_thread(fetch, "b")
    """
    )
    live = app.record("agent.warm = True\n" + RUN_ASYNC).json

    assert app.replay().reproduced == live


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="nest_asyncio does not work there")
def test_a_loop_that_is_run_inside_itself(app):
    app.write(
        TOOLS
        + """
    import nest_asyncio

    async def both():
        return await asyncio.gather(afetch("a"), asyncio.sleep(0.01), afetch("b"))

    @replayable
    async def run():
        nest_asyncio.apply()
        await afetch("first")
        return asyncio.get_running_loop().run_until_complete(both()), await afetch("last")
    """
    )
    live = app.record(RUN_ASYNC, timeout=60).json

    assert app.replay().reproduced == live


def test_threads_that_contend_for_a_plain_lock_get_their_own_answers(app):
    app.write(
        TOOLS
        + """
    lock = threading.Lock()

    def guarded(n):
        answers = []
        for turn in range(2):
            with lock:
                answers.append(fetch([n, turn], 0.002))
        return answers

    @replayable
    def run():
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(guarded, range(4)))
    """
    )
    live = app.record().json

    assert app.replay().reproduced == live


def test_a_response_that_ends_when_its_reader_is_cancelled(app):
    app.write("""
        import asyncio, httpx
        from otel_replay import replayable

        async def body():
            yield b"a"
            try:
                await asyncio.sleep(60)
            except asyncio.CancelledError:
                return

        async def read(chunks):
            transport = httpx.MockTransport(lambda _: httpx.Response(200, content=body()))
            client = httpx.AsyncClient(transport=transport)
            async with client.stream("GET", "http://mock/") as reply:
                async for chunk in reply.aiter_raw():
                    chunks.put_nowait(chunk.decode())

        @replayable
        async def run():
            chunks = asyncio.Queue()
            reader = asyncio.create_task(read(chunks))
            first = await chunks.get()
            reader.cancel()
            await asyncio.wait([reader])
            return [first, reader.cancelled()]
    """)
    recorded = app.record("print(json.dumps(asyncio.run(agent.run())))").json
    assert app.replay().reproduced == recorded == ["a", False]


@pytest.mark.parametrize("answered", [True, False])
def test_anyio_spares_a_call_whose_answer_has_just_come(app, answered):
    app.write(
        f"""
    import anyio, asyncio
    from otel_replay import replayable, tool

    @tool(skip=["answer"])
    async def wait_for(answer):
        return await answer

    @replayable
    async def run():
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        answer = loop.create_future()

        def all_at_once():
            if {answered}:
                answer.set_result(1)
            scope.cancel()
            task.cancel()

        with anyio.CancelScope() as scope:
            loop.call_later(0.01, all_at_once)
            try:
                await wait_for(answer)
            except asyncio.CancelledError:
                return task.uncancel()
    """
    )
    live = app.record(RUN_ASYNC).json

    assert app.replay().reproduced == live == (0 if answered else 1)


def test_anyio_spares_a_call_that_is_already_cancelled(app):
    # A second cancellation would keep `asyncio.timeout` from raising TimeoutError.
    app.write(
        TOOLS
        + """
    import anyio

    @replayable
    async def run():
        task = asyncio.current_task()
        with anyio.CancelScope() as scope:
            asyncio.get_running_loop().call_later(0.01, lambda: (task.cancel(), scope.cancel()))
            try:
                await afetch("slow", 60)
            except asyncio.CancelledError:
                return task.uncancel()
    """
    )
    live = app.record(RUN_ASYNC).json

    assert app.replay().reproduced == live == 0


def test_the_result_is_kept_though_a_task_will_not_end_with_the_run(app):
    app.write("""
        import asyncio
        from otel_replay import replayable

        async def stubborn():
            while True:
                try:
                    await asyncio.Event().wait()
                except asyncio.CancelledError:
                    pass

        @replayable
        async def run():
            run.task = asyncio.create_task(stubborn())
            await asyncio.sleep(0)
            return "done"
    """)
    app.record("""
        import os
        asyncio.new_event_loop().run_until_complete(agent.run())
        provider.shutdown(), os._exit(0)
    """)
    script = """
        import agent, otel_replay, os
        print(otel_replay.replay(otel_replay.load("tape.jsonl"), agent.run), flush=True)
        os._exit(0)
    """

    assert app.python(script).out == "done\n"
