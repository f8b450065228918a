"""Each config in collector-config/, in a real Collector."""

import re
import time

import pytest
import yaml

from otel_replay._core import spans as names
from otel_replay._core.errors import TapeError
from otel_replay._sources import Source, fetch_trace, iter_traces
from tests.services.fixtures import CONFIGS, eventually
from tests.services.runs import Run, send

pytestmark = pytest.mark.slow

SHORT_WAITS = {"DECISION_WAIT": "1s", "RETRY_INTERVAL": "200ms", "SAMPLE_PERCENT": 0}


def production(services, jaeger, **env):
    env = {"JAEGER_ENDPOINT": jaeger.otlp_grpc, **SHORT_WAITS, **env}
    return services.collector("production.yaml", env)


def in_jaeger(url, run):
    return run.is_whole(fetch_trace(run.trace_id, Source(jaeger=url, wait=40), run.is_whole))


def archive(collector):
    try:
        return {trace[0].trace_id: trace for trace in iter_traces(collector.env["ARCHIVE_DIR"])}
    except TapeError:
        return {}


def archived(collector, run):
    return run.is_whole(archive(collector).get(run.trace_id, []))


def let_the_sampler_decide(collector):
    """Returns once everything sent so far has been judged."""
    marker = Run(status="error")
    send(collector, marker.spans)
    eventually(lambda: archived(collector, marker))
    return marker


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_minimal_carries_a_run_to_jaeger(pipeline, protocol):
    run = Run()
    send(pipeline, run.spans, protocol)
    assert in_jaeger(pipeline.jaeger_url, run)


def test_minimal_splits_a_batch_that_jaeger_would_refuse(pipeline):
    run = Run(steps=900)  # 5.4 MB in one request.
    send(pipeline, run.spans)
    assert in_jaeger(pipeline.jaeger_url, run)


def test_the_documented_exemption_keeps_redaction_off_the_payloads(services, jaeger):
    overrides = r"""
    processors::redaction:
      allow_all_keys: true
      blocked_values: ['[A-Z]{3}']
      ignored_key_patterns: ['^otel_replay\.']
    service::pipelines::traces::processors: [redaction]
    """
    collector = services.collector("minimal.yaml", {"JAEGER_ENDPOINT": jaeger.otlp_grpc}, overrides)
    run = Run(request={"code": "ABC"})
    send(collector, run.spans)
    source = Source(jaeger=jaeger.query_url, wait=30)
    spans = fetch_trace(run.trace_id, source, lambda spans: len(spans) == len(run.spans))
    assert not run.is_whole(spans)
    run.spans.pop()  # The request's span, which was masked.
    assert run.is_whole(spans)


def test_production_sends_all_to_jaeger_and_archives_what_matters(services, jaeger):
    collector = production(services, jaeger)
    fine, errored, flagged, killed = Run(), Run(status="error"), Run(flagged=True), Run()
    killed.spans = killed.spans[:-2]
    other_traffic = Run()
    other_traffic.spans = other_traffic.spans[-1:]
    runs = [fine, errored, flagged, killed, other_traffic]
    send(collector, [span for run in runs for span in run.spans])
    marker = let_the_sampler_decide(collector)
    collector.restart()

    assert [archived(collector, run) for run in runs] == [False, True, True, True, False]
    assert set(archive(collector)) == {run.trace_id for run in (errored, flagged, killed, marker)}
    assert all(in_jaeger(jaeger.query_url, run) for run in runs)


def test_a_real_run_in_the_archive_replays(app, services, jaeger):
    collector = production(services, jaeger, DECISION_WAIT="1h")
    app.write("""
        import random, time, zlib
        from otel_replay import replayable, tool

        @tool
        def download():
            return random.randbytes(50_000)

        @replayable
        def run():
            raise LookupError(zlib.crc32(download()), time.time())
    """)
    recorded = app.record(
        """
        try:
            agent.run()
        except LookupError as error:
            print(f"LookupError: {error}")
        """,
        before="from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter",
        exporter=f"BatchSpanProcessor(OTLPSpanExporter(endpoint={collector.otlp_grpc!r}))",
    )
    collector.stop()
    (trace_id,) = archive(collector)
    replayed = app.replay("--file", collector.env["ARCHIVE_DIR"], trace=trace_id)
    assert replayed.reproduced == recorded.out.strip()


def test_production_archives_a_share_of_the_rest_whole(services, jaeger):
    collector = production(services, jaeger, SAMPLE_PERCENT=25, DECISION_WAIT="1h")
    runs = [Run(steps=1) for _ in range(200)]
    send(collector, [span for run in runs for span in run.spans])
    collector.stop()  # Which judges all that is pending.
    kept = archive(collector)
    assert 15 < len(kept) < 95
    assert all(run.is_whole(kept[run.trace_id]) for run in runs if run.trace_id in kept)


def test_a_run_that_fails_after_the_decision_is_archived_whole(services, jaeger):
    collector = production(services, jaeger)
    run = Run(steps=4, status="error")
    for spans in (run.spans[:2], run.spans[2:4], run.spans[4:]):
        send(collector, spans)
        let_the_sampler_decide(collector)
    assert archived(collector, run)


def test_a_run_that_starts_after_its_trace_was_dropped_is_archived(services, jaeger):
    collector = production(services, jaeger)
    request = Run()
    for dropped in (request, Run()):
        send(collector, dropped.spans)
        let_the_sampler_decide(collector)
    queued_job = Run(status="error", parent=request.root)
    send(collector, queued_job.spans)
    eventually(lambda: archived(collector, queued_job))


def test_a_run_under_way_over_a_restart_is_archived_whole(services, jaeger):
    collector = production(services, jaeger, DECISION_WAIT="1h")
    run = Run(steps=4, status="error")
    send(collector, run.spans[:2])
    collector.restart()
    send(collector, run.spans[2:])
    collector.stop()
    assert archived(collector, run)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_tapes_outlast_a_jaeger_outage_and_a_collector_restart(services, end):
    jaeger = services.jaeger()
    collector = production(services, jaeger)
    before, during = Run(), Run(steps=900)
    send(collector, before.spans)
    assert in_jaeger(jaeger.query_url, before)

    jaeger.stop()
    send(collector, during.spans)
    eventually(lambda: "Will retry" in collector.log)
    getattr(collector, end)()
    jaeger.start()
    collector.start()

    assert in_jaeger(jaeger.query_url, during)
    assert in_jaeger(jaeger.query_url, before)


def test_the_archive_rotates_and_expires(services, jaeger, tmp_path):
    expired = tmp_path / "traces-2001-01-01T00-00-00.000-size.jsonl"
    expired.write_text("")
    collector = production(services, jaeger, ARCHIVE_DIR=tmp_path, ARCHIVE_FILE_MB=1)
    run = Run(steps=300, status="error")
    for start in range(0, len(run.spans), 100):
        send(collector, run.spans[start : start + 100])
        let_the_sampler_decide(collector)
    eventually(lambda: not expired.exists())
    assert len(list(tmp_path.iterdir())) > 1
    assert archived(collector, run)


def test_jaeger_forgets_a_trace_after_its_time_to_live(services):
    jaeger = services.jaeger({"JAEGER_TTL": "4s"})
    run = Run()
    send(jaeger, run.spans)
    assert in_jaeger(jaeger.query_url, run)
    time.sleep(4)
    with pytest.raises(TapeError, match="may have expired"):
        fetch_trace(run.trace_id, Source(jaeger=jaeger.query_url, wait=0), run.is_whole)


@pytest.mark.parametrize("base", ["minimal.yaml", "production.yaml"])
def test_the_vendor_gets_the_trace_without_payloads(services, jaeger, base):
    vendor = services.jaeger()
    env = {"JAEGER_ENDPOINT": jaeger.otlp_grpc, "VENDOR_ENDPOINT": vendor.otlp_http}
    collector = services.collector([base, "vendor.yaml"], env)
    run = Run(status="error")
    send(collector, run.spans)

    assert in_jaeger(jaeger.query_url, run)
    source = Source(jaeger=vendor.query_url, wait=30)
    spans = fetch_trace(run.trace_id, source, lambda spans: len(spans) >= 3)
    assert {span.name: span.attributes for span in spans} == {
        "POST /chat": {},
        "invoke_agent run_agent": {names.ENTRY: "myapp.agent:run_agent", names.STATUS: "error"},
        "chat small-model": {},
    }


def test_scale_out_brings_each_trace_to_one_collector(services, jaeger):
    backs = [production(services, jaeger) for _ in range(2)]
    env = {
        f"COLLECTOR_{number}_ENDPOINT": back.env["OTLP_GRPC_LISTEN"]
        for number, back in enumerate(backs, 1)
    }
    fronts = [services.collector("scale-out.yaml", env) for _ in range(2)]
    runs = [Run(status="error") for _ in range(30)] + [Run(steps=900, status="error")]
    for index, front in enumerate(fronts):
        send(front, [span for run in runs for span in run.spans[index::2]])

    def all_whole():
        traces = archive(backs[0]) | archive(backs[1])
        return all(run.is_whole(traces.get(run.trace_id, [])) for run in runs)

    eventually(all_whole)
    first, second = (set(archive(back)) for back in backs)
    assert first and second and not first & second


def test_compose_sets_only_variables_that_its_configs_read():
    services = yaml.safe_load((CONFIGS / "compose.yaml").read_text())["services"]
    for name in ("collector", "jaeger"):
        files = [flag.rpartition("/")[2] for flag in services[name]["command"]]
        assert all(f"./{file}:" in str(services[name]["volumes"]) for file in files)
        text = "".join((CONFIGS / file).read_text() for file in files)
        known = set(re.findall(r"\$\{env:(\w+)", text)) | {"OTEL_TRACES_SAMPLER"}
        assert set(services[name]["environment"]) <= known
