"""Answers a run's looks at its machine: its reads of files, folders and environment variables.

The answer comes from the tape, or else from this machine, and the report then says so. A warm
process has cached what a cold one reads, so a look may be missing on either side.
"""

from __future__ import annotations

import os
import re
import stat
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

from otel_replay._boundaries.off_tape import off_tape
from otel_replay._core.calls import UNKNOWN, Call, Look
from otel_replay._core.errors import TapeError
from otel_replay._core.matching import Attempt
from otel_replay._core.tape import Event, Step, parse_input
from otel_replay._core.text import listed
from otel_replay._integrations.machine.askers import NAMES, as_bytes
from otel_replay._replay.recorded_paths import RecordedPaths
from otel_replay._replay.variables import causes_from_variables, notes_on_refused
from otel_replay._run import Flow, passes_errors, raise_as_it_is
from otel_replay._wire.redact.ledger import INSIDE, PLACEHOLDER, is_stand_in

if TYPE_CHECKING:
    from otel_replay._replay.replayer import Replayer

_Key = tuple[str, str, bytes]
_UNVERIFIED = {
    "read": "{} is not on the tape, and was read from this machine's disk.",
    "mkdir": "The folder {} was made, and the recorded run did not make it.",
    "dbm": "{} is a dbm or shelve file. This machine's was read, and changes were not compared.",
    "descriptor": "The code used {}, which is not recorded.",
}
_MOST_NAMED = 5
_MOST_TRIED = 50


class Looks:
    def __init__(self, run: Replayer) -> None:
        self._run = run
        with off_tape():
            self._paths = RecordedPaths(run.tape, run.entry)
        self._events: dict[_Key, list[Event]] = {}
        for event in run.tape.events:
            if event.look and event.steps and not event.body.digest:
                key = event.kind, event.name, event.body.read()
                self._events.setdefault(key, []).append(event)
        self._counts: Counter[tuple[int | None, _Key]] = Counter()
        self._served: set[int] = set()
        self._checked: set[str] = set()
        self._missing: dict[str, None] = {}
        self._differing: dict[str, None] = {}
        self._absent: dict[str, None] = {}

    def find(self, flow: Flow, look: Look) -> tuple[Event | None, bool]:
        """Its event, and whether this is the first time that it is served."""
        with off_tape():
            event = self._find(flow, look)
        is_new = event is not None and event.step not in self._served
        self._served.add(event.step if event else 0)
        return event, is_new

    def answer(self, look: Look, event: Event | None, live: Callable[[], Any], is_cut: bool) -> Any:
        with off_tape():
            if step := event.steps[-1] if event else self._supplied(look):
                return self._answer(look, step)
        if look.usual is not UNKNOWN:
            return look.usual
        if is_cut:
            self._run.verdict.cut()
            self._run.verdict.unwind()
        self._list(look)
        return self.on_this_machine(look, live)

    @passes_errors
    def on_this_machine(self, look: Look, live: Callable[[], Any]) -> Any:
        try:
            with off_tape():
                return live()
        except FileNotFoundError:
            self._absent[_shown(look)] = None
            raise

    def _find(self, flow: Flow, look: Look) -> Event | None:
        """The answer that the look had when it had been made as often as now."""
        series = "in" if flow.within is None else "sub"
        for given in self._spellings(look):
            key = look.kind, look.name, self._run.inputs.body(None, given, series)
            if events := self._events.get(key):
                self._counts[flow.within, key] += 1
                count = self._counts[flow.within, key]
                own = [event for event in events if event.parent == flow.within]
                if not own and look.usual is UNKNOWN:  # A skipped tool may have filled a cache.
                    return events[0]
                return next((event for event in reversed(own) if event.look <= count), None)
        return None

    def _spellings(self, look: Look) -> Iterator[Any]:
        if look.input is None or "path" not in look.input:
            return iter([look.input])
        return (look.input | {"path": path} for path in self._paths.spellings(look.input["path"]))

    def _supplied(self, look: Look) -> Step | None:
        run = self._run
        if run.options.supply is None or not look.called:
            return None
        attempt = Attempt(look.kind, look.name, None, run.inputs.body(None, look.input, "sub"))
        if steps := run.options.supply(attempt):
            run.verdict.change(f"{attempt} is not on the tape, and got a supplied answer")
        return steps[-1] if steps else None

    def _answer(self, look: Look, step: Step) -> Any:
        run = self._run
        try:
            value = run.rebuild(step)
        except TapeError as error:
            run.verdict.unusable(f"The answer for {_shown(look)} cannot be rebuilt. {error}")
            run.verdict.unwind()
        if step.type == "error":
            raise_as_it_is(value)
        if (
            look.kind == "environment"
            and isinstance(value, str)
            and PLACEHOLDER.re.fullmatch(value)
        ):
            own = os.environ.get(look.name, "")  # A real key can sign, and a placeholder cannot.
            is_real = own and not is_stand_in(own) and not PLACEHOLDER.re.search(own)
            return own if is_real or (own and value in run.local_keys) else value
        is_content = look.name == "read" and look.kind == "file" and isinstance(value, str | bytes)
        if is_content and look.called not in self._checked:
            self._checked.add(look.called)
            if _differs(look.called, as_bytes(value)):
                self._differing[look.called] = None
        return value

    def _list(self, look: Look) -> None:
        if look.kind == "file" and look.name in _UNVERIFIED:
            self._run.verdict.cannot_compare(_UNVERIFIED[look.name].format(_shown(look)))
        elif look.name != NAMES:
            self._missing[_shown(look)] = None

    def as_recorded(self, flow: Flow, call: Call) -> Call:
        """The call with the recorded machine's folders and variables, where only they differ."""
        attempt = Attempt(call.kind, call.name, None, b"", flow.id, flow.within)
        near = islice(self._run.calls.matcher.candidates(attempt), _MOST_TRIED)
        inputs = [each.input for each in near if not each.body.digest]
        inputs = [each for each in inputs if isinstance(each, dict)]
        tried: list[Any] = [(self._paths.like(call.input, each), each) for each in inputs]
        given, recorded = max(tried or [(call.input, {})], key=_agreement)
        if call.kind == "process" and ("env" in given or "env" in recorded):
            with off_tape():
                variables = self._variables(given.get("env", {}), recorded.get("env"))
            given = {key: value for key, value in given.items() if key != "env"}
            given |= {"env": variables} if variables else {}
        is_known = any(given.get("path") == each.get("path") for each in inputs)
        return replace(call, input=given, may_be_new=call.may_be_new and not is_known)

    def _variables(self, given: dict[str, str], recorded: Any) -> dict[str, str]:
        """Each side lists only what it would not have inherited, and each inherits other things."""
        recorded = recorded if isinstance(recorded, dict) else {}
        variables = {name: os.environ[name] for name in recorded if name in os.environ} | given
        inherited = str(self._variable(NAMES)).split()
        for name in (given.keys() - recorded.keys()).intersection(inherited):
            if variables.pop(name) != self._variable(name):
                self._run.verdict.cannot_compare(
                    f"A process was given {name}, whose value in production is not on the tape."
                )
        return variables

    def _variable(self, name: str) -> Any:
        events = self._events.get(("environment", name, b"null"))
        return events[-1].output if events else None

    def sum_up(self) -> None:
        verdict = self._run.verdict
        for each in self._run.opened.copy().values():
            if text := hasattr(each, "unfinished") and each.unfinished():
                verdict.cannot_compare(text)
        for event in (events[0] for events in self._events.values()):
            is_made = event.name == "mkdir" and event.parent is None and not event.error
            if is_made and event.step not in self._served and not self._run.failed:
                path = parse_input(event.body.read())["path"]
                verdict.cannot_compare(f"Only the recorded run made the folder {path}.")
        if verdict.report.divergence:
            verdict.report.divergence.causes[:0] = self._causes()
        for note in notes_on_refused(self._run.tape):
            verdict.note(note)
        for path in filter(self._paths.is_in_a_package, self._differing):
            verdict.cannot_compare(f"{path} is part of the code, and its change was not replayed.")
        if self._differing:
            verdict.note(
                f"This machine's copy of {listed(self._differing, _MOST_NAMED)} differs from the "
                "recorded one, which the replay has used. To try other content: "
                "--answer STEP=@FILE."
            )
        if self._missing:
            missing = listed(self._missing, _MOST_NAMED)
            verdict.note(f"Not on the tape, and answered by this machine: {missing}.")

    def _causes(self) -> list[str]:
        causes = []
        if self._absent:
            causes.append(
                f"Possible cause: {listed(self._absent, _MOST_NAMED)} is neither on the tape nor "
                "on this machine. The recorded process may have read it in an earlier run."
            )
        return [*causes, *causes_from_variables(self._run.tape)]


def _agreement(pair: tuple[dict[str, Any], dict[str, Any]]) -> tuple[bool, int]:
    """How well a call fits a recorded one: first by its path or command, then by all else."""
    same = [key for key, value in pair[0].items() if pair[1].get(key) == value]
    return not {"path", "command"}.isdisjoint(same), len(same)


def _shown(look: Look) -> str:
    return str(next(iter(look.input.values()))) if look.input else look.name


def _differs(path: str, recorded: bytes) -> bool:
    """Whether this machine has the file, with other content than redaction accounts for."""
    with suppress(OSError):
        if stat.S_ISREG(os.stat(path).st_mode):
            first, *rest = re.split(rf"\[(?:{INSIDE})\]".encode(), recorded)
            with open(path, "rb") as file:
                content = file.read(2 * len(recorded) + 2**16)
            if not rest or not (content.startswith(first) and content.endswith(rest[-1])):
                return content != recorded
            at = len(first)
            for part in rest:
                if (at := content.find(part, at)) < 0:
                    return True
                at += len(part)
    return False
