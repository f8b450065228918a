"""Finds what an object holds, and puts something else there, without running any of its code.

The objects are the application's. Any of them may be a lazy proxy, a mock or a class with a
metaclass, for which `getattr`, `isinstance`, `==` and `hash` all run code. So this file asks only
`type()`, and reads through the interpreter's own descriptors.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import lru_cache
from importlib.machinery import ModuleSpec
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from otel_replay._core.errors import ignoring, ours

MOST_ENTRIES = 30
"""A longer dict or list is data, and a walk does not look through it."""

_MOST_WRAPPERS = 5
_ABSENT = object()
_DATA = (str, bytes, int, float, bool, type(None), set, frozenset)
_MACHINERY = (ModuleType, ModuleSpec, property, GetSetDescriptorType, MemberDescriptorType)
_LEAVES = frozenset(map(id, (*_DATA, *_MACHINERY)))
_class_members = vars(type)["__dict__"].__get__
_bases = vars(type)["__mro__"].__get__


class Part(NamedTuple):
    """The key of what a function holds beside its attributes."""

    of: str
    """`__defaults__`, `__kwdefaults__` or `__closure__`."""
    key: int | str


_part = lru_cache(256)(Part)


class _Layout(NamedTuple):
    """Where the instances of a class keep their attributes."""

    get_dict: Callable[[Any], Any] | None
    slots: dict[str, MemberDescriptorType]


def members(holder: Any, most: int = MOST_ENTRIES) -> dict[Any, Any]:
    """A copy of what is held, by attribute name, key, index or `Part`.

    A dict, list or tuple of more than `most` entries gives nothing.
    """
    return _members(holder, most, {})


def _members(holder: Any, most: int, layouts: dict[int, _Layout]) -> dict[Any, Any]:
    kind = type(holder)
    if kind is FunctionType:
        return _of_function(holder)
    if kind is dict:
        return dict.copy(holder) if len(holder) <= most else {}
    if kind is list or kind is tuple:
        return dict(enumerate(holder)) if len(holder) <= most else {}
    if issubclass(kind, type):
        return dict(_class_members(holder).copy())
    if issubclass(kind, dict):
        items = list(dict.items(holder)) if dict.__len__(holder) <= most else []
        return {key: value for key, value in items if type(key) is str or type(key) is int}
    get_dict, slots = layouts.get(id(kind)) or layouts.setdefault(id(kind), _layout(kind))
    try:
        held = get_dict(holder) if get_dict else None
    except ours(Exception):  # A type written in C may refuse, as when its native object is gone.
        held = None
    found = held.copy() if type(held) is dict else {}
    for name, slot in slots.items():
        try:
            found[name] = slot.__get__(holder)
        except ours(AttributeError):
            pass
    return found


def _of_function(function: FunctionType) -> dict[Any, Any]:
    found: dict[Any, Any] = dict.copy(function.__dict__)
    for index, value in enumerate(function.__defaults__ or ()):
        found[_part("__defaults__", index)] = value
    for name, value in list((function.__kwdefaults__ or {}).items()):
        found[_part("__kwdefaults__", name)] = value
    for index, cell in enumerate(function.__closure__ or ()):
        with ignoring(ValueError):  # The cell is empty.
            found[_part("__closure__", index)] = cell.cell_contents
    return found


def _layout(kind: type) -> _Layout:
    get_dict, slots = None, {}
    for base in _bases(kind)[:-1]:
        declared = _class_members(base)
        native: Any = declared.get("__dict__")
        # A proxy written in C gives its target's `__class__`, and its target's `__dict__` too.
        forwards = type(declared.get("__class__")) is GetSetDescriptorType
        is_native = type(native) is GetSetDescriptorType or type(native) is MemberDescriptorType
        if is_native and not forwards and native.__name__ == "__dict__":
            get_dict = native.__get__
        if "__slots__" in declared or base is staticmethod or base is classmethod:
            for name, slot in declared.copy().items():
                if type(slot) is MemberDescriptorType and slot.__objclass__ is base:
                    slots[name] = slot
    return _Layout(get_dict, slots)


def module_of(value: Any) -> str:
    """The name of the module whose code defines a function, a class, or an object's class."""
    kind = type(value)
    if kind is FunctionType:
        name = dict.get(value.__globals__, "__name__")
    else:
        name = _class_members(value if issubclass(kind, type) else kind).get("__module__")
    return name if type(name) is str else ""


def put(holder: Any, key: Any, value: Any) -> Callable[[], None]:
    """Gives the way to put back what was there, unless something else has been put there since.

    Raises AttributeError or TypeError if the place cannot be changed.
    """
    before = held_at(holder, key)
    _set(holder, key, value)

    def undo() -> None:
        if held_at(holder, key) is value:
            _set(holder, key, before)

    return undo


def held_at(holder: Any, key: Any) -> Any:
    if issubclass(type(holder), dict):
        return dict.get(holder, key, _ABSENT)
    return members(holder, 1 << 60).get(key, _ABSENT)


def _set(holder: Any, key: Any, value: Any) -> None:
    kind = type(holder)
    if type(key) is Part:
        _set_part(holder, key, value)
    elif kind is list:
        holder[key : key + 1] = [] if value is _ABSENT else [value]
    elif issubclass(kind, type):
        if value is _ABSENT:
            type.__delattr__(holder, key)
        else:
            type.__setattr__(holder, key, value)
    elif issubclass(kind, dict):
        if value is _ABSENT:
            del holder[key]
        elif dict.__contains__(holder, key):
            dict.__setitem__(holder, key, value)
        else:  # An OrderedDict, for one, has to learn of a new key.
            holder[key] = value
    else:
        get_dict, slots = _layout(kind)
        if key in slots and value is _ABSENT:
            slots[key].__delete__(holder)
        elif key in slots:
            slots[key].__set__(holder, value)
        elif get_dict:
            _set(get_dict(holder), key, value)
        else:
            raise TypeError("nothing can be put there")


def _set_part(function: Any, part: Part, value: Any) -> None:
    held = getattr(function, part.of)
    if part.of == "__closure__":
        held[part.key].cell_contents = value
    elif part.of == "__kwdefaults__":
        held[part.key] = value
    else:
        function.__defaults__ = tuple(
            value if index == part.key else default for index, default in enumerate(held)
        )


def places(
    roots: Iterable[Any],
    wanted: Callable[[Any], object],
    enters: Callable[[Any], object],
    depth: int,
) -> Iterator[tuple[Any, Any, Any]]:
    """The holder, key and value of each wanted value within `depth` steps of a root's members.

    The walk looks inside an object if `enters` says so, and only once. It never looks inside a
    wanted value, a module that is no root, or an object of otel-replay's own.
    """
    level = list(roots)
    seen = {id(root): root for root in level}
    layouts: dict[int, _Layout] = {}
    for steps in range(depth, -1, -1):
        holders, level = level, []
        for holder in holders:
            for key, value in _members(holder, MOST_ENTRIES, layouts).items():
                if id(type(value)) in _LEAVES:
                    continue
                if wanted(value):
                    yield holder, key, value
                elif steps and id(value) not in seen and not _is_bare_function(value):
                    seen[id(value)] = value
                    inner = value if type(value) is dict else _behind_our_wrappers(value)
                    if (
                        inner is not None
                        and (inner is value or not wanted(inner))
                        and enters(inner)
                    ):
                        level.append(inner)


def _is_bare_function(value: Any) -> bool:
    """Most functions hold nothing, and a walk meets very many."""
    return type(value) is FunctionType and not (
        value.__closure__ or value.__defaults__ or value.__kwdefaults__ or value.__dict__
    )


def is_ours(module: str) -> bool:
    return module.startswith("otel_replay._")


def _behind_our_wrappers(value: Any) -> Any:
    """Our own objects keep the originals, in order to call them and to put them back."""
    for _ in range(_MOST_WRAPPERS):
        if not is_ours(module_of(value)):
            return value
        value = members(value).get("__wrapped__")
    return None


def replace_all(
    found: Iterable[tuple[Any, Any, Any]], make: Callable[[Any], Any]
) -> Callable[[], None]:
    """Put `make(value)`, made once for each value, in these places. Gives the way to undo it."""
    made: dict[int, Any] = {}
    with ExitStack() as undo:
        for holder, key, value in list(found):
            if id(value) not in made:
                made[id(value)] = make(value)
            with ignoring(AttributeError, TypeError):  # Such as a place in a tuple.
                undo.callback(put(holder, key, made[id(value)]))
        return undo.pop_all().close
