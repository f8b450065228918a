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
    """For one replay. In the command, that is the scratch folder which the whole process has."""
    with _one_at_a_time, ExitStack() as undo:
        scratch = Scratch.current or _new_scratch(tape, undo)
        scratch.stands_for_the_tape = tape.version == 1
        if _mentions(tape, rf"(?<![\w.-]){re.escape(scratch.system_temporary)}(?![\w.-])"):
            # The tape has paths in the system's temporary folder, so the code must make those.
            undo.callback(assign(tempfile, "tempdir", scratch.system_temporary))
        yield scratch


def _new_scratch(tape: Tape, undo: ExitStack) -> Scratch:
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


def without_temp_folder_probe(tape: Tape) -> Tape:
    """Drops the read with which `tempfile` tested its folder, which only format 1 has.

    A cold process drew that name on the same line as the first one that the code got. It is used
    nowhere, and would be served in that one's place.
    """
    names = [read for read in tape.reads if read.name == "tempfile"] if tape.version == 1 else []
    if len(names) < 2 or (names[0].site, names[0].line) != (names[1].site, names[1].line):
        return tape
    if _mentions(tape, re.escape(str(names[0].value))):
        return tape
    return replace(tape, reads=tuple(read for read in tape.reads if read is not names[0]))


def _mentions(tape: Tape, expression: str) -> bool:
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
