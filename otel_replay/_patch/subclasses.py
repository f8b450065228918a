"""Hooks on the methods that a framework leaves to subclasses."""

from collections.abc import Callable
from typing import Any

_MARK = "otel_replay_hook"


def for_each_subclass(base: type, hook: Callable[[type], None]) -> None:
    """Call `hook` for the classes that exist, parents first, and for those still to come."""

    def visit(cls: Any) -> None:
        hook(cls)
        for subclass in cls.__subclasses__():
            visit(subclass)

    own = vars(base).get("__init_subclass__")

    def __init_subclass__(cls: type, /, **options: Any) -> None:
        inherited = super(base, cls).__init_subclass__  # type: ignore[arg-type]
        (own.__get__(None, cls) if own else inherited)(**options)
        hook(cls)

    visit(base)
    base.__init_subclass__ = classmethod(__init_subclass__)  # type: ignore[assignment,method-assign]


def mark_hooked(function: Any) -> None:
    """So that a subclass which inherits it does not hook it again."""
    setattr(function, _MARK, function)


def is_hooked(method: Any) -> bool:
    # functools.wraps copies the mark to a function that may do more, so it must point back.
    return getattr(method, _MARK, None) is getattr(method, "__func__", method)
