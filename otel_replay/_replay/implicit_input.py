"""A tool's implicit input on replay: the attributes of its receiver, and its closure."""

import re
from collections.abc import Iterator

from otel_replay._boundaries.implicit import CLASS, Implicit, Link, Print
from otel_replay._core.calls import Call
from otel_replay._core.diff import ABSENT, Difference, Shown
from otel_replay._core.matching import value_differences
from otel_replay._core.tape import Event
from otel_replay._core.values import fields_of

_NOT_SHOWN = Shown("another value (the tape has only its digest)")


class ImplicitInput:
    """That of one call. Each part has a path, such as `self.client.timeout`."""

    def __init__(self, implicit: Implicit, call: Call) -> None:
        self.parts = implicit.parts(call)
        self.snapshot = implicit.snapshot(self.parts)
        self.redacted = implicit.redacted(self.snapshot) if self.parts else {}
        self.prints = implicit.prints(self.parts, self.redacted)

    def links(self, path: str) -> tuple[Link, ...]:
        """The objects and attributes that lead to a part, or to where a missing one would be."""
        name = ""
        while path and path not in self.parts:
            if holder := self.parts.get(f"{path}.{CLASS}"):
                return (*holder.links[:-1], (holder.links[-1][0], name or CLASS))
            path, _, name = path.rpartition(".")
        return self.parts[path].links if path else ()

    def differing(self, event: Event) -> Iterator[tuple[str, Print | None, Print | None]]:
        """Each part that differs, with what the tape and the replay have for it, if anything."""
        for path in {**event.implicit, **self.prints} if event.implicit else ():
            old, new = event.implicit.get(path), self.prints.get(path)
            if old is None or new is None or old.get("digest") != new.get("digest"):
                yield path, old, new

    def paths_of(self, event: Event, found: list[Difference]) -> list[str]:
        """The parts in which these differences lie, as `skip=` names them."""
        return [
            path
            for path, _, _ in self.differing(event)
            if not path.endswith(CLASS)
            and any(re.match(rf"input\.{re.escape(path)}\b", each.path) for each in found)
        ]


def differences_at(
    path: str, old: Print | None, new: Print | None, now: ImplicitInput
) -> list[Difference]:
    shown = f"input.{path}"
    replayed = now.redacted.get(path)
    if old and new and "value" in old:
        return value_differences(old["value"], replayed, shown)
    recorded = ABSENT if old is None else fields_of(old["value"]) if "value" in old else _NOT_SHOWN
    if new is None:
        return [Difference(shown, recorded, ABSENT)]
    return [Difference(shown, recorded, fields_of(replayed))]
