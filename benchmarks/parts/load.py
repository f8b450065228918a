"""The load test: throughput, memory and sizing; every run replayed; then spans dropped."""

import os
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from benchmarks import drivers
from benchmarks.bench import Bench, Target, size
from benchmarks.contenders import NO_PROCESSOR, NO_TRACING, OURS, PLAIN
from benchmarks.load import database, store
from benchmarks.load.traffic import Traffic, drive
from benchmarks.parts import memory
from benchmarks.worker import Worker
from tests.services import install
from tests.services.fixtures import Services, eventually
from tests.services.postgres import as_url, postgres

_DEFAULT_QUEUE = 2048
_OUTCOMES = ("reproduced", "reported incomplete", "diverged", "reproduced wrongly")
_STATES = {"whole": "all arrived", "cut": "some lost", "lost": "all lost"}


@dataclass
class Phase:
    traffic: Traffic
    cpu: float
    resident: list[int]
    """At each tenth of the runs."""
    database: str | None


class Load:
    def __init__(self, bench: Bench, in_flight: int, with_database: bool) -> None:
        self.bench, self.in_flight, self.with_database = bench, in_flight, with_database
        self.model = bench.enter_context(Worker()).call("load.model:start")
        self.replayers = [
            bench.start(NO_PROCESSOR, self.model) for _ in range(min(os.cpu_count() or 1, 8))
        ]

    @contextmanager
    def pipeline(self) -> Iterator[None]:
        """A new Collector into an empty Jaeger."""
        services = Services(SimpleNamespace(mktemp=lambda _: Path(self.bench.folder())))
        try:
            self.jaeger = services.jaeger()
            endpoint = {"JAEGER_ENDPOINT": self.jaeger.otlp_grpc}
            self.collector = services.collector("minimal.yaml", endpoint)
            yield
        finally:
            services.stop()

    @contextmanager
    def database(self) -> Iterator[str | None]:
        """A new PostgreSQL. It lasts only while runs are served, so no replay can reach it."""
        if not self.with_database:
            yield None
            return
        drivers.installed()
        with postgres() as server:
            database.fill(url := as_url(server))
            yield url

    def serve(
        self,
        records: bool,
        runs: int,
        queue: int | None = None,
        during: Callable[[int], object] = lambda done: None,
    ) -> Phase:
        with self.database() as url, Worker() as agent:
            agent.call("contenders:activate", NO_PROCESSOR if records else NO_TRACING, self.model)
            settings = (self.collector.otlp_grpc, url, records, self.in_flight, queue)
            port = agent.call("load.service:start", *settings)
            drive(port, 3, 3, lambda done: None)
            samples = [agent.call("load.service:usage")]

            def progress(done: int) -> None:
                during(done)
                if done * 10 // runs >= len(samples):
                    samples.append(agent.call("load.service:usage"))

            traffic = drive(port, runs, self.in_flight, progress)
            agent.call("load.service:flush")
            cpu = agent.call("load.service:usage")["cpu"] - samples[0]["cpu"]
            stored = {run["result"]["stored"] for run in traffic.answers}
            assert not url or stored <= database.stored_answers(url), "an answer was not stored"

            def last_has_arrived() -> bool:
                marker = drive(port, 1, 1, lambda done: None).answers[0]["trace"]
                agent.call("load.service:flush")
                time.sleep(1)
                markers.append(marker)
                return any(store.download(self.jaeger.query_url, each) for each in markers)

            markers: list[str] = []
            eventually(last_has_arrived, timeout=300)
        self.collector.restart()  # It sends what it still holds before it stops.
        return Phase(traffic, cpu, [sample["resident"] for sample in samples[1:]], url)

    def sizing(self, phase: Phase) -> list[float]:
        """For each run: spans, attribute text, OTLP JSON, and Jaeger's disk."""
        runs = phase.traffic.answers
        sample = runs[:: max(1, len(runs) // 100)]
        documents = [store.download(self.jaeger.query_url, run["trace"]) for run in sample]
        spans = [span for each in documents for span in store.attributes_by_span(each)]
        text = sum(len(f"{key}{value}".encode()) for span in spans for key, value in span.items())
        self.jaeger.stop()
        disk = sum(file.stat().st_blocks * 512 for file in self.jaeger.folder.rglob("*"))
        self.jaeger.start()
        sampled = (len(spans), text, sum(map(len, documents)))
        return [*(total / len(sample) for total in sampled), disk / len(runs)]

    def verify(self, how: str, phase: Phase) -> Counter[str]:
        runs, count = phase.traffic.answers, len(self.replayers)
        for n, worker in enumerate(self.replayers):
            worker.call("load.verify:use_database", phase.database)
            worker.send(f"load.verify:{how}", self.jaeger.query_url, runs[n::count])
        return sum((Counter(worker.receive()) for worker in self.replayers), Counter())


def run(bench: Bench, runs: int, in_flight: int, with_database: bool) -> None:
    if not all(map(install.find, install.BUILDERS)):
        sys.exit("The load test needs Jaeger and a Collector: install Go, then `make services`.")
    load = Load(bench, in_flight, with_database)
    phases, sizes = {}, {}
    for name, count in ((PLAIN, min(runs, max(runs // 4, 10 * in_flight))), (OURS, runs)):
        with load.pipeline():
            _say(f"{count:,} runs with {name}")
            phases[name] = load.serve(name == OURS, count)
            sizes[name] = load.sizing(phases[name])
            if name == OURS:
                _say("pulling and replaying them")
                outcomes = load.verify("by_trace_id", phases[name])
    _report_speed(load, phases)
    _report_sizes(bench, sizes)
    counts = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items())
    whole = outcomes["reproduced"] == runs
    bench.targets.append(Target("Runs pulled from Jaeger and replayed", counts, "all", whole))
    with load.pipeline():
        _report_losses(bench, dict(_overload(load, min(runs, 4 * in_flight))))
    _say("open runs")
    memory.run(bench)


def _overload(load: Load, runs: int) -> Iterator[tuple[str, Counter[str]]]:
    # One process cannot outrun a Collector, so the pipeline is narrowed until it drops spans.
    for queue in (256, 32, 8, 4):
        _say(f"a queue of {queue} spans")
        counts = load.verify("by_loss", load.serve(True, runs, queue))
        yield f"The SDK's queue cut to {queue} spans", counts
        if _affected(counts).total() > runs // 10:
            break

    def outage(done: int) -> None:
        if done == runs // 6:
            load.collector.kill()
        elif done == 5 * runs // 6:
            load.collector.start()

    _say("a Collector that crashes")
    phase = load.serve(True, runs, _DEFAULT_QUEUE, outage)
    yield "The Collector killed for two thirds of the runs", load.verify("by_loss", phase)


def _affected(counts: Counter[str]) -> Counter[str]:
    return Counter({key: n for key, n in counts.items() if not key.startswith("whole")})


def _report_speed(load: Load, phases: dict[str, Phase]) -> None:
    bench, rows, rates = load.bench, [], {}
    for name, phase in phases.items():
        runs = len(phase.traffic.answers)
        percentiles = statistics.quantiles(phase.traffic.latencies, n=100)
        latencies = (f"{percentiles[n - 1]:.2f} s" for n in (50, 99))
        rates[name], cpu = runs / phase.traffic.seconds, f"{phase.cpu / runs * 1000:.1f} ms"
        rows.append((name, f"{runs:,}", f"{rates[name]:.0f}", *latencies, cpu))
    head = ["", "Runs", "Runs a second", "Median latency", "p99 latency", "The agent's CPU per run"]
    where = "on PostgreSQL" if load.with_database else "without a database"
    bench.table(f"A FastAPI agent {where}, with {load.in_flight} runs in flight", head, rows)
    share = rates[OURS] / rates[PLAIN]
    what = "Runs a second, over plain tracing"
    bench.targets.append(Target(what, f"{share:.2f}x", "at least 0.55x", share >= 0.55))
    bench.table(
        "The agent's resident memory as the runs go by, in MB",
        ["", *(f"{tenth}0%" for tenth in range(1, 11))],
        [(name, *(f"{n / 1e6:.0f}" for n in phase.resident)) for name, phase in phases.items()],
    )
    resident = phases[OURS].resident
    growth = 100 * (resident[-1] / resident[4] - 1)
    bench.at_most("Growth of memory over the second half of the runs", growth, 5, "%")


def _report_sizes(bench: Bench, sizes: dict[str, list[float]]) -> None:
    bench.table(
        "Sizing, for a run of 3 model calls, 5 tool calls and 4,000 characters of English",
        ["", "Spans", "Attribute text", "As OTLP JSON", "Jaeger's disk", "Disk per million runs"],
        [
            (name, f"{spans:.1f}", *map(size, amounts), size(amounts[-1] * 1e6))
            for name, (spans, *amounts) in sizes.items()
        ],
    )


def _report_losses(bench: Bench, trials: dict[str, Counter[str]]) -> None:
    rows: list[Any] = [
        (trial, label, *found)
        for trial, counts in trials.items()
        for state, label in _STATES.items()
        if any(found := [counts[f"{state}: {outcome}"] for outcome in _OUTCOMES])
    ]
    head = ["Pipeline", "The tape's spans", *(outcome.capitalize() for outcome in _OUTCOMES)]
    bench.table("When the pipeline drops spans", head, rows)
    counts = sum(trials.values(), Counter())
    affected = _affected(counts)
    told = sum(n for key, n in affected.items() if key.endswith("reported incomplete"))
    wrong = sum(n for key, n in counts.items() if key.endswith("reproduced wrongly"))
    intact = counts.total() - affected.total()
    for what, part, whole in (
        ("Tapes that lost a span and are reported as incomplete", told, affected.total()),
        ("Tapes that lost none beside them, and reproduce", counts["whole: reproduced"], intact),
    ):
        bench.targets.append(Target(what, f"{part:,} of {whole:,}", "all", 0 < part == whole))
    bench.targets.append(Target("Reproduced wrongly", str(wrong), "none", wrong == 0))


def _say(text: str) -> None:
    print(f"{time.strftime('%T')} {text}", file=sys.stderr, flush=True)
