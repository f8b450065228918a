"""The walk from a live value to tagged data."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from math import inf, isfinite
from typing import Any

from otel_replay._core.errors import ignoring, ours
from otel_replay._core.limits import MAX_NESTING
from otel_replay._core.values.classes import get_state, library_name, type_name
from otel_replay._core.values.columns import LONG
from otel_replay._core.values.form import (
    MAX_EXACT_INT,
    ContextArgument,
    Kind,
    Node,
    are_names,
    is_text,
)
from otel_replay._core.values.kinds import kind_of
from otel_replay._core.values.natural import Form, natural_form
from otel_replay._core.values.opaque import StandIn, is_code, is_describable
from otel_replay._core.values.sharing import unshare
from otel_replay._core.values.table_encoder import encode_all

_COLLECTIONS: tuple[Any, ...] = (list, dict, tuple, set, frozenset, deque)
_MAX_DESCRIBED_SIZE = 10_000
_MAX_DESCRIBED_DEPTH = 4
_MAX_REPEATED_SIZE = 50_000
"""Where no `ref` may stand, repeats are written out. This stops that growing exponentially."""


class _TooBig(BaseException):
    """Abandons a description, past the handlers that make a single failing part opaque."""


class Encoder:
    """Encodes one value. A size counts the items of containers."""

    def __init__(
        self, handles: Mapping[int, str], modules: Mapping[str, str], natural: bool = True
    ) -> None:
        self._natural = natural
        self._handles = handles
        self._modules = modules
        self.found_handles: dict[str, Any] = {}
        self.converted: dict[int, tuple[Any, Any]] = {}
        """What registered encoders returned, by id, so that each runs once."""
        self.lenient = False
        """Inside an exception or a description, where an opaque part does not spoil the whole."""
        self._sharing = True
        self._repeated: set[int] = set()
        self._open: dict[int, bool] = {}
        """The values that enclose the current one, and whether a `ref` may point at each."""
        self._limit = inf
        """The size at which the description under way is given up."""
        self._measures_first = False
        self._described_depth = 0
        self._undescribed = 0
        """How many opaque values so far could not be described in full."""

    def encode(self, value: Any) -> Any:
        data = self._walk(value)
        if self._repeated:
            # Only now is it known which values need an id. Most have no repeats and one walk.
            _alive = self._seen  # A freed temporary's id() could go to another object.
            data = self._walk(value)
        return data

    def describe(self, value: Any, room: int) -> tuple[Any, int]:
        """A value to compare and its size, at a cost that `room` bounds."""
        self._limit, self._measures_first, self._sharing, self.lenient = room, True, False, True
        try:
            return self._walk([value])[0], self._size
        except _TooBig:
            return {"$": "large", "value": _length(value)}, self._size

    def _walk(self, value: Any) -> Any:
        self.unstorable: dict[str, None] = {}
        self.in_part: list[str] = []
        """Those of the unstorable types that can be compared only in part."""
        self._seen: dict[int, Any] = {}
        self._ids: dict[int, int] = {}
        self._written: dict[int, tuple[Any, int]] = {}
        self._size = self._repeated_size = self._last_id = 0
        return self.value(value)

    def value(self, value: Any) -> Any:
        cls: type = type(value)
        if cls is str:
            if value.isascii() or is_text(value):
                return value
        elif (
            value is None
            or cls is bool
            or (cls is int and -MAX_EXACT_INT <= value <= MAX_EXACT_INT)
            or (cls is float and isfinite(value))
        ):
            return value
        if cls is ContextArgument:
            is_whole = not self._natural or id(value.value) in self._handles
            return self.value(value.value) if is_whole else "(the context)"
        key = id(value)
        if (name := self._handles.get(key)) is not None:
            self.found_handles[name] = value
            return {"$": "handle", "name": name}
        if self._sharing and key in self._seen and self._open.get(key, True):
            self._repeated.add(key)
            if key in self._ids:
                return {"$": "ref", "id": self._ids[key]}
            # The first walk is thrown away. In the second, another thread has added this repeat.
            return self._opaque(cls)
        if key in self._open or len(self._open) > MAX_NESTING:
            return self._opaque(cls)
        try:
            kind = kind_of(cls) if self._natural else kind_of(cls, format_1=True)
            return self._compound(value, kind)
        except ours(Exception):
            self._seen.pop(key, None)
            return self._opaque(cls)

    def _compound(self, value: Any, kind: Kind | None) -> Any:
        key, cls, size = id(value), type(value), self._size
        if self._measures_first and kind is not None and size + _length(value) > self._limit:
            raise _TooBig  # Before it is copied.
        shared = kind is None or kind.shared
        number = None
        if shared and len(self._open) >= MAX_NESTING:
            raise RecursionError
        if shared and self._sharing:
            self._seen[key] = value
            if key in self._repeated:
                number = self._ids[key] = self._last_id = self._last_id + 1
        elif key in self._written:
            self._repeated_size += self._written[key][1]
            if self._repeated_size > _MAX_REPEATED_SIZE:
                raise OverflowError
        self._open[key] = kind is not None and kind.cyclic
        try:
            if cls is list and number is None:
                return self.items(value.copy())
            if cls is dict and number is None and are_names(content := value.copy()):
                return self.fields(content)
            if kind is not None:
                node = {"$": kind.tag, **kind.encode(self, value)}
            elif issubclass(cls, StandIn):
                node = self._original(value)
            else:
                node = self._describe(value)
        finally:
            del self._open[key]
            if shared and not self._sharing:
                self._written[key] = (value, self._size - size)
        return node if number is None else node | {"id": number}

    def items(self, values: Iterable[Any]) -> list[Any]:
        values = values if type(values) is list else list(values)
        self._grow(values)
        if len(values) >= LONG and self._takes_columns():
            return encode_all(self, values.copy())
        return [v if type(v) is str and v.isascii() else self.value(v) for v in values]

    def fields(self, values: dict[str, Any]) -> dict[str, Any]:
        self._grow(values.values())
        if len(values) >= LONG and self._takes_columns():
            return dict(zip(values, encode_all(self, list(values.values())), strict=True))
        data = {}
        for name, value in values.items():
            data[name] = value if type(value) is str and value.isascii() else self.value(value)
        return data

    def _takes_columns(self) -> bool:
        """Not where order matters: a `ref` comes after its value, and a limit cuts at a place."""
        return self._sharing and not self._repeated and self._limit == inf

    def kind_of_all(self, cls: type, values: list[Any]) -> Kind | None:
        """For values of one class. None if some may be handles, or lie too deep."""
        if len(self._open) >= MAX_NESTING or not self._takes_columns():
            return None
        if self._handles and any(map(self._handles.__contains__, map(id, values))):
            return None
        with ignoring(Exception):
            return kind_of(cls, format_1=not self._natural)
        return None

    def meets_first(self, containers: list[Any]) -> bool:
        """Whether none of them is a repeat. They then count as seen."""
        fresh = dict(zip(map(id, containers), containers, strict=True))
        if len(fresh) < len(containers) or not fresh.keys().isdisjoint(self._seen.keys()):
            return False
        if len(fresh) > len(self._seen):
            fresh, self._seen = self._seen, fresh
        self._seen.update(fresh)
        return True

    @contextmanager
    def inside(self, rows: list[Any]) -> Iterator[None]:
        """One level deeper, for the cells of all these rows."""
        self._open[id(rows)] = True
        try:
            yield
        finally:
            del self._open[id(rows)]

    def attributes(self, state: dict[str, Any]) -> dict[str, Any]:
        if not are_names(state):
            raise TypeError("an attribute's name cannot be a JSON key")
        return self.fields(state)

    def pairs(self, pairs: Iterable[tuple[Any, Any]]) -> list[list[Any]]:
        pairs = list(pairs)
        with self.mode(sharing=False):
            keys = self.items([key for key, _ in pairs])
        values = self.items([value for _, value in pairs])
        return [list(pair) for pair in zip(keys, values, strict=True)]

    def name(self, cls: Any) -> str:
        return type_name(cls, self._modules)

    @contextmanager
    def mode(self, *, sharing: bool = True, lenient: bool = False) -> Iterator[None]:
        before = self._sharing, self.lenient
        self._sharing &= sharing
        self.lenient |= lenient
        try:
            yield
        finally:
            self._sharing, self.lenient = before

    def _grow(self, values: Any) -> None:
        size = self._size + len(values)
        if size <= self._limit < inf:
            size += sum(len(value) // 100 for value in values if type(value) in (str, bytes))
        if size > self._limit:
            raise _TooBig
        self._size = size

    def _opaque(self, cls: type) -> Node:
        name = self.name(cls)
        self._undescribed += 1
        if not self.lenient:
            self.unstorable[name] = None
            self.in_part.append(name)
        return {"$": "opaque", "type": name}

    def _original(self, stand_in: StandIn) -> Node:
        """What it stands for, so that an exception raised again equals the tape's."""
        node: Node = unshare(stand_in._node)
        if "fields" in node:
            with self.mode(lenient=True):
                node["fields"] = self.fields(stand_in._fields)
        return node

    def _describe(self, value: Any) -> Node:
        """What can be said of a value that cannot be rebuilt, the same in every process."""
        cls: type = type(value)
        node = self._opaque(cls)
        if is_code(cls):
            self._described_in_full()
            return node | {"value": self.name(value)}
        if self._natural and (natural := natural_form(cls)):
            return node | self._in_natural_form(value, *natural)
        if self._described_depth >= _MAX_DESCRIBED_DEPTH or not is_describable(cls):
            return node
        state = get_state(value)
        limit, undescribed, whole = self._limit, self._undescribed, False
        self._limit = min(limit, self._size + _MAX_DESCRIBED_SIZE)
        self._described_depth += 1
        try:
            with self.mode(sharing=False, lenient=True):
                fields = self.attributes({k: v for k, v in state.items() if k[:1] != "_"})
                # Beside a lock or a connection, private state is machinery, not meaning.
                if self._undescribed == undescribed:
                    private = self.attributes({k: v for k, v in state.items() if k[:1] == "_"})
                    if self._undescribed == undescribed:
                        fields, whole = fields | private, True
        except _TooBig:
            return node
        finally:
            self._limit = limit
            self._described_depth -= 1
        if whole:
            self._described_in_full()
        return node | {"fields": fields}

    def _in_natural_form(self, value: Any, name: str, form: Form) -> Node:
        undescribed = self._undescribed
        data, whole = form(value, None if self._limit == inf else int(self._limit) - self._size)
        with self.mode(sharing=False, lenient=True):
            items = self.items([data])
        if whole and self._undescribed == undescribed:
            self._described_in_full()
        return {"type": name, "items": items}

    def _described_in_full(self) -> None:
        """Said of the latest opaque value."""
        self._undescribed -= 1
        if not self.lenient:
            self.in_part.pop()


def _length(value: Any) -> int:
    """In items, for what is quick to measure. It runs no method of a subclass."""
    cls: type = type(value)
    if cls in (str, bytes, bytearray):
        return len(value) // 100
    if library_name(cls) == "numpy:ndarray":
        return int(value.nbytes) // 100
    return next((base.__len__(value) for base in _COLLECTIONS if issubclass(cls, base)), 0)
