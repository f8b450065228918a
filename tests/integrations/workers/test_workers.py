"""Jobs of real Celery and RQ workers, whose children exit at once. Replay has no Redis."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.integrations.web.test_asgi import edited
from tests.services.redis import redis_server
from tests.support.app import App
from tests.support.exported import everything_in
from tests.support.servers import Server

APPS = Path(__file__).parent / "apps"
PASSWORD = "c0rrect-h0rse-battery"
SEND = f"""
import json, tasks
sent = {{
    "plain": tasks.plain.delay("a", {PASSWORD!r}),
    "retried": tasks.retried.delay("b", password={PASSWORD!r}),
    **{{name: getattr(tasks, name).delay("c") for name in ("automatic", "in_context", "unmarked")}},
}}
print(json.dumps({{name: result.get(timeout=200) for name, result in sent.items()}}))
"""
ENQUEUE_AND_WORK = """
import json, sys, redis, rq
queue = rq.Queue("reports", connection=redis.from_url(sys.argv[1]))
names = "plain", "awaited", "failing"
jobs = {name: queue.enqueue(f"jobs.{name}", "a", meta={"tenant": 7}) for name in names}
rq.Worker([queue], connection=queue.connection).work(burst=True, logging_level="CRITICAL")
print(json.dumps({name: job.return_value() for name, job in jobs.items()}))
"""


def project(folder, **files):
    app = App(folder).write((APPS.parents[1] / "web/apps/tracing.py").read_text(), "tracing.py")
    for name, source in files.items():
        app.write((APPS / f"{source}.py").read_text(), f"{name}.py")
    # Only the flush at exit sends anything.
    app.env |= {"OTEL_BSP_SCHEDULE_DELAY": "600000", "OTEL_BSP_EXPORT_TIMEOUT": "60000"}
    return app


def runs_of(app):
    """The last attempt of each task."""
    runs = sorted(app.spans(), key=lambda span: span.start_ns)
    return {run.attributes.get("otel_replay.entry"): run.trace_id for run in runs}


# Slow, since the proof in tests/service has a Celery worker too.
@pytest.fixture(scope="module", params=[pytest.param("prefork", marks=pytest.mark.slow)])
def celery(tmp_path_factory):
    app = project(tmp_path_factory.mktemp("celery"), worker="celery_worker", tasks="celery_tasks")
    with redis_server() as broker, Server() as server:
        app.env |= {"BROKER": broker, "SERVER": server.url}
        command = "-m celery -A worker worker -c 1 --max-tasks-per-child 4 --without-mingle"
        with (app.folder / "worker.log").open("w") as log:
            how = {"cwd": app.folder, "env": app.env, "stdout": log, "stderr": log}
            worker = subprocess.Popen([sys.executable, *command.split()], **how)
        try:
            live = app.python(SEND, timeout=240).json
        finally:
            worker.terminate()
            worker.wait(120)
    return SimpleNamespace(app=app, live=live, traces=runs_of(app))


def test_every_attempt_of_every_task_replays(celery):
    done = celery.app.replay("--all", "--strict", app="worker:app")
    assert (done.code, done.json["counts"]["reproduced"]) == (0, 7), done.out + done.err
    assert not [run["notes"] for run in done.json["runs"] if run.get("notes")]


def test_a_task_is_found_by_its_own_name(celery):
    how = {"trace": celery.traces["tasks:retried"], "app": "tasks:retried"}
    assert celery.app.replay("--file", "tape.jsonl", **how).reproduced == celery.live["retried"]


def test_replay_takes_a_task(celery):
    source = """
        import json, sys, otel_replay, tasks
        traces = json.load(sys.stdin)
        tapes = {n: otel_replay.load(traces[f"tasks:{n}"], file="tape.jsonl") for n in sys.argv[1:]}
        print(json.dumps({n: otel_replay.replay(tapes[n], getattr(tasks, n)) for n in tapes}))
    """
    names = ["plain", "automatic", "in_context"]
    celery.app.write(source, "replay.py")
    found = celery.app.run("replay.py", *names, stdin=json.dumps(celery.traces)).json
    assert found == {name: celery.live[name] for name in names}


def test_another_retry_diverges(celery):
    with edited(celery.app, "countdown=0)", "countdown=9)", "tasks.py"):
        done = celery.app.replay("--entry", "retried", app="tasks")
    assert sorted(run["status"] for run in done.json["runs"]) == ["diverged", "reproduced"]


def test_a_secret_argument_is_in_no_copy_of_the_request(celery):
    assert PASSWORD not in everything_in(celery.app.tape)


def test_rq_jobs_leave_their_tapes_and_replay_as_those_jobs(tmp_path):
    app = project(tmp_path, jobs="rq_jobs")
    with redis_server() as broker:
        live = app.run("-c", ENQUEUE_AND_WORK, broker, timeout=240).json
    assert live["plain"][3:] == ["reports", 7]
    done = app.replay("--all", "--strict", app="jobs")
    assert (done.code, done.json["counts"]["reproduced"]) == (0, 3), done.out + done.err


STUCK = """
import os, threading
from opentelemetry.sdk.trace.export import SpanExporter

class Stuck(SpanExporter):
    def export(self, spans):
        threading.Event().wait()
"""


def test_a_dead_collector_does_not_keep_a_child_from_exiting(app):
    app.write("import otel_replay\nrun = otel_replay.replayable(lambda: 1)")
    how = {"before": STUCK, "exporter": "BatchSpanProcessor(Stuck())", "check": False}
    done = app.record("agent.run(); os._exit(7)", env={"OTEL_BSP_EXPORT_TIMEOUT": "50"}, **how)
    assert done.code == 7
    assert "exits with tapes unsent" in done.err


def test_a_sudden_exit_sends_the_tape_where_a_stores_sdk_labels_our_spans(app):
    app.write("from otel_replay import replayable\nrun = replayable(lambda: 7)")
    app.write("", "langfuse.py").record("import langfuse, os; agent.run(); os._exit(0)")
    assert any(span.name.startswith("invoke_agent") for span in app.spans())
