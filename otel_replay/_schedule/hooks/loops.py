"""Event loops: a run's callbacks are counted, and its timers and cross-thread posts take turns."""

from __future__ import annotations

import asyncio
from contextvars import Context, copy_context
from typing import Any

from otel_replay._patch.declaration import Effect, InOwnCode, InOwnCodeAndTools, Integration, Target
from otel_replay._patch.guard import caller
from otel_replay._run import FLOW, THREAD, Flow, collection, current, ordered
from otel_replay._run.owner import Place, site_of
from otel_replay._schedule.hooks import debug_mode, finalizers, futures
from otel_replay._schedule.protocol import Callback, Wake, never
from otel_replay._schedule.watching import Watched

Loop = asyncio.AbstractEventLoop

_LOOP_INTERNALS = frozenset({"_run_once", "call_at", "call_later", "run_forever"})
# These look at the time again after a deadline was worked out from an earlier look.
_SECOND_LOOKS = frozenset({"reschedule", "_timeout"})


def _flow_of(function: Any, context: Context | None) -> Flow | None:
    """The flow in which a callback will run, if its wake-ups are ordered."""
    flow = FLOW.get() if context is None else context.get(FLOW)
    if flow is None or flow.mode != "ordered" or not flow.run.active:
        return None
    # A loop's methods call one another, and the loop has its own words for a bad callback.
    return flow if type(function) is not Watched and callable(function) else None


def _call_soon(real: Any, loop: Loop, callback: Any, *args: Any, context: Any = None) -> Any:
    flow = _flow_of(callback, context)
    # What a finalizer schedules comes at another point in every process.
    if flow is None or collection.collecting():
        return real(loop, callback, *args, context=context)

    def schedule(function: Any) -> Any:
        return real(loop, function, *args, context=context)

    return flow.run.schedule.call_soon(Callback(loop, callback, args, context, schedule))


def _call_soon_threadsafe(
    real: Any, loop: Loop, callback: Any, *args: Any, context: Any = None
) -> Any:
    job, THREAD.leaving = THREAD.leaving, None
    flow = job.flow if job else ordered() if _flow_of(callback, context) else None
    try:
        if flow is None or not flow.run.active or loop.is_closed():
            return real(loop, callback, *args, context=context)
        if job:
            context = copy_context()
            context.run(FLOW.set, flow)

        def schedule(function: Any) -> Any:
            return real(loop, function, *args, context=context)

        key = flow.next_id(f"post {getattr(callback, '__name__', '')}")
        wake = Wake(key, "a message from another thread")
        return flow.run.schedule.post(wake, Callback(loop, callback, args, context, schedule))
    finally:
        if job:
            job.end()


def _timer(flow: Flow, place: Place, delay: float) -> Wake:
    known = flow.run.timer(flow, place, delay)
    key = flow.next_id(f"timer {place.site.key} {place.via}")
    return Wake(key, f"a timer of {delay:g} s", flow.id, never, delay, known, place)


def _sets_timer(loop: Loop, time: Any, callback: Any, context: Any) -> Flow | None:
    fits = isinstance(time, int | float) and _flow_of(callback, context) and not loop.is_closed()
    return ordered() if fits else None


def _call_at(
    real: Any, loop: Loop, when: Any, callback: Any, *args: Any, context: Any = None
) -> Any:
    def schedule(function: Any) -> Any:
        return real(loop, when, function, *args, context=context)

    if (flow := _sets_timer(loop, when, callback, context)) is None:
        return schedule(callback)
    wake = _timer(flow, flow.run.owner.waiter(caller(), flow.app), round(when - flow.loop_time, 6))
    timed = Callback(loop, callback, args, context, schedule)
    return flow.run.schedule.call_at(wake, lambda: float(when), timed)


def _call_later(
    real: Any, loop: Loop, delay: Any, callback: Any, *args: Any, context: Any = None
) -> Any:
    def schedule(function: Any) -> Any:
        return real(loop, delay, function, *args, context=context)

    if (flow := _sets_timer(loop, delay, callback, context)) is None:
        inside = (flow := current()) and flow.mode == "inside"
        if flow and inside and caller().f_code is asyncio.sleep.__code__:
            delay = flow.run.schedule.sleep_inside(delay)
        return schedule(callback)
    wake = _timer(flow, flow.run.owner.waiter(caller(), flow.app), delay)
    timed = Callback(loop, callback, args, context, schedule)
    return flow.run.schedule.call_at(wake, lambda: flow.loop_time + float(delay), timed)


def _time(real: Any, loop: Loop) -> Any:
    if (flow := ordered()) is None:
        return real(loop)
    frame, run = caller(), flow.run
    site, function = site_of(frame), frame.f_code.co_name
    direct = run.owner.role_of(site) == "code"
    by_loop = function in _LOOP_INTERNALS or frame.f_code.co_qualname == "Handle._run"
    if not direct and (by_loop or site.package == "otel_replay"):
        return real(loop)
    place = run.owner.waiter(frame)
    if not direct and place.via != "current_time":
        place = place._replace(role="quiet")
    name = "loop.time" if direct else f"loop.time/{place.via}/{function}"
    now = run.read(flow, "clock", name, place, lambda: real(loop))
    if function not in _SECOND_LOOKS:
        flow.loop_time = now
    return now


def _stop(real: Any, loop: Loop) -> None:
    if (flow := ordered()) is None or asyncio._get_running_loop() is not loop:
        real(loop)
    else:
        flow.run.schedule.stop_loop(loop, lambda: real(loop))


def _run_forever(real: Any, loop: Loop, *args: Any, **kwargs: Any) -> None:
    if (flow := ordered()) is None or loop.is_running() or loop.is_closed():
        real(loop, *args, **kwargs)
    else:
        key = flow.next_id("stop")
        flow.run.schedule.run_loop(loop, key, lambda: real(loop, *args, **kwargs))


def _targets(cls: str) -> list[Target]:
    def each(kind: type[Target], always: bool = False, **hooks: Any) -> list[Target]:
        return [kind(f"{cls}.{name}", hooks[name], "ordered", always=always) for name in hooks]

    return [
        *each(InOwnCode, call_at=_call_at, time=_time, stop=_stop, run_forever=_run_forever),
        *each(InOwnCode, create_future=futures.create_future),
        *each(InOwnCodeAndTools, call_later=_call_later, create_task=futures.create_task),
        # These may be called for a run by code that is no part of it.
        *each(
            Target,
            always=True,
            call_soon=_call_soon,
            call_soon_threadsafe=_call_soon_threadsafe,
            _asyncgen_firstiter_hook=finalizers.first_iteration,
            _asyncgen_finalizer_hook=finalizers.finalizer,
        ),
    ]


INTEGRATIONS = [
    Integration(
        "asyncio",
        [
            *_targets("asyncio:BaseEventLoop"),
            *futures.TARGETS,
            *debug_mode.TARGETS,
            Effect("gc:callbacks", collection.watch, "ordered"),
        ],
        private=["asyncio:Handle._run", "asyncio:_get_running_loop"],
    ),
    Integration("uvloop", _targets("uvloop:Loop"), versions="uvloop>=0.19,<1"),
]
