"""An abandoned async generator is closed by a task, which starts wherever it happens to be freed.

That task is part of a run only if it would start at the same point on replay.
"""

from contextvars import copy_context
from typing import Any

from otel_replay._run import FLOW, ordered
from otel_replay._run.collection import collecting

_MOST_KEPT = 10_000

_begun_in: dict[int, int] = {}
"""For a generator's address, the run whose own code first iterated it."""


def first_iteration(real: Any, loop: Any, generator: Any) -> None:
    _begun_in.pop(id(generator), None)
    if flow := ordered():
        if len(_begun_in) > _MOST_KEPT:  # Nothing tells us of one that runs to its end.
            _begun_in.clear()
        _begun_in[id(generator)] = flow.run.salt
    real(loop, generator)


def finalizer(real: Any, loop: Any, generator: Any) -> None:
    flow, begun_in = ordered(), _begun_in.pop(id(generator), None)
    if flow and (begun_in != flow.run.salt or collecting()):
        context = copy_context()
        context.run(FLOW.set, None)
        context.run(real, loop, generator)
    else:
        real(loop, generator)
