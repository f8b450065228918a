"""Naming classes, finding them among those loaded, and reaching an instance's own state.

Nothing here calls a constructor, a property or a `__getattr__` of the class in question.
"""

import functools
import importlib
import sys
from collections.abc import Mapping
from types import BuiltinFunctionType, MemberDescriptorType, ModuleType
from typing import Any

from otel_replay._core.errors import TapeError, ours

# A tool often imports these in its body, which replay skips. Importing them has no side effects.
_IMPORTABLE = {
    "_csv": "csv",
    "_queue": "queue",
    **{
        name: name
        for name in (
            *("argparse", "binascii", "calendar", "concurrent.futures._base", "configparser"),
            *("decimal", "ftplib", "gzip", "http", "http.client", "imaplib", "ipaddress"),
            *("json.decoder", "queue", "shutil", "smtplib", "socket", "sqlite3", "ssl"),
            *("statistics", "struct", "subprocess", "tarfile", "tomllib", "urllib.error"),
            *("urllib.parse", "xml.etree.ElementTree", "zipfile", "zlib"),
        )
    },
}

# Bookkeeping of the interpreter and of attrs, which differs between equal objects.
_NOT_STATE = frozenset({"__orig_class__", "__weakref__", "__dict__", "_attrs_cached_hash"})


class UnknownType(TapeError):
    """The tape holds a value of a class that this process has not loaded or registered."""


def _not_loaded(name: str) -> UnknownType:
    return UnknownType(
        f"The tape holds a value of type {name!r}, but no such class is loaded. "
        f"Import {name.partition(':')[0]!r} in the module given to --app, or before calling "
        "replay(). A class defined inside a tool must move out of it: the tool's body does not run."
    )


def type_name(cls: Any, modules: Mapping[str, str]) -> str:
    module = str(getattr(cls, "__module__", None))
    return f"{modules.get(module, module)}:{cls.__qualname__}"


def library_name(cls: type) -> str:
    """`package:qualname`, which holds when a library moves a class between its own modules."""
    return f"{str(cls.__module__).partition('.')[0].lstrip('_')}:{cls.__qualname__}"


def loaded_module(name: str, needed_for: str) -> Any:
    """A library that this package supports but never imports."""
    if (module := sys.modules.get(name)) is None:
        raise _not_loaded(f"{name}:{needed_for}")
    return module


class ClassFinder:
    """Finds loaded classes by their stored names."""

    def __init__(self, modules: Mapping[str, str]) -> None:
        self._modules = modules

    def find(self, name: str) -> type:
        module, _, qualname = name.partition(":")
        if module in _IMPORTABLE and module not in sys.modules:
            importlib.import_module(_IMPORTABLE[module])
        for candidate in (module, *(old for old, new in self._modules.items() if new == module)):
            found: Any = sys.modules.get(candidate)
            for part in qualname.split("."):
                found = _namespace(found).get(part)
            if issubclass(type(found), type):
                return found  # type: ignore[no-any-return]
        if name not in self._every_class:
            raise _not_loaded(name)
        return self._every_class[name]

    @functools.cached_property
    def _every_class(self) -> dict[str, type]:
        """Reaches classes that no module names. Of namesakes, the last one defined wins."""
        classes: list[type] = [object]
        seen = set()
        subclass: type
        for cls in classes:
            for subclass in type.__subclasses__(cls):
                if id(subclass) not in seen:
                    seen.add(id(subclass))
                    classes.append(subclass)
        return {type_name(cls, self._modules): cls for cls in classes}


def _namespace(owner: Any) -> Mapping[str, Any]:
    # getattr would wake a lazy module, which is an import of a name that the tape gave.
    if issubclass(type(owner), ModuleType):
        return instance_dict(owner) or {}
    return vars(owner) if issubclass(type(owner), type) else {}


def native_base(cls: type) -> Any:
    """The nearest base written in C, whose `__new__` makes a blank instance of `cls`."""
    while not isinstance(vars(cls).get("__new__"), BuiltinFunctionType):
        cls = cls.__base__ or object
    return cls


def instance_dict(instance: Any) -> dict[str, Any] | None:
    try:
        return object.__getattribute__(instance, "__dict__")  # type: ignore[no-any-return]
    except ours(AttributeError):
        return None


@functools.lru_cache(maxsize=1024)
def slots_of(cls: type) -> dict[str, Any]:
    return {
        name: member
        for base in reversed(cls.__mro__)
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if type(member) is MemberDescriptorType and name not in _NOT_STATE
    }


@functools.lru_cache(maxsize=1024)
def _derived_names(cls: type) -> frozenset[str]:
    """Attributes whose presence depends only on whether anyone has read them yet."""
    return _NOT_STATE | {
        name
        for base in cls.__mro__
        for name, member in vars(base).items()
        if type(member) is functools.cached_property
    }


def dict_state(instance: Any) -> dict[str, Any]:
    derived = _derived_names(type(instance))  # type: ignore[arg-type]
    attributes = dict(instance_dict(instance) or {})
    return {name: value for name, value in attributes.items() if name not in derived}


def get_state(instance: Any) -> dict[str, Any]:
    """The attributes in an instance's slots and `__dict__`."""
    state = {}
    for name, slot in slots_of(type(instance)).items():  # type: ignore[arg-type]
        try:
            state[name] = slot.__get__(instance)
        except ours(AttributeError):
            continue
    return state | dict_state(instance)


def set_state(instance: Any, state: Mapping[str, Any]) -> None:
    cls = type(instance)
    slots, attributes = slots_of(cls), instance_dict(instance)  # type: ignore[arg-type]
    for name, value in state.items():
        if name in slots:
            slots[name].__set__(instance, value)
        elif attributes is not None:
            attributes[name] = value
        else:
            raise changed_class(cls, f"has no field {name!r}")


def delete_state(instance: Any, name: str) -> None:
    if slot := slots_of(type(instance)).get(name):  # type: ignore[arg-type]
        slot.__delete__(instance)
    else:
        (instance_dict(instance) or {}).pop(name, None)


def changed_class(cls: type, how: str) -> TapeError:
    return TapeError(
        f"The tape holds a value of type {type_name(cls, {})!r}, but the loaded class {how}. "
        "Replay against the version of the code that was recorded."
    )
