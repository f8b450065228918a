"""Compares the timeouts of the application's waits on threads with the recorded ones."""

import math
from collections.abc import Callable
from functools import cached_property

from otel_replay._schedule.order import Order, is_call
from otel_replay._schedule.protocol import Wake


def is_same(recorded: float | None, now: float | None) -> bool:
    """Each is what was left of a timeout, which a race for a queue can shift a little."""
    if recorded is None or now is None:
        return recorded == now
    return math.isclose(recorded, now, rel_tol=0.05)


class Pairing:
    """A wait's key counts those before it, and a cold process may wait more often or less.

    So only the run's end shows whether a wait was compared with its own recording.
    """

    def __init__(self, order: Order) -> None:
        self._order = order
        self._waited_more: set[object] = set()

    def note_extra(self, wake: Wake) -> None:
        self._waited_more.add(_series(wake))

    def later_check(self, wake: Wake) -> Callable[[], bool]:
        series, now = _series(wake), wake.delay

        def is_its_own() -> bool:
            may_be_a_later_ones = any(is_same(each, now) for each in self._timeouts_if_fewer)
            return series not in self._waited_more and not may_be_a_later_ones

        return is_its_own

    @cached_property
    def _timeouts_if_fewer(self) -> set[float | None]:
        """All that were recorded, if any wake-up on the tape had no taker."""
        order = self._order
        wakes = [turn for turn in order.turns if turn.key >= 0 and not is_call(turn.key)]
        is_fewer = any(turn.key in order.skipped or order.comes(turn.key) for turn in wakes)
        return {turn.timeout for turn in wakes if is_fewer}


def _series(wake: Wake) -> object:
    return wake.place and (wake.flow, wake.place.site.key, wake.place.via)
