"""Decides on the calls to the outside that are made before a replay and after it."""

import ipaddress
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from otel_replay import _integrations
from otel_replay._boundaries import outside
from otel_replay._cli.app import AppError
from otel_replay._cli.app.importing import import_object
from otel_replay._core.tape import Tape
from otel_replay._core.text import printable
from otel_replay._patch.additions import assign
from otel_replay._replay.variables import as_at_import
from otel_replay._run import Unwind
from otel_replay._run.owner import owner_of, site_of

_CURES = (
    "Make that call lazy, so that it happens on first use, or pass --live-import to let it really "
    "happen."
)


@contextmanager
def no_calls_at_import(tape: Tape) -> Iterator[None]:
    """For a process that is not ours, and goes on using what it imports: files are left alone."""
    keeper = Gatekeeper(tape, live_import=False)
    let_go = _integrations.install(["replay", *keeper.offline & {"db", "files"}])
    undo = assign(outside.Gate, "keeper", keeper)
    try:
        with as_at_import(tape), keeper.importing():
            yield
    finally:
        undo()
        let_go()


class Gatekeeper:
    def __init__(self, tape: Tape, live_import: bool) -> None:
        self._owner, self._live_import = owner_of(tape), live_import
        self.offline = frozenset(() if live_import else tape.header["captures"])
        """The values of `capture` whose clients get empty answers, where they would be stopped."""
        self._importing = False
        self._own_thread: int | None = None
        self._live: dict[str, list[str]] = {}
        self._refused: dict[str, str] = {}
        self._stopped = ""

    @contextmanager
    def importing(self) -> Iterator[None]:
        """Raises AppError if the application called out, whatever it made of the refusal."""
        self._importing = True
        try:
            yield
        except (Unwind, BaseExceptionGroup, AppError) as error:
            if isinstance(error, AppError) and self._refused and not self._stopped:
                place, what = next(reversed(self._refused.items()))
                before = f"Before that, {what} at {place} was stopped. {_CURES}"
                raise AppError(f"{error.message} {printable(before)}") from None
            if not self._stopped:
                raise
        finally:
            self._importing = False
        if self._stopped:
            raise AppError(
                f"The application calls out while it is imported: {printable(self._stopped)} was "
                f"stopped. {_CURES}"
            )

    @contextmanager
    def own_call(self) -> Iterator[None]:
        """For what the command itself does, such as a fork."""
        self._own_thread = threading.get_ident()
        try:
            yield
        finally:
            self._own_thread = None

    def live_calls(self) -> list[str]:
        return [f"{', '.join(calls)} at {place}" for place, calls in self._live.items()]

    def __call__(self, what: str, frame: FrameType) -> None:
        if threading.get_ident() == self._own_thread or _stays_here(what):
            return
        if self._importing and what:
            asker, is_users = self._who_asked(frame)
            place = f"{_shown(asker.f_code.co_filename)}:{asker.f_lineno}"
            if self._live_import:
                calls = self._live.setdefault(place, [])
                if not (calls and (what in calls or outside.adds_nothing(what))):
                    calls.append(what)
                return
            if is_users and not what.startswith(f"{outside.LOOK_UP} {socket.gethostname()}"):
                self._stopped = self._stopped or f"{what} at {place}"
                raise Unwind
            # A library that tries this by itself has to cope with a machine that is offline.
            self._refused[place] = what
        raise ConnectionRefusedError(f"otel-replay stopped {what or 'an export'}.")

    def _who_asked(self, frame: FrameType) -> tuple[FrameType, bool]:
        """The user's line, or else the library that is being imported or runs this thread."""
        asker = frame
        while not self._owner.shows(asker):
            if asker.f_code.co_name == "<module>" or asker.f_back is None:
                return asker, False
            if site_of(asker.f_back).module == import_object.__module__:
                return frame, False
            asker = asker.f_back
        return asker, True


def _shown(file: str) -> str:
    return file.removeprefix(os.getcwd() + os.sep)


def _stays_here(what: str) -> bool:
    """A look-up that asks no server. The connection that follows says more."""
    if not what.startswith(outside.LOOK_UP):
        return False
    host = what.removeprefix(outside.LOOK_UP).split()[0]
    with suppress(ValueError):
        return bool(ipaddress.ip_address(host))
    return host == "localhost"
