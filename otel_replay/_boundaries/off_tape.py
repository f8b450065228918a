"""A library's housekeeping, which is no part of a run: it is neither recorded nor replayed."""

from collections.abc import Callable, Iterator
from typing import Any

from otel_replay._run import FLOW, Flow, at_boundary, current, restore
from otel_replay._run.generators import scope


@scope
def off_tape() -> Iterator[None]:
    """Nothing in here goes on the tape or counts as a leak, nor does a task started in here."""
    flow = current()
    token = flow and FLOW.set(Flow(flow.run, "opaque", flow.within))
    try:
        yield
    finally:
        if token:
            restore(token)


def nothing(*args: Any, **kwargs: Any) -> None:
    return None


def housekeeping(offline: Callable[..., Any] = nothing) -> Callable[..., Any]:
    """A hook: the call is made off the tape, or `offline` is where it would be stopped."""

    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        with off_tape():
            return (offline if _is_watched() else real)(*args, **kwargs)

    return hook


def awaited_housekeeping(offline: Callable[..., Any] = nothing) -> Callable[..., Any]:
    async def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        with off_tape():
            return offline(*args, **kwargs) if _is_watched() else await real(*args, **kwargs)

    return hook


def _is_watched() -> bool:
    flow = at_boundary()
    return flow is not None and flow.run.watches(flow)
