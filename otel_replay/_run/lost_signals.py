"""Python drops what a finalizer raises, and recording works in some, as for a dropped stream.

So when a signal's handler raises in our work, we watch whether its exception comes out. If it does
not, it is raised again the way that Python runs handlers: at the next point where that is safe.
"""

import ctypes
import sys
from inspect import CO_COROUTINE, CO_GENERATOR
from opcode import opname
from traceback import walk_tb
from types import FrameType
from typing import Any

from otel_replay._core.errors import is_signal
from otel_replay._run.owner import site_of
from otel_replay._run.stacks import outward


class _Dropped(list[BaseException]):
    def __bool__(self) -> bool:
        if len(self):  # A tool that walks through modules may ask at any time.
            raise self.pop()
        return False


_dropped = _Dropped()
# A pending call is a C function with one argument, and `PyObject_IsTrue` is one that calls ours.
_add_pending_call = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.py_object)(
    ("Py_AddPendingCall", ctypes.pythonapi)
)
_IS_TRUE = ctypes.cast(ctypes.pythonapi.PyObject_IsTrue, ctypes.c_void_p)


def see_that_it_arrives(error: BaseException) -> None:
    """For code that has caught it, and raises it on. A debugger's tracing is left alone."""
    if sys.gettrace() is not None or not is_signal(error) or not (way := _way_out(error)):
        return
    # Python tells no hook what a file raised as it was closed. Only others' code may catch it.
    was_dropped, hook = all(map(_is_ours, way[:-1])), sys.unraisablehook

    def note_drop(unraisable: Any) -> None:
        nonlocal was_dropped
        if unraisable.exc_value is error:
            was_dropped = True
        else:
            hook(unraisable)

    def watch(frame: FrameType, event: str, _: Any) -> None:
        sys.settrace(None)
        frame.f_trace, frame.f_trace_opcodes = None, False
        if sys.unraisablehook is note_drop:
            sys.unraisablehook = hook
        if was_dropped and event != "exception":
            _dropped.append(error)
            # Python makes pending calls after each call of ours, and unpacking is none.
            (_,) = map(_add_pending_call, [_IS_TRUE], [_dropped])

    sys.unraisablehook, way[-1].f_trace, way[-1].f_trace_opcodes = note_drop, watch, True
    sys.settrace(lambda *_: None)


def _way_out(error: BaseException) -> list[FrameType]:
    """The callers of its catcher, up to the first that is neither ours nor inside a finalizer."""
    assert error.__traceback__ is not None
    frames = outward(error.__traceback__.tb_frame)
    last = next((at for at, each in enumerate(frames) if _ends_a_stack(each)), len(frames) - 1)
    closing = _closing_generators(error)
    inner = max((at for at in range(last) if _may_finalize(frames[at], closing)), default=0)
    heir = next((at for at in range(inner + 1, last) if not _is_ours(frames[at])), last)
    return frames[1 : heir + 1]


def _is_ours(frame: FrameType) -> bool:
    return site_of(frame).package in ("otel_replay", "weakref")


def _ends_a_stack(frame: FrameType) -> bool:
    """A task or an event loop takes what these raise, and its own caller never sees that."""
    code = frame.f_code
    return bool(code.co_flags & CO_COROUTINE) or code.co_qualname == "Watched.__call__"


def _may_finalize(frame: FrameType, closing: list[FrameType]) -> bool:
    code = frame.f_code
    # One that calls from where it had yielded is letting go of what it held.
    at_yield = opname[code.co_code[frame.f_lasti]] in ("YIELD_VALUE", "RESUME")
    is_closed = frame in closing or (at_yield and bool(code.co_flags & CO_GENERATOR))
    return is_closed or code.co_name == "__del__"


def _closing_generators(error: BaseException) -> list[FrameType]:
    found, context = [], error.__context__
    while isinstance(context, GeneratorExit):
        found += [frame for frame, _ in walk_tb(context.__traceback__)]
        context = context.__context__
    return found
