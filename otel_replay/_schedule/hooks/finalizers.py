"""An abandoned async generator is closed by a task, which starts wherever it happens to be freed.

That task is part of a run only if it would start at the same point on replay.
"""

from contextvars import Context
from typing import Any

from otel_replay._run import ordered
from otel_replay._run.collection import collecting

_begun_in: dict[int, int] = {}
"""For a generator's address, the run whose own code first iterated it."""


def first_iteration(real: Any) -> Any:
    def hook(loop: Any, generator: Any) -> None:
        if flow := ordered():
            _begun_in[id(generator)] = flow.run.salt
        else:
            _begun_in.pop(id(generator), None)
        real(loop, generator)

    return hook


def finalizer(real: Any) -> Any:
    def hook(loop: Any, generator: Any) -> None:
        flow, begun_in = ordered(), _begun_in.pop(id(generator), None)
        if flow and (begun_in != flow.run.salt or collecting()):
            Context().run(real, loop, generator)
        else:
            real(loop, generator)

    return hook
