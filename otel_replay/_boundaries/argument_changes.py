"""What an entry did to its arguments and to its `state=`, which is part of its outcome."""

import weakref
from collections.abc import Iterable, Mapping
from typing import Any

from otel_replay._boundaries.state import Place, last_name
from otel_replay._wire.inputs import SCALARS, Inputs

SHARED = "[?]"
"""After a name: another open run had the same object, so the change may not be this run's."""


class _Use:
    """Counts the runs that were given one object. It lives until the last of them is gone."""

    runs = 0


_uses: weakref.WeakValueDictionary[int, _Use] = weakref.WeakValueDictionary()


class ArgumentChanges:
    def __init__(
        self, inputs: Inputs, arguments: Mapping[str, Any], receiver: Any, state: Iterable[Place]
    ) -> None:
        self._inputs, self.receiver, self._state = inputs, receiver, list(state)
        self._arguments = {k: v for k, v in arguments.items() if type(v) not in SCALARS}
        self._uses: dict[str, _Use] = {}
        self.before = self._snapshot()

    def watch_other_runs(self) -> None:
        held = self._arguments | {place.label: place.holder() for place in self._state}
        uses = {key: _uses.setdefault(key, _Use()) for key in map(id, held.values())}
        for use in uses.values():
            use.runs += 1
        self._uses = {name: uses[id(value)] for name, value in held.items()}

    def values(self) -> dict[str, Any]:
        return self._arguments | {place.label: place.get() for place in self._state if place.exists}

    def _snapshot(self) -> dict[str, Any]:
        return {name: self._inputs.codec.encode(value)[0] for name, value in self.values().items()}

    def found(self) -> dict[str, Any]:
        """Each that has changed, redacted. Of a list that grew, `NAME[N:]` is the new part."""
        changes: dict[str, Any] = {}
        for name, now in self._snapshot().items():
            if now == (old := self.before.get(name, ...)):
                continue
            if name in self._uses and self._uses[name].runs > 1:
                changes[name + SHARED] = None
            elif type(old) is type(now) is list and old == now[: len(old)]:
                changes[f"{name}[{len(old)}:]"] = self._redacted(name, now[len(old) :])
            else:
                changes[name] = self._redacted(name, now)
        return changes

    def _redacted(self, name: str, data: Any) -> Any:
        """Under its own name, so that the rules for that name apply."""
        (redacted,) = self._inputs.redactor.data({last_name(name): data}, "in").values()
        return redacted
