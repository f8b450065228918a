"""Repeats what a skipped tool did to an object that the run goes on using: an ORM's session.

A tool may reach such an object in any way: as an argument, through its `self`, or as a global. So
the object's integration calls `made` and `used`, and the tape knows the object by a name. While
recording, a `Loan` notes what each call did to those that it used. On replay, `repeating` does
the same to the object of that name.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from otel_replay._core.errors import MALFORMED, TapeError
from otel_replay._core.values import Codec
from otel_replay._run import Flow, Run
from otel_replay._run.signals import PerRun

OLDER = "older than the run"


class Keeper(Protocol):
    """What an integration provides for one class of such objects. It goes in `KEEPERS`."""

    def look(self, held: Any) -> Any:
        """What `changes` needs to know of the time before a tool's first use of it."""

    def unsent(self, held: Any) -> Any:
        """What the run has put in it and not yet sent, which a tool may send. It is compared."""

    def changes(self, held: Any, before: Any) -> Any:
        """What the tool did to it, as a value to store."""

    def repeat(self, held: Any, changes: Any, codec: Codec) -> Iterator[None]:
        """Applies stored `changes`. It yields once, while the tool's arguments are restored."""

    def older(self, name: str) -> list[Any]:
        """On replay: those in this process that the name could stand for."""


KEEPERS: dict[str, Keeper] = {}


@dataclass
class _Known:
    names: WeakKeyDictionary[Any, tuple[str, str | None]] = field(default_factory=WeakKeyDictionary)
    """The kind and the name of each. One that a tool made has no name."""
    used: dict[int, dict[Any, Any]] = field(default_factory=dict)
    """For each call that is under way: those that it has used, as they were before that."""


_known: PerRun[_Known] = PerRun()


def _of(run: Run) -> _Known:
    return _known.get(run) or _known.setdefault(run, _Known())


def made(flow: Flow, kind: str, held: Any, name: str = "") -> None:
    own = f"{flow.next_id(kind):x}" if flow.mode == "ordered" and not name else None
    _of(flow.run).names[held] = kind, name or own


def ignore(flow: Flow, held: Any) -> None:
    """For an object that another one owns, such as a session's connection."""
    _of(flow.run).names[held] = "", None


def used(flow: Flow, kind: str, held: Any) -> None:
    known = _of(flow.run)
    _, name = known.names.setdefault(held, (kind, OLDER))
    if name and flow.within in known.used and held not in known.used[flow.within]:
        known.used[flow.within][held] = KEEPERS[kind].look(held)


def name_of(run: Run, held: Any) -> str | None:
    return _of(run).names.get(held, ("", OLDER))[1]


def named(run: Run, kind: str, name: str) -> Any:
    """None if it is gone, or the entry got a stand-in for it."""
    if kind not in KEEPERS:
        return None
    names = _of(run).names
    own = {held: known for held, (its, known) in list(names.items()) if its == kind and known}
    found = [held for held in own if own[held] == name]
    if not found:
        found = [held for held in KEEPERS[kind].older(name) if not own.get(held)]
        if len(found) == 1:
            names[found[0]] = kind, name
    if not found and len(own) == 1:  # A library's flow may have another id in a cold process.
        found = list(own)
    if len(found) > 1:
        run.note(
            f"A tool used a {kind} that was made before the run, and this process has several. "
            f"Make the {kind} inside the run.",
            kind,
        )
    return found[-1] if found else None


@contextmanager
def repeating(
    run: Run, entries: Any, codec: Codec, compare: Callable[[str, Any, Any], None]
) -> Iterator[None]:
    """On replay, around restoring the tool's arguments. `entries` are those of `Loan`."""
    try:
        steps = []
        for entry in entries:
            if (held := named(run, kind := entry["kind"], entry["name"])) is not None:
                if "unsent" in entry:
                    compare(kind, entry["unsent"], KEEPERS[kind].unsent(held))
                steps.append(KEEPERS[kind].repeat(held, entry["changes"], codec))
                next(steps[-1])
        yield
        for each in steps:
            next(each, None)
    except MALFORMED as error:
        raise TapeError(f"What it did to a session cannot be repeated: {error!r:.200}") from error


class Loan:
    """While recording: all that one call may use."""

    def __init__(self, flow: Flow, number: int, codec: Codec) -> None:
        self._known, self._outer, self._number = _of(flow.run), flow.within, number
        self._known.used[number] = {}
        self._unsent: dict[int, Any] = {}
        if flow.within is None and (names := self._known.names):
            for held, (kind, name) in list(names.items()):
                if name:
                    self._unsent[id(held)] = codec.encode(KEEPERS[kind].unsent(held))[0]

    def changes(self, redact: Callable[[Any], Any], store: Callable[[Any], Any]) -> list[Any]:
        """Those since the call's last step. `redact` takes tagged data, and `store` a value."""
        known, found = self._known, []
        used, known.used[self._number] = known.used[self._number], {}
        unsent, self._unsent = self._unsent, {}
        if self._outer in known.used:
            known.used[self._outer] = used | known.used[self._outer]
        for held, before in used.items() if self._outer is None else ():
            kind, name = known.names[held]
            entry = {"unsent": redact(unsent[id(held)])} if id(held) in unsent else {}
            changes = store(KEEPERS[kind].changes(held, before))
            found.append({"kind": kind, "name": name, "changes": changes, **entry})
        return found

    def end(self) -> None:
        del self._known.used[self._number]
