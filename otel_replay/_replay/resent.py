"""Spare the OpenAI SDK from walking and serialising all of a conversation at each step.

That is most of the time that a long replay takes, so there it gets its own earlier result for a
message that has not changed. The request that meets the tape is the same, byte for byte.
"""

import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from typing import Any


class _Messages:
    def __init__(self) -> None:
        self._walked: dict[Hashable, Any] = {}
        self._texts: dict[int, bytes | None] = {}
        """By the identity of each result in `_walked`."""

    def walk(self, real: Any) -> Any:
        def walk(data: Any, **types: Any) -> Any:
            if (key := _key(data, types)) is None:
                return real(data, **types)
            return self._walked.get(key) or self._keep(key, real(data, **types))

        return walk

    def awalk(self, real: Any) -> Any:
        async def walk(data: Any, **types: Any) -> Any:
            if (key := _key(data, types)) is None:
                return await real(data, **types)
            return self._walked.get(key) or self._keep(key, await real(data, **types))

        return walk

    def _keep(self, key: Hashable, walked: Any) -> Any:
        # A copy, since it may share a list with the message, which the agent may change.
        kept = self._walked.setdefault(key, deepcopy(walked))
        self._texts.setdefault(id(kept), None)
        return kept

    def dumps(self, real: Callable[[Any], bytes]) -> Any:
        def text(item: Any) -> bytes:
            if id(item) not in self._texts:
                return real(item)
            known = self._texts[id(item)] = self._texts[id(item)] or real(item)
            return known

        def member(name: Any, value: Any) -> bytes:
            if type(value) is list and value and id(value[0]) in self._texts:
                return b"%b[%b]" % (real({name: []})[1:-3], b",".join(map(text, value)))
            return real({name: value})[1:-1]

        def dumps(body: Any) -> bytes:
            if type(body) is not dict:
                return real(body)
            return b"{%b}" % b",".join(map(member, body, body.values()))

        return dumps


def _key(data: Any, types: dict[str, Any]) -> Hashable:
    """None for anything but a message of plain data in a list."""
    if type(data) is not dict or "inner_type" not in types:
        return None
    if "role" not in data and "call_id" not in data:
        return None
    try:
        return id(types.get("annotation")), id(types["inner_type"]), _frozen(data)
    except (TypeError, RecursionError):
        return None


def _frozen(value: Any) -> Any:
    """Equal only for values with the same JSON, which 1, 1.0 and True have not."""
    kind = type(value)
    if kind is dict:
        return dict, *[
            each if type(each) is str else _frozen(each) for each in (*value, *value.values())
        ]
    if kind is list:
        return list, *map(_frozen, value)
    if kind is str or value is None:
        return value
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
