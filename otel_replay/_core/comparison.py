"""How two recorded runs differ, with what matters kept apart from what always differs."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, Literal

from otel_replay._core.alignment import Pair, align
from otel_replay._core.comparable import ComparableCall, ComparableRun
from otel_replay._core.content import stored_arguments
from otel_replay._core.diff import ABSENT, Difference, differences, shared_ends
from otel_replay._core.matching import value_differences
from otel_replay._core.tape import Event, Tape, parse_input, stored_output
from otel_replay._core.values import canonical, canonical_data, plain

Change = Literal["same", "changed", "carried", "moved", "only_a", "only_b"]
"""`carried`: a model was sent what already differed earlier, and answered the same."""


@dataclass
class Row:
    """One line of a comparison: the start of both runs, a step of either or both, or their ends.

    A Difference's `recorded` is run A's value, and its `replayed` is run B's.
    """

    what: Literal["start", "step", "end"]
    change: Change = "same"
    a: Event | None = None
    b: Event | None = None
    asked: list[Difference] = field(default_factory=list)
    answered: list[Difference] = field(default_factory=list)
    incidental: list[Difference] = field(default_factory=list)

    @property
    def event(self) -> Event:
        """Of a step."""
        event = self.a or self.b
        assert event
        return event


def compare_runs(a: Tape, b: Tape) -> list[Row]:
    """The start, every step of both runs lined up, and the end."""
    return [_start(a, b), *_Comparison(a, b).rows(), _end(a, b)]


def _start(a: Tape, b: Tape) -> Row:
    found = list(differences(a.entry.partition(":")[2], b.entry.partition(":")[2], "entry"))
    for name in ("arguments", "state"):
        if canonical(a.header[name]) != canonical(b.header[name]):
            opened = list(differences(stored_arguments(a, name), stored_arguments(b, name), name))
            found += opened or _in_values(a.header[name], b.header[name], name)
    return Row("start", "changed" if found else "same", asked=found)


def _end(a: Tape, b: Tape) -> Row:
    left, right = _ending(a), _ending(b)
    found = []
    for name in left | right:
        if name not in left or name not in right:
            sides = (plain(side[name]) if name in side else ABSENT for side in (left, right))
            found.append(Difference(name, *sides))
        elif canonical(left[name]) != canonical(right[name]):
            found += _in_values(left[name], right[name], name)
    return Row("end", "changed" if found else "same", answered=found)


def _ending(tape: Tape) -> dict[str, Any]:
    ending: dict[str, Any] = {"yielded": list(tape.yields)} if tape.yields else {}
    if tape.leaks:
        ending["leaks"] = [leak.what for leak in tape.leaks]
    if tape.outcome is None:
        return ending | {"end": "not on the tape"}
    return ending | {"result" if tape.outcome.type == "value" else "raised": tape.outcome.data}


def _in_values(a: Any, b: Any, path: str) -> list[Difference]:
    """For tagged values that are not equal, if only in a class or a list for a tuple."""
    return value_differences(a, b, path) or [Difference(path, canonical_data(a), canonical_data(b))]


class _Comparison:
    def __init__(self, a: Tape, b: Tape) -> None:
        self._runs = ComparableRun(a), ComparableRun(b)
        self._calls: dict[tuple[int, int | None], list[ComparableCall]] = defaultdict(list)
        self._reads: dict[tuple[int, int | None], list[Event]] = defaultdict(list)
        for side, (tape, run) in enumerate(zip((a, b), self._runs, strict=True)):
            for call in run.calls:
                self._calls[side, call.event.parent].append(call)
            for event in tape.events:
                if event.place:
                    self._reads[side, event.parent].append(event)
        self._told: tuple[set[str], set[str]] = set(), set()
        """The messages of each run that an earlier row has shown to differ."""

    def rows(self) -> Iterator[Row]:
        """What happened inside a tool comes before the tool's answer, which it may explain."""
        stack = self._inside(None, None)
        while stack:
            item = stack.pop()
            if isinstance(item, Row):
                yield item
                continue
            row = self._row(item)
            inner = self._inside(row.a.step, row.b.step) if row.a and row.b else []
            stack += [*inner, row] if row.asked else [row, *inner]

    def _inside(self, a: int | None, b: int | None) -> list[Pair | Row]:
        """The calls and reads inside these two steps, in reverse order, to go on the stack."""
        reads = _read_rows(self._reads[0, a], self._reads[1, b])
        reads.sort(key=lambda row: row.event.step, reverse=True)
        items: list[Pair | Row] = []
        for pair in align(self._calls[0, a], self._calls[1, b]):
            while reads and _comes_first(reads[-1], pair):
                items.append(reads.pop())
            items.append(pair)
        return [*reads, *reversed(items)]

    def _row(self, pair: Pair) -> Row:
        a, b = pair.a, pair.b
        if not (a and b and a.answer_key == b.answer_key):
            for call, run, told in zip((a, b), self._runs, self._told, strict=True):
                told.update(run.message_keys[number] for number in (call.said if call else ()))
        if not (a and b):
            events = a.event if a else None, b.event if b else None
            return Row("step", "only_a" if a else "only_b", *events)
        row = Row("step", "same", a.event, b.event)
        same_input, same_answer = a.given_key == b.given_key, a.answer_key == b.answer_key
        row.asked = self._sift(row, a.given, b.given, same_input)
        row.answered = self._sift(row, a.answer, b.answer, same_answer)
        row.incidental += differences(a.incidental, b.incidental)
        if same_answer:
            row.incidental += differences(a.whole_reply, b.whole_reply, "response")
        if not same_input:
            row.asked += self._messages(a, b)
            if not row.asked and not a.event.request:
                one, other = (parse_input(call.event.body.read()) for call in (a, b))
                row.asked = _in_values(one, other, "input")
        if not same_answer and not row.answered:
            row.answered = _in_values(stored_output(a.event), stored_output(b.event), "result")
        if row.asked or row.answered:
            row.change = "changed"
        elif pair.moved:
            row.change = "moved"
        elif not same_input:
            row.change = "carried"
        return row

    def _sift(self, row: Row, a: Any, b: Any, same: bool) -> list[Difference]:
        """Gives the differences that matter, and puts the others among the row's incidental."""
        telling = []
        for each in differences(a, b):
            masked = self._runs[0].mask(each.recorded), self._runs[1].mask(each.replayed)
            if same or repr(masked[0]) == repr(masked[1]):
                row.incidental.append(each)
            else:
                telling.append(each)
        return telling

    def _messages(self, a: ComparableCall, b: ComparableCall) -> list[Difference]:
        """Each differing message is told once, though every later request repeats it."""
        left, right = a.message_keys, b.message_keys
        odd = [_unmatched(left, right), _unmatched(right, left)]
        if len(left) == len(right):
            in_place = [at for at, key in enumerate(left) if key != right[at]]
            # By position, unless a window has slid, which changes every position.
            if not odd[0] or len(in_place) <= 2 * len(odd[0]):
                odd = [in_place, in_place]
        fresh: list[list[tuple[int, Any]]] = []
        for call, places, run, told in zip((a, b), odd, self._runs, self._told, strict=True):
            untold = [at for at in places if call.message_keys[at] not in told]
            told.update(call.message_keys[at] for at in untold)
            fresh.append([(at, run.messages[call.messages[at]]) for at in untold])
        found: list[Difference] = []
        for (i, one), (j, other) in zip_longest(*fresh, fillvalue=(None, ABSENT)):
            found += differences(one, other, f"messages[{j if i is None else i}]")
        return found


def _unmatched(keys: list[str], others: list[str]) -> list[int]:
    """Of equal messages, those in the common start and the common end are matched first."""
    start, end = shared_ends(keys, others)
    unused = Counter(others[start : len(others) - end])
    places = []
    for at in range(start, len(keys) - end):
        unused[keys[at]] -= 1
        if unused[keys[at]] < 0:
            places.append(at)
    return places


def _read_rows(left: list[Event], right: list[Event]) -> list[Row]:
    """Reads pair up by function and occurrence. Not by line, which an edit moves."""
    sites: dict[tuple[str, str], tuple[list[Event], list[Event]]] = defaultdict(lambda: ([], []))
    for side, events in enumerate((left, right)):
        for event in events:
            sites[event.name, event.place.rpartition(":")[0]][side].append(event)
    rows = []
    for a, b in (pair for both in sites.values() for pair in zip_longest(*both)):
        found = differences(a.output if a else ABSENT, b.output if b else ABSENT, "value")
        rows.append(Row("step", "same", a, b, incidental=list(found)))
    return rows


def _comes_first(read: Row, pair: Pair) -> bool:
    sides = ((read.a, pair.a), (read.b, pair.b))
    return any(event and call and event.step < call.event.step for event, call in sides)
