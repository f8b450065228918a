"""Every panel and rule, in a real Prometheus that real runs feed through the Collector."""

import json
import math
import re
import runpy
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import quote

import httpx
import pytest
import yaml

from otel_replay._core import spans as names
from tests.services.fixtures import CONFIGS, eventually
from tests.services.runs import Run, send
from tests.support.app import App
from tests.support.servers import INPUT_TOKENS, OUTPUT_TOKENS, Server

FOLDER = CONFIGS.parent / "dashboards"
DASHBOARD = json.loads((FOLDER / "grafana/dashboards/otel-replay.json").read_text())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"]}
RULES = yaml.safe_load((FOLDER / "alerts.yaml").read_text())["groups"][0]["rules"]
HTTP = httpx.Client(trust_env=False, timeout=30)

AGENT = """
import contextlib, os, subprocess, threading
import httpx
from opentelemetry import trace
from otel_replay import flag, replayable, tool

def redact(text):
    if "breaks the redactor" in text:
        raise RuntimeError
    return text

@tool
def fetch(what):
    return {"lock": threading.Lock(), "fault": "it breaks the redactor"}.get(what)

@tool
def download(size):
    return os.urandom(size)

@replayable
def chat(how):
    # As a second instrumentation does: a span of its own with the same counts.
    labels = {"gen_ai.request.model": "small", "gen_ai.usage.input_tokens": 1000}
    with trace.get_tracer("other").start_as_current_span("chat small", attributes=labels):
        question = {"model": "small", "messages": [{"role": "user", "content": "Hi"}]}
        CLIENT.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=question)
    if how == "error":
        raise ValueError
    if how == "flag":
        flag("thumbs down")
    if how == "leak":
        subprocess.run(["true"])
    fetch(how)

@replayable
def bulky(size):
    download(size)

@replayable
def steady(fail):
    assert not fail

CLIENT = httpx.Client()

def traffic():
    for how in ["fine"] * 3 + ["error"] * 3 + ["flag", "leak", "leak", "lock", "fault"]:
        with contextlib.suppress(ValueError):
            chat(how)
    bulky(1_700_000)
    bulky(3_000_000)
    for number in range(12):
        with contextlib.suppress(AssertionError):
            steady(number == 0)
"""
RUNS, CHATS = 25, 11


def start(services, jaeger, folder):
    env = {"JAEGER_ENDPOINT": jaeger.otlp_grpc}
    collector = services.collector(["production.yaml", "metrics.yaml"], env)
    config = yaml.safe_load((FOLDER / "prometheus.yaml").read_text())
    config["global"] = {"scrape_interval": "200ms", "evaluation_interval": "500ms"}
    config["rule_files"] = [str(FOLDER / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [collector.env["METRICS_LISTEN"]]
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
    return collector, services.prometheus(folder / "prometheus.yaml")


def ask(prometheus, title, service="shop", window="1h"):
    """The rows of a panel's queries, as (labels, value). A graph gives its last bar."""
    rows = []
    for target in PANELS[title]["targets"]:
        query = re.sub(r"\$__(range|interval)", window, target["expr"]).replace("$service", service)
        answer = HTTP.get(f"{prometheus.query_url}/api/v1/query", params={"query": query}).json()
        assert answer["status"] == "success", answer
        rows += [(row["metric"], float(row["value"][1])) for row in answer["data"]["result"]]
    return rows


def total(prometheus, title, **how):
    return sum(value for _, value in ask(prometheus, title, **how))


def alerts(prometheus):
    return HTTP.get(f"{prometheus.query_url}/api/v1/alerts").json()["data"]["alerts"]


@pytest.fixture(scope="module")
def shop(module_services, jaeger, tmp_path_factory):
    app = App(tmp_path_factory.mktemp("shop")).write(AGENT)
    collector, prometheus = start(module_services, jaeger, app.folder)
    with Server() as server:
        app.record(
            f"""
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            otlp = OTLPSpanExporter(endpoint="{collector.otlp_http}/v1/traces")
            provider.add_span_processor(BatchSpanProcessor(otlp))
            agent.traffic()
            """,
            before="import agent",
            options="redact=agent.redact, max_bytes=3_000_000, capture=['clock', 'rng']",
            env={**server.env, "OTEL_SERVICE_NAME": "shop"},
        )
    eventually(lambda: total(prometheus, "Runs recorded") == RUNS)
    runs = [span for span in app.spans() if names.STATUS in span.attributes]
    leak = f"agent.py:{app.line_of('subprocess.run')} in chat"
    return SimpleNamespace(collector=collector, prometheus=prometheus, runs=runs, leak=leak)


def test_every_panel_shows_the_right_numbers(shop):
    def written(entry):
        labels = [run.attributes for run in shop.runs]
        return sum(each[names.BYTES] for each in labels if each[names.ENTRY].startswith(entry))

    expected = {
        "Runs recorded": [(RUNS,)],
        "Replayable": [(20 / RUNS,)],
        "Errored": [(4,)],
        "Flagged": [(1,)],
        "Recording faults": [(1,)],
        "Tape per run": [(written("") / RUNS,)],
        "Runs by outcome": [("error", 4), ("ok", 21)],
        "Why runs will not replay": [("budget", 1), ("fault", 1), ("leak", 2), ("unstorable", 1)],
        "Errored runs": [("agent:chat", "shop", 3), ("agent:steady", "shop", 1)],
        "Flagged runs": [("agent:chat", "shop", 1)],
        "Leaks by place": [(shop.leak, "shop", 2)],
        "Tape bytes": [(e, written(e)) for e in ("agent:bulky", "agent:chat", "agent:steady")],
        "Tokens": [("small", CHATS * OUTPUT_TOKENS), ("small", CHATS * INPUT_TOKENS)],
    }
    assert expected == {
        title: sorted((*labels.values(), value) for labels, value in ask(shop.prometheus, title))
        for title in PANELS
    }
    assert total(shop.prometheus, "Runs recorded", service="another") == 0
    assert ask(shop.prometheus, "Replayable", service="another") == []


def test_the_service_menu_lists_the_service(shop):
    (query,) = (
        each["query"] for each in DASHBOARD["templating"]["list"] if each["type"] == "query"
    )
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", query).groups()
    url = f"{shop.prometheus.query_url}/api/v1/label/{label}/values"
    assert "shop" in HTTP.get(url, params={"match[]": metric}).json()["data"]


@pytest.mark.parametrize(
    ("title", "attribute", "value"),
    [
        ("Errored runs", names.STATUS, "error"),
        ("Flagged runs", names.FLAGGED, True),
        ("Leaks by place", names.REASON, "leak"),
    ],
)
def test_a_rows_link_finds_its_traces(shop, jaeger, title, attribute, value):
    (link,) = PANELS[title]["fieldConfig"]["defaults"]["links"]

    def found(labels):
        now = math.ceil(time.time()) * 1000
        values = {f"__data.fields.{name}:percentencode": quote(v) for name, v in labels.items()}
        values |= {"jaeger:raw": jaeger.query_url, "__from": now - 3_600_000, "__to": now}
        url = re.sub(r"\$\{(.+?)\}", lambda name: str(values[name[1]]), link["url"])
        # Jaeger's search page hands its own parameters to this API.
        traces = HTTP.get(url.replace("/search?", "/api/traces?")).json()["data"]
        return {trace["traceID"].zfill(32) for trace in traces}

    rows = ask(shop.prometheus, title)
    eventually(lambda: all(len(found(labels)) == count for labels, count in rows))
    wanted = {run.trace_id for run in shop.runs if run.attributes.get(attribute) == value}
    assert set().union(*(found(labels) for labels, _ in rows)) == wanted


def test_every_rule_fires_where_it_should_and_nowhere_else(shop):
    def firing():
        return {
            alert["labels"]["alertname"].removeprefix("OtelReplay") + ": " + summary
            for alert in alerts(shop.prometheus)
            if (summary := alert["annotations"]["summary"])
            and alert["labels"].get("service_name") == "shop"
        }

    chat = "agent:chat in shop"
    eventually(lambda: len(firing()) >= len(RULES) - 1)
    large, *others = sorted(firing())
    assert re.fullmatch(r"LargeTapes: A tape of agent:bulky in shop averages 1\.\d+MB\.", large)
    assert others == [
        f"Leak: shop reaches the outside at {shop.leak}.",
        f"RecordingFaults: Recording failed in runs of {chat}.",
        f"RunsFailing: 27.27% of the runs of {chat} raise.",
        f"RunsFlagged: Runs of {chat} were flagged.",
        f"RunsNotReplayable: 36.36% of the runs of {chat} will not replay.",
    ]


def test_counts_are_exact_over_concurrent_senders_a_window_and_a_restart(shop):
    collector, prometheus = shop.collector, shop.prometheus

    def counted(window="1h"):
        return total(prometheus, "Runs recorded", service="busy", window=window)

    def blind():
        return any(each["labels"]["alertname"].endswith("Missing") for each in alerts(prometheus))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: send(collector, Run(service="busy").spans), range(40)))
    eventually(lambda: counted() == 40)
    eventually(lambda: counted("2s") == 0)
    send(collector, Run(service="busy").spans)
    eventually(lambda: counted("2s") == 1)

    assert not blind()
    collector.stop()
    eventually(blind)
    collector.start()
    send(collector, [span for _ in range(50) for span in Run(service="busy").spans])
    eventually(lambda: counted() == 91)


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
def test_the_files_are_what_the_script_writes():
    for path, text in runpy.run_path(str(FOLDER / "build.py"))["FILES"].items():
        assert path.read_text() == text(), "run python dashboards/build.py"


def test_compose_mounts_what_the_provisioning_and_prometheus_expect():
    services = yaml.safe_load((CONFIGS / "compose.yaml").read_text())["services"]
    mounts = [each.split(":") for service in services.values() for each in service["volumes"]]
    assert all((CONFIGS / source).exists() for source, *_ in mounts if source.startswith("."))
    provisioning = FOLDER / "grafana/provisioning/dashboards/otel-replay.yaml"
    (provider,) = yaml.safe_load(provisioning.read_text())["providers"]
    assert ["../dashboards/grafana/dashboards", provider["options"]["path"], "ro"] in mounts
    port = services["collector"]["environment"]["METRICS_LISTEN"].split(":")[1]
    assert f"collector:{port}" in (FOLDER / "prometheus.yaml").read_text()
