"""Tells the objects that a run made from those that were there before it."""

import gc
from collections import deque
from functools import cached_property
from typing import Any

_SEQUENCES = frozenset({list, tuple, set, deque})


class Ages:
    """Made just before the run. The costly part is done only once something has differed."""

    def __init__(self) -> None:
        self._before: list[Any] = gc.get_objects()
        """Kept alive, so that no new object gets the address of one."""
        self._known: dict[int, tuple[bool, Any]] = {}

    @cached_property
    def _ids(self) -> set[int]:
        # The collector does not list a dict of plain values, but it lists what holds one.
        holders = [each for each in self._before if type(each) not in _SEQUENCES]
        self._before += [each for each in gc.get_referents(*holders) if type(each) is dict]
        return set(map(id, self._before))

    def was_there(self, value: Any) -> bool:
        return id(value) in self._ids

    def let_go(self) -> None:
        self._before.clear()

    def is_older(self, value: Any) -> bool:
        """Whether it was there before the run, or is kept in an object that was.

        The second covers a client that is made on first use: the recorded process, being warm, had
        made its own in an earlier run.
        """
        if id(value) not in self._known:
            older = self.was_there(value) or _is_frozen(value) or self._is_kept(value)
            self._known[id(value)] = older, value
        return self._known[id(value)][0]

    def _is_kept(self, value: Any) -> bool:
        holders = gc.get_referrers(value)
        return any(self.was_there(each) and type(each) not in _SEQUENCES for each in holders)


def _is_frozen(value: Any) -> bool:
    """After `gc.freeze()`, which servers call before they fork, the collector does not list it."""
    if not (gc.get_freeze_count() and gc.is_tracked(value)):
        return False
    return not any(each is value for each in gc.get_objects())
