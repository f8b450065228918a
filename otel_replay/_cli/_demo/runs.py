"""Runs the demo's agent live, records it, and judges each run by its tape."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind

from otel_replay._cli._demo import folder
from otel_replay._cli.app.importing import import_object
from otel_replay._cli.endpoint import Endpoint
from otel_replay._cli.own_runs import as_loaded
from otel_replay._core.spans import Span
from otel_replay._core.tape import Tape
from otel_replay._record.file_exporter import FileSpanExporter
from otel_replay._record.processor import ReplaySpanProcessor
from otel_replay._sources import to_otlp_json
from otel_replay._sources.loading import choose_run
from otel_replay._wire.reader import read_tape

SERVICE = "calendar-agent"
REQUEST = "Move the design review to tomorrow, and email whoever chairs it that day."


@dataclass(frozen=True)
class Run:
    user: str
    spans: Sequence[Span]
    tape: Tape
    answer: str
    error: Exception | None
    today: date
    right_chair: str

    @property
    def tomorrow(self) -> date:
        return self.today + timedelta(days=1)

    @property
    def days(self) -> list[str]:
        """Where it moved the meeting."""
        return [each.input["day"] for each in self.tape.events if each.name == "move_meeting"]

    @property
    def emailed(self) -> list[str]:
        return [str(each.input["to"]) for each in self.tape.events if each.name == "send_email"]

    @property
    def is_right(self) -> bool:
        done = (self.days, self.emailed) == ([str(self.tomorrow)], [self.right_chair])
        return done and not self.error

    @property
    def shows_bug(self) -> bool:
        """A wrong day that the model never named is the agent's own doing."""
        replies = ""
        for event in self.tape.events:
            if event.kind == "model":
                replies += str(event.output).lower()
            elif event.name == "move_meeting":
                day = event.input["day"]
                return day != str(self.tomorrow) and "tomorrow" in replies and day not in replies
        return False

    def __str__(self) -> str:
        if self.error:
            return f"raised {type(self.error).__name__}"
        days = " and ".join(f"{date.fromisoformat(day):%A %Y-%m-%d}" for day in self.days)
        moved = f"moved it to {days}" if days else "moved nothing"
        return f"{moved}, emailed {' and '.join(self.emailed) or 'nobody'}"

    def save(self, path: Path) -> None:
        path.write_text(to_otlp_json(self.spans), encoding="utf-8")


class Production:
    """The application around the agent: it traces each user's request."""

    def __init__(self, base_url: str, model: str, endpoint: Endpoint | None) -> None:
        self._model = base_url, model
        self._endpoint = endpoint
        self._finished = InMemorySpanExporter()
        self._provider = provider = TracerProvider(resource=Resource({"service.name": SERVICE}))
        provider.add_span_processor(SimpleSpanProcessor(self._finished))
        provider.add_span_processor(
            ReplaySpanProcessor(tracer_provider=provider, instrument_httpx=True)
        )
        sys.dont_write_bytecode = True
        self._agent = import_object(str(folder.AGENT))
        self.count = 0

    def serve(self, user: str) -> Run:
        today, answer, error = date.today(), "", None
        with self._provider.get_tracer(SERVICE).start_as_current_span(
            "POST /assistant", kind=SpanKind.SERVER, attributes={"user.id": user}
        ):
            try:
                answer = self._agent.run_agent(user, REQUEST, *self._model)
            except Exception as raised:
                error = raised
        finished = self._finished.get_finished_spans()
        self._finished.clear()
        FileSpanExporter(folder.ARCHIVE).export(finished)
        if self._endpoint:
            self._endpoint.send(finished)
        self.count += 1
        if date.today() != today:  # Over midnight nobody can say which day was meant.
            return self.serve(user)
        spans = as_loaded(finished)
        chair = f"{self._agent.CHAIRS[(today.weekday() + 1) % 7]}@example.com"
        return Run(user, spans, read_tape(choose_run(spans, None), []), answer, error, today, chair)

    def close(self) -> None:
        self._provider.shutdown()
