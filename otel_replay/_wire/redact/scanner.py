"""Find the secrets in text, which may hold JSON, which may hold text again."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from os.path import commonprefix
from typing import TypeVar
from urllib.parse import quote, unquote

from otel_replay._wire.redact import formats, looks, names, source_code
from otel_replay._wire.redact.assignments import Found, is_scheme_alone, without_scheme
from otel_replay._wire.redact.edits import (
    Edit,
    Lazy,
    edited,
    in_bytes,
    merged,
    placer,
    shifted,
    to_text,
)
from otel_replay._wire.redact.json_walk import JsonWalk
from otel_replay._wire.redact.ledger import CREDENTIAL, INSIDE, PLACEHOLDER, REDACTED, Ledger
from otel_replay._wire.redact.patterns import ready_spans
from otel_replay._wire.redact.rules import Rules

T = TypeVar("T")

_DEEPEST = 24
# Two expressions, since one that begins with a literal is searched for many times faster.
_LIST_START = Lazy(r'\A\s*+\[(?=\s*+["\[{])')
_OBJECT_START = Lazy(r'\{(?=\s*+"(?:[^"\\\n]|\\.){0,200}+"\s*+:)')
_ENCODED_PLACEHOLDER = Lazy(rf"%(?:25)*+5[Bb]({INSIDE})%(?:25)*+5[Dd]")
_COMPONENT = Lazy(r"""[^\s&=?/#"'<>]++""")
_ESCAPE = Lazy(r"[%+]")
_ESCAPED_COMPONENT = Lazy(r"""(?<![^\s&=?/#"'<>])[^\s&=?/#"'<>%+]*+[%+][^\s&=?/#"'<>]*+""")
_PERCENT = Lazy(
    r"(?i)%[0-7][0-9a-f]|%[cd][0-9a-f]%[89ab][0-9a-f]|%e[0-9a-f](?:%[89ab][0-9a-f]){2}"
    r"|%f[0-4](?:%[89ab][0-9a-f]){3}"
)
_LOOKS = {names.WEAK: looks.looks_secret, names.WEAK_PASSWORD: looks.looks_like_password}
_GLUED = Lazy(r"[^\W_]\[REDACTED|\[REDACTED(?:-\d{1,9})?\][^\W_]")
_SHORTEST_SECRET = 4


class Scanner:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.ledger = Ledger()
        # Set when an object was met inside a secret list, where a body cannot be cut in parts.
        self.tangled = False
        self._depth = 0
        self._before_userinfo = (":", "://") if rules.defaults.follows_values else (":",)
        self._quick = rules.defaults.quick
        self._has_own_rules = bool(rules.fields or rules.patterns or rules.function)

    def settled(self, scan: Callable[..., T], *args: object) -> T:
        """Scan once more if values were learned, since they may also stand further up."""
        known = len(self.ledger.anchors)
        result = scan(*args)
        return result if len(self.ledger.anchors) == known else scan(*args)

    def suspects(self, data: bytes) -> bool:
        """A quick test that is true of all that holds a secret, however it is escaped."""
        return (
            (self._has_own_rules and self.rules.suspects(data))
            or self.ledger.may_occur(data)
            or self._quick.suspects(data)
        )

    def verdict(self, label: str | None, value: str) -> str | None:
        """The label under which a value goes, if it does. Under a weak name its looks decide."""
        if label not in _LOOKS:
            return None if is_scheme_alone(value) and self.rules.defaults.follows_values else label
        if len(value) < _SHORTEST_SECRET:
            return None
        if self.ledger.is_credential(value):
            return CREDENTIAL
        # A replay has placeholders where the recording has known values, and must decide alike.
        if self.ledger.may_occur(value.encode("ascii", "replace")):
            known = [Edit(start, end, REDACTED) for start, end, _ in self.ledger.occurrences(value)]
            value = edited(value, merged(known))
        rest = PLACEHOLDER.re.sub("", without_scheme(value))
        is_longer = " " not in value and _GLUED.re.search(value)
        return CREDENTIAL if is_longer or _LOOKS[label](rest) else None

    def spares_number(self, above: str | None, key: str, text: str) -> bool:
        """Whether a number or a date stays, though its container has the label `above`."""
        return (
            above == CREDENTIAL
            and self.rules.defaults.follows_values
            and names.is_ordinary_number(key, text)
            and not self.ledger.is_learned(text)
        )

    def field(self, value: str, label: str, doubtful: bool = False) -> str:
        """The placeholder for the whole value of a secret field."""
        bare = without_scheme(value) if label == CREDENTIAL else value
        doubtful = doubtful or bare != value
        if label == CREDENTIAL and self.rules.defaults.follows_values:
            bare = bare.strip()
        self.ledger.learn(bare, label, doubtful)
        return self.ledger.placeholder(bare, label)

    def replaced(self, text: str) -> str:
        return edited(text, self.scan(text))

    def scan(self, text: str) -> list[Edit]:
        if not text or not self.suspects(text.encode("ascii", "replace")):
            return []
        if self._depth > _DEEPEST:
            return self.prose(text)
        edits: list[Edit] = []
        done = 0
        self._depth += 1
        try:
            while opening := _LIST_START.re.match(text, done) or _OBJECT_START.re.search(
                text, done
            ):
                start = opening.end() - 1
                edits += shifted(self.prose(text[done:start]), done)
                walk = JsonWalk(self, text)
                done = walk.run(start, whole=False)
                edits += walk.edits
            return edits + shifted(self.prose(text[done:]), done)
        finally:
            self._depth -= 1

    def document(self, data: bytes) -> list[Edit]:
        """Edits of a body, or of a part of a JSON body that starts outside any string."""
        if not self.suspects(data):
            return []
        text = to_text(data)
        walk = JsonWalk(self, text)
        done = walk.run(0, whole=True) if text.lstrip()[:1] in ("{", "[", '"') else 0
        return in_bytes(text, walk.edits + shifted(self.scan(text[done:]), done))

    def prose(self, text: str, *, query: bool = False, own_function: bool = True) -> list[Edit]:
        """Edits of text that is not JSON. In a query, a plus sign stands for a space."""
        edits = self._numbered(text, [*self._literal(text), *self._by_rule(text)])
        # Where the function does not get the whole, it gets each value and path segment.
        each = bool(self.rules.function) and not own_function
        if each or "%" in text or (query and "+" in text):
            edits = merged([*edits, *self._components(text, query, each)])
        if self.rules.function and own_function and text.strip():
            before = edited(text, edits)
            after = self.rules.function(before)
            if not isinstance(after, str):
                raise TypeError(f"The redact function returned {type(after).__name__}, not text.")
            if after != before:
                return [_difference(text, after)]
        return [edit for edit in edits if text[edit.start : edit.end] != edit.text]

    def binary(self, data: bytes) -> list[Edit]:
        """Known values and key formats, overwritten at the same length to keep offsets valid."""
        if not self.ledger.may_occur(data) and not formats.key_spans(data, self._quick.keys):
            return []
        text = to_text(data)
        return [
            Edit(start, end, name.ljust(end - start, "*")[: end - start])
            for start, end, name in in_bytes(text, self._numbered(text, [*self._literal(text)]))
        ]

    def _literal(self, text: str) -> Iterator[Found]:
        data = text.encode("ascii", "replace")
        for start, end in formats.key_spans(data, self._quick.keys):
            yield Found(start, end, text[start:end], CREDENTIAL)
        if self.ledger.may_occur(data):
            spares_code = self.rules.defaults.follows_values
            for start, end, value in self.ledger.occurrences(text):
                if not (spares_code and source_code.is_name_at(text, start, end)):
                    yield Found(start, end, value, "")

    def _by_rule(self, text: str) -> Iterator[Found]:
        for start, end in formats.context_spans(text.encode("ascii", "replace")):
            yield Found(start, end, unquote(text[start:end]), CREDENTIAL, True)
        yield from self.rules.defaults.in_text(text, self)
        if not self.rules.patterns:
            return
        # Patterns must not see placeholders, or redacting twice would differ from once.
        masked = PLACEHOLDER.re.sub(lambda found: "\n" * len(found[0]), text)
        for name in self.rules.ready:
            for start, end in ready_spans(name, masked):
                yield Found(start, end, text[start:end], name.upper())
        for label, pattern in self.rules.expressions:
            for found in pattern.finditer(masked):
                if found[0].strip() and found[0] == text[found.start() : found.end()]:
                    yield Found(found.start(), found.end(), found[0], label)

    def _numbered(self, text: str, finds: list[Found]) -> list[Edit]:
        """Where finds overlap, the first and longest names them all; a credential wins a tie."""
        edits: list[Edit] = []
        finds.sort(key=lambda found: (found.start, -found.end, found.label != CREDENTIAL))
        for start, end, value, label, doubtful in finds:
            if edits and start < edits[-1].end:
                edits[-1] = edits[-1]._replace(end=max(end, edits[-1].end))
            elif not label:
                edits.append(Edit(start, end, self.ledger.known(value)))
            elif label.lower() in self.rules.ready:
                edits.append(Edit(start, end, self.ledger.placeholder(value, label)))
            else:
                name = self.field(value, label, doubtful)
                # URL parsers take brackets before the host for an IPv6 address.
                in_userinfo = text.startswith("@", end) and text.endswith(
                    self._before_userinfo, 0, start
                )
                bare = in_userinfo and label == CREDENTIAL
                edits.append(Edit(start, end, name[1:-1] if bare else name))
        return edits

    def _components(self, text: str, query: bool, each: bool) -> Iterator[Edit]:
        for found in _ENCODED_PLACEHOLDER.re.finditer(text):
            yield Edit(found.start(), found.end(), f"[{found[1]}]")
        if self._depth > _DEEPEST:
            return
        for component in _COMPONENT.re.finditer(text) if each else _escaped_components(text):
            raw = component[0]
            before = text[max(component.start() - 2, 0) : component.start()]
            spaced = query or before.endswith("=")
            is_value = each and before.endswith(("=", "/")) and before != "//"
            plain = _PERCENT.re.sub(_decoded, raw.replace("+", " ") if spaced else raw)
            if (is_value or plain != raw) and (edits := self.scan(plain)):
                place = placer(_PERCENT.re.finditer(raw))
                for start, end, name in edits:
                    first, last = (component.start() + place(at) for at in (start, end))
                    safe = "[]" if PLACEHOLDER.re.search(name) else ""
                    yield Edit(first, last, quote(name, safe, errors="replace"))


def _escaped_components(text: str) -> Iterator[re.Match[str]]:
    """The expression is slow, so it starts at the word that holds the next escape."""
    done = 0
    while escape := _ESCAPE.re.search(text, done):
        word = max(text.rfind(" ", done, escape.start()), done)
        if not (component := _ESCAPED_COMPONENT.re.search(text, word)):
            return
        yield component
        done = component.end()


def _decoded(escape: re.Match[str]) -> str:
    with suppress(UnicodeDecodeError):
        return unquote(escape[0], errors="strict")
    return "\ufffd"


def _difference(old: str, new: str) -> Edit:
    head = len(commonprefix([old, new]))  # noqa: RUF071
    tail = len(commonprefix([old[head:][::-1], new[head:][::-1]]))  # noqa: RUF071
    return Edit(head, len(old) - tail, new[head : len(new) - tail])
