"""Find the recorded event that a call repeats: by identity, never by position."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from otel_replay._core import http
from otel_replay._core.diff import Difference, Shown, brief, differences
from otel_replay._core.set_order import in_fixed_order
from otel_replay._core.tape import Event, parse_input, plain_input
from otel_replay._core.values import canonical, canonical_data, fields_of
from otel_replay._core.values.display import lines_by_name
from otel_replay._core.values.reprs import show
from otel_replay._core.values.sharing import unshare

_NEAREST_AMONG = 20


@dataclass(frozen=True)
class Attempt:
    """A call in its stored, redacted form."""

    kind: str
    name: str
    request: http.Request | None
    body: bytes
    flow: int = 0
    parent: int | None = None
    call_id: str = ""

    @classmethod
    def of(cls, event: Event) -> "Attempt":
        return cls(event.kind, event.name, event.request, event.body.read())

    @cached_property
    def digest(self) -> str:
        return digest(self.request, self.body)

    @cached_property
    def ordered(self) -> "Attempt":
        """The same call, with what a library took from a set in a fixed order."""
        body = in_fixed_order(self.kind, self.body)
        return self if body is self.body else replace(self, body=body)

    @cached_property
    def fields(self) -> Any:
        """Its identity, as data to compare field by field."""
        if self.request:
            return http.identity(self.request, self.body)
        return {"input": fields_of(parse_input(self.body))}

    @property
    def input(self) -> Any:
        return plain_input(self.request, self.body)

    def mentions(self, text: str) -> bool:
        """Whether a user may call it by this: a part of its URL, statement, key or path."""
        if self.request:
            return text in self.request.url
        return self.kind != "tool" and any(text in each for each in _texts(self.input))

    def __str__(self) -> str:
        if self.request:
            model = f" {self.name}:" if self.kind == "model" and " " not in self.name else ""
            return f"{self.kind}{model} {self.request.method} {self.request.url[:200]}"
        given = lines_by_name(parse_input(self.body))
        if isinstance(given, dict):
            width = 60 if self.kind == "tool" else 160  # A statement, a path or a command.
            listed = ", ".join(f"{name}={brief(value, width)}" for name, value in given.items())
        else:
            listed = "" if given is None else brief(given)
        return f"{self.kind} {self.name}({listed[:240]})"


def _texts(given: Any) -> Iterator[str]:
    if isinstance(given, str):
        yield given
    elif isinstance(given, dict):
        for each in given.values():
            yield from _texts(each)
    elif isinstance(given, list):
        yield " ".join(text for each in given for text in _texts(each))


def summary(event: Event) -> str:
    if event.place:
        return f"{event.kind} {event.name.partition('/')[0]} read in {event.place}"
    if event.request:  # Its body is not shown, and need not be rebuilt.
        return str(Attempt(event.kind, event.name, event.request, b""))
    return str(Attempt.of(event))


def canonical_body(request: http.Request | None, body: bytes) -> str:
    if request is None:
        return canonical(parse_input(body))
    return json.dumps(http.body_identity(request, body), sort_keys=True)


def digest(request: http.Request | None, body: bytes) -> str:
    return hashlib.sha256(canonical_body(request, body).encode(errors="surrogatepass")).hexdigest()


def compare(event: Event, attempt: Attempt) -> list[Difference]:
    """What tells a call from a recorded one of the same name."""
    if event.body.digest:
        found: list[Difference] = []
        if event.request and attempt.request:
            found += differences(http.envelope(event.request), http.envelope(attempt.request))
        if event.body.digest != attempt.digest:
            path = "input (the tape has only its digest)"
            found.append(Difference(path, event.body.digest, attempt.digest))
        return found
    recorded, attempt = Attempt.of(event).ordered, attempt.ordered
    if attempt.request:
        return list(differences(recorded.fields, attempt.fields))
    return value_differences(parse_input(recorded.body), parse_input(attempt.body), "input")


def value_differences(recorded: Any, replayed: Any, path: str) -> list[Difference]:
    """The fields in which two tagged values differ, or else the types."""
    found = list(differences(fields_of(recorded), fields_of(replayed), path))
    if len(found) > 1:  # Leave out what does not count, such as the headers on an exception.
        old, new = (fields_of(canonical_data(side)) for side in (recorded, replayed))
        counting = [each.path for each in differences(old, new, path)]
        found = [each for each in found if _among(each.path, counting)] or found
    return found or list(_in_type(unshare(recorded), unshare(replayed), path))


def _among(path: str, others: list[str]) -> bool:
    # A set's members stand at other indexes once sorted.
    stem = path.partition("[")[0]
    return len(others) > 100 or any(other.partition("[")[0] == stem for other in others)


def _in_type(recorded: Any, replayed: Any, path: str) -> Iterator[Difference]:
    if canonical(recorded) == canonical(replayed):
        return
    shapes = [_shape(side) for side in (recorded, replayed)]
    if shapes[0] is None or shapes[0] != shapes[1]:
        shown = [Shown(show(side)) for side in (recorded, replayed)]
        yield Difference(path, *(shown if shown[0] != shown[1] else (recorded, replayed)))
    elif isinstance(recorded, list):
        for index, pair in enumerate(zip(recorded, replayed, strict=True)):
            yield from _in_type(*pair, f"{path}[{index}]")
    else:
        for key in recorded:
            yield from _in_type(recorded[key], replayed[key], f"{path}.{key}")


def _shape(data: Any) -> object:
    """The length of a plain list, or the keys of a plain dict."""
    if isinstance(data, dict) and "$" not in data:
        return data.keys()
    return len(data) if isinstance(data, list) else None


class Matcher:
    def __init__(self, events: tuple[Event, ...]) -> None:
        self._unclaimed: dict[tuple[Any, ...], dict[int, Event]] = {}
        self._digests: dict[int, str] = {}
        for event in events:
            if not (event.place or event.look):
                self._unclaimed.setdefault(_group(event), {})[event.step] = event

    def find(self, attempt: Attempt) -> Event | None:
        return next(self.equal(attempt), None)

    def equal(self, attempt: Attempt) -> Iterator[Event]:
        return (event for event in self.candidates(attempt) if self._same(event, attempt))

    def claim(self, event: Event) -> None:
        del self._unclaimed[_group(event)][event.step]

    def left(self, parent: int | None) -> list[Event]:
        groups = (events for key, events in self._unclaimed.items() if key[0] == parent)
        return sorted(
            (event for events in groups for event in events.values()), key=lambda e: e.step
        )

    def candidates(self, attempt: Attempt) -> Iterator[Event]:
        """Events of the same name: first by call id, then by flow, then by occurrence."""
        later: list[tuple[bool, bool, int, Event]] = []
        for event in self._unclaimed.get(_group(attempt), {}).values():
            rank = event.call_id != attempt.call_id, event.flow != attempt.flow
            if any(rank):
                later.append((*rank, event.step, event))
            else:
                yield event
        yield from (ranked[-1] for ranked in sorted(later))

    def near(self, attempt: Attempt) -> list[tuple[Event, list[Difference]]]:
        """The closest events, with what differs. The flow's next call of that name leads."""
        found = []
        for event in self.candidates(attempt):
            if _same_endpoint(event, attempt):
                found.append((event, compare(event, attempt)))
            if len(found) == _NEAREST_AMONG:
                break
        if found and found[0][0].flow == attempt.flow:
            return found
        return sorted(found, key=lambda pair: len(pair[1]))

    def _same(self, event: Event, attempt: Attempt) -> bool:
        old, new = event.request, attempt.request
        if old and new and old != new and http.envelope(old) != http.envelope(new):
            return False
        if event.body.digest:
            return event.body.digest == attempt.digest
        if old and new and not event.body.whole:
            return http.unbounded(new, attempt.body).startswith(
                http.unbounded(old, event.body.read())
            )
        if event.body.size == len(attempt.body) and event.body.read() == attempt.body:
            return True
        if event.step not in self._digests:
            self._digests[event.step] = Attempt.of(event).ordered.digest
        return self._digests[event.step] == attempt.ordered.digest


def _group(call: Event | Attempt) -> tuple[Any, ...]:
    if call.request and call.kind in ("model", "http"):
        # Not by kind: older tapes tell a model's calls from others by the path alone.
        return call.parent, http.is_model_path(urlsplit(call.request.url).path)
    return (call.parent, call.kind, None if call.request else call.name)


def _same_endpoint(event: Event, attempt: Attempt) -> bool:
    """Whether a request is better told as a changed one than as a new one."""
    if not (event.request and attempt.request):
        return True
    old, new = http.envelope(event.request), http.envelope(attempt.request)
    paths = [side["path"].split("/") for side in (old, new)]
    changed = sum(a != b for a, b in zip(*paths, strict=False)) + abs(len(paths[0]) - len(paths[1]))
    return changed == 0 or (old["method"] == new["method"] and changed == 1 and len(paths[0]) > 2)
