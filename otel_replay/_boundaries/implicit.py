"""A tool's implicit input: the attributes of its receiver, and the variables of its closure.

Recording and replay list the same *parts*, such as `self.to` or `amount`, and take a *print* of
each. A print is a short digest, with the value beside it only where that is plainly harmless:
a receiver is often a client, which holds secrets under any name, or other people's data.
"""

import functools
import hashlib
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from types import CellType, FunctionType
from typing import Any, NamedTuple

from otel_replay._boundaries.shapes import innermost
from otel_replay._core.calls import Call
from otel_replay._core.values import canonical
from otel_replay._core.values.classes import get_state, native_base
from otel_replay._core.values.form import ContextArgument, tag_of
from otel_replay._core.values.kinds import kind_of
from otel_replay._core.values.opaque import is_resource
from otel_replay._run.entry import Entry
from otel_replay._run.owner import Owner
from otel_replay._wire.inputs import Inputs
from otel_replay._wire.redact.edits import Lazy
from otel_replay._wire.redact.ledger import PLACEHOLDER
from otel_replay._wire.redact.looks import looks_like_password

CLASS = "__class__"

_EMPTY = CellType()
_MOST_PARTS = 64
_TOO_MANY = object()
_DEEPEST = 3
_ROOM, _ROOM_IN_ALL = 300, 1000
"""The most items of one part, and of all. A hundred characters count as one item."""
_LONGEST_SHOWN = 200
_SEARCHED = 2000
_SHORTEST_SETTING = 8
_LOWEST_TELLING_ID = 1000
# These numbers depend on what else the process has redacted.
_UNSTEADY = Lazy(r"(?<=\[REDACTED)-\d+(?=\])|(?<=[A-Z])-[is]\d+(?=\])")
_TOKEN = Lazy(r'[^\s"]+')
_ADDRESS = Lazy(r"[A-Za-z.+_-]+@[A-Za-z.-]+\.[a-z]+")

Link = tuple[Any, str]
"""An object or a closure's cell, and the name under which it holds the next."""
Print = dict[str, Any]


class Part(NamedTuple):
    value: Any
    links: tuple[Link, ...]
    """The way to it from the tool."""
    discreet: bool = False
    """Only its digest is stored: it is private, or a client's, or the entry's own receiver's."""


class Implicit:
    """Looks at the tools of one run. It runs none of the application's code but for the codec's."""

    def __init__(self, inputs: Inputs, owner: Owner, entry: Entry, salt: int) -> None:
        self._inputs, self._owner, self._entry = inputs, owner, entry
        self._salt = salt.to_bytes(8)

    def parts(self, call: Call) -> dict[str, Part]:
        function, bound = innermost(call.function)
        receiver = bound if call.receiver is None else call.receiver
        waiting = deque(self._closure("", function, Part(None, ())))
        # A framework's own object is no input, unless the application marked its method.
        if receiver is not None and (call.receiver is not None or self._is_followed(receiver)):
            waiting.appendleft(("self", Part(receiver, ())))
        for name, given in call.input.items() if type(call.input) is dict else ():
            if type(given) is ContextArgument and self._is_followed(given.value):
                waiting.append((name, Part(given.value, ())))
        found: dict[str, Part] = {}
        seen: set[int] = set()
        while waiting and len(found) < _MOST_PARTS:
            path, part = waiting.popleft()
            if path in call.skip:
                continue
            value, deeper = part.value, len(part.links) < _DEEPEST
            if self._is_followed(value) and (deeper or id(value) in seen):
                links = (*part.links, (value, CLASS))
                found[f"{path}.{CLASS}"] = Part(type(value).__qualname__, links)
                waiting += () if id(value) in seen else self._attributes(path, part)
                seen.add(id(value))
                continue
            found.setdefault(path, part)
            if type(value) is FunctionType and deeper:
                waiting += self._closure(f"{path}.", innermost(value)[0], part)
        if waiting:
            found["(the rest)"] = Part(_TOO_MANY, waiting[0][1].links)
        return found

    def _is_followed(self, value: Any) -> bool:
        cls: type = type(value)
        return (
            _has_only_attributes(cls)
            and self._owner.is_users_module(cls.__module__)
            and self._inputs.handle_name(value) in (None, self._entry.receiver)
        )

    def _closure(self, path: str, function: Any, outer: Part) -> Iterator[tuple[str, Part]]:
        if function is None or not function.__closure__:
            return
        if self._owner.is_users_module(function.__globals__.get("__name__")):
            for name, cell in zip(function.__code__.co_freevars, function.__closure__, strict=True):
                if name != CLASS:
                    value = None if cell == _EMPTY else cell.cell_contents
                    links = (*outer.links, (cell, ""))
                    yield path + name, Part(value, links, outer.discreet or name[0] == "_")

    def _attributes(self, path: str, outer: Part) -> list[tuple[str, Part]]:
        holder, state = outer.value, get_state(outer.value)
        state.pop("__pydantic_fields_set__", None)
        names = sorted(name for name in state if type(name) is str)[:_MOST_PARTS]
        discreet = (
            outer.discreet
            or self._inputs.handle_name(holder) is not None
            or any(map(is_resource, map(type, [holder, *map(state.get, names)])))
        )
        return [
            (
                f"{path}.{name}",
                Part(state[name], (*outer.links, (holder, name)), discreet or name[:1] == "_"),
            )
            for name in names
        ]

    def snapshot(self, parts: dict[str, Part]) -> dict[str, Any]:
        """The tagged form of each, not redacted. One that is too large stands as its length."""
        found, left = {}, _ROOM_IN_ALL
        for path, part in parts.items():
            found[path], size = self._inputs.codec.describe(part.value, max(min(left, _ROOM), 10))
            left -= size
        return found

    def redacted(self, snapshot: dict[str, Any]) -> dict[str, Any]:
        """Each goes under its own names, so that `self.password` and `self.secrets.x` are found."""
        named = [
            functools.reduce(lambda inner, name: {name: inner}, reversed(path.split(".")), data)
            for path, data in snapshot.items()
        ]
        found = dict(
            zip(snapshot, self._inputs.redactor.data(named, "sub", listed=False), strict=True)
        )
        for path, data in found.items():
            for _ in path.split("."):
                data = next(iter(data.values())) if type(data) is dict else data
            found[path] = data
        return found

    def prints(self, parts: dict[str, Part], redacted: dict[str, Any]) -> dict[str, Print]:
        return {path: self._print(path, parts[path], data) for path, data in redacted.items()}

    def _print(self, path: str, part: Part, data: Any) -> Print:
        if tag_of(data) == "large" or part.value is _TOO_MANY:
            return {}
        text, count = canonical(data), 0
        if "[" in text and (count := len(PLACEHOLDER.re.findall(text))):
            text = _UNSTEADY.re.sub("", text)
        digest = hashlib.blake2b(text.encode(), digest_size=4, key=self._salt).hexdigest()
        made: Print = {"digest": digest, **({"placeholders": count} if count else {})}
        has_text = '"' in text and not path.endswith(CLASS)
        if has_text and any(map(text[:_SEARCHED].__contains__, self._local)):
            return made | {"local": True}
        if type(part.value) in (bool, int, float) and _is_local_number(path, part.value):
            return made | {"local": True}
        if part.discreet or len(text) > _LONGEST_SHOWN or (has_text and _may_be_secret(text)):
            return made
        return made | {"value": data}

    @functools.cached_property
    def _local(self) -> list[str]:
        """What differs by machine: the values of environment variables, and the code's folders."""
        depth = self._entry.module.count(".") + 1
        root = self._entry.source_file.rsplit(os.sep, depth)[0]
        folders = [canonical(each)[:-1] for each in (root, sys.prefix) if len(each) > 1]
        return [*_environment(len(os.environ)), *folders]


@functools.lru_cache(maxsize=1)
def _environment(count: int) -> list[str]:
    """A short value counts only as a whole string. It is read again when a variable is added."""
    values = {*os.environ.values(), os.path.expanduser("~")}
    return [
        canonical(v)[1:-1] if len(v) >= _SHORTEST_SETTING else canonical(v) for v in values if v
    ]


def _is_local_number(path: str, value: float) -> bool:
    """Small numbers are equal by chance, so for them the name must agree too."""
    name = path.rpartition(".")[2].strip("_").upper()
    if value in (os.getpid(), threading.get_ident(), threading.get_native_id()) and (
        value >= _LOWEST_TELLING_ID or name.endswith("PID")
    ):
        return True
    settings = _settings_named(name, len(os.environ))
    if type(value) is bool:
        return bool(settings)
    return abs(value) < 2**63 and any(
        text.removesuffix(".0") == repr(value).removesuffix(".0") for text in settings
    )


@functools.lru_cache(maxsize=1024)
def _settings_named(name: str, count: int) -> list[str]:
    """The values of the environment variables whose names end in this word."""
    return [v for key, v in os.environ.items() if f"_{key.upper()}".endswith(f"_{name}")]


@functools.lru_cache(maxsize=1024)
def _has_only_attributes(cls: type) -> bool:
    kind = kind_of(cls)
    return native_base(cls) is object and (kind is None or kind.tag in ("object", "model"))


def _may_be_secret(text: str) -> bool:
    tokens = _TOKEN.re.findall(text)
    return any(looks_like_password(each) and not _ADDRESS.re.fullmatch(each) for each in tokens)
