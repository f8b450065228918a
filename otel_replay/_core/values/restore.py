"""Repeating, on a live object, the change that a skipped tool made to it."""

import functools
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from typing import Any

from otel_replay._core.limits import MAX_NESTING
from otel_replay._core.values.canonical import canonical
from otel_replay._core.values.classes import delete_state, get_state, set_state
from otel_replay._core.values.decoder import Decoder
from otel_replay._core.values.encoder import Encoder
from otel_replay._core.values.form import Node, tag_of
from otel_replay._core.values.kinds import kind_of
from otel_replay._core.values.kinds.models import fill_model, generic_origin, model_state
from otel_replay._core.values.kinds.objects import base_value, fill
from otel_replay._core.values.kinds.rows import django, sqlalchemy

_ABSENT = object()


def restore(
    target: Any, data: Any, handles: Mapping[int, str], modules: Mapping[str, str], natural: bool
) -> bool:
    try:
        plan = _Plan(target, data, handles, modules, natural)
        # Nothing is touched until every part is known to be possible.
        if plan.merge(target, data) is not target:
            return False
        for change in plan.changes:
            change()
        return plan.identity(target) == canonical(data)
    except Exception:
        return False


class _Plan:
    def __init__(
        self,
        target: Any,
        data: Any,
        handles: Mapping[int, str],
        modules: Mapping[str, str],
        natural: bool,
    ) -> None:
        self._new_encoder = functools.partial(Encoder, handles, modules, natural)
        encoder = self._new_encoder()
        encoder.encode(target)
        self._handles = handles
        self._decoder = Decoder(data, modules, encoder.found_handles.__getitem__)
        self._merged: dict[int, tuple[Any, Any]] = {}
        self._depth = 0
        self.changes: list[Callable[[], None]] = []

    def identity(self, value: Any) -> str:
        return canonical(self._new_encoder().encode(value))

    def merge(self, live: Any, data: Any) -> Any:
        """What belongs where `live` is: itself, with changes planned, or else a new value."""
        if self._depth > MAX_NESTING:
            raise RecursionError
        node = _as_node(data)
        if node is None or live is _ABSENT or node["$"] == "ref":
            return self._decoder.value(data)
        if id(live) in self._merged:
            # It was in two places. If they now differ, the tool put something else in this one.
            same = canonical(self._merged[id(live)][1]) == canonical(data)
            return live if same else self._decoder.value(data)
        merger = _MERGERS.get(node["$"]) if self._is_same_type(live, node) else None
        if merger is None:
            if self.identity(live) != canonical(data):
                return self._decoder.value(data)
            return self._decoder.keep(node, live)
        self._merged[id(live)] = (live, data)
        self._decoder.keep(node, live)
        self._depth += 1
        merged = merger(self, live, node)
        self._depth -= 1
        return self._decoder.keep(node, merged)

    def _is_same_type(self, live: Any, node: Node) -> bool:
        cls: type = type(live)
        kind, name = kind_of(cls), self._decoder.name(generic_origin(cls) or cls)
        return (
            id(live) not in self._handles
            and node["$"] == (kind.tag if kind else "opaque")
            and (kind is not None or "fields" in node)
            and node.get("type", name).partition("[")[0] == name
        )

    def _later(self, change: Callable[..., Any], *arguments: Any) -> None:
        self.changes.append(functools.partial(change, *arguments))

    def _items(self, old: list[Any], new: list[Any]) -> list[Any]:
        """Unchanged items keep their identity wherever they move; changed ones, in their place."""
        places: dict[str, deque[int]] = defaultdict(deque)
        for index, item in enumerate(old):
            places[self.identity(item)].append(index)
        sources: list[int | None] = []
        for data in new:
            equal = places.get(canonical(data))
            sources.append(equal.popleft() if equal else None)
        free = {index for indexes in places.values() for index in indexes}
        merged, previous = [], -1
        for data, source in zip(new, sources, strict=True):
            if source is None and previous + 1 in free:
                source = previous + 1
                free.remove(source)
            merged.append(self.merge(_ABSENT if source is None else old[source], data))
            previous = previous if source is None else source
        return merged

    def _fields(self, old: Mapping[Any, Any], new: dict[str, Any]) -> dict[str, Any]:
        return {name: self.merge(old.get(name, _ABSENT), data) for name, data in new.items()}

    def _keys(self, old: Any, new: list[Any]) -> list[Any]:
        known = {self.identity(key): key for key in old}
        names = [canonical(data) for data in new]
        added = [data for data, name in zip(new, names, strict=True) if name not in known]
        fresh = iter(self._decoder.keys(added))
        return [known[name] if name in known else next(fresh) for name in names]

    def _pairs(self, old: Mapping[Any, Any], new: list[Any]) -> dict[Any, Any]:
        keys = self._keys(old, [key for key, _ in new])
        return {
            key: self.merge(old.get(key, _ABSENT), data)
            for key, (_, data) in zip(keys, new, strict=True)
        }

    def sequence(self, live: Any, node: Node) -> Any:
        items = self._items(list(live), node["items"])
        self._later(fill, live, deque(items, node["value"]) if type(live) is deque else items)
        return live

    def mapping(self, live: Any, node: Node) -> Any:
        if "fields" in node:
            content = self._fields(live, node["fields"])
        else:
            content = self._pairs(live, node["pairs"])
        if type(live) is defaultdict:
            content = defaultdict(live.default_factory, content)
        self._later(fill, live, content)
        return live

    def members(self, live: Any, node: Node) -> Any:
        members = set(self._keys(live, node["items"]))
        # Only the difference, because refilling a set can change the order of its members.
        self._later(live.difference_update, live - members)
        self._later(live.update, members - live)
        return live

    def buffer(self, live: Any, node: Node) -> Any:
        content = self._decoder.value(node)
        if node["$"] in ("bytesio", "stringio"):
            self._later(live.__setstate__, content.__getstate__())
        else:
            self._later(live.__setitem__, slice(None), content)
        return live

    def numpy(self, live: Any, node: Node) -> Any:
        content = self._decoder.value(node)
        if self.identity(live) == canonical(node):
            return live
        fits = live.shape == content.shape and live.dtype == content.dtype
        if not fits or node["type"] != "numpy:ndarray":
            return content
        self._later(live.__setitem__, ..., content)
        return live

    def tuple_like(self, live: Any, node: Node) -> Any:
        if "fields" in node:
            items = list(self._fields(live._asdict(), node["fields"]).values())
        else:
            items = self._items(list(live), node["items"])
        unchanged = len(items) == len(live) and all(map(_is_same, items, live))
        return live if unchanged else tuple.__new__(type(live), items)

    def chain(self, live: Any, node: Node) -> Any:
        self._later(fill, live.maps, self._items(live.maps, node["items"]))
        return live

    def subclass(self, live: Any, node: Node) -> Any:
        content = base_value(live)
        merged = self.merge(content, node["items"][0])
        if hasattr(type(content), "clear") and type(merged) is type(content):
            self._later(fill, live, merged)
        elif not _is_same(merged, content):
            return self._decoder.value(node)
        return self.instance(live, node)

    def instance(self, live: Any, node: Node) -> Any:
        if "fields" not in node:
            return live
        old = get_state(live)
        new = self._fields(old, node["fields"])
        stored = list(old)
        if node["$"] == "opaque":
            # A description leaves attributes out, and those are not the tool's deletions.
            has_private = any(name[:1] == "_" for name in new)
            described = self._new_encoder().encode(live).get("fields", {})
            stored = [name for name in described if has_private or name[:1] != "_"]
        if _is_frozen(live) and not _is_same_state(old, new):
            live = object.__new__(type(live))
        else:
            for name in stored:
                if name not in new:
                    self._later(delete_state, live, name)
        self._later(set_state, live, new)
        return live

    def model(self, live: Any, node: Node) -> Any:
        fields, private, extra = model_state(live)
        new = self._fields(fields | (private or {}), node["fields"])
        new_extra = self._pairs(extra or {}, node["pairs"]) if "pairs" in node else None
        if _is_frozen(live) and not _is_same_state(fields, {k: new.get(k) for k in fields}):
            live = object.__new__(type(live))
        self._later(fill_model, live, new, new_extra, node["value"])
        return live

    def sqlalchemy_row(self, live: Any, node: Node) -> Any:
        """It is moved at once, since rebuilding a related row looks for this one in its session."""
        if not sqlalchemy.becomes(self._decoder, live, node):
            return self._decoder.value(node)
        fields = self._fields(sqlalchemy.attributes_of(live), node["fields"])
        self._later(sqlalchemy.fill, self._decoder, live, node, fields)
        return live

    def django_row(self, live: Any, node: Node) -> Any:
        if live.pk is not None and self._depth > 1 and not django.is_of(self._decoder, live, node):
            return self._decoder.value(node)
        fields = self._fields(vars(live), node["fields"])
        related = self._pairs(django.related_to(live), node["pairs"])
        self._later(django.fill, live, node, fields, related)
        return live


def _as_node(data: Any) -> Node | None:
    if type(data) is list:
        return {"$": "list", "items": data}
    if type(data) is dict:
        return data if tag_of(data) else {"$": "dict", "fields": data}
    return None


def _is_same(new: Any, old: Any) -> bool:
    return new is old or (type(new) is type(old) and type(new) in (str, int, float) and new == old)


def _is_same_state(old: dict[str, Any], new: dict[str, Any]) -> bool:
    return old.keys() == new.keys() and all(_is_same(new[name], old[name]) for name in old)


def _is_frozen(instance: Any) -> bool:
    """A frozen object that differs was replaced, and others may still hold the original."""
    cls = type(instance)
    return bool(
        getattr(getattr(cls, "__dataclass_params__", None), "frozen", False)
        or getattr(cls, "model_config", {}).get("frozen")
        or cls.__setattr__.__name__ == "_frozen_setattrs"  # attrs
    )


_MERGERS: dict[str, Callable[[_Plan, Any, Node], Any]] = {
    **dict.fromkeys(("list", "deque"), _Plan.sequence),
    **dict.fromkeys(("dict", "ordereddict", "defaultdict", "counter"), _Plan.mapping),
    **dict.fromkeys(("bytearray", "array", "bytesio", "stringio"), _Plan.buffer),
    **dict.fromkeys(("tuple", "namedtuple"), _Plan.tuple_like),
    **dict.fromkeys(("object", "opaque"), _Plan.instance),
    "numpy": _Plan.numpy,
    "set": _Plan.members,
    "chainmap": _Plan.chain,
    "subclass": _Plan.subclass,
    "model": _Plan.model,
    "sqlalchemy_row": _Plan.sqlalchemy_row,
    "django_row": _Plan.django_row,
}
