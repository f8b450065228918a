"""One run being replayed. It answers every boundary from the tape, and never calls out."""

from __future__ import annotations

import asyncio
import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from functools import partial
from types import FrameType
from typing import Any

from otel_replay._boundaries.argument_changes import ArgumentChanges
from otel_replay._boundaries.implicit import Implicit
from otel_replay._core import http
from otel_replay._core.calls import Call, Look
from otel_replay._core.diff import Difference
from otel_replay._core.divergence import Divergence
from otel_replay._core.errors import TapeError
from otel_replay._core.matching import Attempt, summary
from otel_replay._core.tape import Event, Read, Step, Tape
from otel_replay._replay import cookies, ending, exceptions, explain, outcome, seal, service_keys
from otel_replay._replay.background import Background
from otel_replay._replay.calls import Calls
from otel_replay._replay.crossing import ReplayedCrossing
from otel_replay._replay.failures import FailureTracking, FailureTrackingFormat1
from otel_replay._replay.handles import Handle
from otel_replay._replay.looks import Looks
from otel_replay._replay.options import Options
from otel_replay._replay.overtaking import Overtaking
from otel_replay._replay.reads import Reads
from otel_replay._replay.redacted import Yields
from otel_replay._replay.skipped import SkippedBodies
from otel_replay._replay.tolerance import Tolerance
from otel_replay._replay.verdict import Verdict
from otel_replay._run import FLOW, PROCESS, Flow, Unwind, passes_errors, running_task
from otel_replay._run.debugger import at_prompt, pause
from otel_replay._run.entry import Entry
from otel_replay._run.owner import Place, main_module_name, owner_of
from otel_replay._run.stacks import thread_frames
from otel_replay._schedule.order import is_call
from otel_replay._schedule.protocol import Ready, Wake
from otel_replay._wire.inputs import Inputs
from otel_replay._wire.redact import Draw, Redactor, Rules

_AT_PROMPT = (
    "otel-replay: calls made by --watch or at the debugger's prompt are not on the tape, and never "
    "live."
)


class Replayer:
    """The replaying side of the `Run` protocol, whose docstrings say what each method is for."""

    def __init__(self, tape: Tape, entry: Entry, options: Options) -> None:
        self.tape, self.entry, self.options = tape, entry, options
        self.salt, self.span = int(tape.run_id, 16), seal.recorded_span(tape)
        self.captures = frozenset(tape.header["captures"])
        self.owner = owner_of(tape, entry.package)
        self.active = True
        self.schedule = (FailureTrackingFormat1 if tape.version == 1 else FailureTracking)(
            tape, self.owner, self
        )
        self.verdict = Verdict(
            tape, options, self.owner, entry.source_file, self.user_frame, self.schedule.close
        )
        self.verdict.race = lambda: explain.race(self.schedule)
        self.verdict.add_exceptions = partial(exceptions.add_exceptions, self)
        try:
            rules = Rules.from_description(tape.header["redaction"], PROCESS.rules)
        except ValueError as error:
            raise TapeError(str(error)) from None
        # The entry's module may have been a script then and a package's member now.
        recorded_module = tape.entry.partition(":")[0]
        modules = {"__main__": main_module_name(), entry.module: recorded_module}
        self.inputs = Inputs(Redactor(rules), modules, tape.version)
        self.local_keys = service_keys.local_values(tape)
        for key in self.local_keys.values():  # So that no report shows them.
            self.inputs.redactor.data({"secret": key}, "in", listed=False)
        implicit = Implicit(self.inputs, self.owner, entry, self.salt)
        self.bodies = SkippedBodies(tape, implicit, self.inputs, self.owner, self.verdict)
        self.calls = Calls(tape, options, self.verdict, self.inputs.redactor, self.bodies)
        self.overtaking = Overtaking(tape, self.schedule.dispatcher)
        self.arguments: ArgumentChanges | None = None
        self.reads = Reads(tape)
        self.opened: dict[int | str, Any] = {}
        self.looks, self.background = Looks(self), Background(tape, self.schedule)
        self.tolerance = Tolerance(self.verdict, options.ignore, self.user_frame)
        self.entered: list[Event] = []
        self.used_a_database_file = False
        self.yields: list[Any] = []
        self.streamed = Yields(self.inputs, tape.yields)
        self.raised: BaseException | None = None
        """What the entry raised of its own accord, not while being unwound."""
        self.root_task: Callable[[], asyncio.Task[Any] | None] = lambda: None
        self._handles: dict[str, Any] = {}
        self._lock = threading.RLock()

    @property
    def failed(self) -> bool:
        return self.verdict.failed

    def check(self) -> None:
        if self.failed or not self.active:
            self.verdict.unwind()

    def supply_handles(self, given: Mapping[str, Any]) -> None:
        for name in self.tape.header["handles"]:
            self._handles[name] = given[name] if name in given else Handle(name, self.verdict)
            self.inputs.name_handle(name, self._handles[name])

    def handle(self, name: str) -> Any:
        return self._handles[name] if name in self._handles else Handle(name, self.verdict)

    def user_frame(self) -> FrameType | None:
        """Where the user's code stands: here, or else where the entry waits for this work."""
        owner = self.owner
        frame, flow = owner.user_frame(sys._getframe(1)), FLOW.get()
        while frame is None and flow is not None and flow.starter is not None:
            flow, task = flow.starter
            frame = explain.awaiting_frame(task(), owner)
        return (
            frame
            or explain.awaiting_frame(self.root_task(), owner)
            or owner.user_frame(thread_frames().get(self.schedule.root))
        )

    @passes_errors
    def open(self, flow: Flow, call: Call) -> ReplayedCrossing:
        if at_prompt(sys._getframe(1)):
            raise RuntimeError(_AT_PROMPT)
        self.check()
        if flow.mode == "opaque":
            name = http.short_name(call.request) if call.request else call.name
            message = f"{call.kind} {name} was reached from outside the run, and was stopped."
            cure = (
                "A thread that was started before the run, or by a library, does not carry it. "
                "Use a ThreadPoolExecutor, or a Thread started in the run, or put @tool on the "
                "function that hands the work over."
            )
            self.verdict.diverge(Divergence("outside", message, self.next_step(), causes=[cure]))
        if call.has_paths:
            with self._lock:
                call = self.looks.as_recorded(flow, call)
        return ReplayedCrossing(self, flow, call)

    def look(self, flow: Flow, look: Look, live: Callable[[], Any]) -> Any:
        if not self.active or self.failed or at_prompt(sys._getframe(1)):
            return self.looks.on_this_machine(look, live)
        with self._lock:
            event, is_new = self.looks.find(flow, look)
        if event and is_new:
            self._before(event)
            self.served(event)
        return self.looks.answer(look, event, live, self._past_the_cut())

    def match(self, flow: Flow, call: Call, given: Any) -> Event:
        series = "in" if flow.within is None else "sub"
        with self._lock:
            request = call.request and self.inputs.request(call.request, series)
            body = self.inputs.body(call.request, given, series)
            name = self.inputs.name(call, request, body, series)
            attempt = Attempt(call.kind, name, request, body, flow.id, flow.within, call.call_id)
            if self.options.keep_calls:
                self.verdict.report.calls.append(attempt)
            answer = self.calls.answer(attempt, call)
            if isinstance(answer, Event):
                self.overtaking.begins(answer, flow, lambda: bool(self.calls.matcher.find(attempt)))
        if isinstance(answer, Divergence):
            if all(event.flow != flow.id for event in self.calls.matcher.left(None)):
                self._stop_if_too_late(f"{call.kind} {name}")
            if answer.kind == "unrecorded" and self._past_the_cut():
                self.verdict.cut()
            self.background.add_cause(flow, answer)
            answer.location = call.function and explain.definition(call.function)
            self.verdict.diverge(answer)
        if b'"$":"opaque"' in body and not request:
            self.compared(f"The input of {call.kind} {name}", given)
        if answer.request and call.request:
            cookies.check(answer.request, call.request, name, self.verdict)
        if answer.step:
            self.reads.recognise(flow, answer.flow)
        self._before(answer)
        return answer

    def expects(self, flow: Flow, call: Call) -> bool:
        with self._lock:
            left = self.calls.matcher.candidates(
                Attempt(call.kind, call.name, None, b"", flow.id, flow.within)
            )
            event = next(left, None)
            return bool(event and event.flow == flow.id and self.calls.is_next(event))

    def fact(self, name: str, live: Callable[[], Any]) -> Any:
        return self.inputs.codec.decode(self.tape.facts.get(name))

    def compared(self, what: str, value: Any) -> None:
        """A value has matched the tape. List the parts of it that have no form to compare."""
        for name in self.inputs.codec.in_part(value):
            self.verdict.cannot_compare(
                f"{what} holds a {name}, which was not compared in full. register_type() gives it "
                "a form to compare."
            )

    def _before(self, event: Event) -> None:
        if before := self.options.before:
            frame = self.user_frame()
            pause(lambda: before(event, frame))

    def rebuild(self, step: Step) -> Any:
        """The value or the exception that a step holds."""
        value = self.inputs.codec.decode(step.data, self.handle)
        if step.type == "error" and not isinstance(value, BaseException):
            raise TapeError("The tape is damaged: an error is no exception.")
        return value

    def served(self, event: Event) -> None:
        if event.step and (on_step := self.options.on_step):
            pause(lambda: on_step(event))

    def _past_the_cut(self) -> bool:
        """Whether the tape lacks the run's end, and all that it does hold has been replayed."""
        return bool(self.tape.cut) and self.schedule.order.head() is None

    def next_step(self) -> int:
        left = self.calls.matcher.left(None)
        return left[0].step if left else len(self.tape.events) + 1

    def read(self, flow: Flow, kind: str, name: str, place: Place, live: Callable[[], Any]) -> Any:
        if self.failed or at_prompt(place.frame):
            return live()
        if place.role == "app" and flow.mode == "ordered":
            self.schedule.dispatcher.count_read()
        skipped = self.schedule.dispatcher.skipped_time
        if read := self._take(flow, kind, name, place):
            self.reads.served(read, skipped)
            if kind == "rng" and self.tape.version > 1:  # To redact it where the recording did.
                Draw(name, read.value, self.inputs.redactor.drawn.fresh)
            if read.step:
                self._before(self.tape.events[read.step - 1])
                self.served(self.tape.events[read.step - 1])
            return read.value
        value = self.reads.stand_in(flow, kind, name, place.site.key, skipped)
        if place.role == "library":
            where = f"{name} in {place.site.package}'s {place.site.key}"
            self.verdict.evidence.stood_in(where, kind, name, value)
        return value

    def _take(self, flow: Flow, kind: str, name: str, place: Place) -> Read | None:
        own = place.role == "app" and not self.reads.at_import(place.site.key)
        if own:
            self._stop_if_overtaken(flow, kind, name, place)
        read = self.reads.take(flow, name, place.site.key, own)
        if read is None and own:
            if self._past_the_cut():
                self.verdict.cut()
            message = f"{_read_in_words(kind, name)} in {place.site.key} is not on the tape."
            is_new = self.background.is_new(flow)
            holds = (lambda: not self.background.excuses(flow)) if is_new else None
            self.tolerance.judge(kind, Divergence("unrecorded", message, self.next_step()), holds)
        return read

    def _stop_if_overtaken(self, flow: Flow, kind: str, name: str, place: Place) -> None:
        """A read that the run's end overtook is not on the tape, and must not use up another's."""
        read = self.reads.next_for(flow, name, place.site.key)
        if read and read.flow == flow.id:
            return
        if kind != "timer":
            self.schedule.may_have_outlived(place.frame)
        elif read is None or flow.recognised:  # Until then, the other flow may be this one.
            self._stop_if_too_late(_read_in_words(kind, name))

    def _stop_if_too_late(self, what: str) -> None:
        doubt = (
            f"A thread came to {what}, which is not on the tape. Either that is new, or the "
            "recorded run ended just before it."
        )
        self.schedule.may_have_outlived_a_call(partial(self.verdict.cannot_compare, doubt))

    def timer(self, flow: Flow, place: Place, delay: float) -> bool:
        if at_prompt(place.frame):
            return False
        self.check()
        read = self._take(flow, "timer", place.via, place)
        if read is not None and place.role == "app" and read.value != repr(float(delay)):
            self._delay_changed(place.via, read.value, delay)
        return read is not None

    def _delay_changed(
        self, what: str, recorded: Any, now: float | None, holds: Ready | None = None
    ) -> None:
        found = [Difference(f"{what or 'a timer'} (seconds)", recorded, repr(now and float(now)))]
        message = "a delay or timeout changed, so the recorded race may not be the real one."
        divergence = Divergence("changed", message, self.next_step(), differences=found)
        self.tolerance.judge("timer", divergence, holds)

    def timeout_changed(self, wake: Wake, recorded: float | None, holds: Ready | None) -> None:
        self._delay_changed(wake.what, repr(recorded and float(recorded)), wake.delay, holds)

    def reordered(self, early: Wake, before: Event) -> None:
        if is_call(early.key):
            self.verdict.reordered(early.key, before.step)

    def cannot_move(self) -> None:
        head = self.schedule.order.head()
        if head is None and self.tape.cut:
            self.verdict.cut()
            return
        event = self.tape.events[head.key - 1] if head and is_call(head.key) else None
        message = "the replay stalled: nothing can move."
        if event is not None:
            message = (
                f"the replay stalled: the tape's next answer is for {event.kind} {event.name}, "
                f"which nobody waits for.{self.overtaking.why_stalled(event)}"
            )
        details = list(explain.who_waits(self.schedule, self.owner))
        self.verdict.diverged(
            Divergence(
                "stall",
                message,
                event.step if event else self.next_step(),
                nearest=summary(event) if event else "",
                details=details,
            )
        )

    def task_starts(self, child: Flow, parent: Flow) -> None:
        if maker := running_task():
            child.starter = parent, weakref.ref(maker)

    def watches(self, flow: Flow) -> bool:
        return True

    @passes_errors
    def reach_outside(self, flow: Flow, what: str, frame: FrameType) -> None:
        # `what` is empty for a span exporter.
        if not what and flow is PROCESS.seal and threading.get_ident() != self.schedule.root:
            seal.hold_until_lifted()
            return
        if not what:
            raise ConnectionRefusedError("otel-replay: nothing is exported during a replay.")
        if at_prompt(frame):
            raise RuntimeError(_AT_PROMPT)
        if not self.active:
            raise Unwind
        with self._lock:
            what = self.inputs.redactor.text(what, "sub")
        leaks = [
            f"The recording noted a leak: {leak.what} at {leak.place}." for leak in self.tape.leaks
        ]
        message = f"{what}, outside any boundary, was stopped."
        self.verdict.diverge(
            Divergence(
                "outside",
                message,
                self.next_step(),
                details=leaks[:5],
                causes=[explain.cure_for_leak()],
            )
        )

    def note(self, text: str, spoils: str = "") -> None:
        self.used_a_database_file |= spoils == "leak"  # No other leak lets a replay go on.
        (self.verdict.change if spoils else self.verdict.note)(text)

    def fault(self, where: str, error: Exception) -> None:
        self.verdict.unusable(
            f"{type(error).__name__} in {where}: {error}. Replay with the versions of the "
            "libraries that recorded the tape: `otel-replay show` lists them."
        )
        self.verdict.unwind()

    def see_error(self, error: BaseException) -> None:
        pass

    def flag(self, reason: str) -> None:
        pass

    def after_end(self, flow: Flow) -> Flow:
        """Work that outlives a replay stays sealed."""
        return flow

    def yielded(self, item: Any) -> None:
        with self._lock:
            self.yields.append(self.streamed.add(item))
        if self.options.check_outcome and "'opaque'" in str(self.yields[-1]):
            self.compared("What the entry yielded", item)
        outcome.check_item(self)

    def resumed(self, how: str, value: Any) -> None:
        pass

    def finish(self, value: Any, error: BaseException | None) -> None:
        if self.active:
            self.schedule.seen()
            if isinstance(error, Exception | None):
                self.background.entry_ends()
            self.active = False
            if not self.failed and not isinstance(error, KeyboardInterrupt):
                self.raised = error
                with self._lock:
                    ending.judge(self, value, error)
                    self.looks.sum_up()
                    uncaught = exceptions.note_exceptions(self, error)
                if uncaught is not None and (on_raise := self.options.on_raise):
                    pause(lambda: on_raise(uncaught))
            self.schedule.close()
            self.bodies.let_go()


def _read_in_words(kind: str, name: str) -> str:
    what = "a timer" if kind == "timer" else f"a {kind} read"
    return f"{what} ({name})" if name else what
