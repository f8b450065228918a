"""What an entry did to its arguments and to its `state=`, which is part of its outcome."""

from collections.abc import Mapping
from typing import Any

from otel_replay._core.values import Codec

_SCALARS = (str, bytes, int, float, bool, type(None))


class ArgumentChanges:
    def __init__(
        self, codec: Codec, arguments: Mapping[str, Any], receiver: Any, state: tuple[str, ...]
    ) -> None:
        self._codec, self.receiver, self._state = codec, receiver, state
        self._arguments = {k: v for k, v in arguments.items() if type(v) not in _SCALARS}
        self.before = self._snapshot()

    def values(self) -> dict[str, Any]:
        kept = [name for name in self._state if hasattr(self.receiver, name)]
        return self._arguments | {f"self.{name}": getattr(self.receiver, name) for name in kept}

    def _snapshot(self) -> dict[str, Any]:
        return {name: self._codec.encode(value)[0] for name, value in self.values().items()}

    def found(self) -> dict[str, Any]:
        """Each that has changed, as it is now. Of a list that grew, `NAME[N:]` is the new part."""
        changes: dict[str, Any] = {}
        for name, now in self._snapshot().items():
            old = self.before.get(name, ...)
            if type(old) is type(now) is list and old == now[: len(old)]:
                changes |= {f"{name}[{len(old)}:]": now[len(old) :]} if now != old else {}
            elif now != old:
                changes[name] = now
        return changes
