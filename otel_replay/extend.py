"""The names with which another package adds a boundary, a framework's tools or a trace store.

It names a list of `Integration` in the entry point group `otel_replay.integrations`, or a subclass
of `TraceStore` in `otel_replay.sources`. docs/extending.md goes through an example.

A path is `module:Class.method` or `module:function`. With `optional`, a version may lack it. With
`subclasses`, the method is also covered where a subclass overrides it.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from otel_replay._boundaries import methods, off_tape, outside, tool_methods
from otel_replay._boundaries.shapes import defaults_of, given_arguments
from otel_replay._patch.attributes import locate
from otel_replay._patch.declaration import Change, Integration, Target
from otel_replay._run.entry import receiver_of, signature_of
from otel_replay._sources.store import TraceStore

__all__ = ["Integration", "TraceStore", "forbidden", "recorded", "runs_tools", "unrecorded"]


def recorded(
    path: str,
    kind: str,
    input: Callable[..., Any] | None = None,
    *,
    subclasses: bool = False,
    optional: bool = False,
) -> Change:
    """Each call is a step of this kind, such as "db". A replay answers it from the tape.

    `input` takes the call's arguments, and gives what is stored and compared: by default, all of
    them but `self`, by name.
    """
    describe = input or _by_name(path)
    return methods.recorded_method(path, kind, describe, subclasses=subclasses, optional=optional)


def _by_name(path: str) -> Callable[..., Any]:
    """Names let redaction find a `password`, and let a call match however it is written."""

    @functools.cache
    def signature() -> inspect.Signature:
        return signature_of(inspect.unwrap(inspect.getattr_static(*locate(path))))

    def describe(*args: Any, **kwargs: Any) -> Any:
        try:
            declared = signature()
        except ValueError:  # Some built-ins have none.
            return {"args": list(args), **kwargs}
        given = defaults_of(declared) | given_arguments(declared, args, kwargs)
        if (receiver := receiver_of(declared)) and "*" in given:  # A subclass takes more.
            given["*"] = args[1:]
        return {name: value for name, value in given.items() if name != receiver}

    return describe


def runs_tools(
    path: str,
    describe: Callable[..., Mapping[str, Any] | None],
    *,
    subclasses: bool = False,
    optional: bool = False,
) -> Change:
    """A framework calls its tools through this. A replay answers from the tape, and runs none.

    `describe` takes the call's arguments, and gives the tool's `name` and `arguments` in a dict,
    with its `call_id`, `function` and `contexts` if it has them. None says that this is no tool.
    """

    def use(*args: Any, **kwargs: Any) -> tool_methods.ToolUse | None:
        described = describe(*args, **kwargs)
        return None if described is None else tool_methods.ToolUse(**described)

    return tool_methods.tool_method(path, use, subclasses=subclasses, optional=optional)


def forbidden(path: str, what: str, *, optional: bool = False) -> Change:
    """It acts on the world and is not recorded: a leak while recording, and stopped on replay.

    `what` names it in reports, such as "a purge of the cache".
    """
    return outside.forbidden(path, what, optional=optional)


def unrecorded(
    path: str, on_replay: Callable[..., Any] = off_tape.nothing, *, optional: bool = False
) -> Change:
    """Housekeeping, such as a login or usage statistics, which is kept off the tape.

    A replay calls `on_replay` in its place, with the same arguments. By default that gives None.
    """
    plain, awaited = off_tape.housekeeping(on_replay), off_tape.awaited_housekeeping(on_replay)

    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        is_async = inspect.iscoroutinefunction(real.__wrapped__)
        return (awaited if is_async else plain)(real, *args, **kwargs)

    return Target(path, hook, "kept off the tape", optional=optional)
