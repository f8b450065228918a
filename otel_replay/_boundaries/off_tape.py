"""A library's housekeeping, which is no part of a run: it is neither recorded nor replayed."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from otel_replay._patch.declaration import Target
from otel_replay._run import FLOW, Flow, at_boundary, current
from otel_replay._run.setting import setting


def off_tape() -> AbstractContextManager[None]:
    """Nothing in here goes on the tape or counts as a leak, nor does a task started in here."""
    flow = current()
    return setting(FLOW, Flow(flow.run, "opaque", flow.within)) if flow else nullcontext()


def nothing(*args: Any, **kwargs: Any) -> None:
    return None


def housekeeping(offline: Callable[..., Any] = nothing) -> Callable[..., Any]:
    """A hook that makes the call off the tape. Where a replay would stop it, `offline` answers."""

    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        with off_tape():
            return (offline if _is_watched() else real)(*args, **kwargs)

    return hook


def awaited_housekeeping(offline: Callable[..., Any] = nothing) -> Callable[..., Any]:
    async def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        with off_tape():
            return offline(*args, **kwargs) if _is_watched() else await real(*args, **kwargs)

    return hook


def kept_off(holder: str, *names: str) -> list[Target]:
    """These methods of `module:Class` are housekeeping, and give None on replay."""
    return [Target(f"{holder}.{name}", housekeeping(), "kept off the tape") for name in names]


def _is_watched() -> bool:
    flow = at_boundary()
    return flow is not None and flow.run.watches(flow)
