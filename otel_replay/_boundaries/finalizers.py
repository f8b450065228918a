"""An abandoned async generator is closed by a task, which starts wherever it happens to be freed.

That task is part of a run only if it would start at the same point on replay.
"""

import gc
from threading import get_ident
from typing import Any

from otel_replay._run import STRAND, ordered

_begun_in: dict[int, int] = {}
"""For a generator's address, the run whose own code first iterated it."""
_collecting: set[int] = set()


def first_iteration(real: Any) -> Any:
    def hook(loop: Any, generator: Any) -> None:
        if strand := ordered():
            _begun_in[id(generator)] = strand.run.salt
        else:
            _begun_in.pop(id(generator), None)
        real(loop, generator)

    return hook


def finalizer(real: Any) -> Any:
    def hook(loop: Any, generator: Any) -> None:
        strand, begun_in = ordered(), _begun_in.pop(id(generator), None)
        foreign = strand and (begun_in != strand.run.salt or get_ident() in _collecting)
        token = STRAND.set(None if foreign else STRAND.get())
        try:
            real(loop, generator)
        finally:
            STRAND.reset(token)

    return hook


def _note_collection(phase: str, info: object) -> None:
    if phase == "start":
        _collecting.add(get_ident())
    else:
        _collecting.discard(get_ident())


def install() -> None:
    gc.callbacks.append(_note_collection)
