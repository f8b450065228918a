"""Random numbers for our own use. The application's `random` may be seeded, and is not ours."""

import _random
import os
from collections.abc import Callable
from contextvars import copy_context
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, TypeVar

from otel_replay._run import FLOW, Flow

T = TypeVar("T")

_NO_RUN: Any = SimpleNamespace(active=False, after_end=lambda flow: None)
DIVERTED = Flow(_NO_RUN, "opaque")
"""In this flow, the hooks of rng.py answer for the shared generator from ours."""


@lru_cache(maxsize=1)
def _of_process(pid: int) -> _random.Random:
    return _random.Random()


def generator() -> _random.Random:
    """By process id as well, since a server written in C may fork without telling Python."""
    return _of_process(os.getpid())


def diverted(action: Callable[[], T]) -> T:
    context = copy_context()
    context.run(FLOW.set, DIVERTED)
    return context.run(action)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_of_process.cache_clear)
