"""How the turns of a format 1 tape are followed.

Its recorder made the run take turns. A wake-up waited until the run's loop was idle, or else went
to the back of its queue. Locks were wrapped, so each wait for one has a turn. Tasks and futures
were given hashes made from their keys.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextvars import Context
from types import FrameType
from typing import Any

from otel_replay._core.tape import Tape
from otel_replay._run import Flow
from otel_replay._run.owner import Owner, Place, site_of
from otel_replay._schedule import hashes
from otel_replay._schedule.dispatcher import Dispatcher, Listener
from otel_replay._schedule.loop_queue import LoopQueue
from otel_replay._schedule.protocol import Scarce, Wake
from otel_replay._schedule.steering import Steering


class _Dispatcher(Dispatcher):
    """A count is of the loop's callbacks since the loop's own last turn."""

    def _enter(self, thread: int, index: int | None) -> None:
        started = self.started
        super()._enter(thread, index)
        if thread in self.paused:
            self.started = started

    def may_start_callback(self) -> bool:
        head = self.order.head()
        if head and head.after is not None:
            return self.started < head.after or head.key not in self.waiting
        return head is None or super().may_start_callback()

    def count_callback(self) -> None:
        # Nothing counted the callbacks after the last turn, but none takes under 1 µs.
        head, outcome = self.order.head(), self._tape.outcome
        most = (head.after or 0) if head else outcome.at_ms * 1000 if outcome else 0
        if self.started < most:
            self.started += 1
        else:
            super().count_callback()


class _Queue(LoopQueue):
    def _deliver(self, wake: Wake, action: Callable[[], object]) -> None:
        if wake.what == "its cancellation":  # That never waited for a turn.
            action()
        else:
            self.add(asyncio.Handle(action, (), self.loop, Context()))

    def _start_callback(self, handle: asyncio.Handle) -> None:
        if handle.cancelled():
            self._dispatcher.count_callback()
        super()._start_callback(handle)


class Format1Steering(Steering):
    dispatcher_class, queue_class = _Dispatcher, _Queue

    def __init__(self, tape: Tape, owner: Owner, listener: Listener) -> None:
        super().__init__(tape, owner, listener)
        self._flows = {each.flow for each in (*tape.events, *tape.reads)}  # type: ignore[attr-defined]
        self._flows |= {turn.key for turn in tape.turns}

    def hash_of(self, key: int) -> int:
        return (key ^ int(self._tape.run_id, 16)) & (2**48 - 1)

    def keep_hash(self, key: int, future: Any) -> None:
        gathered = getattr(future, "_children", None)
        hashes.set_hash(future, hash(gathered[0]) + 1 if gathered else self.hash_of(key))

    def in_set_order(self, flow: Flow, awaitables: Iterable[Any]) -> Iterator[Any]:
        return iter([asyncio.ensure_future(each) for each in dict.fromkeys(awaitables)])

    def spawn(self, parent: Flow, kind: str, place: Place, name: str) -> Flow:
        """An id named its site if that lay in site-packages, as the application itself may have."""
        usual = super().spawn(parent, kind, place, name)
        usual.app &= kind != "job"  # A sleep that was a job by itself was not compared.
        if place.site.role != "code":
            return usual
        other = "" if self._owner.library_of(place.site) else place.site.key
        moved = parent.spawn(f"{kind} {other} {name}", usual.app)
        if moved.id in self._flows and usual.id not in self._flows:
            parent.counts[f"{kind} {self._owner.library_of(place.site)} {name}"] -= 1
            return moved
        parent.counts[f"{kind} {other} {name}"] -= 1
        return usual

    def may_take_from(self, thread: int) -> bool:
        head = self.order.head()
        return head is not None and head.how == "stolen" and head.key in self.dispatcher.waiting

    def flow_for_callback(self, parent: Flow) -> None:
        return None

    def acquire(self, flow: Flow, frame: FrameType, wanted: Scarce, timeout: float) -> bool:
        wake = Wake(flow.next_id(f"lock {site_of(frame).key}"), "a lock", flow.id)
        if self.order.left(wake.key):
            wake.delay, wake.place = None if timeout < 0 else timeout, self._owner.waiter(frame)
            self._look_up(wake)
            self.pause(wake)
        return not wake.timed_out and super().acquire(flow, frame, wanted, timeout)
