"""Decide whether a replayed input is the recorded one but for what replay could not know.

Recording learns values from results, which replay gets only redacted. Where such a value is also
a constant in the code, replay numbers it afresh or does not know it for a secret at all.
"""

import re
from collections import deque

from otel_replay._wire.redact.edits import Lazy
from otel_replay._wire.redact.ledger import (
    CREDENTIAL,
    NUMBERED,
    OF_A_VARIABLE,
    PLACEHOLDER,
    PRIVATE,
    REDACTED,
    Ledger,
    is_stand_in,
)

_ONE_VALUE = Lazy(r'[^\s"\\]{1,500}')
_PHRASE = Lazy(r'[^\n"\\]{1,200}')
_IN_USERINFO = Lazy(r"(?<=[:/])(REDACTED(?:-\d{1,9})?)(?=@)")
_CONTEXT = 16
_START_KEPT = 16 * 1024
_CONTEXT_END = Lazy(r'["\[\]\\]|[^ -~]')


class Binder:
    def __init__(self, ledger: Ledger) -> None:
        self.taken_for: list[tuple[str, str]] = []
        """The code's values in the last binding, each with the placeholder that it passed for."""
        # How the latest request bodies began; the last is the one being compared.
        self._sent: deque[bytes] = deque(maxlen=3)
        # Fresh placeholders bound in the crossing at hand, whose other parts still hold them.
        self.renamed: dict[str, str] = {}
        self._ledger = ledger

    def note_sent(self, body: bytes) -> None:
        self._sent.append(body[:_START_KEPT])

    def bind(self, recorded: str, replayed: str) -> bool:
        pairs = self._pairs(*(_IN_USERINFO.re.sub(r"[\1]", text) for text in (recorded, replayed)))
        if pairs is None:
            return False
        names: dict[str, str] = {}
        unnumbered = []
        for ours, theirs in pairs:
            if ours != theirs and _may_be_any(ours, theirs):
                # A variable's stand-in is no value of the code's, and leaves nothing unverified.
                if not OF_A_VARIABLE.re.fullmatch(ours):
                    unnumbered.append((ours, theirs))
                continue
            # One stand-in may take the place of many keys.
            if NUMBERED.re.fullmatch(theirs) and is_stand_in(ours):
                theirs = REDACTED
            if names.setdefault(ours, theirs) != theirs:
                return False
        if any(names.get(ours, theirs) != theirs for ours, theirs in self.renamed.items()):
            return False
        names = {ours: theirs for ours, theirs in names.items() if ours not in self.renamed}
        raw = {ours: theirs for ours, theirs in names.items() if not PLACEHOLDER.re.fullmatch(ours)}
        moved = {
            ours: theirs for ours, theirs in names.items() if ours != theirs and ours not in raw
        }
        known = {ours: theirs for ours, theirs in moved.items() if "-i" not in theirs}
        renames = self._renames(known)
        if renames is None or not self._are_free([*known.values(), *raw.values()]):
            return False
        if any(renames.get(ours, ours) != names[ours] for ours in names.keys() - raw.keys()):
            return False
        self._commit(renames, known, raw)
        self.taken_for = [*unnumbered, *known.items(), *raw.items()]
        return True

    def _pairs(self, recorded: str, replayed: str) -> list[tuple[str, str]] | None:
        """What stands in the replayed text for each recorded placeholder, if all else is equal."""
        marks = list(PLACEHOLDER.re.finditer(recorded))
        between = PLACEHOLDER.re.split(recorded)
        if not replayed.startswith(between[0]):
            return None
        pairs, at = [], len(between[0])
        for mark, following in zip(marks, between[1:], strict=True):
            if own := PLACEHOLDER.re.match(replayed, at):
                end = own.end()
            else:
                last = mark is marks[-1]
                end = len(replayed) - len(following) if last else replayed.find(following, at + 1)
                if end <= at or not self._may_be_raw(replayed, at, end, mark):
                    return None
            if not replayed.startswith(following, end):
                return None
            pairs.append((replayed[at:end], mark[0]))
            at = end + len(following)
        return pairs if at == len(replayed) else None

    def _may_be_raw(self, replayed: str, start: int, end: int, mark: re.Match[str]) -> bool:
        value = replayed[start:end]
        if PLACEHOLDER.re.search(value):
            return False
        if mark[0].startswith(f"[{CREDENTIAL}") and _ONE_VALUE.re.fullmatch(value):
            # A further parameter or path segment is a change, not a part of the key.
            return not any(sign in value for sign in "&?/") or self._was_sent(replayed, start, end)
        if not _PHRASE.re.fullmatch(value):
            return False
        return mark[0].startswith(f"[{PRIVATE}") or self._was_sent(replayed, start, end)

    def _was_sent(self, replayed: str, start: int, end: int) -> bool:
        """Whether this is history that was sent, and matched, before the value was a secret."""
        before = _CONTEXT_END.re.split(replayed[max(start - _CONTEXT, 0) : start])[-1]
        after = _CONTEXT_END.re.split(replayed[end : end + _CONTEXT])[0]
        passage = (before + replayed[start:end] + after).encode("utf-8", "replace")
        return any(passage in body for body in list(self._sent)[:-1])

    def _renames(self, known: dict[str, str]) -> dict[str, str] | None:
        """`known`, and the later fresh placeholders moved down into the numbers it frees."""
        fresh = self._ledger.fresh
        if any(ours not in fresh for ours in known):
            return None
        renames, freed = dict(known), dict[str, int]()
        for ours in fresh:
            label, number = _parts(ours)
            if ours in known:
                if known[ours] != REDACTED and _parts(known[ours])[0] != label:
                    return None
                freed[label] = freed.get(label, 0) + 1
            elif label in freed:
                renames[ours] = f"[{label}-i{number - freed[label]}]"
        return renames

    def _are_free(self, targets: list[str]) -> bool:
        numbered = [name for name in targets if name != REDACTED]
        taken = self._ledger.placeholders.values()
        return len(set(numbered)) == len(numbered) and set(numbered).isdisjoint(taken)

    def _commit(self, renames: dict[str, str], known: dict[str, str], raw: dict[str, str]) -> None:
        ledger = self._ledger
        for ours, theirs in renames.items():
            ledger.placeholders[ledger.fresh.pop(ours)] = theirs
        for ours in known:
            ledger.counts[_parts(ours)[0], "i"] -= 1
        for value, theirs in raw.items():
            ledger.bind(value, theirs)
        self.renamed |= renames | raw


def _may_be_any(ours: str, theirs: str) -> bool:
    """A credential with no number may be any other. Two with numbers are two values."""
    both = ours.startswith(f"[{CREDENTIAL}") and theirs.startswith(f"[{CREDENTIAL}")
    return both and REDACTED in (ours, theirs)


def _parts(placeholder: str) -> tuple[str, int]:
    label, _, number = placeholder[1:-1].partition("-")
    return label, int(number.lstrip("is"))
