"""What the replay command does to its own process."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any, NoReturn

from otel_replay._cli.common import tell
from otel_replay._core.tape import Tape
from otel_replay._run import environment


def editors_debugger() -> Any:
    """pydevd, which debugpy is built on, if it is attached."""
    return sys.modules["pydevd"].get_global_debugger() if "pydevd" in sys.modules else None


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
    arguments = [sys.executable, *sys.orig_argv[1:]]
    os.execve(sys.executable, arguments, {**os.environ, "PYTHONHASHSEED": seed})


@contextlib.contextmanager
def output_to_stderr() -> Iterator[None]:
    """Keeps stdout for the result. By descriptor, so that it holds for C code too."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def leave(code: int) -> NoReturn:
    """Exit without waiting for the application's threads, and keep its exit handlers off stdout."""
    sys.stdout.flush()
    sys.stderr.flush()
    if threading.active_count() > 1:
        os._exit(code)
    os.dup2(2, 1)
    sys.exit(code)
