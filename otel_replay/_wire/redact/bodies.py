"""Edits of a whole HTTP body, by its kind; and of a resent one, reading only what is new."""

from bisect import bisect_left
from collections.abc import Iterator

from otel_replay._wire.delta import Copy, align, shared_length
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


class _Seen:
    """It keeps the redacted body, which the journal holds anyway, and the way back from that."""

    __slots__ = ("_undo", "edits", "known", "redacted")

    def __init__(self, data: bytes, edits: list[Edit], known: int) -> None:
        self.edits, self.known = edits, known
        self.redacted = edited_bytes(data, edits) if edits else data
        self._undo: list[Edit] = []
        shift = 0
        for start, end, text in edits:
            length = len(to_bytes(text))
            self._undo.append(Edit(start + shift, start + shift + length, to_text(data[start:end])))
            shift += length - (end - start)

    def original(self) -> bytes:
        return edited_bytes(self.redacted, self._undo) if self._undo else self.redacted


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
            edits = scanner.settled(scanner.document, data)
        seen = _Seen(data, edits, len(scanner.ledger.anchors))
        if len(data) >= _SHORTEST_KEPT and not scanner.tangled:
            if base:
                self._seen.remove(base)
            self._seen = [seen, *self._seen[: _MOST_KEPT - 1]]
        return seen.redacted

    def forget(self) -> None:
        self._seen = []

    def _nearest(self, data: bytes) -> tuple[_Seen | None, list[Copy]]:
        """The body that this one continues, and the whole objects that it repeats of it."""
        bases = [(seen, seen.original()) for seen in self._seen]
        if len(bases) > 1:
            bases.sort(key=lambda pair: not _continues(data, pair[1]))
        most, nearest, kept = 0, None, []
        for seen, base in bases:
            copies = align(data, base)
            shared = shared_length(copies)
            if shared > max(most, len(base) // 2):
                most, nearest, kept = shared, seen, _whole_objects(data, base, copies)
                if shared > len(base) * 0.75:
                    break
        return nearest, kept

    def _from_base(self, data: bytes, base: _Seen, kept: list[Copy]) -> list[Edit] | None:
        scanner = self._scanner
        edits = scanner.settled(self._around, data, base.edits, kept)
        for anchor in scanner.ledger.anchors[base.known :]:
            if any(data.find(anchor, at, at + length) >= 0 for at, _, length in kept):
                return None
        return None if scanner.tangled else edits

    def _around(self, data: bytes, earlier: list[Edit], kept: list[Copy]) -> list[Edit]:
        """The earlier edits of what is kept, and new ones of what stands around it."""
        edits: list[Edit] = []
        done = 0
        for at, source, length in [*kept, (len(data), 0, 0)]:
            if at > done and (new := self._scanner.document(data[done:at])):
                edits += shifted(new, done)
            if earlier and length:
                first = bisect_left(earlier, (source,))
                old = earlier[first : bisect_left(earlier, (source + length,))]
                edits += old if at == source else shifted(old, at - source)
            seam = SEAM.re.match(data, at + length - 1)
            done = seam.end(1) if seam else at + length
        return edits


def _continues(data: bytes, old: bytes) -> bool:
    middle = len(old) // 2
    return data.startswith(old[middle : middle + 64], middle)


def _whole_objects(data: bytes, base: bytes, copies: list[Copy]) -> list[Copy]:
    """The part of each copy that reads the same whatever stands around it: from seam to seam."""
    whole = []
    for at, source, length in copies:
        start, end = at, at + length
        if at or source:
            if not (seam := SEAM.re.search(data, start, end)):
                continue
            start = seam.end(1)
        if end < len(data) or source + length < len(base):
            end = last_seam(data, start, end) + 1
        if end > start:
            whole.append((start, source + start - at, end - start))
    return whole


def last_seam(data: bytes, start: int, end: int) -> int:
    """Where the last object ends that another follows, or -1."""
    while (end := data.rfind(b"}", start, end)) >= 0 and not SEAM.re.match(data, end):
        pass
    return end
