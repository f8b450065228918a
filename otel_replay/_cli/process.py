"""What a command does to the process in which it replays."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any, NoReturn

from otel_replay import _integrations
from otel_replay._cli.app.importing import search_here_first
from otel_replay._cli.output import tell
from otel_replay._cli.sealing import sweep
from otel_replay._core.tape import Tape
from otel_replay._record.settings import BadVariable, read_rules
from otel_replay._replay import seal
from otel_replay._run import PROCESS, environment
from otel_replay._run.entry import Entry

exit_now = os._exit
# A stream that is collected closes the descriptor under it.
_REPLACED: list[object] = []


def editors_debugger() -> Any:
    """pydevd, which debugpy is built on, if it is attached."""
    return sys.modules["pydevd"].get_global_debugger() if "pydevd" in sys.modules else None


def hash_seed_variable(tape: Tape) -> dict[str, str]:
    """For a new process, so that its sets have the recorded order."""
    return {"PYTHONHASHSEED": seed} if (seed := tape.header["hash_seed"]) else {}


def restart_with_hash_seed(tape: Tape) -> None:
    """Python takes its hash seed at start-up, so this replaces the process."""
    seed = tape.header["hash_seed"]
    if not seed or seed == environment.hash_seed() or sys.flags.ignore_environment:
        return
    if editors_debugger():
        tell(
            f"note: The run was recorded with PYTHONHASHSEED={seed}. A restart would lose the "
            "debugger, so set that variable in its launch settings if the order of a set matters."
        )
        return
    restart_with(hash_seed_variable(tape))


def restart_with(variables: dict[str, str]) -> NoReturn:
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | variables)


def prepare_process(tape: Tape) -> None:
    """Make this process look like the recorded one, before the application is imported."""
    os.environ.update(seal.stand_in_keys(tape), OTEL_SDK_DISABLED="true")
    seal.set_time_zone(tape)
    PROCESS.for_replay = True
    _integrations.install([*tape.header["captures"], "replay", "the replay command"])
    PROCESS.begin = _refuse_live_run
    # With no processor in the code, the rules that a tape withholds come from the environment.
    search_here_first()
    with contextlib.suppress(BadVariable):
        PROCESS.rules = read_rules({})


def _refuse_live_run(entry: Entry, *_: object) -> NoReturn:
    sys.exit(f'it calls {entry.qualname} live. Put that under `if __name__ == "__main__":`')


@contextlib.contextmanager
def lent_to_application(keep_stdout: bool) -> Iterator[None]:
    """Whatever the application does to the process, the verdict still comes out.

    With `keep_stdout`, what it prints goes to stderr.
    """
    with contextlib.ExitStack() as stack:
        if keep_stdout:
            stack.enter_context(_output_to_stderr())
        stack.enter_context(_whole_lines("stdout", 1))
        stack.enter_context(_whole_lines("stderr", 2))
        if not editors_debugger():  # That is how it ends a session.
            stack.callback(_integrations.install(["a command's verdict"]))
        del sys.argv[1:]  # Some modules parse these as they are imported.
        yield


@contextlib.contextmanager
def _output_to_stderr() -> Iterator[None]:
    """By descriptor, so that it holds for C code too."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


@contextlib.contextmanager
def _whole_lines(name: str, descriptor: int) -> Iterator[None]:
    """Ends a line that the application left open, and takes back a stream that it replaced."""
    stream = getattr(sys, name)
    real, encoding, last = stream.write, stream.encoding, "\n"

    def write(text: str) -> Any:
        nonlocal last
        written = real(text)
        last = text[-1:] or last
        return written

    stream.write = write
    try:
        yield
    finally:
        del stream.write
        current = getattr(sys, name)
        for each in (stream, current):
            with contextlib.suppress(AttributeError, ValueError):  # It is closed or detached.
                each.flush()
        if current is not stream or stream.closed:
            _REPLACED.append(current)
            stream = open(descriptor, "w", 1, encoding, "backslashreplace", closefd=False)  # noqa: SIM115
            setattr(sys, name, stream)
        if last != "\n":
            print(file=stream, flush=True)


def leave(code: int) -> NoReturn:
    """Exit without waiting for the application's threads, and keep its exit handlers off stdout."""
    sys.stdout.flush()
    sys.stderr.flush()
    if threading.active_count() > 1:
        sweep()
        exit_now(code)
    os.dup2(2, 1)
    sys.exit(code)
