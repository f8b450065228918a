"""Puts the journal's frames on spans, within the run's budget."""

from itertools import groupby
from operator import itemgetter
from typing import Any

from opentelemetry.trace import Span, Tracer

from otel_replay._core.limits import MAX_EVENTS, MAX_JOURNAL_BYTES
from otel_replay._core.tape import Hash, Turn
from otel_replay._core.values import Codec
from otel_replay._integrations.neighbours.outbox import OUTBOX
from otel_replay._record.allowance import Allowance
from otel_replay._record.forecast import cannot_fit
from otel_replay._record.settings import Settings
from otel_replay._run.loaded import Loaded, loaded
from otel_replay._wire.frames import FrameWriter
from otel_replay._wire.journal import Journal, ReadSource
from otel_replay._wire.parts import RUN_DIGITS, PartWriter

_SPILL = 72 * 1024


class OverBudget(Exception):
    pass


class TapeWriter:
    def __init__(self, tracer: Tracer, run_id: str, settings: Settings, length: int) -> None:
        self.journal = Journal()
        self.parts = PartWriter(run_id, length, settings.attributes_per_span)
        self.written = 0
        """Characters of payload so far."""
        self.events = 0
        self.inbox: list[tuple[int | Turn | Hash | ReadSource, Any]] = []
        """Turns, and reads with their values, which any thread appends without a lock."""
        self._frames = FrameWriter(settings.recipients, run_id[:RUN_DIGITS])
        self._tracer = tracer
        self._budget = settings.max_bytes
        self._raw = 0
        self.allowance = Allowance(settings.max_bytes)
        self._package, self._imported = "", Loaded({}, {})

    def follow_imports(self, package: str) -> Loaded:
        """What is loaded now, for the header. Each later frame says what has been added."""
        self._package, self._imported = package, loaded(package)
        return self._imported

    def _note_imports(self) -> None:
        if (now := loaded(self._package)) is not self._imported:
            if any(new := now.since(self._imported)):
                self.journal.records.insert(0, ["loaded", new.versions, "".join(new.files)])
            self._imported = now

    def catch_up(self) -> None:
        """Write the turns and reads that wait. They leave with the next frame."""
        journal, waiting = self.journal, self.inbox[:]
        del self.inbox[: len(waiting)]
        self.events += len(waiting)
        for source, row in groupby(waiting, itemgetter(0)):
            values = list(map(itemgetter(1), row))
            if isinstance(source, (int, Turn)):
                journal.turns(source, len(values))
            elif isinstance(source, Hash):
                journal.hash(source)
            elif source[0] == "rng":
                journal.reads(source, [each.stored() for each in values])
            else:
                journal.reads(source, values)

    def has_room_for_input(self, size: int) -> bool:
        """Inputs give way at half the budget, since replay can do with their digests."""
        return self._used() + size // 2 - self.allowance.spent < self._budget // 2

    def has_room_for_result(self, size: int) -> bool:
        return self._used() + size // 2 - self.allowance.spent < self._budget

    def check_forecast(self, value: Any, codec: Codec) -> None:
        """Ends the tape at once at a value that is far too large."""
        if cannot_fit(value, (self._budget + self.allowance.spent - self.written) * 3 // 4, codec):
            raise OverBudget

    def has_room_inside(self, size: int) -> bool:
        """For an expendable event inside a tool."""
        return self.allowance.take(size, self._used())

    def _used(self) -> int:
        return self.written + self.journal.waiting // 2

    def spill(self, parent: Span) -> None:
        if self.journal.waiting > _SPILL:
            self.flush(parent, keep_last=False)

    def flush(self, span: Span, keep_last: bool = True) -> None:
        """Send what is waiting: the last part on `span` itself, the rest on children of it."""
        self._note_imports()
        frame = self.journal.take_frame()
        self._raw += len(frame)
        if self._raw > MAX_JOURNAL_BYTES or self.events > MAX_EVENTS:
            raise OverBudget
        stream = self._frames.pack(frame)
        size = len(stream) * 4 // 3
        if self.written + size > self._budget + self.allowance.spent:
            raise OverBudget
        OUTBOX.check_room(size)
        self.written += size
        parts = list(self.parts.cut(stream))
        if keep_last and span.is_recording():
            span.set_attributes(parts.pop())
        if parts:
            OUTBOX.send(self._tracer, span, parts, size)

    def let_go(self) -> None:
        del self.journal, self._frames
        self.inbox.clear()
