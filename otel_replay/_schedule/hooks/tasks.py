"""asyncio: a run's callbacks are counted, and its timers and cross-thread posts wait their turn."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Callable
from contextvars import Context, copy_context
from typing import Any

import wrapt

from otel_replay._patch.rebinding import replace_method
from otel_replay._run import FLOW, THREAD, Flow, collection, current, ordered
from otel_replay._run.owner import site_of
from otel_replay._schedule.hooks import finalizers, futures
from otel_replay._schedule.loop_queue import STARTS, Callback
from otel_replay._schedule.protocol import Wake

Loop = asyncio.AbstractEventLoop

_LOOP_INTERNALS = frozenset({"_run_once", "call_at", "call_later", "run_forever"})
# These look at the time again after a deadline was worked out from an earlier look.
_SECOND_LOOKS = frozenset({"reschedule", "_timeout"})


class _Timer(asyncio.TimerHandle):
    __slots__ = ("call_off",)
    call_off: Callable[[], None]
    __call__ = Callback.__call__

    def cancel(self) -> None:
        if not self.cancelled():
            self.call_off()
            asyncio.Handle.cancel(self)


def _owner(context: Context | None) -> Flow | None:
    """The flow in which a callback will run, if its wake-ups are ordered."""
    flow = FLOW.get() if context is None else context.get(FLOW)
    return flow if flow is not None and flow.mode == "ordered" and flow.run.active else None


def _call_soon(real: Any) -> Any:
    def call_soon(loop: Loop, callback: Any, *args: Any, context: Context | None = None) -> Any:
        flow = FLOW.get() if context is None else context.get(FLOW)
        if flow is None or flow.mode != "ordered" or not flow.run.active:
            return real(loop, callback, *args, context=context)
        handle = Callback(callback, args, loop, context)
        real(loop, flow.run.schedule.lane(loop).wrap(handle), context=handle._context)
        return handle

    return call_soon


def _call_soon_threadsafe(real: Any) -> Any:
    def call_soon_threadsafe(
        loop: Loop, callback: Any, *args: Any, context: Context | None = None
    ) -> Any:
        leaving, THREAD.leaving = THREAD.leaving, None
        flow = leaving or (ordered() if _owner(context) else None)
        try:
            if flow is None or not flow.run.active or loop.is_closed():
                return real(loop, callback, *args, context=context)
            if leaving:
                context = copy_context()
                context.run(FLOW.set, leaving)
            return _post(flow, loop, Callback(callback, args, loop, context))
        finally:
            if leaving:
                leaving.run.schedule.release()

    return call_soon_threadsafe


def _post(flow: Flow, loop: Loop, handle: Callback) -> Callback:
    schedule = flow.run.schedule
    lane = schedule.lane(loop)
    if loop is not asyncio._get_running_loop():
        schedule.share()
    key = flow.next_id(f"post {getattr(handle._callback, '__name__', '')}")
    action = lambda: loop.call_soon(handle, context=handle._context)  # noqa: E731
    schedule.expect(Wake(key, "a message from another thread", lane=lane, action=action))
    lane.poke()
    return handle


def _set_timer(
    loop: Loop, when: float, delay: float | None, callback: Any, args: Any, context: Any
) -> Any:
    flow = ordered() if _owner(context) else None
    if flow is None or loop.is_closed():
        return None
    run = flow.run
    place = run.owner.waiter(sys._getframe(2), flow.app)
    delay = round(when - flow.loop_time, 6) if delay is None else delay
    known = run.timer(flow, place, delay)
    timer = _Timer(when, callback, args, loop, context)
    lane = run.schedule.lane(loop)
    key = flow.next_id(f"timer {place.site.key} {place.via}")
    wake = Wake(key, f"a timer of {delay:g} s", flow.id, lane=lane, delay=delay, known=known)
    wake.action = lambda: loop.call_soon(timer, context=timer._context)  # type: ignore[attr-defined]
    timer.call_off = run.schedule.set_alarm(lane, wake, when)
    return timer


def _call_at(real: Any) -> Any:
    def call_at(loop: Loop, when: float, callback: Any, *args: Any, context: Any = None) -> Any:
        timer = _set_timer(loop, when, None, callback, args, context) if FLOW.get() else None
        return timer or real(loop, when, callback, *args, context=context)

    return call_at


def _call_later(real: Any) -> Any:
    def call_later(loop: Loop, delay: float, callback: Any, *args: Any, context: Any = None) -> Any:
        if (flow := current()) is not None and delay is not None:
            if timer := _set_timer(loop, loop.time() + delay, delay, callback, args, context):
                return timer
            if flow.mode == "inside" and sys._getframe(1).f_code is asyncio.sleep.__code__:
                delay = flow.run.schedule.sleep_unordered(delay)
        return real(loop, delay, callback, *args, context=context)

    return call_later


def _time(real: Any) -> Any:
    def time(loop: Loop) -> Any:
        if FLOW.get() is None or (flow := ordered()) is None:
            return real(loop)
        frame = sys._getframe(1)
        caller = frame.f_code.co_name
        direct = site_of(frame).role == "code"
        if not direct and (caller in _LOOP_INTERNALS or frame.f_code.co_qualname == "Handle._run"):
            return real(loop)
        run = flow.run
        place = run.owner.waiter(frame, False)
        if not direct and place.via != "current_time":
            place = place._replace(role="quiet")
        name = "loop.time" if direct else f"loop.time/{place.via}/{caller}"
        now = run.read(flow, "clock", name, place, lambda: real(loop))
        if caller not in _SECOND_LOOKS:
            flow.loop_time = now
        return now

    return time


def _stop(real: Any) -> Any:
    def stop(loop: Loop) -> None:
        if (flow := ordered()) is not None and loop.is_running():
            flow.run.schedule.lane(loop).stop()
        real(loop)

    return stop


def _run_forever(real: Any) -> Any:
    def run_forever(loop: Loop) -> None:
        idle = not (loop.is_running() or loop.is_closed())
        STARTS[loop] = STARTS.get(loop, 0) + idle
        if (flow := ordered()) is None or not idle:
            real(loop)
            return
        lane = flow.run.schedule.lane(loop)
        lane.mark()
        try:
            real(loop)
        finally:
            lane.stop()

    return run_forever


def patch_loop(cls: type) -> None:
    for name, make in {
        "call_soon": _call_soon,
        "call_soon_threadsafe": _call_soon_threadsafe,
        "call_at": _call_at,
        "call_later": _call_later,
        "time": _time,
        "stop": _stop,
        "run_forever": _run_forever,
        "create_task": futures.create_task,
        "create_future": futures.create_future,
        "_asyncgen_firstiter_hook": finalizers.first_iteration,
        "_asyncgen_finalizer_hook": finalizers.finalizer,
    }.items():
        replace_method(cls, name, make)


def install() -> None:
    patch_loop(asyncio.BaseEventLoop)
    wrapt.register_post_import_hook(lambda uvloop: patch_loop(uvloop.Loop), "uvloop")
    futures.install()
    collection.install()
