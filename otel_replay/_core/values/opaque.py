"""Values that cannot be rebuilt: which ones are described, and what stands in for them."""

import functools
import sys
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

from otel_replay._core.values.classes import instance_dict, native_base
from otel_replay._core.values.form import Node

# A class with one of these is a client, a pool or a stream: its state belongs to the process.
_RESOURCE_METHODS = frozenset(
    {"__enter__", "__aenter__", "__next__", "__anext__", "__await__", "__del__"}
    | {"close", "aclose", "acquire", "connect", "dispose", "shutdown"}
)


@functools.lru_cache(maxsize=1024)
def is_describable(cls: type) -> bool:
    return (
        native_base(cls) is object
        and str(cls.__module__).partition(".")[0] not in sys.stdlib_module_names
        and not is_resource(cls)
    )


@functools.lru_cache(maxsize=1024)
def is_resource(cls: type) -> bool:
    return not all(_RESOURCE_METHODS.isdisjoint(vars(base)) for base in cls.__mro__)


def is_code(cls: type) -> bool:
    """Whether its instances are functions or classes, which a qualified name describes."""
    return issubclass(cls, (type, FunctionType, MethodType, BuiltinFunctionType))


class StandIn:
    """Takes the place of a part of an exception that cannot be rebuilt."""

    _node: Node
    _fields: dict[str, Any]

    def __getattr__(self, name: str) -> Any:
        state = instance_dict(self) or {}
        if name in state.get("_fields", ()):
            return state["_fields"][name]
        raise AttributeError(
            f"{state.get('_node', {}).get('type')} could not be rebuilt from the tape, so its "
            f"stand-in has no {name!r}. Import its module in --app, or use register_type()."
        )

    def __repr__(self) -> str:
        return f"<stand-in for {self._node.get('type') or self._node['$']}>"


class ArgumentStandIn(StandIn):
    """Prints as the original did, because an exception's message is made of its arguments."""

    def __repr__(self) -> str:
        return str(self._node["text"])


class ErrorStandIn(StandIn, Exception):
    """Can be a cause, a context or a member of a group."""

    def __str__(self) -> str:
        return str(self._node.get("text", self._node.get("type")))


def stand_in(cls: type[StandIn], node: Node, fields: dict[str, Any]) -> Any:
    instance = cls()
    instance._node, instance._fields = node, fields
    return instance
