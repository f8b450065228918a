"""What a pipeline did to a run, from the spans that went in and those that came out."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from otel_replay._cli._doctor.probe import LIKELY_BAIT, RARE_BAIT
from otel_replay._core import spans as names
from otel_replay._core.spans import Span
from otel_replay._core.text import listed

_SHORTEST_SETTING = 64
_MOST_NAMED = 6
_CUT_MARK = re.compile(r"(\.\.\.|…|\W*truncated\W*)$", re.IGNORECASE)
_EXEMPT = (
    "Add ignored_key_patterns: ['^otel_replay\\.'] to the collector's redaction processor, and "
    "exempt those keys from any other rule that masks or hashes. A tape is redacted before it is "
    "compressed."
)
_LET_THROUGH = (
    "Let attributes that start with otel_replay. through the collector's attributes, transform "
    "and redaction processors (there: ignored_key_patterns: ['^otel_replay\\.'])."
)


@dataclass(frozen=True)
class Finding:
    kind: str
    problem: str
    cure: str
    harmful: bool = True
    """False for a warning: tapes still replay."""


def missing(sent: Sequence[Span], received: Sequence[Span]) -> list[Span]:
    return [span for span, twin in _pairs(sent, received) if twin is None]


def _pairs(sent: Sequence[Span], received: Sequence[Span]) -> list[tuple[Span, Span | None]]:
    # A pipeline may rewrite a span's id or its label, and seldom does both.
    by_id = {span.span_id: span for span in received}
    by_label = {str(span.attributes.get(names.PART)): span for span in received}
    return [
        (span, by_id.get(span.span_id) or by_label.get(span.attributes.get(names.PART, "")))
        for span in sent
    ]


def compare(sent: Sequence[Span], received: Sequence[Span]) -> Iterator[Finding]:
    if lost := missing(sent, received):
        yield _dropped(lost, len(sent))
    changed = [
        (key, value, twin.attributes.get(key))
        for span, twin in _pairs(sent, received)
        for key, value in span.attributes.items()
        if twin and key.startswith("otel_replay.") and not _same(value, twin.attributes.get(key))
    ]
    removed, masked, limits = set(), set(), []
    for key, value, now in changed:
        if now is None:
            removed.add(key)
        elif now and str(value).startswith(kept := _CUT_MARK.sub("", str(now))) and kept:
            limits.append(len(kept))
        else:
            masked.add(key)
    if limits:
        yield _truncated(max(limits))
    yield from _removed(removed - {LIKELY_BAIT, RARE_BAIT})
    yield from _masked(masked - {names.TRACE})  # It looks like a hash, as the rare bait does.


def _same(sent: Any, received: Any) -> bool:
    """Some stores give numbers and booleans back as text."""
    return bool(sent == received) or (
        not isinstance(sent, str) and str(sent).lower() == str(received).lower()
    )


def _dropped(lost: Sequence[Span], total: int) -> Finding:
    counts = Counter(span.name for span in lost)
    kinds = ", ".join(f"{count} named {name!r}" for name, count in counts.items())
    cure = (
        "Let every span that has otel_replay.part or otel_replay.entry through the collector's "
        "filter processor, and sample only whole traces."
    )
    longest = max(len(str(value)) for span in lost for value in ("", *span.attributes.values()))
    if longest > 60_000:
        cure += (
            " Jaeger's Badger storage drops a span with a value of 65,000 bytes: lower "
            "OTEL_REPLAY_ATTRIBUTE_LENGTH."
        )
    return Finding("dropped", f"Spans were dropped: {len(lost)} of {total} ({kinds}).", cure)


def _truncated(limit: int) -> Finding:
    cure = "Raise the limit (truncate_all in a transform processor, or the backend's own)"
    if limit >= _SHORTEST_SETTING:
        cure += f", or record with OTEL_REPLAY_ATTRIBUTE_LENGTH={limit}"
    problem = f"Attributes were truncated at {limit} characters."
    return Finding("truncated", problem, f"{cure}.")


def _removed(keys: set[str]) -> Iterator[Finding]:
    if not keys:
        return
    problem, cure = f"Attributes were removed: {listed(sorted(keys), _MOST_NAMED)}.", _LET_THROUGH
    numbers = [int(key.removeprefix(names.DATA)) for key in keys if key.startswith(names.DATA)]
    if allowed := min(numbers, default=0):
        cure += (
            " If the backend limits how many a span may have, record with "
            f"OTEL_REPLAY_ATTRIBUTES_PER_SPAN={allowed}."
        )
    if not (harmful := any(map(_is_tape, keys))):
        problem += " Replay can do without them; search, sampling and dashboards cannot."
    yield Finding("removed", problem, cure, harmful)


def _masked(keys: set[str]) -> Iterator[Finding]:
    if real := keys - {LIKELY_BAIT, RARE_BAIT}:
        problem = f"Attributes were masked or rewritten: {listed(sorted(real), _MOST_NAMED)}."
        yield Finding("masked", problem, _EXEMPT, LIKELY_BAIT in keys or any(map(_is_tape, real)))
    elif keys:
        often = LIKELY_BAIT in keys
        problem = (
            f"Text that looks like {'a key' if often else 'a card number or a hash'} was masked in "
            f"a payload attribute. A tape is base64, which {'will' if often else 'may, rarely,'} "
            "match such a pattern by chance, and then it does not replay."
        )
        yield Finding("masked", problem, _EXEMPT, often)


def _is_tape(key: str) -> bool:
    return key.startswith(names.DATA) or key in (names.PART, names.MANIFEST)
