"""Wake-ups go in order of arrival, and that order goes on the tape."""

import asyncio
from collections.abc import Callable
from contextvars import Context
from threading import get_ident
from typing import Any

from otel_replay._core.tape import FIRST_WAKE_KEY, Turn
from otel_replay._schedule.loop_queue import SPIN, Lane
from otel_replay._schedule.protocol import Schedule, Wake


class RecordingSchedule(Schedule):
    _keeps_baton = True

    def __init__(self, note: Callable[[Any], None]) -> None:
        super().__init__()
        self._note = note
        self._latest: Lane | None = None

    def wait_for(self, wake: Wake, live: Callable[[float | None], bool]) -> bool:
        self.expect(wake)
        self.release()
        try:
            wake.timed_out = not live(wake.delay)
        finally:
            self.take(wake)
        return not wake.timed_out

    def takes_at_once(self, lock: Any) -> bool:
        return bool(lock.acquire(False))

    def wait_for_lock(self, wake: Wake, lock: Any, timeout: float) -> bool:
        taken = False

        def live(_: float | None) -> bool:
            nonlocal taken
            return (taken := bool(lock.acquire(True, timeout)))

        try:
            return self.wait_for(wake, live)
        except BaseException:
            if taken:
                lock.release()
            raise

    def sleep_unordered(self, delay: float) -> float:
        return delay

    def set_alarm(self, lane: Lane, wake: Wake, when: float) -> Callable[[], None]:
        def ring() -> None:
            self.expect(wake)
            lane.pump()

        alarm = lane.loop.call_at(when, ring, context=Context())

        def call_off() -> None:
            alarm.cancel()
            self.withdraw(wake)

        return call_off

    def cancel_from_outside(
        self, lane: Lane, keys: Callable[[], int], cancel: Callable[[], object]
    ) -> Callable[[], None]:
        def cancelled() -> None:
            # It cannot wait for a turn: whoever cancels counts on the effect at once.
            with self.changed:
                self.claim(Wake(keys(), "cancel", lane=lane), force=True)
            lane.ran = 0
            lane.mark()

        return cancelled

    def arrive(self, turn: tuple[int, None]) -> None:
        """A blocking call has its answer. `turn` is its number, as it goes in the inbox."""
        if self.solo and self.holder == get_ident():
            self._note(turn)
        else:
            self.take(Wake(turn[0], "call"))

    def queue_for(self, turn: tuple[int, None]) -> Lane | None:
        """An awaited call has its answer. Gives the lane to wait on, if another may come first."""
        lane, alone = self._latest, self.solo and self.holder == get_ident()
        # Asking for the loop is a system call on Python 3.11, and this runs for every chunk.
        if not (alone and lane and lane.loop.is_running()):
            if (loop := asyncio._get_running_loop()) is None:
                return None
            lane = self._latest = self.lane(loop)
        if not alone or lane.pending or lane.wakes or lane.ran >= SPIN:
            return lane
        lane.ran = 0 if lane.running else 1
        self._note(turn)
        return None

    def note_unfinished(self) -> None:
        """What the run's end overtook goes last on the tape, so that a replay does not run it."""
        with self.changed:
            for key in self.waiting:
                if key >= FIRST_WAKE_KEY:
                    self._note((key, None))

    def _due(self, lane: Lane) -> Wake | None:
        return (
            next(iter(lane.wakes.values()), None) if not lane.pending or lane.ran >= SPIN else None
        )

    def _may_go(self, wake: Wake, free: bool) -> bool:
        return free or self.out_of_patience()

    def _went(self, wake: Wake, stolen: bool) -> None:
        lane = wake.lane
        after = lane.ran if lane and (lane.pending or lane.ran >= SPIN) else None
        timeout = wake.delay if wake.timed_out else None
        plain = after is None and timeout is None and not stolen
        self._note((wake.key if plain else Turn(wake.key, after, stolen, timeout), None))
