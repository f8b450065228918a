"""On replay: every wait is handed to the dispatcher, and no timer takes real time."""

from __future__ import annotations

import asyncio
import inspect
import weakref
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial
from typing import Any

from otel_replay._core.tape import Tape
from otel_replay._run import FLOW, Flow
from otel_replay._run.owner import Owner
from otel_replay._schedule import hashes
from otel_replay._schedule.dispatcher import Listener
from otel_replay._schedule.loop_queue import LoopQueue, Timer
from otel_replay._schedule.parking import stop_parking
from otel_replay._schedule.protocol import Callback, Wake
from otel_replay._schedule.thread_steering import ThreadSteering, Work

_EAGER = getattr(asyncio, "eager_task_factory", None)


class Steering(ThreadSteering):
    """It adds event loops: their callbacks, timers, tasks and futures."""

    queue_class = LoopQueue

    def __init__(self, tape: Tape, owner: Owner, listener: Listener) -> None:
        super().__init__(tape, owner, listener)
        self.queues: dict[asyncio.AbstractEventLoop, LoopQueue] = {}
        self._expects_cancels = False
        self._apps_tasks: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()

    def close(self) -> None:
        """The entry's own loop drops its timers. Others fire, so that their threads can end."""
        stop_parking()
        ending = None if self._listener.failed else asyncio._get_running_loop()
        with self.dispatcher.lock:
            for wake in list(self.dispatcher.waiting.values()):
                if wake.delay is not None and wake.queue and wake.queue.loop is ending:
                    self.dispatcher.withdraw(wake)
            self.closed = True
            self.dispatcher.close()
            for queue in self.queues.values():
                queue.arm()

    def queue(self, loop: asyncio.AbstractEventLoop) -> LoopQueue:
        known = self.queues.get(loop)
        return known or self.queues.setdefault(
            loop, self.queue_class(self.dispatcher, loop, self._prepare_to_park)
        )

    async def await_in_turn(self, wake: Wake, live: Callable[[], Awaitable[object]]) -> None:
        self.dispatcher.unordered += 1
        try:
            await live()
        finally:
            self.dispatcher.unordered -= 1
        await self.await_resumption(wake)

    async def await_resumption(self, wake: Wake) -> None:
        if not self.closed and (cancellation := await self.await_turn(wake)):
            raise cancellation

    async def await_turn(self, wake: Wake) -> asyncio.CancelledError | None:
        return await self.queue(asyncio.get_running_loop()).wait(wake)

    def call_soon(self, callback: Callback) -> Any:
        loop, function, args, context, schedule = callback
        if self.closed or loop.is_closed():
            return schedule(function)
        self.queue(loop).add(handle := asyncio.Handle(function, args, loop, context))
        return handle

    def call_at(self, wake: Wake, when: Callable[[], float], callback: Callback) -> Any:
        loop, function, args, context, _ = callback
        timer = Timer(when(), function, args, loop, context)
        timer.call_off = partial(self.dispatcher.withdraw, wake)
        self._look_up(wake)
        return self._expect_on(wake, loop, timer)

    def post(self, wake: Wake, callback: Callback) -> Any:
        loop, function, args, context, _ = callback
        return self._expect_on(wake, loop, asyncio.Handle(function, args, loop, context))

    def _expect_on(
        self, wake: Wake, loop: asyncio.AbstractEventLoop, handle: asyncio.Handle
    ) -> Any:
        wake.queue = self.queue(loop)
        wake.action = lambda: None if handle.cancelled() else handle._run()
        self.dispatcher.expect(wake)
        return handle

    def run_loop(self, loop: Any, key: int, live: Callable[[], object]) -> None:
        self.queue(loop).start(key)
        try:
            live()
        finally:
            self.queue(loop).stopped()
        stop_parking()
        self._prepare_to_park()

    def stop_loop(self, loop: Any, live: Callable[[], object]) -> None:
        """The loop goes on for as many callbacks as it did in the recording."""
        queue = self.queue(loop)
        if self.order.left(queue.stop_key) and not self.closed:
            stop = partial(queue.stop, live, halts=True)
            self.dispatcher.expect(Wake(queue.stop_key, "the loop's end", queue=queue, action=stop))
        elif queue.stop_key:
            queue.stop(live, halts=False)
        else:
            live()

    def join_loop(
        self, loop: Any, keys: Callable[[], int], cancel: Callable[[], object]
    ) -> Callable[[], None]:
        queue = self.queue(loop)
        queue.arm()
        while not self._expects_cancels and self.order.left(key := keys()):
            self.dispatcher.expect(Wake(key, "its cancellation", queue=queue, action=cancel))
        self._expects_cancels = True
        return lambda: None

    def create_task(
        self, key: int, live: Callable[[], Any], loop: Any, coro: Any, options: dict[str, Any]
    ) -> Any:
        if (factory := loop.get_task_factory()) not in (None, _EAGER):
            task = live()
        else:
            if (eager := options.pop("eager_start", None)) or (eager is None and factory):
                options["eager_start"] = True
            task = hashes.Task(self.hash_of(key), coro, loop=loop, **options)
        self._at_work.add(task)
        if (flow := FLOW.get()) and flow.app:
            self._apps_tasks[task] = key
        if len(self._at_work) & 1023 == 0:
            self._forget_finished_tasks()
        return task

    def apps_work(self) -> dict[int, Work]:
        found = super().apps_work()
        for task in [each for each in self._at_work.copy() if isinstance(each, asyncio.Task)]:
            if (key := self._apps_tasks.get(task)) and not (task.done() or task.cancelling()):
                coro = task.get_coro()
                state = inspect.iscoroutine(coro) and inspect.getcoroutinestate(coro)
                found[key] = Work(
                    getattr(coro, "__name__", "a task"), state != inspect.CORO_CREATED
                )
        return found

    def create_future(self, key: int, live: Callable[[], Any], loop: Any) -> Any:
        return hashes.Future(self.hash_of(key), loop=loop)

    def in_set_order(self, flow: Flow, awaitables: Iterable[Any]) -> Iterator[Any]:
        members: dict[Any, Any] = {
            each: each
            if asyncio.isfuture(each)
            else hashes.Member(self.hash_of(flow.next_id("set")), each)
            for each in awaitables
        }
        if any(type(member) is hashes.Member for member in members.values()):
            ordered = set(iter(members.values()))
            yield from (asyncio.ensure_future(getattr(each, "item", each)) for each in ordered)
        else:
            yield from members
