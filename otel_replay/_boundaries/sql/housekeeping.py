"""What is done with a database besides its statements. Only a failure of it goes on the tape."""

import inspect
from collections.abc import Awaitable, Callable
from functools import lru_cache, partial
from typing import Any

from otel_replay._boundaries.crossing import cross
from otel_replay._boundaries.off_tape import nothing, off_tape
from otel_replay._boundaries.outside import is_cut_off
from otel_replay._core.calls import Call, Label
from otel_replay._patch.declaration import Target
from otel_replay._run import Flow, at_boundary, passes_errors, raise_as_it_is
from otel_replay._schedule.turns import in_turn

KIND = "db"


def taped() -> Flow | None:
    """The flow whose tape has the statements that are made here."""
    flow = at_boundary()
    return flow if flow and flow.mode != "opaque" and KIND in flow.run.captures else None


def is_offline() -> bool:
    return is_cut_off(KIND)


def is_handled() -> bool:
    """If not, a hook simply makes its call."""
    return taped() is not None or is_offline()


@passes_errors
def tidy(what: str, live: Callable[[], Any], offline: Callable[[], Any] = nothing) -> Any:
    """Call `live` off the tape, or `offline` where no database may be reached."""
    flow = taped()
    _fail_as_recorded(flow, what, None)
    try:
        with off_tape():
            return (offline if is_offline() else live)()
    except Exception as error:
        _fail_as_recorded(flow, what, error)
        raise


@passes_errors
async def atidy(
    what: str, live: Callable[[], Awaitable[Any]], offline: Callable[[], Any] = nothing
) -> Any:
    flow = taped()

    async def work() -> Any:
        with off_tape():
            result = (offline if is_offline() else live)()
            return await result if inspect.iscoroutine(result) else result

    try:
        result = await taking_a_turn(flow, what, work)
    except Exception as error:
        _fail_as_recorded(flow, what, error)
        raise
    _fail_as_recorded(flow, what, None)
    return result


@passes_errors
async def taking_a_turn(flow: Flow | None, what: str, work: Callable[[], Awaitable[Any]]) -> Any:
    """However long it takes, its task goes on at the same point as in the recording."""
    if flow is None or flow.mode != "ordered":
        return await work()
    results, errors = [], []

    async def keep() -> None:
        try:
            results.append(await work())
        except Exception as error:
            errors.append(error)

    await in_turn(flow, f"{KIND} {what}", keep)
    return raise_as_it_is(errors.pop()) if errors else results[0]


def _fail_as_recorded(flow: Flow | None, what: str, error: Exception | None) -> None:
    if flow is None:
        return
    if error is None and flow.run.expects(flow, _named(what)):
        cross(flow, _failure(what), nothing)
    elif error is not None and not is_offline():
        cross(flow, _failure(what), partial(raise_as_it_is, error))


def _failure(what: str) -> Call:
    return Call(KIND, what, {}, label=Label(what), opaque=True, expendable=True)


_named = lru_cache(maxsize=64)(_failure)
"""Only to ask the tape with: an ORM opens and closes a cursor for every statement."""


def tidying(what: str, offline: Callable[..., Any] = nothing) -> Callable[..., Any]:
    """As a hook. `offline` is given the real function, and then the arguments."""

    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not is_handled():
            return real(*args, **kwargs)
        do = atidy if inspect.iscoroutinefunction(real.__wrapped__) else tidy
        return do(what, partial(real, *args, **kwargs), partial(offline, real, *args, **kwargs))

    return hook


def tidied(path: str, what: str, offline: Callable[..., Any] = nothing) -> Target:
    return Target(path, tidying(what, offline), "kept off the tape", always=True)


def all_the_same(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """For housekeeping that reaches nothing when its connection is a stand-in."""
    return real(*args, **kwargs)
