"""Likely causes of a divergence. Each needs evidence in the values that differ."""

import base64
import hashlib
import re
import shlex
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from otel_replay._core.diff import ABSENT, Difference, shared_ends
from otel_replay._core.matching import Attempt
from otel_replay._core.tape import Tape, notes_on_secrets
from otel_replay._replay.explain import seed_mismatch
from otel_replay._wire.redact.ledger import PLACEHOLDER

_WORD = re.compile(r"[\w.:+\[\]-]*")
_DRAWN = re.compile(r"(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{8,}|\d{6,}")
# A clock's stand-in is close to the real time, so a changed day or hour is not its doing.
_INSTANT = re.compile(r"(?<=\d\d:\d\d:)\d\d(?:\.\d+)?|\d{10}(?:\.?\d+)?")
_DURATION = re.compile(r"\d+\.\d{4,}")
_LOGGING_IN = re.compile(r"token|oauth|log_?in|sign_?in|credential|authenticat", re.IGNORECASE)
_CONVERSATIONS = ("messages", "input", "contents")
_MOST_LOOKED_AT = 20
_SHORTEST_PART = 3
_PREFIX_LENGTH = 8


@dataclass
class Evidence:
    """What a replay has met so far that may explain a difference."""

    stand_ins: dict[str, tuple[str, set[str]]] = field(default_factory=dict)
    """For the place of each read that is not on the tape: its kind, and its stand-ins' prefixes.

    The kind is "rng", "clock", or "stopwatch" for a clock that only measures durations.
    """
    defaults: list[Difference] = field(default_factory=list)
    """Changed defaults of the entry's parameters that the recorded call left out."""
    left_unchanged: dict[str, Any] = field(default_factory=dict)
    """The values that a skipped body had changed in the recording, by their place in words."""
    reordered: bool = False
    race: str = ""
    """Says where threads raced, if they did."""
    given_callbacks: dict[str, None] = field(default_factory=dict)
    """The skipped tools that were handed a function."""

    def stood_in(self, place: str, kind: str, name: str, value: Any) -> None:
        if kind == "clock" and name.removesuffix("_ns") != "time":
            self.stand_ins.setdefault(place, ("stopwatch", set()))
            return
        values = self.stand_ins.setdefault(place, (kind, set()))[1]
        if len(values) >= _MOST_LOOKED_AT:
            return
        if len(start := str(value)[:_PREFIX_LENGTH]) == _PREFIX_LENGTH:
            values.add(start)
        if kind == "clock":  # The recorded process may have kept a time from days before.
            with suppress(OverflowError, OSError, ValueError):
                values.add(time.strftime("%Y-%m-%d", time.localtime(value / 1e9)))


def likely(
    found: list[Difference], step: int | None, tape: Tape, evidence: Evidence
) -> Iterator[str]:
    if signal := tape.reasons.get("signal"):
        yield f"Likely cause: {signal}"
    found = found[:_MOST_LOOKED_AT]
    parts = list(map(_changed_parts, found))
    for default in evidence.defaults:
        if any(str(default.replayed) in now and str(default.recorded) in old for old, now in parts):
            yield f"Likely cause: the entry's default of {default.in_words()}."
    if any(each.path == "host" for each in found):
        yield (
            "The host differs. Give the client the base URL that it had in the recording (it is "
            "never contacted), or replay with --ignore host."
        )
    sets_are_alike = tape.header["hash_seed"] and not seed_mismatch(tape)
    if any(each.only_in_order for each in found) and not (evidence.reordered or sets_are_alike):
        if evidence.race:  # It gives the same items in another order too.
            yield evidence.race
        how = "Less likely" if evidence.race else "Possible cause"
        yield f"{how}: the same items in another order, as a set gives them. " + (
            seed_mismatch(tape) or "Sort them, or record with a fixed PYTHONHASHSEED."
        )
        return
    if source := _redacted_source(tape, step, found, [now for _, now in parts]):
        yield (
            f"Likely cause: {source} was redacted, so replay hands the code a placeholder. What it "
            "derives from the real value (a hash, a length, a part) comes out differently."
        )
        return
    if _lacks_history(found, step, tape):
        yield (
            "Likely cause: the recorded request had earlier messages, which an object kept from "
            "the runs before. Name where they are kept, by its path from the module's globals or "
            'from self, and record again: @replayable(state=["agent.messages"]).'
        )
        return
    yield from _unrecorded_reads(parts, tape, evidence)
    yield from _skipped_body(found, evidence)


def _lacks_history(found: list[Difference], step: int | None, tape: Tape) -> bool:
    """Whether the first model request lacks nothing but earlier turns of its conversation."""
    first = next((each for each in tape.events if each.kind == "model" and not each.parent), None)
    if first is None or first.step != step or first.body.digest:
        return False
    if not isinstance(request := Attempt.of(first).fields.get("body"), dict):
        return False
    key = next((name for name in _CONVERSATIONS if isinstance(request.get(name), list)), None)
    paths = {f"{key}[{index}]" for index in range(len(request[key]) - 1)} if key else set()
    return all(
        each.replayed is ABSENT and each.path.removeprefix("body.") in paths for each in found
    ) and any(_is_an_answer(each.recorded) for each in found)


def _is_an_answer(message: Any) -> bool:
    return isinstance(message, dict) and message.get("role") in ("assistant", "model")


def _changed_parts(difference: Difference) -> tuple[str, str]:
    """Both sides, less the whole words with which they both begin or end."""
    old, now = (str(side) for side in difference[1:])
    start, end = shared_ends(old, now)
    start -= len(_word_at(old[:start][::-1]))
    end -= len(_word_at(old[len(old) - end :]))
    return old[start : len(old) - end], now[start : len(now) - end]


def _word_at(text: str) -> str:
    return found[0] if (found := _WORD.match(text)) else ""


def _unrecorded_reads(
    parts: list[tuple[str, str]], tape: Tape, evidence: Evidence
) -> Iterator[str]:
    if _is_replaced(_DRAWN, parts):
        yield from (f"Possible cause: {note}" for note in notes_on_secrets(tape))
    reads = [
        place
        for place, (kind, values) in evidence.stand_ins.items()
        if _may_have_made(kind, parts)
        or any(value in now and value not in old for value in values for old, now in parts)
    ]
    if listed := ", ".join(reads[:5]):
        yield f"Possible cause: these reads are not on the tape, and got stand-ins: {listed}."


def _may_have_made(kind: str, parts: list[tuple[str, str]]) -> bool:
    if kind == "stopwatch":
        return any(_DURATION.findall(old) not in ([], _DURATION.findall(now)) for old, now in parts)
    return _is_replaced(_INSTANT if kind == "clock" else _DRAWN, parts)


def _is_replaced(form: re.Pattern[str], parts: list[tuple[str, str]]) -> bool:
    """Whether one id or time stands in the place of another of the same length."""
    pairs = [(form.findall(old), form.findall(now)) for old, now in parts]
    return any(old != now and [*map(len, old)] == [*map(len, now)] for old, now in pairs)


def _skipped_body(found: list[Difference], evidence: Evidence) -> Iterator[str]:
    lacks = any(each.replayed is ABSENT for each in found)
    for place, value in evidence.left_unchanged.items():
        is_it = any(type(each.replayed) is type(value) and each.replayed == value for each in found)
        if is_it or (lacks and isinstance(value, list | dict)):
            yield (
                "Likely cause: replay skips a tool's body, and with it any change to `self` or to "
                f"a closure, here to {place}. Have the tool return what it changes."
            )
            return
    if lacks and evidence.given_callbacks:
        yield (
            f"Possible cause: {', '.join(evidence.given_callbacks)} was given a callback, which "
            "replay does not call, since it skips the body. Have the tool yield what it reports."
        )


def _redacted_source(
    tape: Tape, step: int | None, found: list[Difference], parts: list[str]
) -> str:
    """Where the code got a placeholder that the new value is made of."""
    numbers = {each.replayed for each in found if type(each.replayed) is int}
    for source, text in _values_given(tape, step) if found else ():
        for placeholder in dict.fromkeys(each[0] for each in PLACEHOLDER.re.finditer(text)):
            if len(placeholder) in numbers or any(
                _is_derived_from(placeholder, each) for each in parts
            ):
                return source
    return ""


def _values_given(tape: Tape, before: int | None) -> Iterable[tuple[str, str]]:
    """What the tape has handed to the code before that step, each with its source in words."""
    yield "an argument of the entry", str([tape.header["arguments"], tape.header["state"]])
    for event in tape.events[: before and before - 1]:
        given = event.output if event.parent is None else None
        yield (
            f"the answer of step {event.step}",
            str(given.get("body") if event.request and given else given),
        )


def _is_derived_from(placeholder: str, text: str) -> bool:
    content = placeholder.encode()
    made = [hashlib.new(name, content).hexdigest() for name in ("md5", "sha1", "sha256", "sha512")]
    if any(each[:6] in text for each in (*made, base64.b64encode(content).decode())):
        return True
    # Its start and its end each have a bracket, so ordinary words do not pass for them.
    ends = placeholder[:_SHORTEST_PART], placeholder[-_SHORTEST_PART:]
    return any(each.lower() in text.lower() for each in ends) and not PLACEHOLDER.re.search(text)


def of_new_call(attempt: Attempt) -> str:
    if attempt.kind != "model" and _LOGGING_IN.search(attempt.name):
        return (
            "Possible cause: this looks like a log-in, which a warm process keeps in a cache. Put "
            "@tool outside the cache and record again, or answer it now with "
            f"{_supply(attempt)}"
        )
    return f"To answer this call, and go on: {_supply(attempt)}"


def _supply(attempt: Attempt) -> str:
    name = attempt.name
    if attempt.request and attempt.kind != "model":
        address = urlsplit(attempt.request.url)
        name = address.path if len(address.path) > 1 else address.netloc
    name = name.partition("=")[0]
    return f"--supply {shlex.quote(f'{name}=ANSWER')}, where ANSWER is JSON or text."
