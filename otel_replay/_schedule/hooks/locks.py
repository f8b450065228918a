"""On replay only: the user's locks and simple queues go to the thread that the tape has next.

They are written in C and cannot be patched, so the user's code gets a thin cover around each.
"""

import _queue
import _thread
import operator
import queue
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

from otel_replay._patch.declaration import Integration, Replacement
from otel_replay._patch.walker import module_of, places, replace_all
from otel_replay._run import FLOW, carried, ordered
from otel_replay._run.owner import Owner, site_of

_NATIVE = (_thread.LockType, _thread.RLock)
_NativeQueue = _queue.SimpleQueue
_NEW_CONDITION = threading.Condition.__init__.__code__
_DEPTH = 3


class Covered:
    __slots__ = ("__weakref__", "_lock", "release")
    ends_alone = True

    def __init__(self, lock: Any) -> None:
        self._lock, self.release = lock, lock.release

    def acquire(self, blocking: bool = True, timeout: float = -1) -> Any:
        waits = blocking and (timeout == -1 or timeout > 0)
        if not waits or (flow := ordered()) is None:
            return self._lock.acquire(blocking, timeout)
        return flow.run.schedule.acquire(flow, sys._getframe(1), self, timeout)

    __enter__ = acquire

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def is_own(self) -> bool:
        return type(self._lock) is _thread.RLock and bool(self._is_owned())

    def is_free(self) -> bool:
        free = not self.is_own() and self._lock.acquire(False)
        if free:
            self._lock.release()
        return bool(free)

    def take(self, timeout: float) -> bool:
        return bool(self._lock.acquire(True, timeout))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._lock, name)

    def __repr__(self) -> str:
        return repr(self._lock)

    def __reduce_ex__(self, protocol: Any) -> Any:
        # The pickler meets the native lock, which dill can copy and pickle refuses.
        return operator.getitem, ((self._lock,), 0)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._lock)


class SimpleQueue(_NativeQueue[Any]):
    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        by_user = cls is not SimpleQueue or _is_users(sys._getframe(1))
        return super().__new__(cls, *args, **kwargs) if by_user else _NativeQueue(*args, **kwargs)

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        flow, waits = carried(), block and (timeout is None or timeout > 0)
        if not waits or flow is None or flow.mode != "ordered":
            return super().get(block, timeout)
        item = _NextItem(self)
        if flow.run.schedule.acquire(flow, sys._getframe(1), item, timeout or -1):
            return item.taken
        raise queue.Empty


class _NextItem:
    ends_alone = False

    def __init__(self, source: SimpleQueue) -> None:
        self._source, self.is_free = source, source.qsize

    def is_own(self) -> bool:
        return False

    def take(self, timeout: float) -> bool:
        with suppress(queue.Empty):
            self.taken = _NativeQueue.get(self._source, True, None if timeout < 0 else timeout)
            return True
        return False


def _is_users(frame: FrameType) -> bool:
    """Outside a run nothing says who that is. `cover_earlier` then finds most of what is missed."""
    while frame.f_back and (frame.f_code is _NEW_CONDITION or site_of(frame).role == "through"):
        frame = frame.f_back
    flow = FLOW.get()
    return flow.run.owner.shows(frame) if flow else site_of(frame).loose


def _factory(native: type) -> Callable[[Any], type]:
    """Makes a class, as `threading.Lock` is from Python 3.13, whose instances are native."""

    def make(real: Any) -> type:
        class Maker(type):
            def __call__(cls, *args: Any, **kwargs: Any) -> Any:
                lock = real(*args, **kwargs)
                covers = type(lock) in _NATIVE and _is_users(sys._getframe(1))
                return Covered(lock) if covers else lock

            def __instancecheck__(cls, value: object) -> bool:
                return isinstance(value, native)

        name = "RLock" if native is _thread.RLock else "Lock"
        return Maker(name, (), {"__module__": "threading", "__doc__": real.__doc__})

    return make


def _simple_queue(real: type) -> type:
    """gevent's stays, since a native wait would stop all its greenlets."""
    return SimpleQueue if real is _NativeQueue else real


def cover_earlier(owner: Owner) -> Callable[[], None]:
    """Cover the locks that stand in the user's modules, or close by. Gives the way to undo it."""

    def enters(value: Any) -> bool:
        return type(value) in (dict, list) or owner.is_users_module(module_of(value))

    found = places(owner.modules(), lambda value: type(value) in _NATIVE, enters, _DEPTH)
    return replace_all(found, Covered)


INTEGRATIONS = [
    Integration(
        "queue",
        [
            Replacement("threading:Lock", _factory(_thread.LockType), "ordered"),
            Replacement("threading:RLock", _factory(_thread.RLock), "ordered"),
            Replacement("queue:SimpleQueue", _simple_queue, "ordered"),
        ],
        needs=["replay"],
    )
]
