"""Wraps a Python function in place, so that every reference to it gets the wrapper.

An agent keeps its tools in lists and as bound methods, often since import, and setting an
attribute would not reach those. So the function's code is exchanged for a line that calls the
wrapper, and the wrapper gets a copy with the real code.
"""

import functools
import inspect
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from otel_replay._patch.additions import assign
from otel_replay._run.entry import shape_of

_WRAPPER = "the wrapper"
_LINES = {
    "function": "def passes_on({}): {}; return {}",
    "coroutine": "async def passes_on({}): {}; return await {}",
    "generator": "def passes_on({}): {}; return (yield from {})",
}


def fits(function: Any) -> bool:
    """An async generator does not: there is no `yield from` that could pass its calls on."""
    return type(function) is FunctionType and shape_of(function) in _LINES


def wrap_in_place(function: FunctionType, wrap: Callable[[Any], Any]) -> Callable[[], None]:
    """Gives the way to undo it."""
    real = function.__code__
    copy = FunctionType(
        real, function.__globals__, None, function.__defaults__, function.__closure__
    )
    functools.update_wrapper(copy, function)
    copy.__kwdefaults__ = function.__kwdefaults__
    if "__wrapped__" not in vars(function):
        del vars(copy)["__wrapped__"]
    function.__code__ = ours = _calling(wrap(copy), copy)
    unmark = assign(function, "__wrapped__", copy)

    def undo() -> None:
        unmark()
        if function.__code__ is ours:
            function.__code__ = real

    return undo


def _calling(wrapper: Any, function: FunctionType) -> CodeType:
    """Code with the same parameters, closure and shape, since frameworks read those from it."""
    real = function.__code__
    bare = inspect.signature(FunctionType(real, {}, closure=function.__closure__))
    forms: dict[object, str] = {
        inspect.Parameter.VAR_POSITIONAL: "*{0}",
        inspect.Parameter.KEYWORD_ONLY: "{0}={0}",
        inspect.Parameter.VAR_KEYWORD: "**{0}",
    }
    given = ", ".join(forms.get(p.kind, "{0}").format(p.name) for p in bare.parameters.values())
    cells = [f"otel_replay_{number}" for number in range(len(real.co_freevars))]
    # The branch that is never taken names the cells, so that the code has as many as the function.
    binds = f"otel_replay_call = {_WRAPPER!r} if True else [{', '.join(cells)}]"
    line = _LINES[shape_of(function)].format(str(bare)[1:-1], binds, f"otel_replay_call({given})")
    code = compile(f"def outer({', '.join(cells)}):\n {line}", real.co_filename, "exec")
    code = _inner(_inner(code))
    return code.replace(
        co_consts=tuple(wrapper if each == _WRAPPER else each for each in code.co_consts),
        co_name=real.co_name,
        co_qualname=real.co_qualname,
        co_firstlineno=real.co_firstlineno,
    )


def _inner(code: CodeType) -> CodeType:
    return next(each for each in code.co_consts if type(each) is CodeType)
