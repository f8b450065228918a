"""Look through what may stand between a decorator of ours and the function itself."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Mapping
from types import CodeType, FunctionType, MethodType
from typing import Any

from otel_replay._core.calls import Shape
from otel_replay._core.errors import ours
from otel_replay._core.values.classes import instance_dict
from otel_replay._run.entry import named_arguments

_MOST_LAYERS = 50
_CELERY = ("celery.local", "celery.app.task")
_CONTEXT_MANAGERS: dict[object, Callable[[Any], Any]] = {
    make(print).__code__: make  # type: ignore[arg-type]
    for make in (contextlib.contextmanager, contextlib.asynccontextmanager)
}


def mark_inside(function: Any, mark: Callable[[Any], Any]) -> Any:
    """Mark the function in a descriptor, a context manager or a task. None if it is in none."""
    if isinstance(function, staticmethod | classmethod):
        return type(function)(mark(function.__func__))
    if isinstance(function, property) and function.fget:
        return function.getter(mark(function.fget))
    if inspect.isfunction(function) and (make := _CONTEXT_MANAGERS.get(function.__code__)):
        return make(mark(inspect.getattr_static(function, "__wrapped__")))
    if any(base.__module__ in _CELERY for base in type(function).__mro__):
        name = "_orig_run" if hasattr(function, "_orig_run") else "run"  # Under `autoretry_for`.
        run = getattr(function, name)
        marked = (
            MethodType(mark(run.__func__), run.__self__) if inspect.ismethod(run) else mark(run)
        )
        setattr(function, name, marked)
        return function
    return None


def portable(wrapper: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, with only the globals that it names.

    cloudpickle and dill copy a wrapper that they cannot import, and its globals with it. So a
    wrapper names only functions, which they copy by name, and no state of this process.
    """
    code, everything = wrapper.__code__, wrapper.__globals__
    named = {name: everything[name] for name in ("__name__", *_names(code)) if name in everything}
    return FunctionType(code, named, closure=wrapper.__closure__)


def _names(code: CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]


def disguise(wrapper: Callable[..., Any], function: Any) -> Any:
    """Give a wrapper the name and the extras of what it wraps."""
    functools.update_wrapper(wrapper, function)
    for name in ("cache_clear", "cache_info"):
        if hasattr(function, name):
            setattr(wrapper, name, getattr(function, name))
    return wrapper


def innermost(function: Any) -> tuple[FunctionType | None, Any]:
    """The function under any decorators, and what it is bound to. It runs no code of theirs."""
    receiver = None
    for _ in range(_MOST_LAYERS):
        cls: type = type(function)
        if cls is MethodType:
            function, receiver = function.__func__, function.__self__
        elif cls is functools.partial:
            function = function.func
        elif (inner := (instance_dict(function) or {}).get("__wrapped__")) is not None:
            function = inner
        elif cls is FunctionType:
            return function, receiver
        elif type(call := inspect.getattr_static(cls, "__call__", None)) is FunctionType:
            function, receiver = call, function
        else:
            break
    return None, receiver


def shape_given(result: Any) -> Shape | None:
    """What a call gave, if its work goes on in that."""
    if inspect.iscoroutine(result):
        return "coroutine"
    if inspect.isgenerator(result):
        return "generator"
    return "async generator" if inspect.isasyncgen(result) else None


def given_arguments(
    signature: inspect.Signature, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """Arguments by name, even where a decorator adds some or takes some for itself."""
    if (fitting := named_arguments(signature, args, kwargs)) is not None:
        return fitting
    known = {name: value for name, value in kwargs.items() if name in signature.parameters}
    try:
        return {**kwargs, **signature.bind_partial(*args, **known).arguments}
    except ours(TypeError):
        return {**kwargs, "*": args}


def defaults_of(signature: inspect.Signature) -> dict[str, Any]:
    return {p.name: p.default for p in signature.parameters.values() if p.default is not p.empty}
