"""A library's housekeeping, which is no part of a run: it is neither recorded nor replayed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from otel_replay._run import PROCESS, STRAND, Strand, at_boundary, current, restore


def replaying() -> bool:
    """True also for work that outlives a replay."""
    strand = at_boundary()
    return PROCESS.seal is not None or (strand is not None and not strand.run.active)


@contextmanager
def aside() -> Iterator[None]:
    """Nothing in here goes on the tape or counts as a leak, nor does a task started in here."""
    strand = current()
    token = strand and STRAND.set(Strand(strand.run, "opaque", strand.within))
    try:
        yield
    finally:
        if token:
            restore(token)


def _nothing(*args: Any, **kwargs: Any) -> None:
    return None


def housekeeping(on_replay: Callable[..., Any] = _nothing) -> Any:
    """For `replace_method`: the method runs aside, and a replay calls `on_replay` in its place."""

    def make(real: Any) -> Any:
        def method(*args: Any, **kwargs: Any) -> Any:
            if replaying():
                return on_replay(*args, **kwargs)
            if STRAND.get() is None:
                return real(*args, **kwargs)
            with aside():
                return real(*args, **kwargs)

        return method

    return make


def awaited_housekeeping(on_replay: Callable[..., Any] = _nothing) -> Any:
    def make(real: Any) -> Any:
        async def method(*args: Any, **kwargs: Any) -> Any:
            if replaying():
                return on_replay(*args, **kwargs)
            with aside():
                return await real(*args, **kwargs)

        return method

    return make


def require(owner: Any, *names: str) -> None:
    """Fail, before anything is patched, for a version that lacks one of these."""
    for name in names:
        getattr(owner, name)
