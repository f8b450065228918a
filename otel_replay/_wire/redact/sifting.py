"""Finds the few items of a long list that may hold a secret, so that only those are walked.

It tests whole columns of tagged data. It may name an item that turns out clean, but never passes
over one that `TaggedWalk` would change.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, compress
from types import NoneType
from typing import Any

from otel_replay._core.values import columns
from otel_replay._wire.redact import pieces, statements
from otel_replay._wire.redact.scanner import Scanner

# Under a secret name these become a placeholder, as a number does: a key may be a UUID.
SPELLED_OUT = ("uuid", "int", "decimal", "date", "datetime")
# How many texts are tested together, and how many of those if that test finds something.
_BLOCKS = (512, 64, 8, 1)


class Sieve:
    """With `only_known` it looks for nothing in text but the values that the run has learned."""

    def __init__(self, scanner: Scanner, only_known: bool) -> None:
        self._test = scanner.ledger.may_occur if only_known else scanner.suspects
        self._scanner = scanner
        self._label = scanner.rules.label
        self._ledger = scanner.ledger

    def suspects(self, values: list[Any]) -> set[int]:
        """The indexes of those to be walked, where no secret name stands above the list."""
        found: set[int] = set()
        for cls, (places, cells) in columns.by_type(values) if values else ():
            found.update(map(places.__getitem__, self._of_one_type(cls, cells)))
        return found

    def _of_one_type(self, cls: type, values: list[Any]) -> Iterable[int]:
        if cls is str:
            return self._texts(values, 0, 0)
        if cls is dict:
            return self._dicts(values)
        if cls is list:
            return self._lists(values)
        if cls is int:
            known = self._ledger.anchors
            has_number = len(known) > len(values) or any(k.lstrip(b"-").isdigit() for k in known)
            return self._learned(values) if has_number else ()
        return () if cls in (float, bool, NoneType) else range(len(values))

    def _learned(self, values: list[Any]) -> Iterable[int]:
        return compress(range(len(values)), map(self._ledger.is_learned, map(str, values)))

    def _texts(self, texts: list[str], first: int, level: int) -> Iterator[int]:
        size = _BLOCKS[level]
        for at in range(0, len(texts), size):
            block = texts[at : at + size]
            text = '"'.join([*dict.fromkeys(block), ""])
            has_events = "\n" in text and any(map(pieces.events_in, block))
            if has_events or self._test(text.encode("ascii", "replace")):
                yield from self._texts(block, first + at, level + 1) if size > 1 else [first + at]

    def _dicts(self, rows: list[dict[str, Any]]) -> Iterator[int]:
        names = columns.names_of(rows)
        if names is None:
            yield from range(len(rows))
        elif names == ["$", "value"] and all(row.get("$") in SPELLED_OUT for row in rows):
            if self._ledger.anchors:
                yield from self._learned([row.get("value") for row in rows])
        else:
            for name in names:
                places, cells = columns.column_of(rows, name)
                yield from map(places.__getitem__, self._under(name, cells))

    def _under(self, name: str, cells: list[Any]) -> Iterable[int]:
        if name == "base64" or self._is_secret_itself(name):
            return range(len(cells))
        found = self.suspects(cells)
        if label := self._label(name):
            found.update(self._named(label, cells))
        if name == "statement":
            texts = (each for each in enumerate(cells) if type(each[1]) is str)
            found.update(at for at, text in texts if statements.has_slot(text, self._label))
        return found

    def _is_secret_itself(self, name: str) -> bool:
        text = f"{name}\n".encode("ascii", "replace")
        if self._ledger.may_occur(text):
            return True
        # A scanner of its own, since the run's would give out numbers.
        searcher = Scanner(self._scanner.rules) if self._scanner.suspects(text) else None
        return bool(searcher and searcher.prose(name, own_function=False))

    def _named(self, label: str, cells: list[Any]) -> Iterator[int]:
        """Under a name such as `token_count`, the looks of each value decide."""
        for cls, (places, values) in columns.by_type(cells):
            if cls in (str, int, float):
                secret = {each for each in set(values) if self._scanner.verdict(label, str(each))}
                yield from compress(places, map(secret.__contains__, values))
            elif cls not in (bool, NoneType):
                yield from places

    def _lists(self, rows: list[list[Any]]) -> Iterable[int]:
        items, width = list(chain.from_iterable(rows)), columns.width_of(rows)
        if width > 1:
            return set().union(*(self.suspects(items[at::width]) for at in range(width)))
        found = self.suspects(items)
        return map(columns.row_of_each_item(rows).__getitem__, found) if found else ()
