"""Sets an attribute that need not exist yet, and leaves other references to the old one alone."""

from collections.abc import Callable
from typing import Any

from otel_replay._patch.attributes import holder_of
from otel_replay._patch.declaration import Effect, Treatment

_MISSING = object()


def assignment(path: str, make: Callable[[Any], Any], treatment: Treatment = "recorded") -> Effect:
    """`make` is given what stands at `module:Class.name`, or None."""

    def start() -> Callable[[], None]:
        holder, name = holder_of(path)
        return assign(holder, name, make(getattr(holder, name, None)))

    return Effect(path, start, treatment)


def assign(holder: Any, name: str, value: Any) -> Callable[[], None]:
    """Gives the way to undo it, which keeps whatever others have put there since."""
    before = vars(holder).get(name, _MISSING)
    setattr(holder, name, value)

    def undo() -> None:
        if vars(holder).get(name) is value:
            delattr(holder, name) if before is _MISSING else setattr(holder, name, before)

    return undo
