"""`@tool` and `intercept`: calls that the application marks, whose bodies a replay skips."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Generator, Iterable
from contextvars import ContextVar
from typing import Any, TypeVar, overload

from otel_replay._boundaries.context_argument import (
    WatchedArguments,
    is_more_than_data,
    may_be_context,
)
from otel_replay._boundaries.crossing import across, async_steps, cross
from otel_replay._boundaries.shapes import (
    defaults_of,
    disguise,
    given_arguments,
    innermost,
    mark_inside,
    portable,
)
from otel_replay._core.calls import MODULE, Call, Shape
from otel_replay._core.errors import ignoring, ours
from otel_replay._core.values.form import ContextArgument
from otel_replay._run import Flow, at_boundary
from otel_replay._run.entry import receiver_of, shape_of, signature_of, skipped_names
from otel_replay._run.generators import async_relay
from otel_replay._run.owner import main_module_name

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

COVERED: ContextVar[object] = ContextVar("otel_replay_covered", default=None)
"""The function whose framework has already opened its boundary."""
_modules: dict[tuple[str, ...], set[str]] = {}
"""For each name of a tool, the modules that define one."""


def intercept(kind: str, key: str, live: Callable[[], T], *, input: Any = None) -> T:
    """Call `live()` through the tape. `input` is recorded, and compared on replay."""
    flow = at_boundary()
    if flow is None:
        return live()
    result: T = cross(flow, Call(str(kind), str(key), input), live)
    return result


async def aintercept(
    kind: str, key: str, live: Callable[[], Awaitable[T]], *, input: Any = None
) -> T:
    """Await `live()` through the tape. `input` is recorded, and compared on replay."""
    flow = at_boundary()
    if flow is None:
        return await live()
    result: T = await across(flow, Call(str(kind), str(key), input), live)
    return result


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, skip: Iterable[str] = ()) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, skip: Iterable[str] = ()) -> Any:
    """Mark a function as a tool. Its arguments and results are recorded; replay skips its body.

    `skip` names arguments that are neither stored nor compared, such as a connection. It may
    also name `self`, an attribute such as `self.cache`, or a variable of the tool's closure.
    """
    if function is None:
        return functools.partial(tool, skip=skip)
    if marked := mark_inside(function, tool(skip=skip)):
        return marked
    if not callable(function):
        raise TypeError("@tool goes directly on a function. Its one option is skip=[names].")
    return disguise(_wrap(function, _Describer(function, skip)), function)


class _Describer:
    """Makes a tool's `Call`. A copy in another process looks at its function afresh."""

    def __init__(self, function: Any, skip: Iterable[str]) -> None:
        self._function = function
        self._skip = frozenset([skip] if isinstance(skip, str) else skip)
        self._describe: Callable[..., Call] | None = _describer(function, self._skip)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_describe": None}

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        self._describe = self._describe or _describer(self._function, self._skip)
        return self._describe(args, kwargs)


def _describer(function: Any, skip: frozenset[str]) -> Callable[..., Call]:
    if isinstance(function, functools.partial):  # What it has bound counts too.
        whole = _describer(function.func, skip)
        return lambda args, kwargs: whole(function.args + args, function.keywords | kwargs)
    try:
        signature = signature_of(function)
    except ours(ValueError):  # Some built-ins have none.
        signature = signature_of(lambda *args, **kwargs: None)
    inner, bound = innermost(function)
    roots = {"self", *(inner.__code__.co_freevars if inner else ())}
    implicit = frozenset(each for each in skip if each.partition(".")[0] in roots)
    first = receiver_of(signature)
    left_out = skipped_names(signature, skip - implicit) | implicit | {first}
    name = getattr(function, "__name__", type(function).__name__)
    defaults = defaults_of(signature)
    # Even where `self` is older than the run, Calendar.delete must not pass for Mailbox.delete.
    owner = getattr(function, "__qualname__", "").rpartition(".")[0].rpartition(".")[2]
    receiver = {} if owner in ("", "<locals>") else {"self": owner}
    # Nor may calendar.delete pass for mailbox.delete. A tool with no namesake may move freely.
    module = str(getattr(function, "__module__", None))
    module = main_module_name() if module == "__main__" else module
    modules = _modules.setdefault((name, *receiver.values()), set())
    modules.add(module)
    qualified = {MODULE: module} | receiver
    context_names = [*filter(may_be_context, signature.parameters)]

    def describe(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        given = given_arguments(signature, args, kwargs)
        # Replay skips the body, so a changed default would otherwise go unseen.
        given = {**given, **{key: v for key, v in defaults.items() if key not in given}}
        arguments = {key: value for key, value in given.items() if key not in left_out}
        which = qualified if len(modules) > 1 else receiver
        own = given.get(first or "", bound)
        call = Call("tool", name, which | arguments, None, "", arguments, function, own, implicit)
        if context_names:
            with ignoring(Exception):  # Another thread may be changing it. It then counts whole.
                _follow_contexts(call, {key: given[key] for key in context_names if key in given})
        return call

    return describe


def _follow_contexts(call: Call, given: dict[str, Any]) -> None:
    skipped = given.keys() - call.watch.keys()
    contexts = {k: v for k, v in given.items() if k in skipped or is_more_than_data(v)}
    if contexts and (flow := at_boundary()):
        call.watch = WatchedArguments(call.watch, contexts, flow.run.owner)
        call.input |= {k: ContextArgument(v) for k, v in contexts.items() if k not in skipped}


def _flow_for(function: Any) -> Flow | None:
    flow = at_boundary()
    return None if flow is None or COVERED.get() is function else flow


def _wrap(function: Any, describe: Callable[..., Call]) -> Callable[..., Any]:
    inner = inspect.unwrap(function)

    @portable
    def called(*args: Any, **kwargs: Any) -> Any:
        if (flow := _flow_for(inner)) is None:
            return function(*args, **kwargs)
        return cross(flow, describe(args, kwargs), lambda: function(*args, **kwargs))

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        if (flow := _flow_for(inner)) is None:
            return await function(*args, **kwargs)
        return await across(flow, describe(args, kwargs), lambda: function(*args, **kwargs))

    def iterated(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from called(*args, **kwargs))

    def begin(*args: Any, **kwargs: Any) -> Callable[[str, Any], Awaitable[Any]]:
        return async_steps(
            lambda: _flow_for(inner),
            lambda flow: flow.run.open(flow, describe(args, kwargs)),
            lambda: function(*args, **kwargs),
        )

    shapes: dict[Shape, Callable[..., Any]] = {
        "function": called,
        "coroutine": awaited,
        "generator": iterated,
        "async generator": async_relay(portable(begin)),
    }
    return portable(shapes[shape_of(function)])
