"""Gives a replay its scratch folder, and takes it away again."""

import os
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from otel_replay._core.tape import Tape
from otel_replay._integrations.process.scratch import Scratch, is_under
from otel_replay._patch.additions import assign
from otel_replay._replay import open_files
from otel_replay._replay.seal import variables
from otel_replay._run.owner import owner_of

_one_at_a_time = threading.RLock()


@contextmanager
def scratch_for(tape: Tape) -> Iterator[Scratch]:
    """A command has laid its own over the disk already, and keeps it until it ends."""
    with _one_at_a_time, ExitStack() as undo:
        scratch = Scratch.current or _in_a_borrowed_process(tape, undo)
        scratch.stands_for_the_tape = tape.version == 1
        if _holds(tape, rf"(?<![\w.-]){re.escape(scratch.system_temporary)}(?![\w.-])"):
            # The code has to come by the same names as it did then.
            undo.callback(assign(tempfile, "tempdir", scratch.system_temporary))
        yield scratch


def _in_a_borrowed_process(tape: Tape, undo: ExitStack) -> Scratch:
    scratch, owner = Scratch([tempfile.gettempdir()]), owner_of(tape)
    undo.callback(remove, scratch.folder)
    # An exporter may still be writing the spans of earlier, live runs.
    scratch.is_exempt = lambda: owner.exemption(sys._getframe(1)) == "telemetry"
    open_files.divert(scratch, undo)
    lay_over_the_disk(scratch, undo)
    return scratch


def lay_over_the_disk(scratch: Scratch, undo: ExitStack) -> None:
    undo.enter_context(variables({"TMPDIR": scratch.temporary}))
    undo.callback(assign(tempfile, "tempdir", scratch.temporary))
    undo.callback(assign(sys, "dont_write_bytecode", True))
    with suppress(OSError):
        undo.callback(_step_out, scratch, os.getcwd())
    undo.callback(assign(Scratch, "current", scratch))
    undo.callback(scratch.on_close.close)


def _step_out(scratch: Scratch, before: str) -> None:
    """The code may have made a folder its working one that is about to go."""
    with suppress(OSError):
        if not is_under(os.getcwd(), scratch.folder):
            return
    os.chdir(before)


def without_first_try(tape: Tape) -> Tape:
    """Format 1 holds the name with which a cold process tried its temporary folder.

    It was drawn on the same line as the first name that the code got, and is used nowhere.
    """
    names = [read for read in tape.reads if read.name == "tempfile"] if tape.version == 1 else []
    if len(names) < 2 or (names[0].site, names[0].line) != (names[1].site, names[1].line):
        return tape
    if _holds(tape, re.escape(str(names[0].value))):
        return tape
    return replace(tape, reads=tuple(read for read in tape.reads if read is not names[0]))


def _holds(tape: Tape, expression: str) -> bool:
    pattern = re.compile(expression.encode(errors="replace"))
    if pattern.search(ascii([tape.outcome, tape.yields]).encode()):
        return True
    # A conversation's last request holds the earlier ones.
    last = [event for event in tape.events if event.kind == "model"][-1:]
    others = (event for event in tape.events if event.kind != "model")
    return any(pattern.search(event.body.read()) for event in (*last, *others))


def writes_of(scratch: Scratch) -> list[str]:
    temporary = os.path.realpath(scratch.system_temporary)
    return [path for path in scratch.writes() if not _is_temporary(path, temporary)]


def _is_temporary(path: str, folder: str) -> bool:
    return path.startswith(os.path.join(folder, tempfile.gettempprefix()))


def remove(folder: str) -> None:
    for parent, names, _ in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            if not os.path.islink(path):
                with suppress(OSError):
                    os.chmod(path, 0o700)  # A copy may be as read-only as its original.
    shutil.rmtree(folder, ignore_errors=True)
