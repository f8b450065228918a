"""A signal handler may raise between any two statements, and its exception is the application's.

Four things see to it that the exception arrives, and that we are left in order:

- Our `except` clauses let it pass: see `ours` and `ignoring` in _core/errors.py.
- The SDK logs and drops what is raised while a span is exported. otel_sdk.py raises it again.
- Python drops what is raised in a weak reference's callback, so ours run no Python code.
- It may fall between setting a context variable and keeping the token. So whoever sets one also
  looks at what stood there before, and puts that back if it was interrupted.

No replay gets the signal, so the tape says that one came.
"""

from __future__ import annotations

import weakref
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class PerRun(Generic[T]):
    """As `WeakKeyDictionary`, whose callback is written in Python."""

    def __init__(self) -> None:
        self._values: dict[weakref.ref[Any], T] = {}

    def setdefault(self, run: Any, default: T) -> T:
        return self._values.setdefault(weakref.ref(run, self._values.pop), default)

    def get(self, run: Any, default: Any = None) -> T | Any:
        return self._values.get(weakref.ref(run), default)
