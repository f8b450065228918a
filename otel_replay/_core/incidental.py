"""The ids and times that a run makes up as it goes. They differ between any two runs."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from otel_replay._core.errors import ours
from otel_replay._core.tape import Tape, fixed_zone

_UUID = r"[0-9a-f]{8}(?:(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]*)"
_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?"
_CANDIDATE = re.compile(
    rf"(?<![0-9A-Za-z])(?:(?P<time>{_TIME})|(?P<issued>(?:call|toolu|tooluse|resp)_[\w-]+)"
    rf"|(?P<epoch>\d{{10}}(?:\d{{3}}|\d{{9}}|\.\d+)?\b(?!-))|(?P<uuid>{_UUID}))"
)
_NOW = "<the time>"


class Mask:
    """Replaces each such id or time with a fixed word, wherever the run passed it on."""

    def __init__(self, tape: Tape, issued: Iterable[str]) -> None:
        """`issued` are the ids that a model gave to its replies and tool calls."""
        self._issued = set(issued)
        self._zone = fixed_zone(tape)
        self._start = tape.header["started"] / 1e9
        last = max((event.end_ms or event.start_ms for event in tape.events), default=0)
        self._end = self._start + (tape.outcome.at_ms if tape.outcome else last) / 1000
        self._uuids: dict[str, str] = {}
        drawn: Counter[tuple[int, str]] = Counter()
        for read in tape.reads:
            if read.kind == "rng" and "uuid" in read.name:
                drawn[read.flow, read.site] += 1
                # Told apart, so that passing on the wrong one of two ids is still a difference.
                name = f"<id {drawn[read.flow, read.site]} of {read.site}>"
                self._uuids[str(read.value)[:8]] = name

    def __call__(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self(key): self(item) for key, item in value.items()}
        if isinstance(value, list):
            return [*map(self, value)]
        if isinstance(value, str):
            return _CANDIDATE.sub(self._word, value)
        return _NOW if isinstance(value, int | float) and self._is_now(value) else value

    def _is_now(self, number: float) -> bool:
        return any(
            (self._start - 1) * unit <= number <= (self._end + 1) * unit
            for unit in (1, 1e3, 1e6, 1e9)
        )

    def _word(self, found: re.Match[str]) -> str:
        text = found[0]
        if found["uuid"]:
            return self._uuids.get(text[:8], text)
        if found["issued"]:
            return "<id>" if text in self._issued else text
        if found["epoch"]:
            return _NOW if self._is_now(float(text)) else text
        return _NOW if self._names_now(text) else text

    def _names_now(self, text: str) -> bool:
        try:
            moment = datetime.fromisoformat(text)
        except ours(ValueError):
            return False
        slack = 1 if text[16:17] == ":" else 60
        moments = (moment.replace(tzinfo=moment.tzinfo or zone) for zone in (self._zone, UTC))
        return any(self._start - slack <= each.timestamp() <= self._end + 1 for each in moments)
