"""Seals a command's process, from before the application is imported until the process ends."""

import atexit
import ipaddress
import os
import socket
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType

from otel_replay._boundaries import outside
from otel_replay._cli import landlock
from otel_replay._cli.app import AppError
from otel_replay._cli.files import writing
from otel_replay._core.tape import Tape
from otel_replay._core.text import printable
from otel_replay._integrations.process.scratch import DEVICES, Scratch
from otel_replay._replay import scratch_folder
from otel_replay._replay.options import Report
from otel_replay._run import Unwind
from otel_replay._run.owner import owner_of, site_of

_CURES = (
    "Make that call lazy, so that it happens on first use, or pass --live-import to let it really "
    "happen."
)
# Locks between threads of `multiprocessing` lie in /dev/shm.
_KERNEL_ALLOWS = (*DEVICES, "/dev/shm", "/dev/stdout", "/dev/stderr")
# A sealed process may not remove its own folder, and one that is killed removes nothing.
_SWEEP = 'read -r _; chmod -R u+rwx "$1"; rm -rf "$1"; [ -z "$2" ] || [ -s "$2" ] || rm -f "$2"'

_until_the_end = ExitStack()


class Seal:
    def __init__(
        self, tape: Tape, allow_write: Sequence[str], live_import: bool, output: str = ""
    ) -> None:
        """`output` is a new file of the command's own, to remove if it stays empty."""
        self._owner, self._live_import = owner_of(tape), live_import
        self._importing = False
        self._own_thread: int | None = None
        self._live: dict[str, list[str]] = {}
        self._refused: dict[str, str] = {}
        self._stopped = ""
        missing = [path for path in allow_write if not os.path.exists(path)]
        for path in missing:
            with writing(path) as new:
                new.touch() if new.suffix else new.mkdir(exist_ok=True)
        self.scratch = scratch = Scratch(allow_write)
        scratch.made_ahead.update(map(os.path.realpath, filter(os.path.isdir, missing)))
        _sweep_afterwards(scratch.folder, output)
        atexit.register(sweep)  # The first to be registered is the last to run.
        landlock.forbid_writes([scratch.folder, *scratch.allowed, *_KERNEL_ALLOWS])
        if not live_import:
            landlock.forbid_connections()
        self._view = scratch_folder.laid_over_the_disk(scratch)
        self._view.__enter__()  # For good: threads and exit handlers outlive the replay.
        outside.Gate.keeper = self._at_the_gate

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
        if self._live_import:
            landlock.forbid_connections()

    @contextmanager
    def own_call(self) -> Iterator[None]:
        """For what the command itself does, such as a fork."""
        self._own_thread = threading.get_ident()
        try:
            yield
        finally:
            self._own_thread = None

    def add_to(self, report: Report) -> Report:
        report.live_calls += [f"{', '.join(all_)} at {place}" for place, all_ in self._live.items()]
        report.notes += filter(None, [landlock.gap()])
        return report

    def _at_the_gate(self, what: str, frame: FrameType) -> None:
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
            if site_of(asker.f_back).module == "otel_replay._cli.app":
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


def _sweep_afterwards(folder: str, output: str) -> None:
    try:
        sweeper = subprocess.Popen(
            ["/bin/sh", "-c", _SWEEP, "sweep", folder, output],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
        )
    except OSError:  # There is no shell.
        _until_the_end.callback(scratch_folder.remove, folder)
    else:
        assert sweeper.stdin
        process = os.getpid()
        _until_the_end.callback(lambda: os.getpid() == process and sweeper.communicate(b"\n"))


def sweep() -> None:
    """Remove the scratch folder. The seal stays."""
    _until_the_end.close()
