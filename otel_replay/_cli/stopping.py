"""`--pdb` and `--break-at`: hand a replay to a debugger, in the user's own frame."""

import bdb
import ctypes
import pdb
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

import click

from otel_replay._cli import INTERRUPTED, process
from otel_replay._cli.output import tell
from otel_replay._core.divergence import Divergence
from otel_replay._core.matching import summary
from otel_replay._core.tape import Event
from otel_replay._replay.failures import error_text, first_member
from otel_replay._report.terminal import divergence_text
from otel_replay._run import FLOW

_PYDEVD_BREAKPOINT = 111


class PostMortem:
    """Stops where the replay diverges, or where the application raised."""

    def __init__(self) -> None:
        self.stopped = False

    def at_divergence(self, divergence: Divergence, frame: FrameType | None) -> None:
        if divergence.error is not None:
            click.echo(divergence_text(divergence) + "\n", err=True)
            self.at_error(divergence.error)
        elif frame is not None:
            self.stopped = True
            click.echo(divergence_text(divergence) + "\n", err=True)
            debugger = pdb.Pdb(nosigint=True)
            debugger.reset()
            debugger.interaction(frame, None)

    def at_error(self, error: BaseException) -> None:
        if self.stopped:
            return
        self.stopped, error = True, first_member(error)
        tell(error_text(error))
        # An exception that comes from the tape is raised in our frames, which would only distract.
        last = link = error.__traceback__
        while link is not None:
            if not _is_ours(link.tb_frame):
                last = link
            link = link.tb_next
        if last is not None:
            last.tb_next = None
        pdb.post_mortem(error.__traceback__)


class Breakpoints:
    """Stops before the given steps, as if the user had written `breakpoint()` on that line."""

    def __init__(self, steps: set[int]) -> None:
        self.left = steps

    def before(self, event: Event, frame: FrameType | None) -> None:
        if event.step in self.left:
            self.left.remove(event.step)
            tell(f"Before step {event.step}: {summary(event)}")
            at = frame or sys._getframe()
            _untraced(_apart_from_the_run(lambda: _break_in(at)))


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("otel_replay.")


def _break_in(frame: FrameType) -> None:
    if editor := process.editors_debugger():
        # Its own breakpoint() would wait for the frame's next line, which comes after the call.
        editor.set_suspend(threading.current_thread(), _PYDEVD_BREAKPOINT)
        editor.do_wait_suspend(threading.current_thread(), frame, "line", None)
        return
    _call_breakpoint_from(frame)
    debugger = getattr(sys._getframe().f_trace, "__self__", None)
    if isinstance(debugger, bdb.Bdb):
        _stop_at(debugger, frame)


def _call_breakpoint_from(frame: FrameType) -> None:
    """Call `breakpoint()` from a new frame with the same file, line and variables.

    The user's own frame is in the middle of a call, so no code can be run in it.
    """
    real = frame.f_code
    double = compile("'hook'.__call__()", real.co_filename, "eval").replace(
        co_name=real.co_name,
        co_qualname=real.co_qualname,
        co_firstlineno=frame.f_lineno,
        co_consts=(breakpoint,),  # By name, a variable of the user's could hide it.
    )
    eval(double, frame.f_globals, dict(frame.f_locals))


def _untraced(action: Callable[[], None]) -> None:
    """Run it inside a profile function, where no trace event fires.

    So `breakpoint()` sets pdb up, but pdb does not stop at the next line, which would be ours.
    """
    profiler = sys.getprofile()

    def once(*_: object) -> None:
        sys.setprofile(profiler)
        action()

    sys.setprofile(once)
    (lambda: None)()


def _stop_at(debugger: Any, frame: FrameType) -> None:
    """Give pdb, or one of its kin, the event that it waits for, from the real frame."""
    prompt, stop_here = _apart_from_the_run(debugger.interaction), debugger.stop_here

    def interaction(*args: Any) -> None:
        try:
            prompt(*args)
        except SystemExit:  # From 3.14, this is how `quit` ends.
            debugger.quitting = True
        if debugger.quitting:  # BdbQuit would be the agent's to catch, or to be blamed for.
            tell("Quit before the end of the replay.")
            sys.stdout.flush()
            process.exit_now(INTERRUPTED)

    debugger.interaction = interaction
    debugger.stop_here = lambda frame: not _is_ours(frame) and stop_here(frame)
    inner: FrameType | None = sys._getframe()
    while inner is not None and inner is not frame:  # To the user, the call has yet to begin.
        inner.f_trace, inner = None, inner.f_back
    while inner is not None:  # From 3.13, pdb waits for the next instruction, not the next line.
        inner.f_trace_opcodes, inner = False, inner.f_back
    frame.f_trace = debugger.trace_dispatch
    debugger.set_step()
    debugger.trace_dispatch(frame, "line", None)
    if sys.version_info < (3, 13):  # After a real event the interpreter keeps what was assigned.
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)


def _apart_from_the_run(function: Callable[..., object]) -> Callable[..., None]:
    """A prompt's own threads, waits and event loop must not take the run's turns."""

    def call(*args: Any) -> None:
        token = FLOW.set(None)
        try:
            function(*args)
        finally:
            FLOW.reset(token)

    return call
