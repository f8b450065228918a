"""What to redact: the defaults, and what the user adds to them."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from otel_replay._wire.redact import names
from otel_replay._wire.redact.defaults import CURRENT, Defaults
from otel_replay._wire.redact.format1 import FORMAT_1
from otel_replay._wire.redact.ledger import CREDENTIAL, FIELD, MATCH, PRIVATE
from otel_replay._wire.redact.patterns import READY, can_travel

_MOST_ON_TAPE = 1000
_LONGEST_NAME = 100
_DIGITS = bytes(ord("0") if chr(byte) in "0123456789" else ord(" ") for byte in range(256))
_MALFORMED = (
    *(AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError),
    re.error,
)


@dataclass(frozen=True)
class Rules:
    fields: Iterable[str] = ()
    patterns: Iterable[str | re.Pattern[str]] = field(default=(), repr=False)
    function: Callable[[str], str] | None = None
    defaults: Defaults = field(default=CURRENT, repr=False)

    def __post_init__(self) -> None:
        for name in ("fields", "patterns"):
            given = getattr(self, name)
            if isinstance(given, str | bytes) or not isinstance(given, Iterable):
                raise ValueError(f"redact_{name} takes a list. Put a single one in brackets.")
            object.__setattr__(self, name, tuple(given))
        for name in self.fields:
            if not isinstance(name, str) or not names.squeezed(name):
                raise ValueError(f"redact_fields holds {name!r}. Give names, such as 'ssn'.")
        if self.function is not None and not callable(self.function):
            raise ValueError("redact takes a function from text to text. Pass it uncalled.")
        self.expressions  # noqa: B018 (a bad pattern is refused now, not in a run)

    @cached_property
    def ready(self) -> tuple[str, ...]:
        return tuple(name for name in READY if name in self.patterns)

    @cached_property
    def expressions(self) -> tuple[tuple[str, re.Pattern[str]], ...]:
        """The user's own patterns, each with the label of its placeholders."""
        compiled = [
            _compiled(pattern, number)
            for number, pattern in enumerate(self.patterns, 1)
            if pattern not in self.ready
        ]
        return tuple((MATCH if can_travel(each) else PRIVATE, each) for each in compiled)

    @cached_property
    def own_names(self) -> frozenset[str]:
        return frozenset(map(names.squeezed, self.fields))

    def suspects(self, data: bytes) -> bool:
        """A quick test that is true of all in which the user's own rules could find something."""
        if self.function or self.expressions:
            return True
        if self.own_names:
            joined = data.lower().translate(None, b"_-. ")
            if any(not name.isascii() or name.encode() in joined for name in self.own_names):
                return True
        if "email" in self.ready and b"@" in data:
            return True
        wants_numbers = "card" in self.ready or "phone" in self.ready
        return wants_numbers and b"0" * 8 in data.translate(_DIGITS, b" .()-")

    def label(self, name: str) -> str | None:
        """How the value of a field of this name is redacted, if at all."""
        return self._remembered_label(name) if len(name) <= _LONGEST_NAME else None

    @cached_property
    def _remembered_label(self) -> Callable[[str], str | None]:
        return lru_cache(maxsize=2048)(self._label)

    def _label(self, name: str) -> str | None:
        whole = self._word_label(name)
        if ":" not in name or not self.defaults.follows_values or whole:
            return whole
        # In a key such as `password:ada` or `password:attempts`, the value's looks must decide.
        found = {self._word_label(part) for part in name.split(":")}
        found |= {names.WEAK_PASSWORD} if CREDENTIAL in found else set()
        return next(
            (each for each in (FIELD, names.WEAK_PASSWORD, names.WEAK) if each in found), None
        )

    def _word_label(self, name: str) -> str | None:
        default = self.defaults.label(name)
        if default == CREDENTIAL or not self.own_names:
            return default
        return default if self.own_names.isdisjoint(names.endings(name)) else FIELD

    def describe(self) -> dict[str, Any]:
        """The rules as JSON, less the function and any pattern that is unsafe on a tape."""
        shared = [[each.pattern, each.flags] for label, each in self.expressions if label == MATCH]
        return {
            "defaults": 2,
            "fields": list(self.fields),
            "ready": list(self.ready),
            "patterns": shared,
            "withheld": len(self.expressions) - len(shared),
            "function": self.function is not None,
        }

    @classmethod
    def from_description(cls, data: Any, local: "Rules | None" = None) -> "Rules":
        """A tape's rules. `local`, the application's own, supplies what the tape withheld."""
        try:
            fields, ready, patterns = (data.get(key, []) for key in ("fields", "ready", "patterns"))
            if len(fields + ready + patterns) > _MOST_ON_TAPE or not set(ready) <= READY.keys():
                raise ValueError
            shared = [re.compile(text[:1000], flags & ~re.DEBUG) for text, flags in patterns]
            if not all(map(can_travel, shared)):
                raise ValueError
            local = local or cls()
            withheld = [each for label, each in local.expressions if label == PRIVATE]
            return cls(
                fields,
                [*ready, *shared, *(withheld if data.get("withheld") else ())],
                local.function if data.get("function") else None,
                {1: FORMAT_1, 2: CURRENT}[data.get("defaults", 1)],
            )
        except _MALFORMED:
            raise ValueError(
                "The tape's redaction rules are malformed or unsafe to run. Record the run again."
            ) from None


def _compiled(pattern: object, number: int) -> re.Pattern[str]:
    # Messages give the pattern's number, since its text may be a secret.
    which = f"Pattern {number} of redact_patterns"
    if isinstance(pattern, str):
        try:
            pattern = re.compile(pattern)
        except re.error as error:
            raise ValueError(
                f"{which} is not a regular expression ({error}). For literal text use re.escape()."
            ) from None
    if not isinstance(pattern, re.Pattern) or not isinstance(pattern.pattern, str):
        raise ValueError(f"{which} must be a text regular expression, 'email', 'phone' or 'card'.")
    if pattern.match(""):
        raise ValueError(f"{which} matches empty text. Make it need a character (+ instead of *).")
    return pattern
