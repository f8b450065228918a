"""Edits of a whole HTTP body, by its kind; and of a resent one, reading only what is new."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from otel_replay._wire.delta import Copy, align
from otel_replay._wire.redact.edits import (
    Edit,
    Lazy,
    edited_bytes,
    in_bytes,
    shifted,
    to_bytes,
    to_text,
)
from otel_replay._wire.redact.scanner import Scanner

_BOUNDARY = Lazy(r'(?i)boundary="?([^";]+)')
_PART_NAME = Lazy(rb'(?i)[; ]name="?([^";\r\n]*)')
_CONTROL = Lazy(rb"[\x00-\x08\x0e-\x1a]")
# Between two objects of a list. A letter cannot follow a closing quote, so no string holds this.
SEAM = Lazy(rb'\}(,\s{0,40}+)\{\s{0,40}+"[A-Za-z_]')
_SHORTEST_KEPT = 1024
_MOST_KEPT = 4


def is_binary(data: bytes) -> bool:
    return data.startswith(b"%PDF") or bool(_CONTROL.re.search(data, 0, 256))


def unlabelled_edits(scanner: Scanner, data: bytes) -> list[Edit]:
    return scanner.binary(data) if is_binary(data) else scanner.document(data)


def body_edits(scanner: Scanner, data: bytes, content_type: str) -> list[Edit]:
    kind = content_type.lower()
    if kind.startswith("multipart/") and (boundary := _BOUNDARY.re.search(content_type)):
        return list(_multipart(scanner, data, b"--" + boundary[1].encode()))
    # Clients label JSON as a form when told nothing else.
    if "urlencoded" in kind and not data.startswith((b"{", b"[")):
        text = to_text(data)
        edits = scanner.prose("?" + text, query=True, own_function=False)
        return in_bytes(text, shifted([edit for edit in edits if edit.start], -1))
    return unlabelled_edits(scanner, data)


def _multipart(scanner: Scanner, data: bytes, boundary: bytes) -> Iterator[Edit]:
    at = 0
    for part in data.split(boundary):
        head, gap, content = part.partition(b"\r\n\r\n")
        content = content.removesuffix(b"\r\n")
        start = at + len(head) + len(gap)
        yield from shifted(unlabelled_edits(scanner, head), at)
        name = _PART_NAME.re.search(head)
        label = name and scanner.rules.label(to_text(name[1]))
        if content and label and (label := scanner.verdict(label, to_text(content))):
            placeholder = scanner.field(to_text(content), label)
            if placeholder.encode() != content:
                yield Edit(start, start + len(content), placeholder)
        else:
            yield from shifted(unlabelled_edits(scanner, content), start)
        at += len(part) + len(boundary)


class _Seen(NamedTuple):
    """It keeps the redacted body, which the journal holds anyway, and the way back from that."""

    redacted: bytes
    undo: list[Edit]
    edits: list[Edit]
    known: int

    @classmethod
    def of(cls, data: bytes, edits: list[Edit], known: int) -> "_Seen":
        undo, shift = [], 0
        for start, end, text in edits:
            length = len(to_bytes(text))
            undo.append(Edit(start + shift, start + shift + length, to_text(data[start:end])))
            shift += length - (end - start)
        return cls(edited_bytes(data, edits), undo, edits, known)


class RecentBodies:
    """The last JSON body of each conversation in a run, with the edits that it needed."""

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._seen: list[_Seen] = []

    def redacted(self, data: bytes) -> bytes:
        scanner = self._scanner
        scanner.tangled = False
        base, kept = self._nearest(data)
        edits = self._from_base(data, base, kept) if base else None
        if edits is None:
            edits = scanner.settled(lambda: scanner.document(data))
        seen = _Seen.of(data, edits, len(scanner.ledger.anchors))
        if len(data) >= _SHORTEST_KEPT and not scanner.tangled:
            self._seen = [seen, *(other for other in self._seen if other is not base)][:_MOST_KEPT]
        return seen.redacted

    def forget(self) -> None:
        self._seen = []

    def _nearest(self, data: bytes) -> tuple[_Seen | None, list[Copy]]:
        """The body that this one continues, and the whole objects that it repeats of it."""
        best: tuple[int, _Seen | None, list[Copy]] = (0, None, [])
        bases = [(seen, edited_bytes(seen.redacted, seen.undo)) for seen in self._seen]
        for seen, base in sorted(bases, key=lambda pair: not _continues(data, pair[1])):
            copies = align(data, base)
            shared = sum(copy.length for copy in copies)
            if shared > max(best[0], len(base) // 2):
                parts = (_whole_objects(data, base, copy) for copy in copies)
                best = (shared, seen, list(filter(None, parts)))
                if shared > len(base) * 0.75:
                    break
        return best[1:]

    def _from_base(self, data: bytes, base: _Seen, kept: list[Copy]) -> list[Edit] | None:
        scanner = self._scanner

        def scan() -> list[Edit]:
            edits: list[Edit] = []
            done = 0
            for at, source, length in kept:
                if at > done:
                    edits += shifted(scanner.document(data[done:at]), done)
                first, last = (bisect_left(base.edits, (end,)) for end in (source, source + length))
                old = base.edits[first:last]
                edits += old if at == source else shifted(old, at - source)
                seam = SEAM.re.match(data, at + length - 1)
                done = seam.end(1) if seam else at + length
            return edits + shifted(scanner.document(data[done:]), done)

        edits = scanner.settled(scan)
        for anchor in scanner.ledger.anchors[base.known :]:
            if any(data.find(anchor, at, at + length) >= 0 for at, _, length in kept):
                return None
        return None if scanner.tangled else edits


def _continues(data: bytes, old: bytes) -> bool:
    middle = len(old) // 2
    return data.startswith(old[middle : middle + 64], middle)


def _whole_objects(data: bytes, base: bytes, copy: Copy) -> Copy | None:
    """The part of a copy that reads the same whatever stands around it: from seam to seam."""
    start, end = copy.at, copy.at + copy.length
    if copy.at or copy.source:
        seam = SEAM.re.search(data, start, end)
        if not seam:
            return None
        start = seam.end(1)
    if end < len(data) or copy.source + copy.length < len(base):
        end = last_seam(data, start, end) + 1
    return Copy(start, copy.source + start - copy.at, end - start) if end > start else None


def last_seam(data: bytes, start: int, end: int) -> int:
    """Where the last object ends that another follows, or -1."""
    while (end := data.rfind(b"}", start, end)) >= 0 and not SEAM.re.match(data, end):
        pass
    return end
