"""Writes down what a run reads of its machine. An answer that repeats the last is left out."""

from __future__ import annotations

import os
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from otel_replay._boundaries.off_tape import off_tape
from otel_replay._core.calls import UNKNOWN, Bulk, Call, Look
from otel_replay._core.errors import ours
from otel_replay._record.allowance import weigh
from otel_replay._record.call_writer import CallWriter
from otel_replay._run import Flow, passes_errors
from otel_replay._run.places import places
from otel_replay._wire.redact.unnamed import may_be_secret, redacted_file, redacted_variable

if TYPE_CHECKING:
    from otel_replay._record.recorder import Recorder

_MOST_INSIDE = 1000
"""A tool that walks a large tree must not be slowed for the sake of `--enter`."""
_MOST_SPARE, _SPARE_CALL = 400_000, 1000
"""Nor may a run be slowed that cuts a document into thousands of pieces."""
_LARGEST_COMPARED = 2**20
_MOST_HELD = 200


class Looks:
    def __init__(self) -> None:
        self._seen: dict[tuple[Any, ...], tuple[int, Any]] = {}
        """How often each was asked, and its latest answer."""
        self._inside = self._spare = 0
        self._held: dict[int, str] = {}
        """By call, the answers that wait for the run's end, since they may prove secret."""

    @passes_errors
    def take(self, run: Recorder, flow: Flow, look: Look, live: Callable[[], Any]) -> Any:
        try:
            with off_tape():
                answer = live()
        except ours(OSError) as error:
            run.safely(self._write, run, flow, look, None, error)
            raise
        if answer is not UNKNOWN and flow.within not in run.tape.allowance.thinned:
            run.safely(self._write, run, flow, look, answer, None)
        return answer

    def _write(self, run: Recorder, flow: Flow, look: Look, answer: Any, error: Any) -> None:
        if run.schedule.closed or (look.spare and not self._affords(run, look, answer)):
            return
        if type(answer) is Bulk and weigh(answer) <= _LARGEST_COMPARED:
            answer = answer.make()
        key = flow.within, look.kind, look.name, repr(look.input)
        count, before = self._seen.get(key, (0, look.usual))
        self._seen[key] = count + 1, (now := (type(error), error.args) if error else answer)
        if now == before:
            return
        self._inside += flow.within is not None
        series = "out" if flow.within is None else "sub-out"
        if flow.within is not None and self._inside > _MOST_INSIDE:
            answer = Bulk.of(2**40, str)
        elif look.called and error is None:
            redact = redacted_variable if look.kind == "environment" else redacted_file
            answer = redact(run.inputs.redactor, look.called, answer, series)
        call = Call(look.kind, look.name, look.input, expendable=True, look=count + 1)
        writer = CallWriter(run, flow, call)
        is_held = look.called and len(self._held) < _MOST_HELD and may_be_secret(answer)
        if is_held and writer.number >= 0:
            self._held[writer.number] = run.inputs.redactor.text(answer, series)
        else:
            writer.step(answer, error, {})
        writer.end()

    def write_held(self, run: Recorder) -> None:
        """One that has become part of a secret is left out, and a replay takes its machine's."""
        redactor = run.inputs.redactor
        for number, answer in self._held.items():
            redacted = redactor.text(answer, "sub")
            if redacted != answer or not redactor.has_hidden(answer.strip()):
                run.journal().add("value", number, redacted)

    def _affords(self, run: Recorder, look: Look, answer: Any) -> bool:
        """Token ids spell out their text, where the redactor cannot read it."""
        self._spare += _SPARE_CALL + (size := weigh([look.input, answer]) // 4)
        if self._spare > _MOST_SPARE or not run.tape.has_room_inside(size):
            return False
        texts = [each for each in (*(look.input or {}).values(), answer) if type(each) is str]
        return all(run.inputs.redactor.text(text, "sub") == text for text in texts)


def of_the_machine(run: Recorder) -> dict[str, Any]:
    """For the header: where things lie, and the variables that `environment=` names."""
    found: dict[str, Any] = {}
    redactor, patterns = run.inputs.redactor, run.settings.environment
    if not run.captures.isdisjoint(("files", "processes")):
        folders = places(run.entry.source_file, run.owner.app)
        found["places"] = {name: redactor.text(path, "sub") for name, path in folders.items()}
    if patterns:
        names = sorted(n for n in os.environ if any(fnmatchcase(n, each) for each in patterns))
        found["at_import"] = {"": " ".join(patterns)} | {
            name: redacted_variable(redactor, name, os.environ.get(name, ""), "out")
            for name in names
        }
    return found
