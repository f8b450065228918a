"""A run's memory of what it has redacted, and under which placeholder."""

import json
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from urllib.parse import quote, quote_plus

from otel_replay._core.text import words
from otel_replay._wire.redact.edits import Lazy

REDACTED = "[REDACTED]"
CREDENTIAL, FIELD, MATCH, PRIVATE = "REDACTED", "FIELD", "MATCH", "PRIVATE"
INSIDE = r"REDACTED(?:-\d{1,9})?|(?:EMAIL|PHONE|CARD|FIELD|MATCH|PRIVATE)-[is]?\d{1,9}"
PLACEHOLDER = Lazy(rf"\[(?:{INSIDE})\]")
NUMBERED = Lazy(r"\[REDACTED-\d{1,9}\]")
OF_A_VARIABLE = Lazy(r"\[REDACTED-\d{9}\]")

ANSWERS = ("out", "sub-out")
# The letter before a number. See `Redactor` for what each series is.
_SERIES = {"out": "", "request": "", "in": "i", "sub": "s", "sub-out": "s"}
_HANDED_BACK = Lazy(r"\[?(REDACTED(?:-\d{1,9})?)\]?")
_SHORTEST, _SHORTEST_WORD, _SHORTEST_DOUBTFUL = 6, 8, 16
_FEW, _HEAD = 64, 10
_WORDS = Lazy(r"[A-Za-z]+(?:[ _.-][A-Za-z]+)*+")
_LETTERS = Lazy(r"[a-z]+")
_NEVER_ESCAPED = Lazy(r"[A-Za-z0-9_.-]+")
_LONG_WORD = Lazy(rb"[A-Za-z0-9_.-]{%d,}" % _HEAD)
_STAND_INS = words("""
    a access admin anthropic any anything api change changeme default dummy empty example fake
    here hidden ignored is key lm local localhost me missing mock my needed no none not
    offline ollama openai optional otel password placeholder postgres real redacted replay
    required secret set sk string studio test testing token undefined unknown unused used
    value whatever your
""")


def placeholder_of_variable(name: str) -> str:
    """Made of the name alone, so that one import of a service fits all of its tapes."""
    return f"[{CREDENTIAL}-{10**8 + zlib.crc32(name.encode()) % (9 * 10**8)}]"


def is_distinctive(value: str, doubtful: bool = False) -> bool:
    """Whether replacing `value` everywhere would spare ordinary words and stand-in keys."""
    if len(value) < _SHORTEST or len(set(value)) < 3 or PLACEHOLDER.re.search(value):
        return False
    if _HANDED_BACK.re.fullmatch(value):
        return False
    if _WORDS.re.fullmatch(value):
        shortest = _SHORTEST_DOUBTFUL if doubtful else _SHORTEST_WORD
        return len(value) >= shortest and not is_stand_in(value)
    return not doubtful or len(value) >= _SHORTEST_WORD


def is_stand_in(value: str) -> bool:
    """Whether it is what people write where a client wants a key: "dummy", "not-needed"."""
    return bool(_WORDS.re.fullmatch(value)) and _STAND_INS.issuperset(
        _LETTERS.re.findall(value.lower())
    )


class Ledger:
    def __init__(self) -> None:
        self.series = "in"
        self.placeholders: dict[str, str] = {}
        self.counts: defaultdict[tuple[str, str], int] = defaultdict(int)
        # Values first numbered in the crossing at hand: only these may still be renamed.
        self.fresh: dict[str, str] = {}
        # For each learned value, a part of it that no escaping changes.
        self.anchors: list[bytes] = []
        self._heads: set[bytes] = set()
        self._short_anchors: list[bytes] = []
        """Those that are too short to be known by their first characters, as `_heads` are."""
        self.longest = 0
        self.on_secret: Callable[[str], None] = lambda value: None
        """Told of each value that goes as a credential or by its field's name, once."""
        self.answered: dict[str, str] = {}
        """The placeholders of the credentials that the code was given."""
        self.variables: dict[str, str] = {}
        """The name of the secret variable that holds each value. Only a web request has them."""
        self._numbers = 0
        self._own: set[str] = set()
        self._forms: dict[str, str] = {}
        self._by_start: dict[str, set[int]] = {}

    def placeholder(self, value: str, label: str) -> str:
        if label == CREDENTIAL:
            return self._credential(value)
        if PLACEHOLDER.re.fullmatch(value):
            return value
        if value not in self.placeholders:
            letter = _SERIES[self.series]
            self.counts[label, letter] += 1
            name = self.placeholders[value] = f"[{label}-{letter}{self.counts[label, letter]}]"
            if self.series == "in":
                self.fresh[name] = value
            if label == FIELD:
                self.on_secret(value)
        return self.placeholders[value]

    def _credential(self, value: str) -> str:
        """Credentials in answers are numbered as they come, so that code can tell them apart.

        The code's own are not: a replay has other keys, or one stand-in for them all.
        """
        if handed_back := _HANDED_BACK.re.fullmatch(value):
            return f"[{handed_back[1]}]"
        if value not in self.placeholders:
            self.placeholders[value] = REDACTED
            self.on_secret(value)
        if value in self.variables and self.series in (*ANSWERS, "request"):
            self.answered[value] = placeholder_of_variable(self.variables[value])
        if self.series in ANSWERS:
            if value not in self.answered:
                self._numbers += 1
                self.answered[value] = f"[{CREDENTIAL}-{self._numbers}]"
            return self.answered[value]
        if self.series == "request":
            self.answered.setdefault(value, REDACTED)
        elif self.series == "in" and value not in self.answered:
            self._own.add(value)
        return REDACTED if value in self._own else self.answered.get(value, REDACTED)

    def bind(self, value: str, name: str) -> None:
        """From now on the value has the placeholder that the recording gave it."""
        if NUMBERED.re.fullmatch(name):
            self.answered[value], name = name, REDACTED
        self.placeholders[value] = name
        self.learn(value, CREDENTIAL)

    def is_credential(self, value: str) -> bool:
        return self.placeholders.get(value) == REDACTED

    def known(self, value: str) -> str:
        """The placeholder of a value that was redacted before."""
        return self._credential(value) if self.is_credential(value) else self.placeholders[value]

    def is_learned(self, value: str) -> bool:
        return value in self._forms

    def learn(self, value: str, label: str, doubtful: bool = False) -> None:
        """Look for `value` in all later text. A doubtful one may be a word or a stand-in key."""
        if value in self._forms or not is_distinctive(value, doubtful):
            return
        self.placeholder(value, label)
        anchor = max(_NEVER_ESCAPED.re.findall(value), key=len, default="")
        for form in [value] if anchor == value else _escaped(value):
            self._forms.setdefault(form, value)
            self._by_start.setdefault(form[:_SHORTEST], set()).add(len(form))
        self.longest = max(self.longest, len(value))
        self.anchors.append(anchor.encode())
        if len(anchor) < _HEAD:
            self._short_anchors.append(anchor.encode())
        else:
            self._heads.add(anchor[:_HEAD].encode())

    def may_occur(self, data: bytes) -> bool:
        anchors = self.anchors
        if len(anchors) > _FEW:  # As after a table of users, with a password's hash in each row.
            anchors = self._short_anchors
            if len(anchors) > _FEW or self._has_head(data):
                return True
        for anchor in anchors:  # noqa: SIM110
            if data.find(anchor) >= 0:  # `in` first tries bytes as a number, which takes longer.
                return True
        return False

    def _has_head(self, data: bytes) -> bool:
        return any(
            word[at : at + _HEAD] in self._heads
            for word in _LONG_WORD.re.findall(data)
            for at in range(len(word) - _HEAD + 1)
        )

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


def _escaped(value: str) -> list[str]:
    """The value as it is, and as it stands in a URL, in JSON and in a repr."""
    raw = value.encode("utf-8", "replace")
    literals = (json.dumps(value), json.dumps(value, ensure_ascii=False), repr(value))
    return [value, quote(raw, ""), quote_plus(raw), *(each[1:-1] for each in literals)]


def _is_part_of_word(text: str, start: int, end: int) -> bool:
    """Whether a short number or word only happens to stand inside a longer one."""
    value, around = text[start:end], text[max(start - 1, 0) : start] + text[end : end + 1]
    if len(value) >= _SHORTEST_DOUBTFUL:
        return False
    if value.isdigit():
        return any(map(str.isdigit, around))
    return value.isalpha() and any(each.isalpha() and each.isascii() for each in around)
