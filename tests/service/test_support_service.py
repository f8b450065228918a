"""The first tapes of a real service replay on a laptop that has only its checkout.

It is recorded warm, among concurrent requests, through the Collector into Jaeger. The replays get
none of production's servers, files or variables.
"""

import shutil
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.integrations.web.test_asgi import edited
from tests.service import production
from tests.services.fixtures import eventually
from tests.support.app import App
from tests.support.exported import everything_in

DRIVERS = ["asyncpg", *(pytest.param(n, marks=pytest.mark.slow) for n in ("psycopg", "aiosqlite"))]
JOBS = 4  # One of three is tried twice.


@pytest.fixture(scope="module", params=DRIVERS)
def service(request, tmp_path_factory, pipeline):
    folder = tmp_path_factory.mktemp(request.param)
    traffic = production.record(folder / "production", request.param, pipeline.otlp_http)
    laptop = App(shutil.copytree(production.EXAMPLE, folder / "laptop"))
    laptop.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = pipeline.otlp_http
    jaeger = ["--jaeger", pipeline.jaeger_url]

    def all_found():
        runs = laptop.cli("find", *jaeger, "--limit=0", "--json").json["runs"]
        own = [run for run in runs if run["trace_id"] in traffic.traces.values()]
        return len(own) >= len(traffic.traces) + JOBS and own

    found = eventually(all_found, production.PATIENCE)
    return SimpleNamespace(
        folder=folder, laptop=laptop, jaeger=jaeger, traffic=traffic, found=found
    )


def replay(service, *names):
    traces = [service.traffic.traces[name] for name in names]
    how = {"timeout": 4 * production.PATIENCE}
    return service.laptop.cli("replay", *traces, *service.jaeger, "--timeout=240", "--json", **how)


def pulled(service, name, file):
    done = service.laptop.cli("pull", service.traffic.traces[name], *service.jaeger, "-o", file)
    assert done.code == 0, done.err
    return service.laptop.folder / file


def test_recording_has_nothing_to_warn_of(service):
    for log in service.folder.glob("*.log"):
        assert "otel-replay" not in log.read_text()


def test_find_says_that_every_run_will_replay(service):
    assert [run for run in service.found if not run["replayable"]] == []
    services = Counter(run["service"] for run in service.found)
    assert services == {"support-api": len(service.traffic.traces), "support-worker": JOBS}


def test_every_request_and_job_reproduces_and_touches_nothing(service):
    done = replay(service, *service.traffic.traces)
    assert [run for run in done.json["runs"] if run["status"] != "reproduced"] == []
    assert {run["run"] for run in done.json["runs"]} == {run["run"] for run in service.found}
    assert done.code == 0
    assert not (service.folder / "production").exists()


def test_edits_diverge_at_their_lines(service):
    edits = [
        ("assistant.py", ".limit(5)", ".limit(6)", "session.scalars(latest)"),
        ("api.py", '"wc", "-l"', '"wc", "-w"', "create_subprocess_exec"),
        ("worker.py", "\\nSummary:", "\\nIn short:", "path.write_text"),
    ]
    laptop = service.laptop
    with ExitStack() as undo:
        for file, old, new, _ in edits:
            undo.enter_context(edited(laptop, old, new, f"support/{file}"))
        done = replay(service, "refund 2", "attach 2", "close 2")
    assert done.code == 1, done.out + done.err
    assert {(group["file"], group["line"]) for group in done.json["groups"]} == {
        (f"support/{file}", laptop.line_of(call, f"support/{file}")) for file, _, _, call in edits
    }


@pytest.mark.slow
def test_a_trace_of_the_api_and_the_worker_is_a_test(service):
    (service.laptop.folder / "tapes").mkdir()
    pulled(service, "close 1", "tapes/close.json")
    runs = [run for run in service.found if run["trace_id"] == service.traffic.traces["close 1"]]
    assert {run["service"] for run in runs} == {"support-api", "support-worker"}
    how = {"env": {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, "timeout": 2 * production.PATIENCE}
    plugin = ["-p", "otel_replay.pytest_plugin", "--replay-tapes=tapes"]
    done = service.laptop.run("-m", "pytest", *plugin, **how)
    assert f"{len(runs)} passed" in done.out, done.out + done.err


def test_no_credential_is_on_a_tape(service):
    text = everything_in(pulled(service, "close 3", "close.json"))
    assert "My kettle leaks" in text
    hidden = [production.JWT_SECRET, production.DATABASE_PASSWORD, *service.traffic.tokens]
    assert [each for each in hidden if each[-20:] in text] == []
