"""A run's memory of what it has redacted, and under which placeholder."""

import json
from collections import Counter
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

from otel_replay._core.text import words
from otel_replay._wire.redact.edits import Lazy

REDACTED = "[REDACTED]"
CREDENTIAL, FIELD, MATCH, PRIVATE = "REDACTED", "FIELD", "MATCH", "PRIVATE"
INSIDE = r"REDACTED|(?:EMAIL|PHONE|CARD|FIELD|MATCH|PRIVATE)-[is]?\d{1,9}"
PLACEHOLDER = Lazy(rf"\[(?:{INSIDE})\]")

_SERIES = {"out": "", "in": "i", "sub": "s"}
_SHORTEST, _SHORTEST_WORD, _SHORTEST_DOUBTFUL = 6, 8, 16
_FEW = 64
_WORDS = Lazy(r"[A-Za-z]+(?:[ _.-][A-Za-z]+)*+")
_LETTERS = Lazy(r"[a-z]+")
_NEVER_ESCAPED = Lazy(r"[A-Za-z0-9_.-]+")
_STAND_INS = words("""
    a access admin anthropic any anything api change changeme default dummy empty example fake
    here hidden ignored is key lm local localhost me missing mock my needed no none not
    offline ollama openai optional otel password placeholder postgres real redacted replay
    required secret set sk string studio test testing token undefined unknown unused used
    value whatever your
""")


def is_distinctive(value: str, doubtful: bool = False) -> bool:
    """Whether replacing `value` everywhere would spare ordinary words and stand-in keys."""
    if len(value) < _SHORTEST or len(set(value)) < 3 or PLACEHOLDER.re.search(value):
        return False
    if _WORDS.re.fullmatch(value):
        shortest = _SHORTEST_DOUBTFUL if doubtful else _SHORTEST_WORD
        parts = _LETTERS.re.findall(value.lower())
        return len(value) >= shortest and not _STAND_INS.issuperset(parts)
    return not doubtful or len(value) >= _SHORTEST_WORD


class Ledger:
    def __init__(self) -> None:
        self.series = "in"
        self.placeholders: dict[str, str] = {}
        self.counts: Counter[tuple[str, str]] = Counter()
        # Values first numbered in the crossing at hand: only these may still be renamed.
        self.fresh: dict[str, str] = {}
        # For each learned value, a part of it that no escaping changes.
        self.anchors: list[bytes] = []
        self.longest = 0
        self._forms: dict[str, str] = {}
        self._by_start: dict[str, set[int]] = {}

    def placeholder(self, value: str, label: str) -> str:
        if label == CREDENTIAL:
            self.placeholders.setdefault(value, REDACTED)
            return REDACTED
        if PLACEHOLDER.re.fullmatch(value):
            return value
        if value not in self.placeholders:
            self.counts[label, self.series] += 1
            name = f"[{label}-{_SERIES[self.series]}{self.counts[label, self.series]}]"
            self.placeholders[value] = name
            if self.series == "in":
                self.fresh[name] = value
        return self.placeholders[value]

    def learn(self, value: str, label: str, doubtful: bool = False) -> None:
        """Look for `value` in all later text. A doubtful one may be a word or a stand-in key."""
        if value in self._forms or not is_distinctive(value, doubtful):
            return
        self.placeholder(value, label)
        raw = value.encode("utf-8", "replace")
        escaped = (json.dumps(value), json.dumps(value, ensure_ascii=False), repr(value))
        for form in (value, quote(raw, ""), quote_plus(raw), *(each[1:-1] for each in escaped)):
            self._forms.setdefault(form, value)
            self._by_start.setdefault(form[:_SHORTEST], set()).add(len(form))
        self.longest = max(self.longest, len(value))
        self.anchors.append(max(_NEVER_ESCAPED.re.findall(value), key=len, default="").encode())

    def may_occur(self, data: bytes) -> bool:
        return len(self.anchors) > _FEW or any(map(data.__contains__, self.anchors))

    def occurrences(self, text: str) -> Iterator[tuple[int, int, str]]:
        for start in self._starts(text):
            for length in self._by_start[text[start : start + _SHORTEST]]:
                end = start + length
                value = self._forms.get(text[start:end]) if end <= len(text) else None
                if value and not _is_part_of_word(text, start, end):
                    yield start, end, value

    def _starts(self, text: str) -> Iterator[int]:
        if len(self._by_start) > _FEW:
            known = self._by_start
            yield from (at for at in range(len(text)) if text[at : at + _SHORTEST] in known)
            return
        for start in self._by_start:
            at = text.find(start)
            while at >= 0:
                yield at
                at = text.find(start, at + 1)


def _is_part_of_word(text: str, start: int, end: int) -> bool:
    """Whether a short number or word only happens to stand inside a longer one."""
    value, around = text[start:end], text[max(start - 1, 0) : start] + text[end : end + 1]
    if len(value) >= _SHORTEST_DOUBTFUL:
        return False
    if value.isdigit():
        return any(map(str.isdigit, around))
    return value.isalpha() and any(each.isalpha() and each.isascii() for each in around)
