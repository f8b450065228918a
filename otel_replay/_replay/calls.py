"""Decides what a call gets: its recorded event, a tolerated one, a supplied answer, or a report."""

import json
import shlex
from dataclasses import replace
from itertools import filterfalse

from otel_replay._core import http
from otel_replay._core.calls import Call, Upload
from otel_replay._core.diff import Difference, names_path
from otel_replay._core.divergence import Divergence
from otel_replay._core.matching import Attempt, Matcher, canonical_body, summary
from otel_replay._core.tape import Event, Step, Tape
from otel_replay._core.text import plural
from otel_replay._replay import artefacts, causes
from otel_replay._replay.options import Options
from otel_replay._replay.skipped import SkippedBodies
from otel_replay._replay.verdict import Verdict
from otel_replay._wire.redact import Redactor

_TRANSPORT_FIELDS = ("host", "headers.")


class Calls:
    def __init__(
        self,
        tape: Tape,
        options: Options,
        verdict: Verdict,
        redactor: Redactor,
        bodies: SkippedBodies,
    ) -> None:
        self._bodies = bodies
        self.matcher = Matcher(tape.events)
        self._latest: dict[tuple[int | None, int, int], int] = {}
        """The step of each flow's latest call."""
        self._skipped: list[int] = []
        """The steps of the tools whose bodies have been skipped."""
        self._set_up: dict[tuple[str, str], Attempt] = {}
        """The calls that only a cold process makes, and that the tape does not have."""
        self._tape, self._options, self._verdict, self._redactor = tape, options, verdict, redactor

    def answer(self, attempt: Attempt, call: Call) -> Event | Divergence:
        event = self.matcher.find(attempt)
        if call.only_reads and (cached := self._read_in_a_tool(attempt, event)):
            return cached
        if event:
            return self._with_implicit(event, attempt, call)
        near = self.matcher.near(attempt)
        for event, found in near:
            if self._tolerated(event, found) or self._only_placeholders(event, attempt):
                return self._with_implicit(event, attempt, call)
        if self._options.supply and (steps := self._options.supply(attempt)) is not None:
            self._verdict.change(f"{attempt} is not on the tape, and got a supplied answer")
            return _unrecorded_event(attempt, tuple(steps))
        if call.kind == "file" and self._options.changes:
            return self._file_after_what_if(attempt, call, near)
        if call.may_be_new:
            path = call.input.get("dst") or call.input.get("path")
            self._verdict.cannot_compare(f"A library's {call.name} of {path} is not on the tape.")
            return _unrecorded_event(attempt, (Step("value"),))
        if call.if_missing is not None:
            self._set_up[attempt.kind, attempt.name] = attempt
            return _unrecorded_event(attempt, (Step("value", call.if_missing),))
        if not near:
            return self._unrecorded(attempt)
        return self._changed(*near[0])

    def _file_after_what_if(
        self, attempt: Attempt, call: Call, near: list[tuple[Event, list[Difference]]]
    ) -> Event:
        """After a what-if, writing other files or other content is a result, and no divergence."""
        for event, found in near:
            if not any(each.path in ("input.path", "input.dst") for each in found):
                for each in found:
                    self._verdict.field_changed(each, event.step)
                return self._claim(event, attempt, call)
        self._verdict.change(f"{attempt} is not on the tape")
        return _unrecorded_event(attempt, (Step("value"),))

    def _read_in_a_tool(self, attempt: Attempt, own: Event | None) -> Event | None:
        """A skipped tool may have filled a cache, so that the recorded run read only once."""
        events = self._tape.events
        tools = (step for step in self._skipped if events[step - 1].parent == attempt.parent)
        inner = [e for step in tools for e in self.matcher.equal(replace(attempt, parent=step))]
        inner = [event for event in inner if event.steps]
        if not inner or (own and self.is_next(own)):
            return None
        self._verdict.note(
            f"{attempt} is not on the tape, and got the answer that it had inside "
            f"{events[(inner[-1].parent or 0) - 1].name}, which may have filled a cache."
        )
        return _unrecorded_event(attempt, inner[-1].steps)

    def is_next(self, event: Event) -> bool:
        """Whether its flow has made all its earlier calls."""
        left = (e for e in self.matcher.left(event.parent) if e.flow == event.flow)
        return next(e for e in left if e is event or not e.optional) is event

    def sum_up_set_up(self, parents: list[int | None]) -> None:
        """Compare the calls that only a cold process makes, such as creating a table.

        Either process may have made them before the run, so one side may lack them. If both made
        one during the run, they must agree.
        """
        left = [e for parent in parents for e in self.matcher.left(parent) if e.optional]
        for event in left:
            if other := self._set_up.pop((event.kind, event.name), None):
                self._verdict.change(f"step {event.step}, {summary(event)}, is now {other}")
        if self._set_up:
            names = ", ".join(f"{kind} {name}" for kind, name in list(self._set_up)[:5])
            self._verdict.note(f"Set-up that is not on the tape got empty answers: {names}.")

    def _with_implicit(self, event: Event, attempt: Attempt, call: Call) -> Event | Divergence:
        """Among the calls with these arguments, a tool's receiver and closure decide."""
        if call.function is None or attempt.parent is not None:
            return self._claim(event, attempt, call)
        now = self._bodies.input_of(call)
        if (found := self._bodies.differences(event, now)) and not self._tolerated(event, found):
            others = self.matcher.equal(attempt)
            other = next((e for e in others if not self._bodies.differences(e, now)), None)
            if other is None:
                divergence = self._changed(event, found)
                divergence.causes += _skip_hint(now.paths_of(event, divergence.differences))
                return divergence
            event = other
        self._bodies.answered(event, call, now, event.name in self._options.enter)
        return self._claim(event, attempt, call)

    def _changed(self, event: Event, found: list[Difference]) -> Divergence:
        found = list(filter(self._counts, found))
        what = "request to" if event.kind == "model" else "request" if event.request else "input of"
        name = (
            event.name if event.kind == "http" and event.request else f"{event.kind} {event.name}"
        )
        return Divergence(
            "changed",
            f"the {what} {name} changed.",
            event.step,
            differences=found,
            nearest=summary(event),
            causes=_ignore_hint(found),
        )

    def _claim(self, event: Event, attempt: Attempt, call: Call) -> Event:
        """Mark the event as used, and check that its flow makes its calls in the recorded order."""
        self.matcher.claim(event)
        if event.kind == "tool" and event.name not in self._options.enter:
            self._skipped.append(event.step)
        flow = attempt.parent, attempt.flow, event.flow
        latest = self._latest.get(flow, 0)
        if event.optional:
            return event
        # An upload is matched only after the calls that its source makes.
        if latest > event.step and not isinstance(call.input, Upload):
            self._verdict.reordered(latest, event.step)
        self._latest[flow] = event.step
        if event.request and not event.body.whole:
            self._verdict.cannot_compare(
                f"The upload of step {event.step} broke off in the recording, so only its start "
                "was compared."
            )
        steps = event.steps
        if not steps or steps[0].type != "head" or steps[-1].type != "end":
            return event
        head = http.refitted(steps[0].data, [step.data for step in steps if step.type == "chunk"])
        return replace(event, steps=(steps[0]._replace(data=head), *steps[1:]))

    def _counts(self, difference: Difference) -> bool:
        """False if `--ignore` names it, or if replaying makes it by itself."""
        return not (
            any(names_path(pattern, difference.path) for pattern in self._options.ignore)
            or artefacts.only_in_module(difference)
            or artefacts.only_in_frames(difference)
        )

    def _tolerated(self, event: Event, found: list[Difference]) -> bool:
        """Whether the call may have this event in spite of these. If so, they are reported."""
        if not found or any(map(self._counts, found)):
            return False
        for each in filterfalse(artefacts.only_in_module, found):
            if artefacts.only_in_frames(each):
                self._verdict.cannot_compare(artefacts.TRACEBACK)
            elif each.path.startswith(_TRANSPORT_FIELDS):
                self._verdict.note(f"Ignored: {each.in_words()}.")
            else:
                self._verdict.field_changed(each, event.step)
        return True

    def _only_placeholders(self, event: Event, attempt: Attempt) -> bool:
        if event.body.digest:
            return False
        recorded, replayed = (_identity_text(call) for call in (Attempt.of(event), attempt))
        return self._redactor.same_but_for_placeholders(recorded, replayed)

    def _unrecorded(self, attempt: Attempt) -> Divergence:
        left = self.matcher.left(attempt.parent)
        nearest = next((e for e in left if e.flow == attempt.flow), left[0] if left else None)
        called = attempt.parent, attempt.kind, attempt.name
        made = sum((e.parent, e.kind, e.name) == called for e in self._tape.events)
        problem = f"is called again, and the tape has only {plural(made, 'call')} of it"
        return Divergence(
            "unrecorded",
            f"{attempt.kind} {attempt.name} {problem if made else 'is not on the tape'}.",
            nearest.step if nearest else len(self._tape.events) + 1,
            call=str(attempt),
            nearest=summary(nearest) if nearest else "no call is left",
            causes=[causes.of_new_call(attempt)],
        )


def _unrecorded_event(attempt: Attempt, steps: tuple[Step, ...]) -> Event:
    """An event that is not on the tape, and so takes no turn."""
    return Event(0, attempt.kind, attempt.name, end_ms=0.0, steps=steps)


def _ignore_hint(found: list[Difference]) -> list[str]:
    paths = [each.path.replace("headers.", "header:", 1) for each in found]
    if not 0 < len(paths) <= 3 or {"host", "method", "path"} & set(paths) or " " in "".join(paths):
        return []
    options = " ".join(f"--ignore {shlex.quote(path)}" for path in paths)
    return [f"To go on past this with the recorded answer: {options}"]


def _skip_hint(paths: list[str]) -> list[str]:
    if not 0 < len(paths) <= 3:
        return []
    return [
        "To leave out what differs by machine or process, and record again: "
        f"@tool(skip={json.dumps(paths)})"
    ]


def _identity_text(call: Attempt) -> str:
    envelope = json.dumps(http.envelope(call.request), sort_keys=True) if call.request else ""
    return envelope + canonical_body(call.request, call.body)
