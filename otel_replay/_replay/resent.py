"""Spare the OpenAI SDK from walking and serialising all of a conversation at each step.

That is most of the time that a long replay takes, so there it gets its own earlier result for a
message that has not changed. The request that meets the tape is the same, byte for byte.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_CONVERSATIONS = ("messages", "input")


class _Messages:
    """It goes by content alone and shares no object, since a client may edit its request."""

    def __init__(self) -> None:
        self._left_alone: dict[Any, object] = {}
        """Messages of nothing but text, which the walk has only copied, and their types."""
        self._texts: dict[Any, bytes] = {}

    def walk(self, real: Any) -> Any:
        def walk(data: Any, **types: Any) -> Any:
            if (key := (_flat(data), *map(id, types.values()))) in self._left_alone:
                return data.copy()
            return self._note(key, types, data, real(data, **types))

        return walk

    def awalk(self, real: Any) -> Any:
        async def walk(data: Any, **types: Any) -> Any:
            if (key := (_flat(data), *map(id, types.values()))) in self._left_alone:
                return data.copy()
            return self._note(key, types, data, await real(data, **types))

        return walk

    def _note(self, key: tuple[Any, ...], types: object, data: Any, walked: Any) -> Any:
        if key[0] and walked is not data and key[0] == _flat(walked):
            self._left_alone[key] = types
        return walked

    def dumps(self, real: Callable[[Any], bytes]) -> Any:
        def text(message: Any) -> bytes:
            try:
                key = _flat(message) or _frozen(message)
            except (TypeError, RecursionError):
                return real(message)
            return self._texts.get(key) or self._texts.setdefault(key, real(message))

        def member(name: Any, value: Any) -> tuple[bytes, ...]:
            if name in _CONVERSATIONS and type(value) is list and value and type(value[0]) is dict:
                return b',"%b":[' % name.encode(), b",".join(map(text, value)), b"]"
            return b",", real({name: value})[1:-1]

        def dumps(body: Any) -> bytes:
            if type(body) is not dict or not body:
                return real(body)
            first, *rest = (part for name in body for part in member(name, body[name]))
            return b"".join([b"{", first[1:], *rest, b"}"])

        return dumps


def _flat(value: Any) -> tuple[str, ...] | None:
    if type(value) is dict:
        texts = (*value, *value.values())
        for text in texts:
            if type(text) is not str:
                return None
        return texts
    return None


def _frozen(value: Any) -> Any:
    """Equal only for values with the same JSON, which 1, 1.0 and True have not."""
    kind = type(value)
    if kind is str or value is None:
        return value
    if kind is dict:
        return dict, *map(_frozen, value), *map(_frozen, value.values())
    if kind is list:
        return list, *map(_frozen, value)
    if kind in (int, float, bool):
        return kind, repr(value)
    raise TypeError


@contextmanager
def remembering_messages() -> Iterator[None]:
    messages = _Messages()
    with ExitStack() as undo:
        for module, name, make in (
            ("openai._utils._transform", "_transform_recursive", messages.walk),
            ("openai._utils._transform", "_async_transform_recursive", messages.awalk),
            ("openai._base_client", "openapi_dumps", messages.dumps),
        ):
            if real := getattr(sys.modules.get(module), name, None):
                setattr(sys.modules[module], name, make(real))
                undo.callback(setattr, sys.modules[module], name, real)
        yield
