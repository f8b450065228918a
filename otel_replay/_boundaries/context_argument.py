"""An argument of a plain `@tool` that is the run's context, and is treated as a framework's is."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from otel_replay._boundaries.tool_context import Changes
from otel_replay._core.values.classes import get_state, native_base
from otel_replay._core.values.kinds import kind_of
from otel_replay._core.values.opaque import is_resource
from otel_replay._run.owner import Owner

_NAME = re.compile(r"(\w+_)?(ctx|context|deps)")


def may_be_context(parameter: str) -> bool:
    return _NAME.fullmatch(parameter) is not None


def is_more_than_data(value: Any, depth: int = 2) -> bool:
    """An object that cannot be stored, or a dataclass or model that holds a client."""
    cls: type = type(value)
    if native_base(cls) is not object:
        return False
    if (kind := kind_of(cls)) is None:
        return True
    inner = get_state(value).values() if depth and kind.tag in ("object", "model") else ()
    return any(is_more_than_data(each, depth - 1) for each in inner) or any(
        map(is_resource, map(type, inner))
    )


class WatchedArguments(Changes):
    """The contexts by field, and the other arguments whole."""

    def __init__(
        self, arguments: Mapping[str, Any], contexts: Mapping[str, Any], whose: Owner
    ) -> None:
        super().__init__(contexts, whose)
        self.arguments = {**arguments, **contexts}
        self._whole = [name for name in arguments if name not in contexts]

    def __getitem__(self, path: str) -> Any:
        return self.arguments[path] if path in self.arguments else super().__getitem__(path)

    def __iter__(self) -> Iterator[str]:
        return iter([*self._whole, *super().__iter__()])

    def __len__(self) -> int:
        return len(self._whole) + super().__len__()
