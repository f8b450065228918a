"""Sends runs through a pipeline, pulls them back and replays them."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from otel_replay._cli._doctor import probe
from otel_replay._cli._doctor.compare import Finding, compare, missing
from otel_replay._cli.endpoint import Endpoint, NotAccepted
from otel_replay._cli.own_runs import as_loaded
from otel_replay._core.errors import TapeError
from otel_replay._core.spans import Span
from otel_replay._core.text import plural
from otel_replay._record.settings import Settings
from otel_replay._replay import run_replay
from otel_replay._replay.options import Options
from otel_replay._sources import Source, archive, look_up
from otel_replay._sources.loading import choose_run
from otel_replay._wire.reader import read_tape

# As base64 this is over gRPC's 4 MiB, and under Tempo's 5 MB for a trace.
_BURST_BYTES = 3_200_000
_BURST_SPANS = 1500
_SDK_BATCH = 512


@dataclass
class Checkup:
    endpoint: Endpoint
    source: Source
    progress: Callable[[str], None]
    findings: list[Finding] = field(default_factory=list)
    trace_ids: list[str] = field(default_factory=list)

    @property
    def healthy(self) -> bool:
        return not any(finding.harmful for finding in self.findings)

    def run(self, settings: Settings) -> None:
        span_bytes = settings.attribute_length * settings.attributes_per_span * 3 // 4
        try:
            self._small_run(min(5 * span_bytes, _BURST_BYTES // 2))
            if self.healthy:
                self._burst(min(_BURST_SPANS * span_bytes, _BURST_BYTES))
        except NotAccepted as error:
            self._found("unreachable", error.problem, error.cure)
        except TapeError as error:
            problem, _, cure = str(error).partition(". ")
            self._found("unreadable", f"{problem.rstrip('.')}.", cure or "Check that address.")

    def _found(self, kind: str, problem: str, cure: str) -> None:
        self.findings.append(Finding(kind, problem, cure))

    def _small_run(self, size: int) -> None:
        sent, received = self._round_trip(size)
        if not received:
            self._found(
                "absent",
                f"Nothing arrived in {self.source.wait:g} s, though the endpoint took the "
                f"spans.{self._file_trouble()}",
                "Check that the endpoint is an OTLP port and not a UI's, that the collector "
                "exports to the store that you read from (its log shows failed exports), and that "
                "no filter or sampler drops the trace: keep runs with otel_replay.flagged. With "
                "tail sampling, set --wait above its decision_wait.",
            )
            return
        self.findings += compare(sent, received)
        if self.healthy:
            self._replay(sent, received)

    def _burst(self, size: int) -> None:
        """A large run: a collector that merges batches by count loses only the large ones."""
        try:
            sent, received = self._round_trip(size)
        except NotAccepted as error:
            self._found(
                "refused",
                f"A small run passes, but a full batch does not. {error.problem}",
                "Raise the size of request that the receiver and any proxy before it take, or "
                "lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE in the application.",
            )
            return
        if lost := missing(sent, received):
            self._found(
                "burst",
                f"A small run passes, but spans were dropped from a large one: {len(lost)} of "
                f"{len(sent)}.",
                "Replace the collector's batch processor with the exporter's sending_queue.batch, "
                "with sizer: bytes and max_size: 3000000, since gRPC refuses a batch over 4 MiB. "
                "Otherwise look for a limit on rate or trace size, or raise --wait.",
            )
            return
        self.findings += (each for each in compare(sent, received) if each.harmful)
        if self.healthy:
            self._replay(sent, received)

    def _round_trip(self, size: int) -> tuple[list[Span], list[Span]]:
        spans = probe.record(size)
        setting = os.environ.get("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "").strip()
        batch = int(setting) if setting.isdecimal() and int(setting) else _SDK_BATCH
        self.trace_ids.append(trace_id := f"{spans[0].context.trace_id:032x}")
        self.progress(f"Sending trace {trace_id}, {plural(len(spans), 'span')}, to {self.endpoint}")
        for start in range(0, len(spans), batch):
            self.endpoint.send(spans[start : start + batch])
        sent = as_loaded(spans)
        return sent, self._pull(trace_id, sent)

    def _pull(self, trace_id: str, sent: Sequence[Span]) -> list[Span]:
        """Ask until all the spans have come, or until no new one has come for the whole wait."""
        most, deadline, pause = -1, 0.0, 0.1
        while True:
            received = self._read(trace_id)
            if (count := len(sent) - len(missing(sent, received))) > most:
                most, deadline = count, time.monotonic() + self.source.wait
            if count == len(sent) or time.monotonic() >= deadline:
                return received
            time.sleep(pause)
            pause = min(pause * 2, 1)

    def _read(self, trace_id: str) -> list[Span]:
        source = self.source
        if source.file is not None:
            try:
                return archive.read_trace(source.file, trace_id)
            except TapeError:  # The collector may not have made the file yet.
                return []
        return look_up(trace_id, source)

    def _file_trouble(self) -> str:
        file = self.source.file
        return f" {file} does not exist." if file and not os.path.exists(file) else ""

    def _replay(self, sent: Sequence[Span], received: Sequence[Span]) -> None:
        if not (failure := _replay_failure(received)):
            return
        if _replay_failure(sent):
            cure = "Raise or unset OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and the SDK's other limits."
            self._found("sdk", f"The tape was harmed before it was sent. {failure}", cure)
        else:
            cure = (
                "Look for a processor that adds or copies attributes that start with otel_replay."
            )
            self._found("altered", f"What came back does not replay. {failure}", cure)


def _replay_failure(spans: Sequence[Span]) -> str:
    try:
        report = run_replay(read_tape(choose_run(spans, None), []), probe.probe, Options())
    except TapeError as error:
        return str(error).partition(". ")[0] + "."
    return "" if report.status == "reproduced" else str(report.divergence or report.reason)
