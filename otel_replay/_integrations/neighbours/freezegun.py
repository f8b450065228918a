"""freezegun. What its clocks give is stored as the read that gives the same without it.

So a run that was recorded in frozen time replays in real time, and the other way round.
"""

import calendar
import inspect
import sys
import time
from collections.abc import Callable
from datetime import UTC
from fractions import Fraction
from types import FrameType
from typing import Any

from otel_replay._boundaries import clock
from otel_replay._boundaries.wall_clock import NATIVE, moment
from otel_replay._patch import displacement
from otel_replay._patch.declaration import Effect, Integration, Replacement, Target
from otel_replay._patch.guard import caller
from otel_replay._run import outside_the_run

_API = "freezegun.api"
_FUNCTIONS = ("time", "time_ns", "localtime", "gmtime", *clock.STEADY)
# Our own deadlines and durations need a clock that moves.
_TIMEKEEPERS = ("otel_replay._schedule.", "otel_replay._record.", "otel_replay._replay.")


def _api() -> Any:
    return sys.modules[_API]


def _read(
    frame: FrameType,
    frozen: Callable[[], Any],
    to_ns: Callable[[Any], int],
    back: Callable[[int], Any],
) -> Any:
    given: list[Any] = []

    def live() -> int:
        given.append(outside_the_run(frozen))
        return to_ns(given[0])

    nanoseconds = clock.read(frame, "time", live)
    return given[0] if given else back(nanoseconds)


def _instant(at: Any, zone: Any) -> int:
    """When a clock in this zone shows `at`. No zone is the machine's."""
    whole = NATIVE.datetime(*at.timetuple()[:6], tzinfo=zone, fold=at.fold)
    return int(whole.timestamp()) * 10**9 + int(at.microsecond) * 1000


def _wall(name: str, to_ns: Callable[[Any], int], back: Callable[[int], Any]) -> Target:
    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        if any(each is not None for each in (*args, *kwargs.values())):
            return real(*args, **kwargs)
        return _read(caller(), lambda: real(*args, **kwargs), to_ns, back)

    return Target(f"{_API}:fake_{name}", hook)


def _now(real: Any, cls: Any, tz: Any = None) -> Any:
    return _read(
        caller(),
        lambda: real(cls, tz),
        lambda at: _instant(at, tz),
        lambda ns: _api().datetime_to_fakedatetime(moment(ns, tz)),
    )


def _utcnow(real: Any, cls: Any) -> Any:
    return _read(
        caller(),
        lambda: real(cls),
        lambda at: _instant(at, UTC),
        lambda ns: _api().datetime_to_fakedatetime(moment(ns, UTC).replace(tzinfo=None)),
    )


def _today(real: Any, cls: Any) -> Any:
    return _read(
        caller(),
        lambda: real(cls),
        lambda day: _instant(NATIVE.datetime(day.year, day.month, day.day, 12), None),
        lambda ns: _api().date_to_fakedate(moment(ns)),
    )


def _steady(name: str) -> Target:
    def hook(real: Any) -> Any:
        if str(caller().f_globals.get("__name__")).startswith(_TIMEKEEPERS):
            return getattr(_api(), f"real_{name}")()
        return clock.read(caller(), name, real)

    return Target(f"{_API}:fake_{name}", hook, always=True)


def _is_ignored() -> bool:
    """freezegun spares a caller with an ignored module in its last frames. Ours do not count."""
    api = _api()
    left = api.call_stack_inspection_limit
    if left and not api.ignore_lists:
        return True
    frame = sys._getframe(1).f_back
    while left and frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if not module.startswith("otel_replay."):
            if module.startswith(api.ignore_lists[-1]):
                return True
            left -= 1
        frame = frame.f_back
    return False


def _refresh() -> None:
    """freezegun knows by identity which functions to freeze, and where modules hold them."""
    api = _api()
    clocks = [getattr(api, f"real_{name}") for name in clock.STEADY]
    api._real_time_object_ids.update(map(id, [*clocks, *map(inspect.unwrap, clocks)]))
    api._GLOBAL_MODULES_CACHE.clear()


def _start(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    api = _api()
    if any(id(getattr(api, f"real_{n}")) not in api._real_time_object_ids for n in clock.STEADY):
        _refresh()
    return real(*args, **kwargs)


def _stop(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """It puts back the clocks that it found, which may be older than our patches."""
    result = real(*args, **kwargs)
    displacement.check()
    return result


def _join() -> Callable[[], None]:
    """Time may be frozen already, with functions that are older than our hooks on them."""
    for name in _FUNCTIONS:
        hooked = getattr(_api(), f"fake_{name}")
        if getattr(time, name) is inspect.unwrap(hooked):
            setattr(time, name, hooked)
    _refresh()
    return _refresh


_PRIVATE = "_real_time_object_ids _GLOBAL_MODULES_CACHE ignore_lists call_stack_inspection_limit"
INTEGRATIONS = [
    Integration(
        _API,
        [
            # The nanosecond that is nearest to a float gives that float back.
            _wall("time", lambda at: round(Fraction(at) * 10**9), lambda ns: ns / 10**9),
            _wall("time_ns", int, int),
            _wall(
                "localtime",
                lambda at: int(time.mktime(at)) * 10**9,
                lambda ns: _api().real_localtime(ns // 10**9),
            ),
            _wall(
                "gmtime",
                lambda at: calendar.timegm(at) * 10**9,
                lambda ns: _api().real_gmtime(ns // 10**9),
            ),
            *map(_steady, clock.STEADY),
            Target(f"{_API}:FakeDatetime.now", _now),
            Target(f"{_API}:FakeDatetime.utcnow", _utcnow),
            Target(f"{_API}:FakeDate.today", _today),
            Replacement(
                f"{_API}:_should_use_real_time", lambda _: _is_ignored, "kept off the tape"
            ),
            Target(f"{_API}:_freeze_time.start", _start, "kept off the tape", always=True),
            Target(f"{_API}:_freeze_time.stop", _stop, "kept off the tape", always=True),
            Effect(f"{_API}:_real_time_object_ids", _join, "kept off the tape"),
        ],
        versions="freezegun>=1.5,<2",
        private=[f"{_API}:{name}" for name in _PRIVATE.split()],
    )
]
