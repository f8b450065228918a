"""The application's own locks. A wait for one is a wake-up like any other, so it keeps its turn.

Native locks cannot be patched, so the application's code gets a thin cover around each.
"""

import _thread
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FrameType, FunctionType, ModuleType
from typing import Any

from otel_replay._patch.rebinding import redirect
from otel_replay._run import FLOW, ordered
from otel_replay._run.owner import Owner, is_installed, site_of
from otel_replay._schedule.protocol import Wake

_NATIVE = (_thread.LockType, _thread.RLock)
_NEW_CONDITION = threading.Condition.__init__.__code__
_DEPTH, _MOST_ENTRIES = 3, 30
_LEAVES = (str, int, float, bool, bytes, ModuleType, type(None))


class Covered:
    __slots__ = ("__weakref__", "_lock", "release")

    def __init__(self, lock: Any) -> None:
        self._lock, self.release = lock, lock.release

    def acquire(self, blocking: bool = True, timeout: float = -1) -> Any:
        lock = self._lock
        waits = blocking and (timeout == -1 or timeout > 0)
        if FLOW.get() is None or not waits or (flow := ordered()) is None:
            return lock.acquire(blocking, timeout)
        frame, schedule = sys._getframe(1), flow.run.schedule
        what = f"lock {site_of(frame).key}"
        if schedule.takes_at_once(lock):
            flow.counts[what] = flow.counts.get(what, 0) + 1
            return True
        wake = Wake(flow.next_id(what), "a lock", flow.id, ready=False)
        wake.delay = None if timeout == -1 else float(timeout)
        wake.place = flow.run.owner.waiter(frame, False)
        return schedule.wait_for_lock(wake, lock, timeout)

    __enter__ = acquire

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._lock, name)

    def __repr__(self) -> str:
        return repr(self._lock)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._lock.__reduce_ex__(protocol)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._lock)


def _is_users(frame: FrameType) -> bool:
    if frame.f_code is _NEW_CONDITION and frame.f_back is not None:
        frame = frame.f_back
    site = site_of(frame)
    if not site.loose:
        return False
    # A dataclass's __init__ has no file, but its module has.
    generated = site.role == "through" and not is_installed(str(frame.f_globals.get("__file__")))
    return generated or site.role == "code"


def _factory(real: Callable[[], Any], native: type) -> type:
    """A class, as `threading.Lock` is from Python 3.13, whose instances are the native ones."""

    class Maker(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            lock = real(*args, **kwargs)
            return Covered(lock) if _is_users(sys._getframe(1)) else lock

        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, native)

    name = "RLock" if native is _thread.RLock else "Lock"
    return Maker(name, (), {"__module__": "threading", "__doc__": real.__doc__})


def install() -> None:
    for name, native in zip(("Lock", "RLock"), _NATIVE, strict=True):
        real = getattr(threading, name)
        setattr(threading, name, factory := _factory(real, native))
        redirect(real, factory, libraries_too=False)
    # A recording and its replay should cover the same locks, whenever the application was imported.
    earlier = _Earlier()
    for name in list(sys.modules):
        if Owner(()).is_users_module(name):
            earlier.cover(sys.modules[name], _DEPTH)


class _Earlier:
    """Finds the locks that the application made before we came, without running its code."""

    def __init__(self) -> None:
        self._covers: dict[int, Covered] = {}

    def cover(self, owner: Any, depth: int) -> None:
        members, put = _members(owner, depth == _DEPTH)
        for key, value in members.items():
            if type(value) in _NATIVE:
                put(key, self._covers.setdefault(id(value), Covered(value)))
            elif depth and type(value) not in _LEAVES:
                self.cover(value, depth - 1)


def _members(owner: Any, is_module: bool) -> tuple[dict[Any, Any], Callable[[Any, Any], object]]:
    kind = type(owner)
    if kind is dict and len(owner) <= _MOST_ENTRIES:
        return owner.copy(), owner.__setitem__
    if kind is FunctionType and Owner(()).is_users_module(owner.__globals__.get("__name__")):
        cells = {}
        for index, cell in enumerate(owner.__closure__ or ()):
            with suppress(ValueError):  # An empty cell.
                cells[index] = cell.cell_contents
        return cells, lambda index, new: setattr(owner.__closure__[index], "cell_contents", new)
    if issubclass(kind, type):
        if Owner(()).is_users_module(vars(owner).get("__module__")):
            return dict(vars(owner)), partial(type.__setattr__, owner)
    elif is_module or Owner(()).is_users_module(vars(kind).get("__module__")):
        with suppress(AttributeError, TypeError):
            held = object.__getattribute__(owner, "__dict__")
            return {k: v for k, v in held.copy().items() if k != "__builtins__"}, held.__setitem__
    return {}, lambda key, new: None
