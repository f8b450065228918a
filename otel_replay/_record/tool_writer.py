"""Writes down a call whose body replay skips: also what that body reads, and what it changes."""

from typing import Any

from otel_replay._boundaries.lent import Loan
from otel_replay._boundaries.shapes import innermost
from otel_replay._boundaries.source_marks import mark_of
from otel_replay._record.call_writer import CallWriter
from otel_replay._run import Flow


class ToolWriter(CallWriter):
    _loan: Loan | None = None

    def _begin(self, flow: Flow) -> None:
        run, call, inputs = self._run, self._call, self._run.inputs
        body = inputs.body(None, call.input, self._given)
        self._before = inputs.snapshot(call.watch)
        name = inputs.name(call, None, body, self._given)
        is_outer_tool = call.function is not None and flow.within is None
        parts = run.implicit.parts(call) if is_outer_tool else {}
        self._implicit = run.implicit.snapshot(parts) if parts else {}
        prints = parts and run.implicit.prints(parts, run.implicit.redacted(self._implicit))
        self._write_call(flow, name, body)
        if prints:
            run.journal().add("implicit", self.number, prints, size=40 * len(prints))
        if is_outer_tool:
            self._write_source(name)
        if not call.opaque:
            self._loan = Loan(flow, self.number, inputs.codec)

    def _write_source(self, name: str) -> None:
        run, function = self._run, innermost(self._call.function)[0]
        if function and (key := (name, id(function.__code__))) not in run.marked:
            run.marked.add(key)
            if mark := mark_of(function, run.owner):
                run.journal().add("source", name, mark)

    def _add_side_effects(self, extra: dict[str, Any]) -> None:
        inputs = self._run.inputs
        if self._loan and (lent := self._loan.changes(self._redacted, self._stored_row)):
            extra["lent"] = lent
        if self._before:
            after = inputs.snapshot({name: self._call.watch[name] for name in self._before})
            if changed := {name: now for name, now in after.items() if now != self._before[name]}:
                self._before = after
                extra["after"] = inputs.redactor.data(changed, self._taken)

    def _redacted(self, data: Any) -> Any:
        return self._run.inputs.redactor.data(data, self._given)

    def _stored_row(self, value: Any) -> Any:
        return self._run.store(value, self._taken, f"A row that {self._call.name} changed")

    def _write_rest(self) -> None:
        super()._write_rest()
        if self._loan:
            self._loan.end()
        if self._implicit:
            self._write_touched()

    def _write_touched(self) -> None:
        """Replay skips the body, so from here on it has other values in these places."""
        implicit, before = self._run.implicit, self._implicit
        after = implicit.snapshot(implicit.parts(self._call))
        if touched := [
            path for path in before | after if before.get(path, ...) != after.get(path, ...)
        ]:
            self._run.journal().add("touched", self.number, touched)
