"""From a trace's spans to a tape. The tape is untrusted, so every record's shape is checked."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import zstandard

from otel_replay._core import spans as names
from otel_replay._core.errors import TapeError, tape_error
from otel_replay._core.http import Head, Request
from otel_replay._core.limits import MAX_EVENTS, MAX_NESTING, MAX_VALUES
from otel_replay._core.tape import (
    FIRST_WAKE_KEY,
    NOTHING,
    Body,
    Event,
    Leak,
    Outcome,
    Read,
    Step,
    Tape,
    Turn,
)
from otel_replay._wire.bodies import BodyReader
from otel_replay._wire.frames import unpack
from otel_replay._wire.header import TOOL_NAME, check_header
from otel_replay._wire.parts import RunSpans, assemble

_CUTS = {
    "budget": "The run grew past its byte budget, and recording stopped. Raise "
    "OTEL_REPLAY_MAX_BYTES to record such runs whole.",
    "fault": "A fault in recording ended the tape early. The application's log has the cause.",
    "signal": "A signal handler raised an exception in the middle of recording, which ended the "
    "tape there.",
}
_NO_END = (
    "The run's own span, which is exported last, is missing: the process was killed, the run is "
    "still going, or its last spans were lost (flush the tracer provider before exit)."
)
_TOO_DEEP = f"The tape nests values past the limit of {MAX_NESTING} levels. Do not trust it."
_SHAPES = ("coroutine", "generator", "async generator")
_RENAMED = {"pressed": "cancelling"}  # Since format 1.
_LONGEST_MS = 10**13


def read_tape(run: RunSpans, keys: Sequence[bytes] = ()) -> Tape:
    reader = _Reader()
    try:
        for number, frame in enumerate(unpack(assemble(run), keys, run.run)):
            if number >= len(run.parts):  # Each frame starts a span, so tiny ones cannot pile up.
                raise ValueError("more frames than spans")
            reader.frame(frame)
        return reader.tape(run)
    except RecursionError:
        raise TapeError(_TOO_DEEP) from None
    except (ValueError, TypeError, LookupError, ArithmeticError, zstandard.ZstdError) as error:
        raise tape_error(
            "damaged",
            "The tape is damaged: its checksums hold, but its content is not what otel-replay "
            f"writes ({type(error).__name__}). Do not trust it.",
        ) from error


@dataclass(slots=True)
class _Call:
    step: int
    fields: dict[str, Any]
    steps: list[Step] = field(default_factory=list)


class _Reader:
    def __init__(self) -> None:
        self.header: dict[str, Any] | None = None
        self.calls: dict[int, _Call] = {}
        self.events: list[_Call] = []
        self.sites: list[tuple[str, str, str, str, int]] = []
        self.reads: list[Read] = []
        self.turns: list[Turn] = []
        self.hashes: dict[int, int] = {}
        self.leaks: list[Leak] = []
        self.tools_to_add: dict[str, None] = {}
        self.notes: list[str] = []
        self.reasons: dict[str, str] = {}
        self.local: list[str] = []
        self.sources: dict[str, set[str]] = {}
        self.loaded: dict[str, str] = {}
        self.files: list[str] = []
        self.changed: dict[str, Any] = {}
        self.facts: dict[str, Any] = {}
        self.raised_at: tuple[str, ...] = ()
        self.fault = ""
        self.yields: list[Any] = []
        self.resumes: dict[int, tuple[str, Any]] = {}
        self.outcome: Outcome | None = None
        self.bodies = BodyReader()
        self.now = 0.0
        self._origins: dict[str, float] = {}
        """For each steady clock, its value in ms when the run began, as far as its reads tell."""
        self._timed_by_value: list[_Call] = []
        self._blobs = memoryview(b"")
        self._values = self._count = 0

    def frame(self, frame: bytes) -> None:
        end = frame.index(b"\n")
        # Parsed JSON is many times its text, so its size is bounded before it is parsed.
        self._values += sum(frame.count(mark, 0, end) for mark in (b",", b"[", b"{"))
        if self._values > MAX_VALUES:
            raise TapeError(f"The tape holds more than the limit of {MAX_VALUES:,} values.")
        self._blobs = memoryview(frame)[end + 1 :]
        for record in json.loads(frame[:end].decode(errors="surrogatepass")):
            self._record(record)

    def _record(self, record: Any) -> None:
        match record:
            case ["order", *triples]:
                for key, mark, times in zip(*(triples[at::3] for at in range(3)), strict=True):
                    self._tally(times)
                    self.turns += [_turn(key if key < 0 else self._key(key), mark)] * times
            case ["hashes", *pairs]:
                self._tally(len(pairs) // 2)
                self.hashes.update(zip(map(int, pairs[::2]), map(int, pairs[1::2]), strict=True))
            case ["turns", *pairs]:  # This and the next are of format 1.
                for key, times in zip(pairs[::2], pairs[1::2], strict=True):
                    self._tally(times)
                    self.turns += [Turn(self._key(key))] * times
            case [
                "turn",
                key,
                int() | None as after,
                bool(stolen),
                int() | float() | None as limit,
            ]:
                self._tally(1)
                self.turns.append(
                    Turn(self._key(key), after, "stolen" if stolen else "woken", limit)
                )
            case ["call", str(kind), str(name), who, str(call_id), request, int() | float() as at]:
                self._advance(at)
                self.calls[len(self.calls)] = self._event(
                    kind, name, who, call_id=call_id, request=_request(request)
                )
            case ["body", int(number), list(recipe), bool(whole)]:
                fresh = self._blob(self.bodies.fresh_size(recipe))
                self.calls[number].fields["body"] = self.bodies.add(number, recipe, fresh, whole)
            case ["digest", int(number), str(digest), int(size)] if 0 <= size < 2**63:
                self.calls[number].fields["body"] = Body(size, bytes, digest)
            case ["implicit", int(number), dict(prints)] if _all_are(dict, prints.values()):
                self.calls[number].fields["implicit"] = prints
            case ["touched", int(number), list(paths)] if _all_are(str, paths):
                self.calls[number].fields["touched"] = tuple(paths)
            case ["optional" | "thinned" as mark, int(number)]:
                self.calls[number].fields[mark] = True
            case ["look", int(number), int(count)] if count > 0:
                self.calls[number].fields["look"] = count
            case ["source", str(name), str(mark)]:
                self.sources.setdefault(name, set()).add(mark)
            case ["raised", list(places)] if _all_are(str, places):
                self.raised_at = tuple(places)
            case ["changed", dict(changed)]:
                self.changed = changed
            case ["head", int(number), int(status), headers, str(reason), str(version)]:
                self._step(number, Step("head", Head(status, _pairs(headers), reason, version)))
            case ["chunks", int(number), list(sizes)]:
                for size in sizes:
                    self._step(number, Step("chunk", self._blob(size)))
            case [
                "value" | "later" | "error" | "cancelled" | "end" as kind,
                int(number),
                data,
                *rest,
            ]:
                extra = (
                    {_RENAMED.get(k, k): v for k, v in dict(rest[0]).items()} if rest else NOTHING
                )
                self._step(number, Step(kind, data, extra))
            case ["close", int(number), int() | float() as at]:
                self.calls[number].fields["end_ms"] = self._advance(at)
            case ["site", str(kind), str(name), str(site), str(role), int(line)]:
                self.sites.append((kind, name, site, role, line))
            case ["reads", who, *pairs]:
                for site, value in zip(pairs[::2], pairs[1::2], strict=True):
                    self._read(self.sites[site], who, value)
            case ["fact", str(name), data]:
                self.facts[name] = data
            case ["leak", str(what), str(place)]:
                self.leaks.append(Leak(what, place))
            case ["leak", str(what), str(place), str(tool)] if TOOL_NAME.fullmatch(tool):
                self.leaks.append(Leak(what, place))
                self.tools_to_add[tool] = None
            case ["note", str(text)]:
                self.notes.append(text)
            case ["note", str(text), str(reason)]:
                self.notes.append(text)
                self.reasons.setdefault(reason, text)
            case ["local", str(package)]:
                self.local.append(package)
            case ["loaded", dict(versions), str(files)] if _all_are(str, versions.values()):
                self.loaded |= versions
                self.files.append(files)
            case ["fault", str(why)]:
                self.fault = f"A fault in recording ended the tape early: {why}"
            case ["yield", data]:
                self.yields.append(data)
            case ["resume", "send" | "throw" | "close" as how, data]:
                self.resumes[len(self.yields)] = how, data
            case ["run", dict(header)] if self.header is None:
                self.header = check_header(header)
            case ["outcome", "value" | "error" as kind, data, int() | float() as at]:
                self.outcome = Outcome(kind, data, self._advance(at))
            case _:
                raise ValueError("an unknown record")

    def _advance(self, at: float) -> float:
        """Move to a time that the recorder measured.

        Reads since the last such time were placed by their values. If the clock was set meanwhile,
        those may lie too late, so none is left later than this.
        """
        self.now = _time(at)
        while self._timed_by_value:
            fields = self._timed_by_value.pop().fields
            fields["start_ms"] = fields["end_ms"] = min(fields["start_ms"], self.now)
        return self.now

    def _follow_clock(self, name: str, value: float) -> None:
        """Reads are stored with no time, but a clock's value tells when it was read."""
        ms = value / 1e6 if name == "time" or name.endswith("_ns") else value * 1e3
        if name == "time" and self.header:
            origin = self.header["started"] / 1e6
        else:
            origin = self._origins.setdefault(name.removesuffix("_ns"), ms - self.now)
        if self.now < ms - origin < _LONGEST_MS:
            self.now = round(ms - origin, 1)

    def _tally(self, more: int) -> None:
        self._count += max(more, 0)
        if self._count > 3 * MAX_EVENTS:
            raise TapeError(f"The tape holds more than the limit of {MAX_EVENTS:,} events.")

    def _key(self, key: int) -> int:
        return int(key) if key >= FIRST_WAKE_KEY else self.calls[key].step

    def _blob(self, size: int) -> bytes:
        if not 0 <= size <= len(self._blobs):
            raise ValueError("bytes that are not there")
        blob, self._blobs = self._blobs[:size], self._blobs[size:]
        return bytes(blob)

    def _who(self, who: Any) -> tuple[int, int | None]:
        flow, parent = who
        return int(flow), None if parent is None else self.calls[parent].step

    def _event(self, kind: str, name: str, who: Any, **more: Any) -> _Call:
        self._tally(1)
        flow, parent = self._who(who)
        fields = {"kind": kind, "name": name, "flow": flow, "parent": parent}
        self.events.append(_Call(len(self.events) + 1, {**fields, "start_ms": self.now, **more}))
        return self.events[-1]

    def _step(self, number: int, step: Step) -> None:
        self._tally(1)
        call = self.calls[number]
        if not _fits(step, call):
            raise ValueError("a step that its call cannot have")
        call.steps.append(step)

    def _read(self, site: tuple[str, str, str, str, int], who: Any, value: Any) -> None:
        kind, name, key, role, line = site
        if not isinstance(value, int | float | str):
            raise ValueError("a read that is no number or text")
        self._tally(1)
        step = None
        if kind == "clock" and not isinstance(value, str):
            self._follow_clock(name, value)
        if role == "app" and kind != "timer":
            event = self._event(kind, name, who, end_ms=self.now, place=f"{key}:{line}")
            event.steps.append(Step("value", value))
            self._timed_by_value.append(event)
            step = event.step
        self.reads.append(Read(kind, name, key, role, line, *self._who(who), value, step))

    def tape(self, run: RunSpans) -> Tape:
        attributes = run.own.attributes if run.own else {}
        cut = self.fault or _CUTS.get(str(attributes.get(names.REASON)), _NO_END)
        if run.own and self.outcome is None and cut is _NO_END:
            raise tape_error(
                "damaged",
                "The tape is damaged: the run ended, but the end of its payload was removed or "
                "tampered with. Let attributes that start with otel_replay. through the collector, "
                "and pull the trace again.",
            )
        if self.header is None:
            raise tape_error("unfinished", f"The tape ends before the run's arguments. {cut}")
        if self.files:
            environment = self.header["environment"]
            self.header["environment"] = environment | self.loaded | environment
            self.header["files"] = "".join([self.header.get("files", ""), *self.files])
        payload = (names.DATA, names.PART, names.MANIFEST)
        return Tape(
            trace_id=run.trace_id,
            entry=self.header["entry"],
            events=tuple(
                Event(step=call.step, steps=tuple(call.steps), **call.fields)
                for call in self.events
            ),
            run_id=self.header["span"],
            version=run.version,
            local=tuple(self.local),
            header=self.header,
            labels={key: value for key, value in attributes.items() if not key.startswith(payload)},
            reads=tuple(self.reads),
            turns=tuple(self.turns),
            hashes=self.hashes,
            leaks=tuple(self.leaks),
            tools_to_add=tuple(self.tools_to_add),
            notes=tuple(self.notes),
            reasons=self.reasons,
            yields=tuple(self.yields),
            resumes=self.resumes,
            sources=self.sources,
            changed=self.changed,
            facts=self.facts,
            outcome=self.outcome,
            raised_at=self.raised_at,
            cut="" if self.outcome else cut,
        )


def _turn(key: int, mark: Any) -> Turn:
    match mark:
        case int() | None:
            return Turn(int(key), mark)
        case [
            int() | None as after,
            "at once" | "spared" | "interrupted" | "outlived" as how,
            int(place),
        ]:
            return Turn(int(key), after, how, place=place)
        case [int() | None as after, "woken" | "in time" as ended, int() | float() as timeout]:
            return Turn(int(key), after, ended, timeout)
    raise ValueError("a malformed turn")


def _all_are(cls: type, values: Any) -> bool:
    return all(isinstance(each, cls) for each in values)


def _time(milliseconds: float) -> float:
    if not abs(milliseconds) < _LONGEST_MS:
        raise ValueError("a time out of range")
    return milliseconds


def _fits(step: Step, call: _Call) -> bool:
    is_http = call.fields["request"] is not None
    if step.type == "head":
        return is_http and not call.steps and 0 <= step.data.status < 1000
    if step.type == "chunk":
        return bool(call.steps) and call.steps[0].type == "head"
    if step.type == "later":
        return not is_http and step.data in _SHAPES
    return isinstance(step.extra.get("after", {}), dict)


def _request(data: Any) -> Request | None:
    match data:
        case None:
            return None
        case [str(method), str(url), headers]:
            urlsplit(url)
            return Request(method, url, _pairs(headers))
    raise ValueError("a malformed request")


def _pairs(data: Any) -> tuple[tuple[str, str], ...]:
    if not _all_are(str, data):
        raise ValueError("malformed headers")
    return tuple(zip(data[::2], data[1::2], strict=True))
