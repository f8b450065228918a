"""One run being recorded. Nothing that goes wrong here reaches the agent."""

from __future__ import annotations

import os
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextvars import copy_context
from types import FrameType
from typing import Any, TypeVar

from opentelemetry import trace
from opentelemetry.trace import Span, StatusCode, Tracer

from otel_replay._boundaries.argument_changes import ArgumentChanges
from otel_replay._boundaries.implicit import Implicit
from otel_replay._core import spans as names
from otel_replay._core.calls import Call, Look
from otel_replay._core.errors import from_signal_handler, ignoring, is_signal, ours
from otel_replay._integrations.kinds import serves_requests
from otel_replay._integrations.workers.sudden_exit import flush_at_exit
from otel_replay._patch.registry import REGISTRY
from otel_replay._record import server_spans
from otel_replay._record.allowance import weigh_data
from otel_replay._record.call_writer import CallWriter
from otel_replay._record.conversation import Conversation
from otel_replay._record.crossing import RecordedCrossing, Unrecorded
from otel_replay._record.findings import Findings
from otel_replay._record.header import write_header
from otel_replay._record.looks import Looks
from otel_replay._record.settings import Settings
from otel_replay._record.tape_writer import OverBudget, TapeWriter
from otel_replay._run import FLOW, Crossing, Flow
from otel_replay._run.entry import Entry
from otel_replay._run.log import warn_once
from otel_replay._run.lost_signals import see_that_it_arrives
from otel_replay._run.owner import Owner, Place, main_module_name, site_of
from otel_replay._schedule.watching import Watcher
from otel_replay._wire.inputs import Inputs
from otel_replay._wire.journal import Journal
from otel_replay._wire.redact import Draw, Redactor, Uninspectable

T = TypeVar("T")

_SIGNAL = (
    "A signal handler raised {} outside any call. A replay gets no signal, so it goes on past "
    "that point."
)
_INBOX = 1000
_SWEEP = 64
_open: set[weakref.ref[Recorder]] = set()


class Recorder:
    def __init__(
        self, span: Span, entry: Entry, tracer: Tracer, settings: Settings, attribute_length: int
    ) -> None:
        self.span, self.entry, self.tracer, self.settings = span, entry, tracer, settings
        self.trace_id, self.salt = span.get_span_context()[:2]
        self.tape = TapeWriter(tracer, f"{self.salt:016x}", settings, attribute_length)
        self.owner = Owner({*settings.app_packages, entry.package})
        self.schedule = Watcher(self.owner, self.tape.inbox.append, self._spill_if_full)
        redactor = Redactor(settings.rules, will_compare=False)
        self.inputs = Inputs(redactor, {"__main__": main_module_name()})
        self._draws, self._yields = redactor.drawn.fresh, self.inputs.joiner("in")
        self.implicit = Implicit(self.inputs, self.owner, entry, self.salt)
        self.marked: set[tuple[str, int]] = set()
        """The tools whose source has its mark on the tape."""
        self._facts: set[str] = set()
        self.captures = settings.captures
        self.serves_request = serves_requests(entry.name)
        self._arguments: ArgumentChanges | None = None
        self.active = True
        self.calls = self._local_written = 0
        self.crossings: dict[int, CallWriter] = {}
        self.opened: dict[int | str, Any] = {}
        self._looks = Looks()
        self._started = time.monotonic()
        self._lock = threading.RLock()
        self.queued = 0
        """How many threads wait to write to the tape."""
        self._busy = self._finished = False
        self._deferred: list[tuple[Callable[..., Any], tuple[Any, ...]]] = []
        self._own_work: Flow | None = Flow(self, "opaque", -1)
        self._findings = Findings(entry.name, self.journal)
        self.conversation = Conversation(reads_content=not settings.recipients)
        self._let_go = REGISTRY.hold(settings.captures)
        self._handed_out: list[tuple[weakref.ref[RecordedCrossing], int]] = []
        self._stored_signal = 0
        _open.add(weakref.ref(self, _open.discard))

    def safely(self, action: Callable[..., T], *args: Any) -> T | None:
        """Do a piece of recording. If it fails the tape ends, and the agent goes on."""
        if not self.active:
            return None
        try:
            self.queued += 1
            with self._lock:
                self.queued -= 1
                if self._busy:  # The garbage collector closed a stream in the middle of our work.
                    self._deferred.append((action, args))
                    return None
                try:
                    self._busy = True
                    # In a copy, no context variable stays set, wherever the work is interrupted.
                    return copy_context().run(self._work, action, args)
                finally:
                    self._busy = False
                    while self._deferred:
                        action, args = self._deferred.pop(0)
                        self.safely(action, *args)
        except BaseException as error:
            self.interrupt(error)
            raise

    def _work(self, action: Callable[..., T], args: tuple[Any, ...]) -> T | None:
        FLOW.set(self._own_work)
        try:
            return action(*args) if self.active else None
        except BaseException as error:
            self._fail(error)
            if not isinstance(error, Exception) or from_signal_handler(error):
                raise
            return None

    def interrupt(self, error: BaseException) -> None:
        """It was raised in the middle of our work, so what the tape would say next is in doubt."""
        if self.active:
            with self._lock:
                copy_context().run(self._work, self._fail, (error,))
        see_that_it_arrives(error)

    def _fail(self, error: BaseException) -> None:
        reason = "signal" if is_signal(error) else "fault"
        self._findings.reason = "budget" if isinstance(error, OverBudget) else reason
        self._stop()
        if self._findings.reason == "budget":
            why = "it is over its byte budget. Raise max_bytes to record such runs whole."
        elif reason == "signal":
            why = f"a signal handler raised {type(error).__name__} in the middle of recording."
        elif isinstance(error, Uninspectable):
            why = str(error)
        else:
            # Not the message: a failing redactor's may hold the very text that it was given.
            tail = error.__traceback__
            while tail and tail.tb_next:
                tail = tail.tb_next
            where = f" at {site_of(tail.tb_frame).key}:{tail.tb_lineno}" if tail else ""
            why = f"{type(error).__name__}{where}. The agent is not affected."
        warn_once(why, f"stopped recording a run of {self.entry.name}: {why}")

    def _stop(self) -> None:
        self.active = False
        self.schedule.close()
        while self.crossings:
            with ignoring(Exception):  # Another processor may be what fails.
                self.crossings.popitem()[1].span.end()

    def journal(self) -> Journal:
        """The journal, with all that came before written."""
        tape, local = self.tape, self.owner.local
        if tape.inbox:
            tape.catch_up()
        while self._local_written < len(local):
            tape.journal.add("local", local[self._local_written])
            self._local_written += 1
        return tape.journal

    def elapsed_ms(self) -> float:
        return int((time.monotonic() - self._started) * 10_000) / 10

    def begin(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        flush_at_exit(self.tracer)
        self._arguments = self.safely(write_header, self, args, kwargs)
        if self.serves_request:
            self.see_span(trace.get_current_span())

    def see_span(self, span: Any) -> None:
        """A web instrumentation's span lies above the run, or inside if the middleware is first."""
        if not self._finished and span.is_recording() and server_spans.is_one(span):
            encrypted = bool(self.settings.recipients)
            server_spans.scrub(span, self.inputs.redactor, lambda: self._lock, encrypted)

    def fault(self, where: str, error: Exception) -> None:
        self.safely(self._end_at_fault, f"{type(error).__name__} in {where}.")

    def _end_at_fault(self, why: str) -> None:
        self.journal().add("fault", why)
        self.tape.flush(self.span, keep_last=False)
        self._fail(Uninspectable(f"{why} The agent is not affected."))

    def refuse(self, why: str) -> None:
        self.safely(self._fail, Uninspectable(why))

    def open(self, flow: Flow, call: Call) -> Crossing:
        opaque = flow.mode == "opaque" or self.schedule.closed
        if flow.mode == "ordered":
            if (error := sys.exception()) is not None:
                self.see_error(error)
            self.schedule.seen()
        return (not opaque and self.safely(self._open, flow, call)) or Unrecorded()

    def _open(self, flow: Flow, call: Call) -> Crossing:
        if self.calls % _SWEEP == 0:
            self._end_abandoned()
        crossing = RecordedCrossing(self, flow, call)
        self._handed_out.append((weakref.ref(crossing), self.calls - 1))
        return crossing

    def expects(self, flow: Flow, call: Call) -> bool:
        return False

    def fact(self, name: str, live: Callable[[], Any]) -> None:
        if name not in self._facts:
            self._facts.add(name)
            self.safely(self._write_fact, name, live)

    def _write_fact(self, name: str, live: Callable[[], Any]) -> None:
        data = self.inputs.value(live(), "sub-out")[0]
        self.journal().add("fact", name, data)

    def look(self, flow: Flow, look: Look, live: Callable[[], Any]) -> Any:
        return self._looks.take(self, flow, look, live)

    def _end_abandoned(self) -> None:
        """A stream that was dropped unread is never closed, and a run may never end."""
        self._handed_out = [each for each in self._handed_out if each[1] in self.crossings]
        for crossing, number in self._handed_out:
            if crossing() is None:
                self.crossings[number].end(closed=False)

    def see_error(self, error: BaseException, stored: bool = False) -> None:
        """One that a call has `stored` is raised again on replay, whatever its cause."""
        if id(error) == self._stored_signal or not is_signal(error):
            return
        if stored:
            self._stored_signal = id(error)
        else:
            self.note(_SIGNAL.format(type(error).__name__), "signal")

    def read(self, flow: Flow, kind: str, name: str, place: Place, live: Callable[[], Any]) -> Any:
        site, _, role, frame = place
        inbox = self.tape.inbox
        if role == "app" and kind != "timer" and flow.mode == "ordered":
            self.schedule.count_read()
        value = live()
        if self.schedule.closed:  # The tape's end is being written.
            return value
        kept = Draw(name, value, self._draws) if kind == "rng" else value
        inbox.append(((kind, name, site.key, role, frame.f_lineno, flow.id, flow.within), kept))
        if len(inbox) > _INBOX:
            self.safely(self._spill)
        return value

    def _spill_if_full(self) -> None:
        if len(self.tape.inbox) > _INBOX:
            self.safely(self._spill)

    def _spill(self) -> None:
        self.journal()
        self.tape.spill(self.span)

    def timer(self, flow: Flow, place: Place, delay: float) -> bool:
        self.read(flow, "timer", place.via, place, lambda: repr(float(delay)))
        return True

    def task_starts(self, child: Flow, parent: Flow) -> None:
        pass

    def watches(self, flow: Flow) -> bool:
        return flow.mode == "ordered"

    def reach_outside(self, flow: Flow, what: str, frame: FrameType) -> None:
        if what:
            self.safely(self._leak, what, self.owner.user_frame(frame) or frame)

    def _leak(self, what: str, frame: FrameType) -> None:
        self._findings.leak(self.inputs.redactor.text(what, "sub"), frame)

    def note(self, text: str, spoils: str = "") -> None:
        if text not in self._findings.notes:
            self.safely(self._findings.note, text, spoils)

    def store(self, value: Any, series: str, what: str, cure: str = "") -> Any:
        """A value that replay has to rebuild."""
        data, unstorable = self.inputs.value(value, series)
        if unstorable:
            self._findings.note(
                f"{what} holds a {unstorable[0]}, which cannot be stored. {cure}Call "
                "otel_replay.register_type(cls, encode, decode) at start-up to store it.",
                "" if series == "sub-out" else "unstorable",
            )
        return data

    def label_text(self, text: str) -> str:
        """Free text as it may stand in cleartext on a span."""
        return "" if self.settings.recipients else self.inputs.redactor.text(text, "sub")[:500]

    def mark_error(self, span: Span, error: BaseException) -> None:
        kind = type(error).__qualname__
        span.set_attribute("error.type", kind)
        try:
            message = self.label_text(str(error)) if self.active else ""
        except ours(Exception):  # Its own __str__ is broken, or so is the redactor.
            message = ""
        span.set_status(StatusCode.ERROR, f"{kind}: {message}" if message else kind)

    def flag(self, reason: str) -> None:
        if not self._finished:
            self.span.set_attribute(names.FLAGGED, True)
            self.safely(self._flag, reason)

    def _flag(self, reason: str) -> None:
        text = self.inputs.redactor.text(str(reason), "sub")[:200]
        if self.settings.recipients:  # Free text may say as much as a payload does.
            self._findings.note(f"Flagged: {text}")
        else:
            self.span.set_attribute(names.FLAG, text)

    def after_end(self, flow: Flow) -> None:
        return None

    def yielded(self, item: Any) -> None:
        self.safely(self._yielded, item)

    def _yielded(self, item: Any) -> None:
        self._write_yields(self._yields.add(item, self.inputs.value(item, "in")[0]))

    def _write_yields(self, items: list[tuple[Any, None]]) -> None:
        for data, _ in items:
            self.journal().add("yield", data, size=weigh_data(data))
            self.tape.spill(self.span)

    def resumed(self, how: str, value: Any) -> None:
        if how != "send" or value is not None:
            self.safely(self._resumed, how, value)

    def _resumed(self, how: str, value: Any) -> None:
        self._write_yields(self._yields.finish())
        data = self.store(value, "out", "What was sent into the generator")
        self.journal().add("resume", how, data)

    def finish(self, value: Any, error: BaseException | None) -> None:
        if self._finished:
            return
        try:
            self._finished = True
            self._finish(value, error)
        except BaseException as interruption:
            self.interrupt(interruption)
            if self.span.is_recording():
                self._end_span({names.STATUS: "error"})
            raise
        finally:
            try:
                self._let_go()
            except BaseException:  # A signal handler's. The patches must not be held for ever.
                self._let_go()
                raise

    def _finish(self, value: Any, error: BaseException | None) -> None:
        if error is not None:
            self.see_error(error)
        self.schedule.finish()
        failed = error is not None and not _is_clean_exit(error)
        labels: dict[str, Any] = {names.ENTRY: self.entry.name}
        # A 5xx response or an exit code is a result, and its entry marks the span itself.
        status = getattr(self.span, "status", None)
        marked = status is not None and status.status_code is StatusCode.ERROR
        labels[names.STATUS] = "error" if failed or marked else "ok"
        if failed and error is not None:
            self.safely(self.mark_error, self.span, error)
        self.safely(self._write_end, value, error)
        self._end_span(labels, error if failed else None)
        self._lighten()

    def _lighten(self) -> None:
        """Connections and responses keep a run alive, and the collector pays for all it holds."""
        del self.inputs, self.implicit, self._arguments, self._yields, self.conversation
        self.opened, self._looks, self._handed_out = {}, Looks(), []
        self.span = trace.NonRecordingSpan(self.span.get_span_context())
        self._draws.clear()
        self.tape.let_go()
        self._findings.let_go()
        self._own_work = None  # It closes a cycle.

    def _end_span(self, labels: dict[str, Any], error: BaseException | None = None) -> None:
        try:
            if error is not None and "error.type" not in getattr(self.span, "attributes", ()):
                self.mark_error(self.span, error)
            labels |= {names.BYTES: self.tape.written, names.MANIFEST: self.tape.parts.manifest()}
            labels |= self.conversation.labels(self.span)
            self.span.set_attributes(labels | self._findings.labels())
            # An older SDK that is interrupted in an export leaves its own context attached.
            copy_context().run(self.span.end)
        except ours(Exception) as fault:
            warn_once("end", f"could not end a run's span: {type(fault).__name__}.")

    def _write_end(self, value: Any, error: BaseException | None) -> None:
        for crossing in list(self.crossings.values()):
            crossing.end(closed=False)
        for note in REGISTRY.unhooked().values():
            self._findings.note(note, "unhooked", warns=False)
        self.tape.check_forecast(value, self.inputs.codec)
        data = self.inputs.value(value if error is None else error, "in")[0]
        self._write_yields(self._yields.finish())
        if changed := self._arguments and self._arguments.found():
            self.journal().add("changed", changed, size=weigh_data(changed))
        for name in self.inputs.redactor.drawn.exposed:
            self._findings.exposed(name)
        self._looks.write_held(self)
        kind = "value" if error is None else "error"
        if error is not None:
            self._findings.raised(error, self.owner)
        self.journal().add("outcome", kind, data, self.elapsed_ms())
        self.tape.flush(self.span)
        self._stop()

    def disown(self) -> None:
        """In a forked child: the parent goes on with the tape, and its locks may be held."""
        self.active, self._finished, self.schedule.closed = False, True, True
        self._lock = threading.RLock()


def _is_clean_exit(error: BaseException) -> bool:
    return isinstance(error, SystemExit) and not error.code


def _disown_all() -> None:
    for each in list(_open):
        if (recorder := each()) is not None:
            recorder.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
