"""What SQLite asks a connection's authorizer, from which code learns what a statement touches.

A statement that comes from the tape is never compiled, so replay asks the recorded questions.
"""

import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from otel_replay._boundaries.off_tape import nothing, off_tape
from otel_replay._boundaries.sql.housekeeping import KIND, is_offline, taped
from otel_replay._core import sql
from otel_replay._core.errors import ignoring
from otel_replay._patch.c_types import in_c_type
from otel_replay._patch.declaration import Integration, Target
from otel_replay._run import Flow
from otel_replay._run.generators import scope

# SQLITE_PRAGMA and SQLITE_ATTACH, and the argument of each that is a value and may hold a key.
_VALUES = {19: 2, 24: 1}


class _Authorizer:
    def __init__(self, callback: Callable[..., Any]) -> None:
        self.callback = callback
        self.asked: list[list[Any]] | None = None

    def __call__(self, *question: Any) -> Any:
        if (asked := self.asked) is not None:
            value = _VALUES.get(question[0])
            asked.append([None if at == value else each for at, each in enumerate(question)])
        return self.callback(*question)


_authorizers: weakref.WeakValueDictionary[int, _Authorizer] = weakref.WeakValueDictionary()
"""By the connection's address. Only the connection keeps its entry alive."""


def _set_authorizer(real: Any, connection: Any, /, *args: Any, **kwargs: Any) -> Any:
    given = [*args, *kwargs.values()]
    if len(given) != 1 or not callable(given[0]):
        return real(connection, *args, **kwargs)
    authorizer = _Authorizer(given[0])
    result = real(connection, *(authorizer for _ in args), **dict.fromkeys(kwargs, authorizer))
    _authorizers[id(connection)] = authorizer
    return result


def authorizing(connection: Any, text: str) -> AbstractContextManager[None]:
    """Around a statement."""
    authorizer = _authorizers.get(id(connection))
    flow = taped() if authorizer else None
    return _asking(flow, authorizer, text) if flow and authorizer else nullcontext()


@scope
def _asking(flow: Flow, authorizer: _Authorizer, text: str) -> Iterator[None]:
    name = f"What SQLite asked of statement {flow.next_id(f'asked {sql.read(text).outline}'):x}"
    asked = authorizer.asked = []
    try:
        yield
    finally:
        authorizer.asked = None
        if asked:
            flow.run.fact(name, asked.copy)
        elif is_offline():
            for question in flow.run.fact(name, nothing) or ():
                # The tape has what came of the answer, or of an error in its place.
                with off_tape(), ignoring(Exception):
                    authorizer.callback(*question)


INTEGRATIONS = [
    Integration(
        "_sqlite3",
        [in_c_type(Target("_sqlite3:Connection.set_authorizer", _set_authorizer, always=True))],
        needs=[KIND],
    )
]
