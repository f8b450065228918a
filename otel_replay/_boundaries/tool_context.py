"""The changes that a tool makes to a run's context object, one field at a time.

A context holds clients and keys beside its data, and they differ between machines. So it is not
compared, and only the fields that changed during the call go on the tape.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any

from otel_replay._core.values.classes import delete_state, get_state, native_base, set_state
from otel_replay._core.values.kinds import kind_of
from otel_replay._core.values.opaque import is_describable
from otel_replay._run.owner import Owner

_DEEPEST = 4
_MOST_FIELDS = 200
# A catalogue or an index is too slow to copy around each call, so only its length is watched.
_MOST_ITEMS = 10_000
_COLLECTIONS = (list, dict, set, bytearray)
_ABSENT = object()


class Changes(Mapping[str, Any]):
    """A `Call.watch`: by path, the values that are compared before and after a tool's body.

    Each field is shown as a dict of its own, such as `{"count": 3}` under `ctx.count`. A replay
    changes those dicts in place, and `apply` passes that on to the real objects.
    """

    def __init__(self, contexts: Mapping[str, Any], owner: Owner) -> None:
        self._owner = owner
        self._views: dict[str, Callable[[], Any]] = {}
        self._holders: dict[str, tuple[Any, str]] = {}
        self._shown: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {}
        self._seen: set[int] = set()
        for name, context in contexts.items():
            if (fields := _fields_of(context, owner)) is not None:
                self._follow(name, context, fields, 1)
            elif _is_large(context):
                self._views[name] = partial(_length, context)
            elif not _is_opaque(context):
                self._views[name] = partial(lambda whole: whole, context)

    def _follow(self, path: str, holder: Any, fields: dict[str, Any], depth: int) -> None:
        if id(holder) in self._seen:
            return
        self._seen.add(id(holder))
        owner = self._owner
        self._views[f"{path}.*"] = partial(_added, holder, set(fields), owner)
        self._holders[f"{path}.*"] = holder, ""
        for name, value in fields.items():
            follows = depth < _DEEPEST and _is_users(type(value), owner)
            inner = _fields_of(value, owner) if follows else None
            by_identity = inner is not None or _is_opaque(value) or _is_large(value)
            self._views[f"{path}.{name}"] = partial(_field, holder, name, value, by_identity, owner)
            self._holders[f"{path}.{name}"] = holder, name
            if inner is not None:
                self._follow(f"{path}.{name}", value, inner, depth + 1)
            elif _is_large(value):
                self._views[f"len({path}.{name})"] = partial(_length, value)

    def __getitem__(self, path: str) -> Any:
        view = self._views[path]()
        if path in self._holders:
            self._shown[path] = view, dict(view)
        return view

    def __iter__(self) -> Iterator[str]:
        return iter(self._views)

    def __len__(self) -> int:
        return len(self._views)

    def apply(self) -> None:
        """Pass on to the context whatever replay has put into the dicts."""
        shown, self._shown = self._shown, {}
        for path, (view, before) in shown.items():
            holder, field = self._holders[path]
            for name, value in view.items():
                if name != "" and (name not in before or before[name] is not value):
                    _set(holder, name, value)
            if field and before and not view:
                _delete(holder, field)


def _field(holder: Any, name: str, first: Any, by_identity: bool, owner: Owner) -> dict[str, Any]:
    fields = holder if type(holder) is dict else get_state(holder)
    if (value := fields.get(name, _ABSENT)) is _ABSENT:
        return {}
    if _is_client(value, owner):
        value = first  # A client that the tool opened for its own use is no change to the data.
    return {"": "the same object"} if by_identity and value is first else {name: value}


def _added(holder: Any, known: set[str], owner: Owner) -> dict[str, Any]:
    fields = ((name, value) for name, value in _state(holder).items() if name not in known)
    return {name: value for name, value in fields if not _is_client(value, owner)}


def _length(collection: Any) -> tuple[int]:
    """As a tuple, which a replay cannot change in place, so that it reports the tool's change."""
    return (len(collection),)


def _is_client(value: Any, owner: Owner) -> bool:
    cls: type = type(value)
    return _is_opaque(value) and not (_is_users(cls, owner) and is_describable(cls))


def _is_large(value: Any) -> bool:
    return issubclass(type(value), _COLLECTIONS) and len(value) > _MOST_ITEMS


def _is_opaque(value: Any) -> bool:
    cls: type = type(value)
    return cls not in (str, int, float, bool, list, dict, type(None)) and kind_of(cls) is None


def _is_users(cls: type, owner: Owner) -> bool:
    return cls in (dict, SimpleNamespace) or owner.is_users_module(cls.__module__)


def _fields_of(value: Any, owner: Owner) -> dict[str, Any] | None:
    """None unless it is a small object or dict that can be followed by name."""
    cls: type = type(value)
    if cls is dict:
        if len(value) > _MOST_FIELDS or not all(type(key) is str and key for key in list(value)):
            return None
    elif native_base(cls) not in (object, SimpleNamespace) or cls is type(None):
        return None
    elif (kind := kind_of(cls)) is None:
        if not (_is_users(cls, owner) or is_describable(cls)):
            return None
    elif kind.tag not in ("object", "model"):
        return None
    return _state(value)


def _state(holder: Any) -> dict[str, Any]:
    if type(holder) is dict:
        return holder.copy()
    cls: type = type(holder)
    state = get_state(holder)
    if kind_of(cls) is None and not is_describable(cls):
        # What is private in a client is its machinery.
        return {name: value for name, value in state.items() if name[:1] != "_"}
    return state


def _set(holder: Any, name: str, value: Any) -> None:
    if type(holder) is dict:
        holder[name] = value
    else:
        set_state(holder, {name: value})
        # pydantic notes each assignment, and `exclude_unset` shows it.
        if name in getattr(type(holder), "model_fields", ()):
            holder.model_fields_set.add(name)


def _delete(holder: Any, name: str) -> None:
    if type(holder) is dict:
        holder.pop(name, None)
    else:
        delete_state(holder, name)
