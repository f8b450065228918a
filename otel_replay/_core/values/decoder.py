"""The walk from tagged data, which is untrusted, to a live value."""

import functools
import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from otel_replay._core.errors import TapeError
from otel_replay._core.limits import MAX_JOURNAL_BYTES, MAX_NESTING
from otel_replay._core.values.classes import ClassFinder, UnknownType, changed_class, type_name
from otel_replay._core.values.form import ERROR_TAGS, REDACTED, Node, expect, is_redacted
from otel_replay._core.values.kinds import KINDS, kind_of
from otel_replay._core.values.opaque import ArgumentStandIn, ErrorStandIn, StandIn, stand_in
from otel_replay._core.values.sharing import too_deep

_SCALARS = frozenset({str, int, float, bool, type(None)})


class _NotOnTape(TapeError):
    """The data is sound, but does not hold enough to rebuild the value."""


class Decoder:
    """Decodes one value."""

    def __init__(
        self, root: Any, modules: Mapping[str, str], handle: Callable[[str], Any] | None = None
    ) -> None:
        self._root = root
        self._modules = modules
        self._handle = handle
        self.classes = ClassFinder(modules)
        self._kept: dict[int, Any] = {}
        self._depth = 0
        self._cost = 0
        self._sharing = True
        self._lenient = False

    def value(self, data: Any) -> Any:
        cls = type(data)
        if cls in _SCALARS:
            return data
        if self._depth > MAX_NESTING + 1:
            raise too_deep()
        self._depth += 1
        try:
            if cls is list:
                return list(map(self.value, data))
            if "$" not in expect(dict, data):
                return self.fields(data)
            try:
                return self.keep(data, self._tagged(data))
            except (UnknownType, _NotOnTape):
                if not self._lenient:
                    raise
                return self.keep(data, self._stand_in(data))
        except TapeError:
            raise
        except Exception as error:
            what = data.get("type") or data.get("$") if cls is dict else cls.__name__
            raise TapeError(
                f"The tape holds a value ({what!r:.200}) that cannot be rebuilt: "
                f"{type(error).__name__}: {error!s:.200}. The tape is damaged, or the class "
                "has changed: pull the trace again, and replay against the recorded version."
            ) from error
        finally:
            self._depth -= 1

    def _tagged(self, node: Node) -> Any:
        tag = expect(str, node["$"])
        if tag in KINDS:
            return KINDS[tag].decode(self, node)
        if tag == "ref":
            return self._referent(expect(int, node["id"]))
        if tag == "handle":
            name = expect(str, node["name"])
            if self._handle is None:
                raise _NotOnTape(
                    f"The tape refers to the argument {name!r}, which was not stored. "
                    "Supply it with replay(arguments=...)."
                )
            return self._handle(name)
        if tag == "opaque":
            raise _NotOnTape(
                f"A value of type {expect(str, node['type'])!r} could not be stored when this run "
                "was recorded. Call otel_replay.register_type(cls, encode, decode) at start-up, "
                "or name the argument in @replayable(skip=...), and record again."
            )
        raise TapeError(
            f"The tape holds a value with the unknown tag {tag!r:.60}. "
            "It is damaged, or was recorded by a newer otel-replay: upgrade and try again."
        )

    def _referent(self, number: int) -> Any:
        # Hashing a key walks all of it, and refs could make that take exponential time.
        if not self._sharing:
            raise ValueError("a key or a member of a set refers to another value")
        if number in self._kept:
            return self._kept[number]
        if self._was_redacted:
            return REDACTED  # Its first occurrence was under a secret name.
        raise _NotOnTape("The tape is damaged: a value refers to a part that it does not hold.")

    @functools.cached_property
    def _was_redacted(self) -> bool:
        return is_redacted(json.dumps(self._root))

    def _stand_in(self, node: Node) -> Any:
        fields = self.fields(node.get("fields", {}))
        if node["$"] not in ERROR_TAGS:
            prints = node["$"] == "opaque" and "text" in node
            return stand_in(ArgumentStandIn if prints else StandIn, node, fields)
        error = stand_in(ErrorStandIn, node, fields)
        error.args = tuple(self.items(node.get("items", [])))
        for link in ("__context__", "__cause__"):
            if isinstance(fields.get(link), BaseException):
                setattr(error, link, fields[link])
        return error

    def keep(self, node: Node, value: Any) -> Any:
        """Makes the value what later refs to the node's id give."""
        if "id" in node and node["$"] != "ref":
            self._kept[expect(int, node["id"])] = value
        return value

    def items(self, data: Any) -> list[Any]:
        return list(map(self.value, expect(list, data)))

    def fields(self, data: Any) -> dict[str, Any]:
        return dict(zip(expect(dict, data), map(self.value, data.values()), strict=True))

    def keys(self, data: Any) -> list[Any]:
        """Values that are about to be hashed."""
        with self.mode(sharing=False):
            keys = self.items(data)
        if len(keys) > 100:
            # Keys with one hash take quadratic time to insert.
            self.spend(sum(10 * n * n for n in Counter(map(hash, keys)).values() if n > 1))
        return keys

    def pairs(self, data: Any) -> list[tuple[Any, Any]]:
        keys = self.keys([key for key, _ in expect(list, data)])
        return list(zip(keys, self.items([value for _, value in data]), strict=True))

    def name(self, cls: type) -> str:
        return type_name(cls, self._modules)

    def find(self, node: Node) -> Any:
        """The node's class, provided that its instances are stored under the node's tag."""
        cls = self.classes.find(expect(str, node["type"]))
        kind = kind_of(cls, registered=False)
        if kind is None or kind.tag != node["$"]:
            raise changed_class(cls, f"is not of the kind that was stored ({node['$']})")
        return cls

    def is_storable(self, cls: type) -> bool:
        return cls in _SCALARS or kind_of(cls) is not None

    def spend(self, cost: int) -> None:
        """Accounts for memory or time, in bytes or their worth, that the data's size hides."""
        self._cost += cost
        if self._cost > MAX_JOURNAL_BYTES:
            raise ValueError("it would take too much time or memory")

    @contextmanager
    def mode(self, *, sharing: bool = True, lenient: bool = False) -> Iterator[None]:
        before = self._sharing, self._lenient
        self._sharing &= sharing
        self._lenient |= lenient
        try:
            yield
        finally:
            self._sharing, self._lenient = before
