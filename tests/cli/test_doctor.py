"""The doctor, against real Collectors that each harm tapes in one way."""

import pytest

from tests.services.fixtures import free_address

# The doctor's service name picks the harm, so that one Collector serves for most cases.
HARMS = r"""
processors:
  filter:
    trace_conditions:
      - resource.attributes["service.name"] == "drop" and span.name == "otel_replay.part"
      - resource.attributes["service.name"] == "drop-all"
  transform:
    trace_statements:
      - conditions: ['resource.attributes["service.name"] == "truncate"']
        statements: ['truncate_all(span.attributes, 1024)']
      - conditions: ['resource.attributes["service.name"] == "remove"']
        statements: ['delete_matching_keys(span.attributes, "^otel_replay")']
      - conditions: ['resource.attributes["service.name"] == "remove-third"']
        statements: ['delete_key(span.attributes, "otel_replay.data.2")']
      - conditions: ['resource.attributes["service.name"] == "remove-label"']
        statements: ['delete_key(span.attributes, "otel_replay.bytes")']
service::pipelines::traces::processors: [filter, transform]
"""
REDACTION = """
processors::redaction: {{allow_all_keys: true, blocked_values: ['{}'], ignored_key_patterns: [{}]}}
service::pipelines::traces::processors: [redaction]
"""


def minimal(services, jaeger, overrides):
    return services.collector("minimal.yaml", {"JAEGER_ENDPOINT": jaeger.otlp_grpc}, overrides)


@pytest.fixture(scope="module")
def harmful(module_services, jaeger):
    return minimal(module_services, jaeger, HARMS)


@pytest.fixture(autouse=True)
def patience(app):
    app.env["OTEL_REPLAY_WAIT"] = "60"


@pytest.fixture
def doctor(app, jaeger):
    def run(endpoint, *more, **env):
        where = ("--endpoint", endpoint, "--jaeger", jaeger.query_url)
        done = app.cli("doctor", *where, "--json", *more, env=env)
        assert done.code == {"healthy": 0, "unhealthy": 1}[done.json["status"]]
        return done

    return run


def only_finding(done, kind, harmful=True):
    (finding,) = done.json["findings"]
    assert (finding["kind"], finding["harmful"], done.code) == (kind, harmful, int(harmful))
    return f"{finding['problem']} {finding['cure']}"


def test_a_healthy_pipeline_by_the_applications_own_variables(app, pipeline):
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": pipeline.otlp_grpc,
        "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
        "OTEL_REPLAY_JAEGER": pipeline.jaeger_url,
        "OTEL_TRACES_SAMPLER": "always_off",
        "OTEL_REPLAY_ENCRYPT_TO": "the application's key",
    }
    done = app.cli("doctor", env=env)
    assert (done.code, done.out) == (0, "Healthy: Both runs came back whole, and replayed.\n")
    assert "OTLP/gRPC" in done.err and "write spans of their own" in done.err


def test_a_healthy_archive(app, services, jaeger):
    env = {"JAEGER_ENDPOINT": jaeger.otlp_grpc, "DECISION_WAIT": "1s", "SAMPLE_PERCENT": 0}
    collector = services.collector("production.yaml", env)
    where = ("--endpoint", collector.otlp_http, "--file", collector.env["ARCHIVE_DIR"])
    report = app.cli("doctor", *where, "--json").json
    assert (report["status"], report["findings"], len(report["trace_ids"])) == ("healthy", [], 2)


def test_truncation_is_measured_and_its_cure_works(doctor, harmful):
    text = only_finding(doctor(harmful.otlp_http, OTEL_SERVICE_NAME="truncate"), "truncated")
    assert "truncated at 1024 characters" in text
    assert "OTEL_REPLAY_ATTRIBUTE_LENGTH=1024" in text
    cure = {"OTEL_REPLAY_ATTRIBUTE_LENGTH": "1024"}
    assert doctor(harmful.otlp_http, OTEL_SERVICE_NAME="truncate", **cure).json["findings"] == []


@pytest.mark.parametrize(
    ("harm", "wait", "kind", "words"),
    [
        ("drop", 3, "dropped", "named 'otel_replay.part'"),
        ("drop-all", 0.5, "absent", "Nothing arrived in 0.5 s,"),
        ("remove", 60, "removed", "otel_replay.data.0"),
        ("remove-third", 60, "removed", "OTEL_REPLAY_ATTRIBUTES_PER_SPAN=2"),
    ],
)
def test_what_is_lost_is_named(doctor, harmful, harm, wait, kind, words):
    done = doctor(harmful.otlp_http, "--wait", wait, OTEL_SERVICE_NAME=harm)
    assert words in only_finding(done, kind)


def test_a_lost_label_is_only_a_warning(doctor, harmful):
    done = doctor(harmful.otlp_http, OTEL_SERVICE_NAME="remove-label")
    assert "otel_replay.bytes" in only_finding(done, "removed", harmful=False)


@pytest.mark.parametrize(
    ("pattern", "harms", "words"),
    [
        ("[A-Za-z0-9+/]{40,}", True, "masked or rewritten: otel_replay.data.0"),
        ("AKIA[A-Z0-9]{16}", True, "looks like a key"),
        ("4[0-9]{15}", False, "looks like a card number"),
    ],
)
def test_masking_is_named(doctor, services, jaeger, pattern, harms, words):
    collector = minimal(services, jaeger, REDACTION.format(pattern, ""))
    text = only_finding(doctor(collector.otlp_http), "masked", harms)
    assert words in text
    assert r"ignored_key_patterns: ['^otel_replay\.']" in text


def test_the_cure_for_masking_works(doctor, services, jaeger):
    collector = minimal(services, jaeger, REDACTION.format("[A-Z]{3}", r"'^otel_replay\.'"))
    assert doctor(collector.otlp_http).json["findings"] == []


def test_batches_with_no_cap_on_bytes_are_caught(doctor, services, jaeger):
    overrides = """
    processors::batch: {}
    service::pipelines::traces::processors: [batch]
    exporters::otlp_grpc/jaeger::sending_queue::enabled: false
    """
    collector = minimal(services, jaeger, overrides)
    # In one request, since a tick of the processor's timer could fall between two.
    done = doctor(collector.otlp_http, "--wait", 3, OTEL_BSP_MAX_EXPORT_BATCH_SIZE="1000")
    assert "sizer: bytes" in only_finding(done, "burst")
    assert "larger than max" in collector.log


def test_a_receiver_that_refuses_a_full_batch(doctor, services, jaeger):
    limit = "receivers::otlp::protocols::http::max_request_body_size: 1000000"
    endpoint = minimal(services, jaeger, limit).otlp_http
    assert "OTEL_BSP_MAX_EXPORT_BATCH_SIZE" in only_finding(doctor(endpoint), "refused")


def test_a_limit_in_the_sdk_is_not_blamed_on_the_pipeline(doctor, pipeline):
    done = doctor(pipeline.otlp_http, OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT="3")
    assert "before it was sent" in only_finding(done, "sdk")


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_an_endpoint_that_is_down(app, protocol):
    address = free_address()
    login = "user:hunter2@" if protocol == "http" else ""
    where = ("--endpoint", f"http://{login}{address}", "--protocol", protocol)
    done = app.cli("doctor", *where, "--file", "out", env={"OTEL_EXPORTER_OTLP_TIMEOUT": "1"})
    assert done.code == 1
    assert done.out.startswith(f"Problem: http://{address}")
    assert "4317" in done.out
    assert "Traceback" not in done.err
    assert "hunter2" not in done.out + done.err


def test_a_jaeger_that_is_down(app, pipeline):
    where = ("--endpoint", pipeline.otlp_http, "--jaeger", f"http://{free_address()}")
    assert "Cannot reach" in only_finding(app.cli("doctor", *where, "--json"), "unreadable")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--file", "out"], "OTEL_EXPORTER_OTLP_ENDPOINT"),
        (["--endpoint", "http://127.0.0.1:port", "--file", "out"], "must be a URL"),
        (["--endpoint", "http://{}"], "--jaeger, --tempo, --source or --file"),
    ],
)
def test_wrong_usage(app, arguments, words):
    done = app.cli("doctor", *(each.format(free_address()) for each in arguments))
    assert done.code == 2
    assert words in done.err
