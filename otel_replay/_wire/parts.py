"""A run's byte stream, cut into span attributes, and put together again with every check."""

import binascii
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, takewhile

from otel_replay._core import spans as names
from otel_replay._core.errors import Fault, TapeError, tape_error
from otel_replay._core.spans import Span

VERSION = 2
RUN_DIGITS = 8
"""A run goes by the first digits of its span's id."""

_LABEL = re.compile(r"[12]:([0-9a-f]{8}):(\d{1,9}):(\d{1,9}):([0-9a-f]{8})", re.ASCII)
_MANIFEST = re.compile(r"[12]:([0-9a-f]{8}):(\d{1,9})", re.ASCII)
_DOCTOR = "`otel-replay doctor` shows what your pipeline does to a tape."


class PartWriter:
    def __init__(self, run_id: str, attribute_length: int, attributes_per_span: int) -> None:
        self._run = run_id[:RUN_DIGITS]
        self._length = attribute_length
        self._bytes_per_span = attribute_length * attributes_per_span // 4 * 3
        self.count = 0

    def cut(self, stream: bytes) -> Iterator[dict[str, str]]:
        """The attributes of as many spans as the bytes need."""
        for start in range(0, len(stream), self._bytes_per_span):
            piece = stream[start : start + self._bytes_per_span]
            text = binascii.b2a_base64(piece, newline=False).decode()
            label = f"{VERSION}:{self._run}:{self.count}:{len(text)}"
            self.count += 1
            attributes = {
                f"{names.DATA}{index}": text[at : at + self._length]
                for index, at in enumerate(range(0, len(text), self._length))
            }
            attributes[names.PART] = f"{label}:{_checksum(label, text)}"
            yield attributes

    def manifest(self) -> str:
        return f"{VERSION}:{self._run}:{self.count}"


def _checksum(label: str, text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace'), zlib.crc32(label.encode())):08x}"


@dataclass
class RunSpans:
    """The spans that carry one run."""

    run: str
    trace_id: str
    parts: list[Span] = field(default_factory=list)
    own: Span | None = None
    """The run's span, which is exported last."""

    @property
    def entry(self) -> str:
        return str(self.own.attributes.get(names.ENTRY, "")) if self.own else ""

    @property
    def version(self) -> int:
        return int(str(self.parts[0].attributes[names.PART])[0])

    @property
    def expected(self) -> int | None:
        found = self.own and _MANIFEST.fullmatch(str(self.own.attributes.get(names.MANIFEST)))
        return int(found[2]) if found else None

    @property
    def complete(self) -> bool:
        """Every part has come, going by labels alone."""
        numbers = {str(span.attributes[names.PART]).split(":")[2] for span in self.parts}
        return self.expected is not None and len(numbers) >= self.expected


def find_runs(spans: Iterable[Span]) -> list[RunSpans]:
    """The runs in a trace, oldest first."""
    runs: dict[str, RunSpans] = {}
    for span in sorted(spans, key=lambda span: (span.start_ns, span.span_id)):
        label = span.attributes.get(names.PART)
        if label is not None:
            run = _parse_label(label, span)[0]
            runs.setdefault(run, RunSpans(run, span.trace_id)).parts.append(span)
        if names.ENTRY in span.attributes or names.MANIFEST in span.attributes:
            # Ids may be rewritten on the way, so the labels come first.
            manifest = _MANIFEST.fullmatch(str(span.attributes.get(names.MANIFEST)))
            run = manifest[1] if manifest else run if label else span.span_id[:RUN_DIGITS]
            runs.setdefault(run, RunSpans(run, span.trace_id)).own = span
    return list(runs.values())


def _parse_label(label: object, span: Span) -> tuple[str, int, int, str]:
    if found := _LABEL.fullmatch(str(label)):
        return found[1], int(found[2]), int(found[3]), found[4]
    version = re.match(r"(\d{1,9}):", str(label), re.ASCII)
    if version and int(version[1]) > VERSION:
        raise TapeError(
            f"The tape is in format {version[1]}, which is newer than this otel-replay reads "
            f"({VERSION}). Upgrade otel-replay."
        )
    raise tape_error(
        "damaged",
        f"The tape is damaged: {names.PART} on span {span.span_id} was altered, masked or cut "
        f"short on its way. Exempt attributes that start with otel_replay. from redaction and "
        f"length limits. {_DOCTOR}",
    )


def assemble(run: RunSpans) -> bytes:
    """The run's stream, as far as it goes. A gap or any damage is a TapeError."""
    pieces: dict[int, bytes] = {}
    for span in run.parts:
        number, piece = _piece(span)
        if pieces.setdefault(number, piece) != piece:
            raise tape_error(
                "damaged",
                f"The tape is damaged: two spans claim to be part {number + 1} and differ. "
                "The file may mix two traces; pull the trace again.",
            )
    if not pieces:
        raise _without_payload(run)
    expected = max(run.expected or 0, max(pieces) + 1)
    if len(pieces) < expected:
        raise tape_error("lost", _gap(sorted(pieces), expected))
    return b"".join(pieces[number] for number in range(expected))


def _piece(span: Span) -> tuple[int, bytes]:
    _, number, length, checksum = _parse_label(span.attributes[names.PART], span)
    values = (span.attributes.get(f"{names.DATA}{index}") for index in count())
    texts = [str(value) for value in takewhile(lambda value: value is not None, values)]
    text = "".join(texts)
    if _checksum(str(span.attributes[names.PART]).rpartition(":")[0], text) == checksum:
        try:
            return number, binascii.a2b_base64(text)
        except ValueError:
            pass
    fault, message = _damage(span, texts, length)
    raise tape_error(fault, f"{message} {_DOCTOR}")


def _damage(span: Span, texts: Sequence[str], length: int) -> tuple[Fault, str]:
    where = f"span {span.span_id}"
    size = sum(map(len, texts))
    if not texts:
        return "lost", (
            f"The tape is incomplete: the payload attributes ({names.DATA}*) were removed from "
            f"{where}. Pull from a backend that gets them, or let them through the collector's "
            "attributes, transform or redaction processor."
        )
    if f"{names.DATA}{len(texts) + 1}" in span.attributes:
        return "lost", (
            f"The tape is incomplete: {names.DATA}{len(texts)} was removed from {where}. Let "
            "attributes that start with otel_replay. through the collector, and raise any limit "
            "on their number."
        )
    # Some backends mark a cut with dots.
    if size < length and all(re.fullmatch(r"[\w+/=]*(\.\.\.|…)?", text) for text in texts):
        longest = max(map(len, texts))
        return "damaged", (
            f"The tape is damaged: the payload of {where} was truncated to {size} of {length} "
            f"characters (its longest attribute has {longest}). A length limit in the collector "
            "or backend cut it, or one attribute was dropped. Raise that limit, or record with "
            f"OTEL_REPLAY_ATTRIBUTE_LENGTH={longest}."
        )
    return "damaged", (
        f"The tape is damaged: the payload of {where} was altered on its way, and fails its "
        "checksum. A redaction processor masks base64 by chance: add `^otel_replay\\.` to its "
        "ignored_key_patterns. If this is a file, pull it again."
    )


def _without_payload(run: RunSpans) -> TapeError:
    if run.own and run.expected == 0:
        reason = run.own.attributes.get(names.REASON)
        return tape_error(
            "fault",
            f"Recording failed at the start of this run ({reason}). See the application's log.",
        )
    return tape_error(
        "lost",
        "The run is in the trace, but the payload attributes were removed from its spans. Pull "
        "from a backend that gets them, or let attributes that start with otel_replay. through "
        f"the collector. {_DOCTOR}",
    )


def _gap(present: Sequence[int], expected: int) -> str:
    edges = zip([-1, *present], [*present, expected], strict=True)
    gaps = [(low + 2, high) for low, high in edges if high > low + 1]
    listed = ", ".join(str(a) if a == b else f"{a}-{b}" for a, b in gaps[:8])
    lost = expected - len(present)
    return (
        f"The tape is incomplete: {lost} of its {expected} spans {'is' if lost == 1 else 'are'} "
        f"missing (part {listed}{', ...' if len(gaps) > 8 else ''}). If the run has only just "
        "ended, try again. Otherwise spans were lost: to a full export queue (raise "
        "OTEL_BSP_MAX_QUEUE_SIZE), a batch over gRPC's 4 MiB (cap the collector's batches by "
        f"bytes), or a filter or sampler that splits traces. {_DOCTOR}"
    )
