"""An instance of a class that SQLAlchemy or SQLModel maps, and its place in a session.

A session has one object for each row. So a row is rebuilt in the object that its session already
has, if there is one. Nothing here makes a statement or calls a listener of the application's.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from otel_replay._core.values.classes import dict_state, library_name, loaded_module
from otel_replay._core.values.form import Kind, Node, expect
from otel_replay._core.values.kinds.objects import base_value
from otel_replay._core.values.kinds.rows import sqlalchemy_loaders as loaders

if TYPE_CHECKING:
    from otel_replay._core.values.decoder import Decoder
    from otel_replay._core.values.encoder import Encoder

_MACHINERY = ("_sa_", "_AssociationProxy_")
_FIELDS_SET = "__pydantic_fields_set__"


class Sessions:
    """How a run knows its sessions. Where statements are not recorded, a row is detached."""

    name_of: ClassVar[Callable[[Any], str | None]] = lambda session: None
    named: ClassVar[Callable[[str], Any]] = lambda name: None


def state_of(row: Any) -> Any:
    return vars(row)["_sa_instance_state"]


def _base() -> Any:
    return loaded_module("sqlalchemy.orm.base", "NO_VALUE")


def _is_mutable(value: Any) -> bool:
    return "sqlalchemy:Mutable" in map(library_name, type(value).__mro__)


def _bare(value: Any) -> Any:
    """Without its ties to the row that holds it."""
    if adapter := getattr(value, "__dict__", {}).get("_sa_adapter"):
        return list(adapter)
    return type(value)(base_value(value)) if _is_mutable(value) else value


def attributes_of(row: Any) -> dict[str, Any]:
    composites = state_of(row).mapper.composites  # They are made from the columns when asked for.
    return {
        name: _bare(value)
        for name, value in dict_state(row).items()
        if not name.startswith(_MACHINERY) and name not in composites
    }


def _key_names(mapper: Any) -> list[str]:
    return [mapper.get_property_by_column(column).key for column in mapper.primary_key]


def key_of(state: Any) -> dict[str, Any] | None:
    """By name, so that a key which is a secret is redacted."""
    return state.key and dict(zip(_key_names(state.mapper), state.key[1], strict=True))


def _identity(mapper: Any, key: Any) -> Any:
    return key and mapper.identity_key_from_primary_key([key[name] for name in _key_names(mapper)])


def _store(encoder: Encoder, row: Any) -> Node:
    state = state_of(row)
    session, before = state.session, state.committed_state.copy()
    unset = [name for name, old in before.items() if type(old) is _base().LoaderCallableStatus]
    transaction = session and session._transaction
    place = {
        "session": (session and not state._deleted and Sessions.name_of(session)) or None,
        "added": state.insert_order if state.pending else None,
        "to_delete": session is not None and state in session._deleted,
        "inserted": transaction is not None and state in transaction._new,
        "expired": sorted(state.expired_attributes),
        "deferred": loaders.deferred(state),
        "eager": loaders.eager(state),
        "stale": state.expired,
        "unset": sorted(unset),
        "set": sorted(getattr(row, _FIELDS_SET, ())),
    }
    originals = {
        name: list(old) if state.manager[name].impl.collection else _bare(old)
        for name, old in before.items()
        if name not in unset
    }
    return {
        "type": encoder.name(type(row)),
        "fields": encoder.attributes(attributes_of(row)),
        "items": encoder.items([key_of(state), originals]),
        "value": {name: each for name, each in place.items() if each},
    }


def _rebuild(decoder: Decoder, node: Node) -> Any:
    manager = vars(decoder.find(node))["_sa_class_manager"]
    manager.mapper._check_configure()
    session, key = _place(decoder, node)
    row = _held_by(session, key, node, manager.mapper)
    row = decoder.keep(node, manager.new_instance() if row is None else row)
    put(state_of(row), session, key, node["value"])
    fill(decoder, row, node, decoder.fields(node["fields"]))
    return row


def _place(decoder: Decoder, node: Node) -> tuple[Any, Any]:
    name = node["value"].get("session")
    return name and Sessions.named(expect(str, name)), decoder.value(node["items"][0])


def _held_by(session: Any, key: Any, node: Node, mapper: Any) -> Any:
    if session is None:
        return None
    if key:
        return session.identity_map.get(_identity(mapper, key))
    place = mapper, node["value"].get("added")
    return next((r for s, r in session._new.items() if (s.mapper, s.insert_order) == place), None)


def becomes(decoder: Decoder, row: Any, node: Node) -> bool:
    """Give the row the node's key and session, unless the node is of another row."""
    state, (session, key) = state_of(row), _place(decoder, node)
    held = _held_by(session, key, node, state.mapper)
    if held is not row and (
        held is not None or state.key not in (None, _identity(state.mapper, key))
    ):
        return False
    put(state, session, key, node["value"])
    return True


def put(state: Any, session: Any, key: Any, place: dict[str, Any]) -> None:
    if (old := state.session) is not None:
        old._new.pop(state, None)
        old._deleted.pop(state, None)
        if state.key:
            old.identity_map.safe_discard(state)
    state.key, state.session_id = _identity(state.mapper, key), session and session.hash_key
    if session is None:
        return
    if key:
        session.identity_map.replace(state)
    else:
        session._new[state], state.insert_order = state.obj(), expect(int, place["added"])
    if place.get("to_delete"):
        session._deleted[state] = state.obj()
    if place.get("inserted"):  # A rollback takes its key away again.
        session._autobegin_t()._new[state] = True


def fill(decoder: Decoder, row: Any, node: Node, fields: dict[str, Any]) -> None:
    state, place, held = state_of(row), node["value"], vars(row)
    kept = {name: held.pop(name) for name in list(held) if not name.startswith("_sa_")}
    held.update(fields)
    for name, value in fields.items():
        if name in state.manager and state.manager[name].impl.collection:
            del held[name]
            if name in kept and list(map(id, _bare(kept[name]))) == list(map(id, value)):
                held[name] = kept[name]  # The application may hold this very list.
            else:
                state.manager[name].impl.set_committed_value(state, held, value)
        elif _is_mutable(value):
            value._parents[state] = name
    state._commit_all(held, state._instance_dict())
    state.expired_attributes = set(place.get("expired", ())) & state.manager.keys()
    loaders.put_back(state, place)
    state.expired = bool(place.get("stale"))
    before = dict.fromkeys(place.get("unset", ()), _base().NO_VALUE)
    if before := before | decoder.fields(node["items"][1]):
        state.committed_state.update(before)
        state._modified_event(held, None, None)
    if hasattr(row, _FIELDS_SET):
        object.__setattr__(row, _FIELDS_SET, set(place.get("set", ())))


ROW = Kind("sqlalchemy_row", _store, _rebuild, shared=True, cyclic=True, in_format_1=False)
