"""Random values that turn out to be secrets: `mail(reset_token=str(uuid4()))`.

The tape gets another value of the same form in the place of such a draw. Replay hands the code
that one, and it is redacted where the real one was.
"""

import hashlib
import uuid
import weakref
from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from otel_replay._wire.redact.edits import Lazy
from otel_replay._wire.redact.ledger import CREDENTIAL, Ledger
from otel_replay._wire.redact.picks import picked

_MOST_KEPT = 10_000
_LONGEST_SECRET, _SHORTEST_SPELLED = 256, 6
# So many digits of an id identify it, also where the code shortens it or adds a prefix.
_MARK = 8
_SMALLEST_NUMBER = 1000
_HEX = Lazy(r"[0-9a-f][0-9a-f-]{7,}+")
_DIGITS = Lazy(r"\d{4,16}+")
_RANGE = Lazy(r"(-?\d++)\.\.(-?\d++)\Z")
_BITS = Lazy(r"bits\((\d++)\)\Z")


class Draw:
    """One random value. Any thread may make one, and so tell the run's `Drawn` of it."""

    __slots__ = ("instead", "name", "secret", "value", "was_stored")

    def __init__(self, name: str, value: Any, fresh: "deque[Draw]") -> None:
        self.name, self.value = name, value
        self.secret = 0
        """Which of the run's drawn secrets it is, if it is one."""
        self.instead = value
        self.was_stored = False
        fresh.append(self)

    def stored(self) -> Any:
        """What goes on the tape."""
        self.was_stored = True
        return self.instead


class Drawn:
    def __init__(self, ledger: Ledger) -> None:
        self.fresh: deque[Draw] = deque(maxlen=_MOST_KEPT)
        self.exposed: list[str] = []
        """The names of draws that became secrets only after they were stored."""
        self._ledger: Ledger = weakref.proxy(ledger)  # The redactor holds both.
        ledger.on_secret = self._check
        self._draws: deque[Draw] = deque(maxlen=_MOST_KEPT)
        self._by_mark: dict[str, list[Draw]] = {}
        self._hidden = 0

    def _check(self, secret: str) -> None:
        if len(secret) > _LONGEST_SECRET or not (self.fresh or self._draws):
            return
        self._index()
        found = [draw for mark in _marks_in(secret) for draw in self._by_mark.get(mark, ())]
        # Ids that are made from the time begin alike, so only the whole tells them apart.
        digits = secret.replace("-", "").lower()
        found = [d for d in found if "-" not in str(d.value) or d.value.replace("-", "") in digits]
        sampled: dict[str, dict[int, int]] = {}
        for draw in found or self._spelling(secret) or self._picked(secret):
            if draw.secret:
                continue
            if draw.was_stored:
                self.exposed.append(draw.name)
            self._hidden += 1
            draw.secret = self._hidden
            draw.instead = _stand_in(draw)
            if draw.name.startswith("sample/0.."):
                draw.instead = _repeating_alike(draw, sampled.setdefault(draw.name, {}))
            # Elsewhere it would give the secret away, and on replay it would differ.
            for form in _forms(draw) if found else ():
                self._ledger.learn(form, CREDENTIAL)

    def _index(self) -> None:
        if len(self._by_mark) > 4 * _MOST_KEPT:
            self._by_mark.clear()
        while self.fresh:
            self._draws.append(draw := self.fresh.popleft())
            for mark in _marks_of(draw.value):
                self._by_mark.setdefault(mark, []).append(draw)

    def _picked(self, secret: str) -> list[Draw]:
        return picked(secret, reversed(self._draws)) if len(secret) >= _SHORTEST_SPELLED else []

    def _spelling(self, secret: str) -> list[Draw]:
        """The last draws, if each chose one character of the secret, as `random.choices` does."""
        size = len(secret)
        if not _SHORTEST_SPELLED <= size <= len(self._draws):
            return []
        row = [self._draws[-back] for back in range(size, 0, -1)]
        if any(draw.name != row[0].name or isinstance(draw.value, str) for draw in row):
            return []
        if size < len(self._draws) and self._draws[-size - 1].name == row[0].name:
            return []
        if "".join(str(draw.value) for draw in row) == secret:
            return row
        # In the order of the draws' values, equal characters stand together.
        ordered = sorted(zip((draw.value for draw in row), secret, strict=True))
        changes = sum(a[1] != b[1] for a, b in pairwise(ordered))
        fits = changes + 1 == len(set(secret)) and len(dict(ordered)) == len(set(ordered))
        return row if fits and row[0].name.startswith("choice") else []


def _marks_of(value: Any) -> set[str]:
    if isinstance(value, str):
        digits = value.replace("-", "")
        return {digits[:_MARK], digits[-_MARK:]} if _HEX.re.fullmatch(value) else set()
    if isinstance(value, int) and value >= _SMALLEST_NUMBER:
        return {str(value), f"{value:0{_MARK}x}"[-_MARK:]}
    return set()


def _marks_in(secret: str) -> Iterator[str]:
    for run in _HEX.re.findall(secret.lower()):
        digits = run.replace("-", "")
        yield from (digits[at : at + _MARK] for at in range(len(digits) - _MARK + 1))
    for number in _DIGITS.re.findall(secret):
        # A few digits inside a longer secret may equal a draw by chance.
        if number == secret or len(number) >= _SHORTEST_SPELLED:
            yield str(int(number))


def _forms(draw: Draw) -> list[str]:
    forms = [str(draw.value)]
    if isinstance(draw.value, str) and len(digits := draw.value.replace("-", "")) == 32:
        made = uuid.UUID(digits, version=None if "-" in draw.value else 4)
        forms += [str(made), made.hex]
    return forms


def _repeating_alike(draw: Draw, given: dict[int, int]) -> int:
    """`sample` draws again after a repeat, so stand-ins must repeat just where the values did."""
    if draw.value not in given:
        span = _RANGE.re.search(draw.name)
        size = int(span[2]) + 1 if span else 1
        tries = ((draw.instead + step) % size for step in range(len(given) + 1))
        given[draw.value] = next((each for each in tries if each not in given.values()), 0)
    return given[draw.value]


def _stand_in(draw: Draw) -> Any:
    """A value that the same draw could have given. It depends only on the form of the real one."""
    noise = hashlib.shake_128(b"%d" % draw.secret)
    value, number = draw.value, int.from_bytes(noise.digest(8))
    if isinstance(value, float):
        return number % 2**53 / 2**53
    if isinstance(value, str):
        if "-" in value:
            made = str(uuid.UUID(bytes=noise.digest(16), version=4))
            return made[:14] + value[14] + made[15:]  # That digit is the version.
        return noise.hexdigest(len(value))[: len(value)]
    if span := _RANGE.re.search(draw.name):
        return int(span[1]) + number % (int(span[2]) - int(span[1]) + 1)
    bits = _BITS.re.search(draw.name)
    return number % 2 ** (int(bits[1]) if bits else 16)
