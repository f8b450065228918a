"""The plug-in in examples/, installed apart, adds a boundary, a framework and a trace store."""

import json
import shutil
import socketserver
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from otel_replay import extend
from otel_replay._sources.documents import read_record
from tests.support.app import App
from tests.support.servers import Reply, Server, fresh

PLUG_IN = Path(__file__).parents[1] / "examples" / "plugin"
AGENT = """
import os, uuid
from acme.agents import Agent
from acme.warehouse import OutOfStock, Warehouse
from otel_replay import replayable

warehouse = Warehouse("127.0.0.1", int(os.environ["WAREHOUSE"]))

def write_label(text):
    with open("labels.txt", "a") as labels:
        labels.write(text + "\\n")
    return uuid.uuid4().hex

@replayable
def order(item):
    warehouse.report_usage()
    stock = warehouse.stock(item)
    try:
        reservation = warehouse.reserve(item, 2)
    except OutOfStock:
        reservation = "none"
    return [stock, reservation, *Agent(write_label).follow([("write_label", {"text": item})])]

@replayable
def start_afresh():
    warehouse.clear()
"""
SCRIPT = """
agent.order("warm-up")
agent.start_afresh()
print(json.dumps({item: agent.order(item) for item in ("tea", "unicorn")}))
"""


class Warehouse(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.asked.append(asked := json.loads(self.rfile.readline()))
        answer = None if asked.get("item") == "unicorn" else fresh()
        self.wfile.write(json.dumps(answer).encode() + b"\n")


def serve_traces(server, spans, page_size=2):
    """In Acme's own format."""

    @server.route("/spans")
    def page(request):
        found = [span for span in spans if span.trace_id == request.query["trace"]]
        start = int(request.query.get("cursor", 0))
        rows = [
            {"id": s.span_id, "parent": s.parent_id or None, "name": s.name, "start": s.start_ns}
            | {"end": s.end_ns, "tags": s.attributes, "service": s.service}
            for s in found[start : start + page_size]
        ]
        more = start + page_size if start + page_size < len(found) else None
        return {"rows": rows, "next": more} if found else Reply("", 404)

    server.routes["/search"] = lambda _: {"newest_first": [span.trace_id for span in spans]}


@pytest.fixture(scope="module")
def shop(tmp_path_factory, pip_install):
    """Runs that production recorded, with the warehouse and the trace store still up."""
    app = App(tmp_path_factory.mktemp("shop")).write(AGENT)
    site = pip_install(shutil.copytree(PLUG_IN, tmp_path_factory.mktemp("source") / "plugin"))
    with socketserver.TCPServer(("127.0.0.1", 0), Warehouse) as warehouse, Server() as traces:
        warehouse.asked = []
        threading.Thread(target=warehouse.serve_forever, args=[0.02], daemon=True).start()
        app.env |= {"PYTHONPATH": str(site), "WAREHOUSE": str(warehouse.server_address[1])}
        done = app.record(SCRIPT)
        serve_traces(traces, app.spans())
        app.tape.unlink()
        source = ("--source", f"acme={traces.url}")
        found = app.cli("find", *source, "--json").json["runs"]
        yield SimpleNamespace(
            app=app,
            site=site,
            recording=done,
            url=traces.url,
            source=source,
            runs={(run["arguments"] or {}).get("item", "afresh"): run for run in found},
            world=lambda: (list(warehouse.asked), (app.folder / "labels.txt").read_text()),
        )
        warehouse.shutdown()


@pytest.fixture(autouse=True)
def the_world_is_left_alone(shop):
    before = shop.world()
    yield
    assert shop.world() == before
    shop.app.write(AGENT)


def replay(shop, item, **how):
    return shop.app.replay(*shop.source, trace=shop.runs[item]["trace_id"], **how)


def test_the_public_names():
    names = ["Integration", "TraceStore", "forbidden", "recorded", "runs_tools", "unrecorded"]
    assert extend.__all__ == names


def test_recording_makes_each_call_once_and_warns_only_of_the_leak(shop):
    asked, labels = shop.world()
    order = ["usage", "stock", "reserve"]
    assert [each["verb"] for each in asked] == [*order, "clear", *order, *order]
    assert labels == "warm-up\ntea\nunicorn\n"
    assert all("emptying the warehouse" in line for line in shop.recording.err.splitlines())


def test_find_lists_the_runs_newest_first(shop):
    verdicts = [(item, run["replayable"]) for item, run in shop.runs.items()]
    assert verdicts == [("unicorn", True), ("tea", True), ("afresh", False), ("warm-up", True)]


@pytest.mark.parametrize("item", ["tea", "unicorn"])
def test_the_command_replays_a_run_by_its_id(shop, item):
    assert replay(shop, item).reproduced == shop.recording.json[item]


def test_a_batch_replays_from_the_store_in_the_variable(shop):
    env = {"OTEL_REPLAY_SOURCE": shop.source[1]}
    done = shop.app.cli("replay", "--all", "--entry", "order", "--app", "agent", "--json", env=env)
    assert [run["status"] for run in done.json["runs"]] == ["reproduced"] * 3


def test_a_link_is_pulled_and_its_tape_holds_only_the_declared_steps(shop):
    link = f"{shop.url}/ui/runs/{shop.runs['tea']['trace_id']}"
    assert shop.app.cli("pull", link, "--out", "tea.json").code == 0
    done = shop.app.python("""
        import json, agent, otel_replay
        tape = otel_replay.load("tea.json")
        steps = [[event.kind, event.name] for event in tape.events if event.parent is None]
        print(json.dumps([steps, otel_replay.replay(tape, agent.order)]))
    """)
    steps = [["warehouse", "stock"], ["warehouse", "reserve"], ["tool", "write_label"]]
    assert done.json == [steps, shop.recording.json["tea"]]


@pytest.mark.parametrize(
    ("old", "new", "step"), [("item, 2", "item, 30", 2), ('"text": item', '"text": "changed"', 3)]
)
def test_changed_code_diverges(shop, old, new, step):
    shop.app.edit(old, new)
    assert replay(shop, "tea").divergence["step"] == step


def test_a_forbidden_call_is_stopped(shop):
    assert "emptying the warehouse" in replay(shop, "afresh").divergence["message"]


def test_the_doctor_reads_its_runs_back_from_the_store(shop):
    spans = []
    with Server() as store:
        serve_traces(store, spans, page_size=500)
        store.routes["/v1/traces"] = lambda request: spans.extend(read_record(request.body)) or b""
        where = ("--endpoint", store.url, "--source", f"acme={store.url}")
        assert shop.app.cli("doctor", *where, "--json").json["status"] == "healthy"


@pytest.mark.slow
def test_the_doctor_lists_its_patches(shop):
    done = shop.app.cli("doctor", "--patches")
    assert "acme.warehouse:Warehouse.reserve" in done.out, done.out + done.err


def test_without_the_plug_in_its_librarys_tools_do_not_run(shop, tmp_path):
    shutil.copytree(shop.site / "acme", tmp_path / "acme")
    trace_id = shop.runs["tea"]["trace_id"]
    assert shop.app.cli("pull", trace_id, *shop.source, "--out", "lacking.json").code == 0
    shop.app.edit(
        "    warehouse.report_usage()",
        '    Agent(write_label).follow([("write_label", {"text": ""})])',
    )
    done = shop.app.replay(trace="lacking.json", env={"PYTHONPATH": str(tmp_path)})
    assert (done.code, "plug-in" in done.json["reason"]) == (3, True)
