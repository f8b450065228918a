"""What `state=` names: attributes of an entry's `self`, or paths from a module's globals."""

import inspect
import sys
from collections import deque
from collections.abc import Mapping, MutableMapping
from typing import Any, NamedTuple

from otel_replay._core.errors import ignoring
from otel_replay._core.values.kinds.objects import fill
from otel_replay._run.entry import Entry

_MISSING = object()


class Place(NamedTuple):
    label: str
    """As reports name it: `self.history`, or the path as it was written."""
    root: Any
    names: tuple[str, ...]

    def holder(self) -> Any:
        holder = self.root
        for name in self.names[:-1]:
            holder = _inside(holder, name)
        return holder

    @property
    def exists(self) -> bool:
        return self.get() is not _MISSING

    def get(self) -> Any:
        return _inside(self.holder(), self.names[-1])

    def put(self, value: Any) -> None:
        """Raises AttributeError if there is no way to."""
        holder, name, old = self.holder(), self.names[-1], self.get()
        # Other modules and objects may hold the same list, and a property may have no setter.
        is_shared = self.label != f"self.{name}" and old is self.get()
        if is_shared and type(old) is type(value) and type(old) in (list, dict, set, deque):
            fill(old, value)
        elif isinstance(holder, MutableMapping) and (name in holder or old is _MISSING):
            holder[name] = value
        else:
            setattr(holder, name, value)


def _inside(holder: Any, name: str) -> Any:
    if holder is not _MISSING:
        with ignoring(Exception):
            is_key = isinstance(holder, Mapping) and name in holder
            return holder[name] if is_key else getattr(holder, name)
    return _MISSING


def places(entry: Entry, receiver: Any) -> dict[str, Place]:
    return {path: _place(path, entry, receiver) for path in entry.state}


def _place(path: str, entry: Entry, receiver: Any) -> Place:
    module, _, dotted = path.rpartition(":")
    names = tuple(dotted.split("."))
    home = sys.modules.get(module or entry.module)
    if entry.receiver and not module:
        names = names[1:] if names[0] == entry.receiver and names[1:] else names
        is_global = inspect.getattr_static(home, names[0], _MISSING) is not _MISSING
        if not is_global or _inside(receiver, names[0]) is not _MISSING:
            return Place(".".join(("self", *names)), receiver, names)
    return Place(path, _MISSING if home is None else home, names)


def last_name(path: str) -> str:
    """A value is stored under this, so that the redaction of `password` applies."""
    return path.replace(":", ".").rpartition(".")[2]
