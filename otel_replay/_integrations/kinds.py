"""Kinds of entry, of worker and of connection that need their own set-up before a replay.

A file under `_integrations/` registers one by naming it in a list called `KINDS`. Recorder, replay
and commands know them only through this file.
"""

import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NoReturn, Protocol

from otel_replay._core.tape import Tape
from otel_replay._integrations import built_in
from otel_replay._run import Run
from otel_replay._run.entry import Entry


class StartUp(Protocol):
    """Lets an application's start-up and shutdown run around a replay. They are on no tape."""

    tape: Tape

    @property
    def refused(self) -> str:
        """The first call to the outside that was stopped."""

    def sealed(self) -> AbstractContextManager[object]:
        """In here tools are skipped, and every other way out raises ConnectionRefusedError."""

    def incomplete(self, why: str) -> None:
        """Tell the user that start-up did not reach its end."""


@dataclass(frozen=True, kw_only=True)
class EntryKind:
    """Runs that no `@replayable` function of the application begins, such as web requests."""

    recognises: Callable[[str], bool]
    """Given an entry's name, as `module:name`."""
    find: Callable[[Any, Tape], Any]
    """Picks the application in what `--app` names. Raises `NotInApp`."""
    is_recorded_from: Callable[[Any, Tape], bool]
    """Tells the tape's own application from others that `find` accepts."""
    set_up: Callable[[Any, StartUp], AbstractContextManager[Callable[..., Any]]]
    """Starts that application, and gives the marked function to replay.

    Raises TypeError for the wrong object, and TapeError for a damaged tape.
    """
    is_refusal: Callable[[Any], bool] = lambda result: False
    """Whether a result says that the client's credentials were refused."""
    serves_requests: bool = False
    """Its arguments hold a client's credentials, and a server's span holds its URL."""


@dataclass(frozen=True, kw_only=True)
class ConnectionKind:
    """Clients that can be open before a run begins. See _boundaries/connections.py."""

    name: str
    """The kind of its events."""
    title: str
    """For messages, as in "an MCP connection"."""
    recognises: Callable[[Any], bool]
    """Given a description from a tape."""
    stand_in: Callable[[Run, Any], Any]
    """Makes a client with no connection from that description."""


@dataclass(frozen=True, kw_only=True)
class WorkerKind:
    """A queue's worker, whose jobs call a `@replayable` function."""

    module: str
    """Nothing else here is called until the application has imported it."""
    running: Callable[[Entry], Any]
    """What to store of the job in which a run begins. None outside a job."""
    perform: Callable[[Any, Tape, Callable[[], None]], None]
    """Given that, calls a function as the worker would call the job's. It runs sealed."""
    functions_in: Callable[[Any], Iterable[Any]] = lambda held: ()
    """The functions behind a task, or behind an object that has tasks. Given any value."""
    load: Callable[[Any], None] = lambda held: None
    """Imports the modules that a worker for this object would. Given any value."""


class NotInApp(Exception):
    """Says what `--app` should name."""


class Absent:
    """Stands for something that replay does not have. It can only be passed to a tool."""

    def __init__(self, what: str) -> None:
        self._what = what

    def __repr__(self) -> str:
        return f"<{self._what}, which replay does not have>"

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self._used()

    def _used(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise RuntimeError(
            f"otel-replay: {self._what} is not on the tape. Use it only inside a @tool."
        )

    __call__ = __getitem__ = __iter__ = __contains__ = _used


@lru_cache(maxsize=1024)
def entry_kind(entry_name: str) -> EntryKind | None:
    """None for a function that the application has marked itself."""
    kinds = (each for each in _kinds() if isinstance(each, EntryKind))
    return next((each for each in kinds if each.recognises(entry_name)), None)


def serves_requests(entry_name: str) -> bool:
    kind = entry_kind(entry_name)
    return kind is not None and kind.serves_requests


def connection_kinds() -> list[ConnectionKind]:
    return [each for each in _kinds() if isinstance(each, ConnectionKind)]


def worker_kinds() -> list[WorkerKind]:
    return [
        each for each in _kinds() if isinstance(each, WorkerKind) and each.module in sys.modules
    ]


def task_functions(held: Any) -> list[Any]:
    return [function for kind in worker_kinds() for function in kind.functions_in(held)]


def running_job(entry: Entry) -> tuple[str, Any] | None:
    jobs = ((kind.module, kind.running(entry)) for kind in worker_kinds())
    return next((job for job in jobs if job[1] is not None), None)


@cache
def _kinds() -> list[EntryKind | WorkerKind | ConnectionKind]:
    built_in()  # It imports every file of this package.
    names = sorted(name for name in sys.modules.copy() if name.startswith(f"{__package__}."))
    return [kind for name in names for kind in getattr(sys.modules[name], "KINDS", ())]
