"""cloudpickle, dill and numba, which copy functions or know them by identity."""

import pytest

pytestmark = pytest.mark.slow

AGENT = """
    import asyncio, functools, os, random, socket, threading, time, uuid
    from datetime import datetime
    from random import gauss
    from time import monotonic, sleep
    from otel_replay import replayable, tool

    @tool
    def double(number):
        return number * 2

    @replayable
    def entry(number):
        return double(number)

    class Cache:
        def __init__(self):
            self.timers = ((time.monotonic, os.urandom, datetime.now),)

    def made_here(factor):
        @tool
        def scale(number, skipped=None):
            return number * factor

        @tool
        async def later(number):
            return number * factor

        @tool
        def count(number):
            yield from range(number)

        @tool
        async def stream(number):
            yield number

        @replayable
        def run(number):
            sleep(0)
            drawn = [random.random(), gauss(), monotonic(), time.time(), uuid.uuid4()]
            return scale(number) + len(drawn)

        @replayable
        async def run_later(number):
            return [await later(number), *count(2), *[each async for each in stream(7)]]

        @tool
        def factorial(number):
            return number * factorial(number - 1) if number else 1

        return run, run_later, factorial

    EARLY = Cache()

    def things():
        seeded = random.Random(5)
        return {
            "by reference": (double, entry),
            "by value": made_here(3),
            "wrapped again": (tool(abs), tool(functools.partial(pow, 2)), replayable(lambda: 4)),
            "names": (time.monotonic, time.sleep, random.random, random.seed, os.urandom),
            "methods": (seeded.random, seeded.gauss, random.Random.getrandbits, socket.socket.send),
            "held": (EARLY, Cache()),
        }

    def use(loaded):
        run, run_later, factorial = loaded["by value"]
        absolute, power, four = loaded["wrapped again"]
        draw, normal, *_ = loaded["methods"]
        return [
            [each(2) for each in loaded["by reference"]],
            [run(2), asyncio.run(run_later(2)), factorial(4), absolute(-1), power(3), four()],
            [each.__name__ for each in (*loaded["names"], *loaded["methods"])],
            [loaded["names"][0] == time.monotonic, type(draw()).__name__, type(normal()).__name__],
            [cache.timers[0][:2] == (time.monotonic, os.urandom) for cache in loaded["held"]],
        ]
"""
DUMP = """
    import {0} as pickler, threading
    def copy():
        data = pickler.dumps(agent.things())
        open("things.pickle", "wb").write(data)
        return agent.use(pickler.loads(data))
    print(json.dumps([copy(), otel_replay.replayable(copy)()]))
"""
LOAD = """
    import agent, json, pickle, time
    print(json.dumps(agent.use(pickle.load(open("things.pickle", "rb")))))
    assert type(time.monotonic) is type(len)
"""


@pytest.mark.parametrize("before", ["", "import agent, {0}"], ids=["us first", "them first"])
@pytest.mark.parametrize("pickler", ["cloudpickle", "dill"])
def test_functions_are_copied_here_and_to_a_process_without_our_patches(app, pickler, before):
    app.write(AGENT)
    expected = app.python("import agent, json; print(json.dumps(agent.use(agent.things())))").json
    done = app.record(DUMP.format(pickler), before=before.format(pickler))
    assert done.json == [expected, expected]
    assert "stopped recording" not in done.err
    loaded = app.python(LOAD)
    assert (loaded.code, loaded.json) == (0, expected), loaded.err


def test_dill_copies_locks_and_a_copied_tool_is_still_a_tool(app):
    app.write("""
        import dill, os, threading
        from otel_replay import replayable, tool

        @replayable
        def run():
            locks = dill.loads(dill.dumps([threading.Lock(), threading.RLock()]))
            fresh = dill.loads(dill.dumps(tool(lambda: __import__("os").getpid())))
            return [lock.acquire(blocking=False) for lock in locks], fresh()
    """)
    recorded = app.record().json
    assert recorded[0] == app.python("import agent, json; print(json.dumps(agent.run()))").json[0]
    assert app.replay().reproduced == recorded


NUMBA = """
    import random, time
    from random import gauss
    import numba

    def compiled():
        @numba.njit
        def draw():
            random.seed(3)
            with numba.objmode(now="float64"):
                now = time.perf_counter()
            return random.random(), random.getrandbits(20), gauss(0.0, 1.0), now > 0
        return draw()
"""


@pytest.mark.parametrize("before", ["", "import agent; agent.compiled()"], ids=["us", "numba"])
def test_numba_compiles_uses_of_patched_functions_whichever_came_first(app, before):
    app.write(f"{NUMBA}\n    import otel_replay\n    run = otel_replay.replayable(compiled)")
    script = """
        found = [agent.compiled(), agent.run()]
        provider.shutdown()
        print(json.dumps([*found, agent.compiled()]))
    """
    found = app.record(script, before=before).json
    assert found == [app.python("import agent, json; print(json.dumps(agent.compiled()))").json] * 3
    assert app.replay().reproduced == found[0]
