"""Seals a command's process, from before the application is imported until the process ends."""

import atexit
import os
import subprocess
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from otel_replay._boundaries import clients, outside
from otel_replay._cli.files import writing
from otel_replay._cli.sealing import landlock
from otel_replay._cli.sealing.gatekeeper import Gatekeeper
from otel_replay._core.tape import Tape
from otel_replay._integrations.process.scratch import DEVICES, Scratch
from otel_replay._replay import scratch_folder
from otel_replay._replay.options import Report
from otel_replay._replay.variables import as_at_import

# Locks between threads of `multiprocessing` lie in /dev/shm.
_KERNEL_ALLOWS = (*DEVICES, "/dev/shm", "/dev/stdout", "/dev/stderr")
# A sealed process may not remove its own scratch folder, and one that is killed removes nothing. So
# a shell waits for its input to end, then removes that folder ($1) and an empty output file ($2).
_SWEEP = 'read -r _; chmod -R u+rwx "$1"; rm -rf "$1"; [ -z "$2" ] || [ -s "$2" ] || rm -f "$2"'
_REFUSED = (
    "Possible cause: replay's seal has the kernel refuse the writes and connections of C code, "
    'which sees "Permission denied". To let it really write somewhere: --allow-write PATH.'
)
_EMPTY = (
    "Possible cause: import and start-up are not on the tape, and these calls got empty answers "
    "there: {}. Read such values in the run."
)

_until_the_end, _never_closed = ExitStack(), ExitStack()


class Seal:
    def __init__(
        self, tape: Tape, allow_write: Sequence[str], live_import: bool, output: str = ""
    ) -> None:
        """`output` is a new file of the command's own, to remove if it stays empty."""
        self.gatekeeper, self._live_import = Gatekeeper(tape, live_import), live_import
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
        # Never undone, since threads, exit handlers and finalizers outlive the replay.
        scratch_folder.lay_over_the_disk(scratch, _never_closed)
        _never_closed.enter_context(as_at_import(tape, live_import))
        outside.Gate.keeper = self.gatekeeper

    @contextmanager
    def importing(self) -> Iterator[None]:
        with self.gatekeeper.importing():
            yield
        if self._live_import:
            landlock.forbid_connections()

    def add_to(self, report: Report) -> Report:
        report.live_calls += self.gatekeeper.live_calls()
        report.notes += filter(None, [landlock.gap()])
        if report.divergence and (answered := list(clients.answered_empty)[:5]):
            report.divergence.causes.append(_EMPTY.format(", ".join(answered)))
        if landlock.version() and _was_refused(report):
            (report.divergence.causes if report.divergence else report.notes).insert(0, _REFUSED)
        return report


def _was_refused(report: Report) -> bool:
    """Whether the replay met a refusal that the recording did not."""
    divergence = report.divergence
    if divergence is None:
        return report.status == "altered" and _tells_of_refusal(report.error)
    differences = divergence.differences
    if any(_tells_of_refusal(each.recorded) for each in differences):
        return False
    seen = divergence.error, *divergence.details, *(each.replayed for each in differences)
    return any(map(_tells_of_refusal, seen))


def _tells_of_refusal(value: object) -> bool:
    if isinstance(value, BaseException):
        value = traceback.format_exception(value, limit=0)  # With its causes.
    text = str(value)
    return "PermissionError" in text or "permission denied" in text.lower()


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
