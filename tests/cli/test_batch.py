"""`otel-replay replay` over many runs, and under `git bisect`."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import httpx
import pytest

from otel_replay._sources import iter_traces, to_otlp_json
from tests.services.fixtures import eventually
from tests.support.app import App

AGENT = """
import functools, os, random, time
from otel_replay import replayable, tool

ZONE = time.tzname[0]

@tool
def rate(): return random.random()

@tool
def send(what): return random.random()

@functools.cache
def cached_rate(): return rate()

@replayable
def run(job):
    print("the application's own output")
    cached_rate()
    send([ZONE, *set("abcdefgh")])
    if job.startswith("mail"):
        send(job)  # mail
    if job == "refund":
        send(10)  # refund
    return job
"""
HOSTILE = "mail \x00\x1b[2J\ufffe\ud800 ]]></failure>&"
RECORD = """
for job in {jobs!a}:
    agent.cached_rate.cache_clear()
    with trace.get_tracer("t").start_as_current_span("request", attributes={{"job": job[:4]}}):
        agent.run(job)
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Five runs from two machines, in tapes/."""
    app = App(tmp_path_factory.mktemp("batch")).write(AGENT)
    (app.folder / "tapes").mkdir()
    for name, jobs, env in [
        ("a", ["mail 1", "refund", "look"], {"PYTHONHASHSEED": "1", "TZ": "Asia/Tokyo"}),
        ("b", ["mail 2", HOSTILE], {"PYTHONHASHSEED": "2", "TZ": "America/Lima"}),
    ]:
        app.record(RECORD.format(jobs=jobs), env=env)
        app.tape.rename(app.folder / "tapes" / f"{name}.jsonl")
    return app


@pytest.fixture
def project(recorded, app):
    shutil.copytree(recorded.folder, app.folder, dirs_exist_ok=True)
    return app


def statuses(done):
    return {status: count for status, count in done.json["counts"].items() if count}


def test_no_run_sees_the_cache_hash_seed_or_zone_of_another(project):
    done = project.replay(trace="tapes")
    assert (done.code, done.json["status"], statuses(done)) == (0, "reproduced", {"reproduced": 5})
    assert len(re.findall(r"\d  reproduced  [0-9a-f]{32} --run", done.err)) == 5
    assert "own output" in done.err


def test_an_application_that_starts_a_thread_is_not_forked(project):
    project.edit(
        "ZONE =",
        "import threading\n"
        "HELPER = threading.Thread(target=time.sleep, args=(99,), daemon=True)\n"
        "HELPER.start()\nZONE =",
    )
    project.edit("    cached_rate()\n", "    assert HELPER.is_alive()\n    cached_rate()\n")
    assert statuses(project.replay("--all", trace="tapes/b.jsonl")) == {"reproduced": 2}


def test_divergences_are_grouped_by_their_line(project):
    project.edit("send(job)", "send(job.upper())")
    project.edit("send(10)", "send(11)")
    done = project.cli("replay", "tapes", "--app", "agent", "--junit", "out/replay.xml")
    assert done.code == 1
    assert re.findall(r"^\d.*", done.out, re.MULTILINE) == [
        f"3 runs diverged at agent.py:{project.line_of('# mail')}",
        f"1 run diverged at agent.py:{project.line_of('# refund')}",
        "5 runs: 1 reproduced, 4 diverged.",
    ]
    assert "\x1b" not in done.out + done.err

    suite = ElementTree.parse(project.folder / "out/replay.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["5", "4", "0"]
    assert sum("]]></failure>&" in each.text for each in suite.iter("failure")) == 1

    # A listed run is named as the command takes it.
    again = project.cli("replay", *done.out.splitlines()[1].split(), "--app", "agent", "--json")
    assert again.divergence["line"] == project.line_of("# mail")


def test_the_filters_of_find_select_the_runs(project):
    project.edit("send(job)", "send(job.upper())")
    done = project.cli(
        "replay", "--file", "tapes", "--attr", "job=mail", "--app", "agent", "--json"
    )
    (group,) = done.json["groups"]
    assert (done.code, group["line"], len(group["runs"])) == (1, project.line_of("# mail"), 3)
    assert len(done.json["runs"]) == 3


def test_a_query_and_trace_ids_are_replayed_from_jaeger(project, jaeger):
    for file in (project.folder / "tapes").iterdir():
        for spans in iter_traces(file):
            body = to_otlp_json(replace(span, service="batch") for span in spans)
            headers = {"content-type": "application/json"}
            httpx.post(f"{jaeger.otlp_http}/v1/traces", content=body, headers=headers)
    source = "--jaeger", jaeger.query_url, "--app", "agent", "--json"

    def all_five():
        done = project.cli("replay", "--service", "batch", "--since", "1h", *source)
        return done.code == 0 and len(done.json["runs"]) == 5 and done.json["runs"]

    ids = [run["trace_id"] for run in eventually(all_five)[:2]]
    done = project.cli("replay", "f" * 32, *ids, *source, env={"OTEL_REPLAY_WAIT": "0"})
    assert (done.code, statuses(done)) == (3, {"reproduced": 2, "unusable": 1})


def test_a_bad_tape_a_crash_and_an_endless_loop_cost_only_their_own_run(project):
    tapes = project.folder / "tapes"
    (tapes / "0-cut.json").write_text((tapes / "a.jsonl").read_text()[:200])
    (tapes / "README.md").write_text("Tapes of old bugs.")
    project.edit("send(10)", "os.kill(os.getpid(), 9)")
    project.edit("    return job", "    while job == 'mail 2': pass\n    return job")
    done = project.replay("missing.json", "--timeout", "3", trace="tapes")
    assert (done.code, statuses(done)) == (2, {"reproduced": 3, "unusable": 2, "error": 2})
    assert f'agent.py", line {project.line_of("while job")}' in done.err


def test_runs_that_an_archive_cut_between_files_are_put_together(project):
    spans = [span for trace in iter_traces(project.folder / "tapes/a.jsonl") for span in trace]
    for half in (0, 1):
        project.write(to_otlp_json(spans[half::2]), f"archive/{half}.jsonl")
    assert statuses(project.replay(trace="archive")) == {"reproduced": 3}


def test_an_altered_batch_does_not_pass(project):
    project.edit("send(10)", "send(11)")
    done = project.replay("--all", "--ignore", "what", trace="tapes/a.jsonl")
    assert (done.code, statuses(done)) == (5, {"reproduced": 2, "altered": 1})


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("tapes --app nonesuch", 2, "nonesuch cannot be imported"),
        ("tapes --app agent --attr job=none", 3, "No run to replay"),
        ("--all --app agent", 2, "Nowhere to search"),
        ("tapes tapes --app agent --break-at 1", 2, "--break-at is for one run"),
        ("tapes --app agent --junit tapes/a.jsonl", 2, "holds something else"),
    ],
)
def test_a_batch_that_cannot_begin_says_why(recorded, options, code, message):
    done = recorded.cli("replay", *options.split())
    assert (done.code, done.out) == (code, "")
    assert message in done.err


@pytest.mark.slow
def test_git_bisect_finds_the_commit_that_changed_a_run(project):
    env = {**project.env, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.com"}

    def shell(command):
        done = subprocess.run(
            command, shell=True, cwd=project.folder, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    traces = iter_traces(project.folder / "tapes/a.jsonl")
    refund = next(t for t in traces if any(s.attributes.get("job") == "refu" for s in t))
    project.write(to_otlp_json(refund), "good.json")
    shell("git init -q && git add agent.py && git commit -qm Start && git tag v1.4")
    for subject, old, new in [
        ("Tidy", "# mail", "# post"),
        ("Comment", "# post", "# mail"),
        ("Break the import", "import functools", "import functoolz"),
        ("Mend the import", "import functoolz", "import functools"),
        ("Refund more", "send(10)", "send(11)"),
        ("Tidy again", "# mail", "# post"),
    ]:
        project.edit(old, new)
        shell(f"git commit -qam {json.dumps(subject)}")
    page = (Path(__file__).parents[2] / "docs" / "testing.md").read_text()
    commands = re.search(r"```sh\n(git bisect.*?)```", page, re.DOTALL)[1]
    shell(commands.replace("myapp.agent", "agent"))
    assert re.search(r"# first bad commit: \S+ Refund more", log := shell("git bisect log"))
    assert re.search(r"# skip: \S+ Break the import", log)
