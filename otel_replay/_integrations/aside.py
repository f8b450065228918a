"""A library's housekeeping, which is no part of a run: it is neither recorded nor replayed."""

from collections.abc import Callable, Iterator
from typing import Any

from otel_replay._boundaries.generators import scope
from otel_replay._run import STRAND, Strand, at_boundary, current, restore


@scope
def aside() -> Iterator[None]:
    """Nothing in here goes on the tape or counts as a leak, nor does a task started in here."""
    strand = current()
    token = strand and STRAND.set(Strand(strand.run, "opaque", strand.within))
    try:
        yield
    finally:
        if token:
            restore(token)


def nothing(*args: Any, **kwargs: Any) -> None:
    return None


def housekeeping(offline: Callable[..., Any] = nothing) -> Any:
    """For `replace_method`. The method runs aside, or `offline` does where it would be stopped."""

    def make(real: Any) -> Any:
        def method(*args: Any, **kwargs: Any) -> Any:
            with aside():
                return (offline if _is_watched() else real)(*args, **kwargs)

        return method

    return make


def awaited_housekeeping(offline: Callable[..., Any] = nothing) -> Any:
    def make(real: Any) -> Any:
        async def method(*args: Any, **kwargs: Any) -> Any:
            with aside():
                return offline(*args, **kwargs) if _is_watched() else await real(*args, **kwargs)

        return method

    return make


def _is_watched() -> bool:
    strand = at_boundary()
    return strand is not None and strand.run.watches(strand)
