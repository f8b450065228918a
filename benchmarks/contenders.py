"""Each library, set up and used as its own documentation says. One is active in a process."""

import inspect
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

Function = Callable[..., Any]

NO_TRACING = "no tracing"
PLAIN = "plain tracing"
BARE = "one bare span"
OURS = "otel-replay"
ENCRYPTED = "otel-replay, encrypted"
UNSAMPLED = "otel-replay, unsampled"
RARELY_SAMPLED = "otel-replay, rarely sampled"
NO_PROCESSOR = "otel-replay, no processor"
REWIND = "agent-rewind"


class Contender:
    """No tracing. `url` is the stand-in server, and each `path` is an empty folder for one run."""

    def __init__(self, url: str) -> None:
        self.url = url

    def entry(self, function: Function, **options: Any) -> Function:
        return function

    def tool(self, function: Function) -> Function:
        return function

    def record(self, path: Path, run: Callable[[], Any]) -> Any:
        """Call `run`, and return only when all that was recorded has left the process."""
        return run()

    def save(self, path: Path, run: Callable[[], Any]) -> Any:
        """Record into the folder `path`."""
        return self.record(path, run)

    def replay(self, path: Path, entry: Function, run: Callable[[], Any], **options: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not replay")

    def stored(self, path: Path) -> str:
        """All that whoever has the recording can read."""
        return "".join(file.read_text() for file in path.rglob("*") if file.is_file())


class Traced(Contender):
    def __init__(self, url: str, sampler: Any = None) -> None:
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        super().__init__(url)
        self.provider = TracerProvider(sampler=sampler, shutdown_on_exit=False)
        exporter = OTLPSpanExporter(endpoint=f"{url}/v1/traces")
        # No timed export, so that each run pays for the same number of batches.
        self.provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=10**8))
        trace.set_tracer_provider(self.provider)
        self.tracer = self.provider.get_tracer("benchmarks")

    def record(self, path: Path, run: Callable[[], Any]) -> Any:
        try:
            return run()
        finally:
            self.provider.force_flush()


class PlainTracing(Traced):
    def __init__(self, url: str) -> None:
        from opentelemetry.instrumentation import httpx

        super().__init__(url)
        httpx.HTTPXClientInstrumentor().instrument()
        httpx.HTTPX2ClientInstrumentor().instrument()

    def record(self, path: Path, run: Callable[[], Any]) -> Any:
        return super().record(path, self.tracer.start_as_current_span("run")(run))


class BareSpan(Traced):
    """The least that any recorder on this SDK pays: a span a call, with a ready-made payload."""

    def __init__(self, url: str) -> None:
        import openai

        super().__init__(url)
        self._attributes = {f"label.{n}": "value" for n in range(7)} | {"payload": "A" * 1300}
        for client in openai.OpenAI, openai.AsyncOpenAI:
            client.request = self._spanned(client.request)

    def _spanned(self, function: Function) -> Function:
        def traced(*args: Any, **kwargs: Any) -> Any:
            with self.tracer.start_span("call", attributes=self._attributes):
                return function(*args, **kwargs)

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            with self.tracer.start_span("call", attributes=self._attributes):
                return await function(*args, **kwargs)

        return awaited if inspect.iscoroutinefunction(function) else traced

    def tool(self, function: Function) -> Function:
        return self._spanned(function)


class Decorators(Contender):
    def entry(self, function: Function, **options: Any) -> Function:
        from otel_replay import replayable

        return replayable(function, **options)

    def tool(self, function: Function) -> Function:
        from otel_replay import tool

        return tool(function)

    def replay(self, path: Path, entry: Function, run: Callable[[], Any], **options: Any) -> Any:
        from otel_replay import load, replay

        return replay(load(path / "tape.jsonl"), entry)

    def stored(self, path: Path) -> str:
        show = [sys.executable, "-m", "otel_replay", "show", path / "tape.jsonl", "--json"]
        return super().stored(path) + subprocess.check_output(show, text=True)


class OtelReplay(Traced, Decorators):
    def __init__(self, url: str, sampler: Any = None, **options: Any) -> None:
        from otel_replay import ReplaySpanProcessor

        super().__init__(url, sampler)
        self.provider.add_span_processor(ReplaySpanProcessor(**options))
        self._memory: Any = None
        self.spans: Any = ()

    def save(self, path: Path, run: Callable[[], Any]) -> Any:
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

        from otel_replay import FileSpanExporter

        if self._memory is None:
            self._memory = InMemorySpanExporter()
            self.provider.add_span_processor(SimpleSpanProcessor(self._memory))
        self._memory.clear()
        try:
            return self.record(path, run)
        finally:
            self.spans = self._memory.get_finished_spans()
            FileSpanExporter(path / "tape.jsonl").export(self.spans)


def _encrypted(url: str) -> Contender:
    from otel_replay._wire.encryption import generate

    return OtelReplay(url, encrypt_to=[generate()[1]])


def _sampled(share: float, url: str) -> Contender:
    from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio

    return OtelReplay(url, ParentBasedTraceIdRatio(share))


class Rewind(Contender):
    def __init__(self, url: str) -> None:
        import rewind

        super().__init__(url)
        rewind.auto_patch()
        self._rewind = rewind

    def tool(self, function: Function) -> Function:
        return self._rewind.tool(function)

    def record(self, path: Path, run: Callable[[], Any]) -> Any:
        with self._rewind.record(path / "run.rewind"):
            return run()

    def replay(self, path: Path, entry: Function, run: Callable[[], Any], **options: Any) -> Any:
        with self._rewind.replay(path / "run.rewind", require_full_consumption=True, **options):
            return run()


class Vcr(Contender):
    def __init__(self, url: str) -> None:
        import vcr

        super().__init__(url)
        self._vcr = vcr.VCR()

    def record(self, path: Path, run: Callable[[], Any]) -> Any:
        with self._vcr.use_cassette(str(path / "run.yaml"), record_mode="all"):
            return run()

    def replay(self, path: Path, entry: Function, run: Callable[[], Any], **options: Any) -> Any:
        with self._vcr.use_cassette(str(path / "run.yaml"), record_mode="none", **options) as tape:
            result = run()
        assert tape.all_played, "recorded requests are left over"
        return result


class AgentTape(Contender):
    def __init__(self, url: str) -> None:
        import agenttape

        super().__init__(url)
        self._agenttape = agenttape

    def tool(self, function: Function) -> Function:
        return self._agenttape.tool(function)

    def record(self, path: Path, run: Callable[[], Any]) -> Any:
        with self._agenttape.use_cassette("run", cassette_dir=path, format="json", mode="record"):
            return run()

    def replay(self, path: Path, entry: Function, run: Callable[[], Any], **options: Any) -> Any:
        from agenttape.diff import run_diff

        session = self._agenttape.use_cassette("run", cassette_dir=path, format="json", mode="none")
        with session:
            result = run()
        if options.get("snapshot"):  # What `assert_snapshot()` of its pytest fixture checks.
            steps = list(session.engine.timeline)
            now = self._agenttape.Cassette(meta=session.recorded.meta, interactions=steps)
            assert not run_diff(session.recorded, now).changed, "the run has drifted"
        return result


CONTENDERS: dict[str, Callable[[str], Contender]] = {
    NO_TRACING: Contender,
    PLAIN: PlainTracing,
    BARE: BareSpan,
    OURS: OtelReplay,
    ENCRYPTED: _encrypted,
    UNSAMPLED: partial(_sampled, 0),
    RARELY_SAMPLED: partial(_sampled, 1e-12),
    NO_PROCESSOR: Decorators,
    REWIND: Rewind,
    "vcrpy": Vcr,
    "agenttape": AgentTape,
}

_active: list[Contender] = []


def activate(name: str, url: str) -> None:
    _active.append(CONTENDERS[name](url))


def active() -> Any:
    return _active[0]
