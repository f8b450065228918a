"""The two ways in which a file gets on the tape, and what follows when the tape has answered."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from otel_replay._boundaries.off_tape import off_tape
from otel_replay._core.calls import UNKNOWN, Call, Label, Look
from otel_replay._integrations.machine.askers import Asker, is_importing
from otel_replay._integrations.process.scratch import Scratch
from otel_replay._run import Flow, passes_errors


class Live:
    """Makes the real call, and keeps its result. `stored` gives the form that goes on the tape.

    If it has not `happened` afterwards, the tape has answered, and the result must be rebuilt.
    """

    def __init__(self, do: Callable[[], Any], stored: Callable[[Any], Any]) -> None:
        self._do, self._stored = do, stored
        self.happened = False
        self.result: Any = None

    def __call__(self) -> Any:
        self.happened = True
        self.result = self._do()
        return self._stored(self.result)


def first_argument(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Whether it was passed by position or by name. None if there is none."""
    return next(iter([*args, *kwargs.values()]), None)


def look(flow: Flow, name: str, given: dict[str, Any], live: Any, usual: Any = UNKNOWN) -> Any:
    """A read. An answer that equals `usual` need not be stored."""
    return flow.run.look(flow, Look("file", name, given, usual), live)


@passes_errors
def change(asker: Asker, name: str, given: dict[str, Any], live: Callable[[], Any]) -> Any:
    """A write, which a replay compares and does not make."""
    flow, label = asker.flow, Label(f"file {name}", kind="internal")
    call = Call("file", name, given, label=label, opaque=True, expendable=True, has_paths=True)
    call.may_be_new = not asker.is_user or is_importing()
    crossing = flow.run.open(flow, call)
    try:
        return crossing.step(live)
    finally:
        crossing.close()


def in_scratch(do: Callable[[], Any], *folders: str) -> Any:
    """Do to the scratch copies what the tape says was done, for C code and `--allow-write`.

    It may fail, since this disk lacks what production had. The tape has the answer that counts.
    """
    with off_tape(), suppress(OSError):
        for folder in folders if Scratch.current else ():
            Scratch.current.provide(folder or os.curdir)  # type: ignore[union-attr]
        return do() if Scratch.current else None
    return None
