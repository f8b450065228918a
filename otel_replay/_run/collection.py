"""Code that the garbage collector calls, in the middle of whatever else was running."""

import gc
from collections.abc import Callable
from contextvars import copy_context
from threading import get_ident
from typing import Any, TypeVar

T = TypeVar("T")

_collecting: set[int] = set()


def collecting() -> bool:
    return bool(_collecting) and get_ident() in _collecting


def as_finalizer(action: Callable[..., T], *args: Any) -> T:
    """Python 3.11 may collect halfway through changing a context, so that one is left alone."""
    return copy_context().run(action, *args) if collecting() else action(*args)


def _note(phase: str, info: object) -> None:
    if phase == "start":
        _collecting.add(get_ident())
    else:
        _collecting.discard(get_ident())


def install() -> None:
    gc.callbacks.append(_note)
