"""An instance of a Django model, with the related rows that it has loaded."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from otel_replay._core.values.classes import dict_state, library_name, loaded_module
from otel_replay._core.values.form import Kind, Node, expect

if TYPE_CHECKING:
    from otel_replay._core.values.decoder import Decoder
    from otel_replay._core.values.encoder import Encoder

_PREFETCHED = "_prefetched_objects_cache"


def related_to(row: Any) -> dict[str, Any]:
    prefetched = vars(row).get(_PREFETCHED, {})
    lists = {name: list(found._result_cache) for name, found in prefetched.items()}
    return {**vars(row._state).get("fields_cache", {}), **lists}


def is_of(decoder: Decoder, row: Any, node: Node) -> bool:
    """One that was deleted has no key any more."""
    return decoder.value(node["fields"].get(row._meta.pk.attname)) in (row.pk, None)


def _store(encoder: Encoder, row: Any) -> Node:
    fields = dict_state(row)
    state = fields.pop("_state")
    fields.pop(_PREFETCHED, None)
    for name, value in fields.items():
        if "django:FieldFile" in map(library_name, type(value).__mro__):
            fields[name] = value.name  # Its descriptor makes the file anew.
    return {
        "type": encoder.name(type(row)),
        "fields": encoder.attributes(fields),
        "pairs": encoder.pairs(related_to(row).items()),
        "value": {"db": state.db, "adding": state.adding},
    }


def _rebuild(decoder: Decoder, node: Node) -> Any:
    row = decoder.keep(node, object.__new__(decoder.find(node)))
    fill(row, node, decoder.fields(node["fields"]), dict(decoder.pairs(node["pairs"])))
    return row


def fill(row: Any, node: Node, fields: dict[str, Any], related: dict[str, Any]) -> None:
    state = loaded_module("django.db.models.base", "Model").ModelState()
    state.db, state.adding = node["value"]["db"], expect(bool, node["value"]["adding"])
    state.fields_cache = {name: each for name, each in related.items() if type(each) is not list}
    vars(row).clear()
    vars(row).update({"_state": state} | fields)
    if len(state.fields_cache) == len(related):
        return
    prefetched = {}
    for name, manager in _managers(row):
        if name in related:
            prefetched[name] = found = manager.get_queryset()
            found._result_cache, found._prefetch_done = related[name], True
    vars(row)[_PREFETCHED] = prefetched


def _managers(row: Any) -> Iterator[tuple[str, Any]]:
    """Each by the name under which it looks for prefetched rows."""
    for name, member in inspect.getmembers_static(type(row)):
        if hasattr(type(member), "related_manager_cls"):
            manager = getattr(row, name)
            yield getattr(manager, "prefetch_cache_name", name), manager


ROW = Kind("django_row", _store, _rebuild, shared=True, cyclic=True, in_format_1=False)
