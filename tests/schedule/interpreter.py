"""Runs a generated program. Its result is the order in which things happened."""

import asyncio
import contextlib
import ctypes
import queue
import random
import threading
import time
import uuid
from concurrent import futures
from datetime import datetime

import anyio
import httpx

from otel_replay import replayable, tool

PROGRAMS = {}
SHARED_POOL = futures.ThreadPoolExecutor(32)
_libc = ctypes.CDLL(None)
_world = random.SystemRandom()


def _latency():
    return _world.choice([0, 0.001, 0.001, 0.005, 0.005]) * _world.random()


def _answer():
    return _world.randrange(1000)


@tool
def blocking(step, argument, fails=False):
    time.sleep(_latency())
    if fails:
        raise LookupError(_answer())
    return _answer()


@tool
async def awaited(step, argument, fails=False, cleanup=False):
    try:
        if latency := _latency():
            await asyncio.sleep(latency)
    finally:
        if cleanup:
            await asyncio.sleep(_latency())
    if fails:
        raise LookupError(_answer())
    return _answer()


@tool
def items(step):
    for _ in range(_world.randint(1, 3)):
        time.sleep(_latency())
        yield _answer()


@tool
async def aitems(step):
    for _ in range(_world.randint(1, 3)):
        await asyncio.sleep(_latency())
        yield _answer()


class _Body(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __iter__(self):
        for _ in range(_world.randint(1, 3)):
            time.sleep(_latency())
            yield b"%d " % _answer()

    async def __aiter__(self):
        for _ in range(_world.randint(1, 3)):
            await asyncio.sleep(_latency())
            yield b"%d " % _answer()

    async def aclose(self):
        await asyncio.sleep(_latency() / 4)


def _respond(request):
    time.sleep(_latency())
    return httpx.Response(200, stream=_Body())


async def _arespond(request):
    await asyncio.sleep(_latency())
    return httpx.Response(200, stream=_Body())


CLIENT = httpx.Client(transport=httpx.MockTransport(_respond), base_url="http://localhost")
ACLIENT = httpx.AsyncClient(transport=httpx.MockTransport(_arespond), base_url="http://localhost")


@replayable
def run_sync(seed):
    log = []
    Threads(log).block(PROGRAMS[seed].branches[0])
    return list(log)


@replayable
async def run_async(seed):
    log = []
    await Tasks(log).block(PROGRAMS[seed].branches[0])
    return list(log)


def _read(step):
    if step.kind == "clock":
        return datetime.now().isoformat()
    return random.random() if step.kind == "random" else str(uuid.uuid4())


class Threads:
    """Each method is a kind of step in blocking code."""

    def __init__(self, log):
        self.log = log

    def block(self, steps):
        for step in steps:
            self.log.append([step.id, "done", getattr(self, step.kind)(step)])
        return len(self.log)

    clock = random = uuid = staticmethod(_read)

    def in_a_row(self, step):
        return self.block(step.branches[0])

    def call(self, step):
        return blocking(step.id, step.argument)

    def failing(self, step):
        try:
            blocking(step.id, step.argument, fails=True)
        except LookupError as error:
            return error.args[0]

    def http(self, step):
        return CLIENT.get(f"/{step.id}", params={"argument": step.argument}).text

    def stream(self, step):
        with CLIENT.stream("GET", f"/{step.id}") as response:
            for chunk in response.iter_text():
                self.log.append([step.id, "chunk", chunk])

    def generator(self, step):
        for item in items(step.id):
            self.log.append([step.id, "item", item])

    def sleep(self, step):
        time.sleep(step.seconds)

    def blocking_work(self, step):
        _libc.usleep(int(step.seconds * 1e6))
        return time.monotonic()

    def pool_map(self, step):
        with futures.ThreadPoolExecutor(2) as pool:
            return list(pool.map(self.block, step.branches))

    def pool_as_completed(self, step):
        with futures.ThreadPoolExecutor() as pool:
            jobs = [pool.submit(self.block, branch) for branch in step.branches]
            return [jobs.index(job) for job in futures.as_completed(jobs)]

    def pool_wait(self, step):
        pool = futures.ThreadPoolExecutor(2)
        jobs = [pool.submit(self.block, branch) for branch in step.branches]
        done, rest = futures.wait(jobs, step.seconds, futures.FIRST_COMPLETED)
        pool.shutdown(cancel_futures=True)
        return [jobs.index(job) for job in (*done, *rest)], [job.cancelled() for job in jobs]

    def shared_pool(self, step):
        jobs = [SHARED_POOL.submit(self.block, branch) for branch in step.branches]
        return [jobs.index(job) for job in futures.as_completed(jobs)]

    def result_timeout(self, step):
        # The late ones go on, and may outlive the run.
        results = []
        for job in [SHARED_POOL.submit(self.block, branch) for branch in step.branches]:
            try:
                results.append(job.result(step.seconds))
            except TimeoutError:
                results.append("late")
        return results

    def threads(self, step, work=None):
        threads = [threading.Thread(target=work or self.block, args=[b]) for b in step.branches]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def thread_queue(self, step):
        results, seen = queue.Queue(), []
        for branch in step.branches:
            threading.Thread(target=lambda b=branch: results.put(self.block(b))).start()
        while len(seen) - seen.count("empty") < len(step.branches):
            try:
                seen.append(results.get(timeout=step.seconds * 4))
            except queue.Empty:
                seen.append("empty")
        return seen

    def simple_queue(self, step):
        results = queue.SimpleQueue()
        for branch in step.branches:
            threading.Thread(target=lambda b=branch: results.put(self.block(b))).start()
        return [results.get() for _ in step.branches]

    def thread_semaphore(self, step, guard=None):
        guard = guard or threading.Semaphore(len(step.branches) - 1)

        def work(branch):
            with guard:
                self.block(branch)

        self.threads(step, work)

    def thread_lock(self, step):
        self.thread_semaphore(step, threading.Lock())

    def thread_rlock(self, step):
        lock = threading.RLock()

        def work(branch):
            self.block(branch[:1])
            with lock, lock:
                self.block(branch[1:])

        self.threads(step, work)

    def own_loop(self, step):
        return asyncio.run(Tasks(self.log).gather(step))


class Tasks:
    """Each method is a kind of step in a coroutine."""

    def __init__(self, log):
        self.log = log

    async def block(self, steps):
        for step in steps:
            try:
                self.log.append([step.id, "done", await getattr(self, step.kind)(step)])
            except asyncio.CancelledError:
                self.log.append([step.id, "cancelled", None])
                raise
        return len(self.log)

    def _start(self, step):
        return [asyncio.create_task(self.block(branch)) for branch in step.branches]

    async def clock(self, step):
        return _read(step)

    random = uuid = clock

    async def in_a_row(self, step):
        return await self.block(step.branches[0])

    async def call(self, step):
        return await awaited(step.id, step.argument)

    async def slow_cleanup(self, step):
        return await awaited(step.id, step.argument, cleanup=True)

    async def blocking_call(self, step):
        return blocking(step.id, step.argument)

    async def failing(self, step):
        try:
            await awaited(step.id, step.argument, fails=True)
        except LookupError as error:
            return error.args[0]

    async def http(self, step):
        return (await ACLIENT.get(f"/{step.id}", params={"argument": step.argument})).text

    async def stream(self, step):
        async with ACLIENT.stream("GET", f"/{step.id}") as response:
            async for chunk in response.aiter_text():
                self.log.append([step.id, "chunk", chunk])

    async def generator(self, step):
        async for item in aitems(step.id):
            self.log.append([step.id, "item", item])
            if item % 3 == 0:
                break

    async def sleep(self, step):
        await asyncio.sleep(step.seconds)

    async def tick(self, step):
        await asyncio.sleep(0)

    async def gather(self, step):
        return await asyncio.gather(*map(self.block, step.branches))

    async def task_group(self, step):
        async def spoil():
            await self.block(step.branches[0])
            if step.id % 2:
                raise LookupError

        async def host():
            with contextlib.suppress(ExceptionGroup):
                async with asyncio.TaskGroup() as group:
                    group.create_task(spoil())
                    for branch in step.branches[1:]:
                        group.create_task(self.block(branch))

        # Before Python 3.13 a failed group leaves its host marked as cancelled, which a later
        # timeout in that task takes for a real cancellation.
        await asyncio.create_task(host())

    async def as_completed(self, step):
        return [await each for each in asyncio.as_completed(list(map(self.block, step.branches)))]

    async def wait(self, step):
        tasks = self._start(step)
        done, rest = await asyncio.wait(tasks, timeout=step.seconds)
        return [tasks.index(task) for task in done], [await task for task in rest]

    async def wait_first(self, step):
        tasks = self._start(step)
        done, rest = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in rest:
            task.cancel()
        return [tasks.index(task) for task in done]

    async def wait_for(self, step):
        try:
            return await asyncio.wait_for(self.gather(step), step.seconds)
        except TimeoutError:
            return "timed out"

    async def timeout(self, step):
        try:
            async with asyncio.timeout(step.seconds):
                return [await self.block(branch) for branch in step.branches]
        except TimeoutError:
            return "timed out"

    async def cancel(self, step):
        first, *rest = self._start(step)
        await first
        cancelled = [task.cancel() for task in rest]
        await asyncio.gather(*rest, return_exceptions=True)
        return cancelled

    async def shield(self, step):
        work = asyncio.ensure_future(self.gather(step))
        try:
            return await asyncio.wait_for(asyncio.shield(work), step.seconds)
        except TimeoutError:
            return ["late", await work]

    async def poll(self, step):
        task, polls = asyncio.create_task(awaited(step.id, 0)), 0
        while not task.done():
            polls += 1
            await asyncio.sleep(0)
        return polls, await self.gather(step)

    async def queue(self, step):
        results = asyncio.Queue(1)

        async def produce(branch):
            await results.put(await self.block(branch))

        async def consume():
            return [await results.get() for _ in step.branches]

        return await asyncio.gather(consume(), *map(produce, step.branches))

    async def lock(self, step, guard=None):
        guard = guard or asyncio.Lock()

        async def work(branch):
            await self.block(branch[:1])
            async with guard:
                return await self.block(branch[1:])

        return await asyncio.gather(*map(work, step.branches))

    async def semaphore(self, step):
        return await self.lock(step, asyncio.Semaphore(2))

    async def event(self, step):
        ready = asyncio.Event()

        async def lead():
            await self.block(step.branches[0])
            ready.set()

        async def follow(branch):
            await ready.wait()
            return await self.block(branch)

        return await asyncio.gather(lead(), *map(follow, step.branches[1:]))

    async def anyio_group(self, step):
        async with anyio.create_task_group() as group:
            for branch in step.branches:
                group.start_soon(self.block, branch)

    async def anyio_deadline(self, step):
        with anyio.move_on_after(step.seconds) as scope:
            await self.anyio_group(step)
        return scope.cancelled_caught

    async def anyio_race(self, step):
        async def run(branch):
            await self.block(branch)
            group.cancel_scope.cancel()

        async with anyio.create_task_group() as group:
            for branch in step.branches:
                group.start_soon(run, branch)

    async def to_thread(self, step):
        work = Threads(self.log).block
        return await asyncio.gather(*(asyncio.to_thread(work, b) for b in step.branches))

    async def executor(self, step):
        loop, work = asyncio.get_running_loop(), Threads(self.log).block
        jobs = [loop.run_in_executor(SHARED_POOL, work, branch) for branch in step.branches]
        done, _ = await asyncio.wait(jobs)
        return [jobs.index(job) for job in done]

    async def anyio_thread(self, step):
        work = Threads(self.log).block
        return await asyncio.gather(*(anyio.to_thread.run_sync(work, b) for b in step.branches))
