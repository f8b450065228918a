"""Makes up for the bodies of tools that replay skips.

A body would have used its receiver and closure, so those are compared like arguments. But they also
hold what differs for good reasons, such as a client made at import, or a counter that a skipped
body would have raised. Such a difference is listed as unverified, and is no divergence.
"""

import functools
import gc
import inspect
import re
import sys
from collections.abc import Iterator
from math import inf
from types import FunctionType, MethodType, ModuleType
from typing import Any

from otel_replay._boundaries.implicit import CLASS, Implicit, Link, Part, Print
from otel_replay._boundaries.shapes import innermost
from otel_replay._boundaries.source_marks import mark_of
from otel_replay._core.calls import Call
from otel_replay._core.diff import Difference
from otel_replay._core.tape import Event, Tape, notes_on_secrets
from otel_replay._core.values import fields_of
from otel_replay._core.values.kinds import kind_of
from otel_replay._core.values.natural import natural_form
from otel_replay._core.values.opaque import is_code, is_resource
from otel_replay._replay.ages import Ages
from otel_replay._replay.implicit_input import ImplicitInput, differences_at
from otel_replay._replay.verdict import Verdict
from otel_replay._run.owner import Owner
from otel_replay._wire.inputs import Inputs
from otel_replay._wire.redact.ledger import PLACEHOLDER

_CREDENTIAL_NAME = re.compile(r"(key|token|auth\w*|headers|credentials?|secret)$", re.IGNORECASE)
_PLAIN: frozenset[type] = frozenset({str, int, float, bool, type(None), ModuleType})
_MOST_LOOKED_AT = 1000
_TOKEN = re.compile(r"[0-9a-f]{8,}|(?=.*[a-z])(?=.*[A-Z])[\w-]{16,}")
_EPOCH_SECONDS = 1e9, 1e10


class SkippedBodies:
    def __init__(
        self, tape: Tape, implicit: Implicit, inputs: Inputs, owner: Owner, verdict: Verdict
    ) -> None:
        self._tape, self._implicit, self._inputs = tape, implicit, inputs
        self._owner, self._verdict = owner, verdict
        self._ages = Ages() if any(event.implicit for event in tape.events) else None
        self._changers_to_come = {event.step: event for event in tape.events if event.touched}
        # What skipped bodies changed in the recording. The objects are kept so that ids hold.
        self._stale_links: dict[tuple[int, str], Link] = {}
        self._stale: dict[int, Any] = {}
        self._busy_until: dict[int, tuple[float, Any]] = {}

    def input_of(self, call: Call) -> ImplicitInput:
        return ImplicitInput(self._implicit, call)

    def differences(self, event: Event, now: ImplicitInput) -> list[Difference]:
        """Those in what the run itself has made, which tell this call from the recorded one."""
        return [
            difference
            for path, old, new in now.differing(event)
            if self._why_incidental(event, now, path, old, new) is None
            for difference in differences_at(path, old, new, now)
        ]

    def answered(self, event: Event, call: Call, now: ImplicitInput, entered: bool) -> None:
        """List what could not be compared, and remember what the skipped body would have done."""
        tool, cannot_compare = f"tool {event.name}", self._verdict.cannot_compare
        for path, old, new in now.differing(event):
            if reason := self._why_incidental(event, now, path, old, new):
                cannot_compare(f"`{path}` of {tool} differs, and {reason}.")
        for path, made in now.prints.items():
            same = event.implicit.get(path, {}).get("digest") == made.get("digest")
            if event.implicit and same and (why := self._in_part(path, made, now)):
                cannot_compare(f"`{path}` of {tool} {why}, so was not compared in full.")
        if self._tape.version == 1 and any(not path.endswith(CLASS) for path in now.parts):
            cannot_compare(f"This older tape does not hold the receiver or closure of {tool}.")
        self._changers_to_come.pop(event.step, None)
        if not entered:
            self._check_source(event, call)
            self._list_local_functions(event, call, now)
            self._remember(event, call, now)

    def let_go(self) -> None:
        if self._ages:
            self._ages.let_go()

    def is_stale(self, value: Any) -> bool:
        """Whether a body that replay skipped changed it, or something in it."""
        return bool(self._stale) and any(id(each) in self._stale for each in _mutable_in(value))

    def is_stale_attribute(self, holder: Any, name: str) -> bool:
        return (id(holder), name) in self._stale_links

    def _why_incidental(
        self, event: Event, now: ImplicitInput, path: str, old: Print | None, new: Print | None
    ) -> str | None:
        """Why a difference need not mean that the code has changed, in words.

        None if it does mean that. Empty for a credential, which is not even listed.
        """
        part, links = now.parts.get(path), now.links(path)
        value, holder = part and part.value, links[-1][0] if links else None
        sides = [each or {} for each in (old, new)]
        redacted = sides[0].get("placeholders") != sides[1].get("placeholders")
        local = any(side.get("local") for side in sides)
        if (redacted or local) and _CREDENTIAL_NAME.search(path):
            return ""
        if self._was_changed_unseen(event, path, links) or self.is_stale(value):
            return "a body that replay skips may have changed it"
        if self._is_older(links, value):
            return "it is older than the run"
        if local:
            return "it holds a setting or a path of this machine"
        if self._may_be_from_secrets(value):
            return "it looks like what the run drew from `secrets`, which is not recorded"
        if self._is_time_of_import(value, holder):
            return "it is a time from before the run"
        if old == {} or new == {} or (redacted and old and new):
            return "it is too large to compare" if {} in (old, new) else "one side is redacted"
        cls: type = type(holder)
        if is_resource(cls) and links[-1][1].startswith("_"):
            return "it is a client's private state"
        if any(self._is_library_class(type(each)) for each in _mutable_in(value)):
            return "it holds a library's own state"
        if (old is None or new is None) and not self._has_only_user_classes(holder):
            return "only one side has it"
        return None

    def _may_be_from_secrets(self, value: Any) -> bool:
        is_token = type(value) is bytes or (type(value) is str and bool(_TOKEN.fullmatch(value)))
        return is_token and bool(notes_on_secrets(self._tape))

    def _is_time_of_import(self, value: Any, holder: Any) -> bool:
        if type(value) is not float or not _EPOCH_SECONDS[0] < value < _EPOCH_SECONDS[1]:
            return False
        names = type(holder).__module__, self._tape.entry.partition(":")[0]
        modules = (vars(sys.modules[name]) for name in names if name in sys.modules)
        return any(each is value for module in modules for each in list(module.values()))

    def _was_changed_unseen(self, event: Event, path: str, links: tuple[Link, ...]) -> bool:
        earlier = (each for each in self._changers_to_come.values() if each.step < event.step)
        return (
            any(self.is_stale_attribute(*link) for link in links)
            # A body that was still running may have changed it for a while.
            or any(self._busy_until.get(id(each), (0.0,))[0] > event.start_ms for each, _ in links)
            or any(
                path in each.touched and (each.end_ms or inf) > event.start_ms for each in earlier
            )
        )

    def _is_older(self, links: tuple[Link, ...], value: Any) -> bool:
        assert self._ages is not None
        holders = [holder for holder, _ in links]
        return any(map(self._ages.is_older, holders)) or any(
            map(self._ages.was_there, _mutable_in(value))
        )

    def _is_library_class(self, cls: type) -> bool:
        has_form = kind_of(cls) or natural_form(cls) or is_resource(cls)
        return not (has_form or self._owner.is_users_module(cls.__module__))

    def _has_only_user_classes(self, holder: Any) -> bool:
        """Whether its class and all its bases are the user's. A library's may gain attributes."""
        bases = type(holder).__mro__[:-1]
        return bool(bases) and all(self._owner.is_users_module(each.__module__) for each in bases)

    def _in_part(self, path: str, made: Print, now: ImplicitInput) -> str:
        """Why a part that matches was compared only in part. Empty if it was compared in full."""
        part, data = now.parts[path], now.snapshot[path]
        if not made:
            why = "is too large"
        elif made.get("placeholders", 0) > len(PLACEHOLDER.re.findall(str(data))):
            why = "" if _CREDENTIAL_NAME.search(path) else "is redacted"
        elif "'opaque'" in str(data) and not self._is_machinery(part):
            why = next((f"holds a {each}" for each in self._inputs.codec.in_part(part.value)), "")
        else:
            why = ""
        return "" if not why or self._is_older(part.links, part.value) else why

    def _is_machinery(self, part: Part) -> bool:
        """A client, a lock or a logger says how a tool does its work, and not what it does."""
        types: list[type] = [type(each) for each in _mutable_in(part.value)]
        return any(is_resource(cls) or self._is_library_class(cls) for cls in types)

    def _check_source(self, event: Event, call: Call) -> None:
        marks = self._tape.sources.get(event.name)
        if (
            marks
            and (now := mark_of(innermost(call.function)[0], self._owner))
            and now not in marks
        ):
            self._verdict.cannot_compare(
                f"The source of tool {event.name} has changed since the recording, and replay "
                f"skips its body. To run it: --enter {event.name}"
            )

    def _list_local_functions(self, event: Event, call: Call, now: ImplicitInput) -> None:
        """The tape has only a function's name, which says little of a lambda or a local one."""
        given = call.input if type(call.input) is dict else {}
        held = {
            path: part.value
            for path, part in now.parts.items()
            if event.implicit and self._has_local_function(part.value)
            if not self._is_older(part.links, None)
        }
        for name, value in (given | held).items():
            if self._has_local_function(value):
                self._verdict.cannot_compare(
                    f"`{name}` of tool {event.name} holds a lambda or a local function, which was "
                    f"not compared in full. To run it: --enter {event.name}"
                )

    def _has_local_function(self, value: Any) -> bool:
        return any(
            "<" in each.__qualname__
            and self._owner.is_users_module(each.__globals__.get("__name__"))
            for each in _functions_in(value)
        )

    def _remember(self, event: Event, call: Call, now: ImplicitInput) -> None:
        """Note what the skipped body changed in the recording, which is now out of date."""
        evidence = self._verdict.evidence
        for holder, _ in (link for part in now.parts.values() for link in part.links):
            until = self._busy_until.get(id(holder), (0.0,))[0]
            ends = inf if event.end_ms is None else event.end_ms
            self._busy_until[id(holder)] = max(until, ends), holder
        for path in event.touched:
            place = f"`{path}` in tool {event.name}"
            for holder, name in now.links(path)[-1:]:
                self._stale_links[id(holder), name] = holder, name
                evidence.left_unchanged[place] = inspect.getattr_static(holder, name, None)
            if part := now.parts.get(path):
                self._stale |= {id(each): each for each in _mutable_in(part.value)}
                evidence.left_unchanged[place] = fields_of(now.snapshot[path])
        given = call.input.values() if type(call.input) is dict else ()
        if any(type(each) in (FunctionType, MethodType) for each in given):
            evidence.given_callbacks[f"tool {event.name}"] = None


def _functions_in(value: Any) -> Iterator[FunctionType]:
    waiting = [value]
    for each in waiting:
        if type(each) is FunctionType:
            yield each
        elif type(each) in (list, tuple, set, frozenset, dict, functools.partial):
            waiting += gc.get_referents(each)[: max(_MOST_LOOKED_AT - len(waiting), 0)]


def _mutable_in(value: Any) -> Iterator[Any]:
    """The containers and objects in a value. Constants, code and the inside of clients are not."""
    waiting, seen = [value], set[int]()
    while waiting and len(seen) < _MOST_LOOKED_AT:
        cls: type = type(each := waiting.pop())
        kind = kind_of(cls)
        is_constant = cls in _PLAIN or (kind and not kind.shared)
        if is_constant or id(each) in seen or is_code(cls):
            continue
        seen.add(id(each))
        if not (is_resource(cls) or natural_form(cls)):
            waiting += gc.get_referents(each)[:_MOST_LOOKED_AT]
        if not issubclass(type(each), tuple | frozenset):
            yield each
