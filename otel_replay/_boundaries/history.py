"""What a framework's object keeps from one run to the next, such as an agent's messages.

To a run that is something from outside, like a row in a database. So the run's first use of the
object is an event, which holds those attributes unless the run made the object itself.
"""

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

from otel_replay._boundaries.crossing import cross
from otel_replay._core.calls import Call
from otel_replay._core.errors import ignoring
from otel_replay._core.values.kinds.objects import fill
from otel_replay._patch.declaration import Change, Replacement, Target
from otel_replay._patch.guard import around
from otel_replay._run import Flow, at_boundary
from otel_replay._run.signals import PerRun


class _WeakSet:
    """By identity, since the objects may have no hash."""

    def __init__(self) -> None:
        self._known: dict[object, weakref.ref[Any]] = {}

    def has(self, holder: Any, flow: Flow | None = None) -> bool:
        return (id(holder), flow and flow.within) in self._known

    def add(self, holder: Any, flow: Flow | None = None) -> bool:
        """Gives whether it was there already. Each tool's body counts apart from the run."""
        key = id(holder), flow and flow.within
        if not (was_there := key in self._known):
            self._known[key] = weakref.ref(holder, partial(self._known.pop, key))
        return was_there


_ever_used = _WeakSet()
_made_in: PerRun[_WeakSet] = PerRun()
_used_in: PerRun[_WeakSet] = PerRun()


def keeps_history(
    path: str,
    attributes: Sequence[str],
    *methods: str,
    argument: str = "",
    view: Callable[[Any], Any] = lambda holder: holder,
    properties: Sequence[str] = (),
) -> list[Change]:
    """The class at `path` keeps these attributes, and no run reads them before one of `methods`.

    An attribute may be dotted, and an instance need not have it. A method may be the whole path of
    a function that gets an instance first, or by the keyword `argument`. `properties` count as
    methods do. For a class that hides what it keeps, `view` gives an object that has the
    attributes, or None if this instance keeps nothing.
    """
    name = path.partition(":")[2]

    def made(real: Callable[..., Any], holder: Any, /, *args: Any, **kwargs: Any) -> Any:
        if flow := at_boundary():
            _made_in.setdefault(flow.run, _WeakSet()).add(holder, flow)
        return real(holder, *args, **kwargs)

    def used(real: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        holder = kwargs.get(argument) if argument else args[0]
        if holder is not None and (seen := view(holder)) is not None:
            flow, is_new = at_boundary(), not _ever_used.add(holder)
            if flow and not _used_in.setdefault(flow.run, _WeakSet()).add(holder, flow):
                is_own = _made_in.setdefault(flow.run, _WeakSet()).has(holder, flow)
                _recall(flow, name, seen, attributes, is_new, is_own)
        return real(*args, **kwargs)

    def watched(present: property) -> property:
        return present.getter(around(present.fget, used, path))

    paths = (method if ":" in method else f"{path}.{method}" for method in methods)
    return [
        Target(f"{path}.__init__", made),
        *(Target(each, used, always=True) for each in paths),
        *(Replacement(f"{path}.{each}", watched) for each in properties),
    ]


def _recall(
    flow: Flow, name: str, holder: Any, attributes: Sequence[str], is_new: bool, is_own: bool
) -> None:
    """`is_new`: no run has used the object in this process. `is_own`: this run has made it."""
    here = {}
    for each in attributes:
        with ignoring(AttributeError):
            here[each] = attrgetter(each)(holder)
    live = None if is_own else {"new": is_new, "kept": here}
    if (found := cross(flow, Call("memory", name), lambda: live)) is live or found is None:
        return
    for each, present in here.items():
        kept = found["kept"].get(each, present)
        if not (is_new and _is_edited(present, kept, found["new"])):
            owner, _, last = each.rpartition(".")
            _put(attrgetter(owner)(holder) if owner else holder, last, present, kept)


def _is_edited(start: Any, kept: Any, was_new: bool) -> bool:
    """Whether the code gives a new object other content now, which the tape must not hide."""
    if was_new:
        return isinstance(start, list | dict) and bool(start)
    return type(start) is type(kept) is list and start != kept[: len(start)]


def _put(owner: Any, name: str, present: Any, kept: Any) -> None:
    if type(present) is type(kept) and type(kept) in (list, dict):
        fill(present, kept.copy())  # The application may hold this very object.
    else:
        setattr(owner, name, kept)
