"""Replays try each way out, against a real PostgreSQL, a counting server and a watched folder."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

import otel_replay
from otel_replay._cli.sealing import landlock
from tests.services.postgres import postgres
from tests.support.app import App
from tests.support.cases import RECORD_ALL
from tests.support.servers import Server

STOPPED = ["by_psycopg", "by_async_psycopg", "by_psycopg2", "by_pycurl"]
ON_A_COPY = ["by_sqlite", "by_open_sqlite", "by_sqlite_uri", "by_attach", "by_aiosqlite"]
FILES = {
    "by_append": ["notes.txt"],
    "by_os_open": ["new.txt", "notes.txt"],
    "by_mmap": ["notes.txt"],
    "by_shutil": ["kept", "kept/may.txt", "kept/notes.txt", "notes.txt", "reports"],
    "by_open_files": ["held.bin"],
    "by_file_io": ["notes.txt"],
    "by_new_module": ["solution.py"],
    "by_temporary_file": [],
    "by_temporary_name": [],
    "in_memory": [],
}
SEALED_ALONE = ["clock", "rng"]  # What is recorded never comes to the seal.
FROM_C = ["by_c_file", "by_c_socket"]
ORDINARY = [*STOPPED, *ON_A_COPY, *FILES, "past_the_hooks"]

# Each run has a process and a world of its own, as it will have on replay.
RECORD = """
import os, shutil, traceback
for way, in_a_tool in json.load(sys.stdin):
    shutil.rmtree("world")
    shutil.copytree("pristine", "world")
    if os.fork() == 0:
        try:
            import ways_out
            exporter = otel_replay.FileSpanExporter(f"tapes/{'tool' * in_a_tool}/{way}.jsonl")
            provider.add_span_processor(SimpleSpanProcessor(exporter))
            ways_out.run(way, in_a_tool)
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    os.wait()
"""
IN_PROCESS = """
import io, json, os, sqlite3, sys, tempfile
import psycopg, psycopg2, otel_replay, ways_out
from otel_replay._cli.outcome import report_json
from otel_replay._replay import run_replay
from otel_replay._replay.options import Options
from pathlib import Path

def process():
    hooked = io.FileIO.__init__, os.remove, sqlite3.Cursor.execute
    hooked += (psycopg2.extensions.cursor.execute,)
    files = {path: path.read_bytes() for path in Path("world").rglob("*.*")}
    return hooked, files, dict(os.environ), tempfile.gettempdir(), os.listdir("/dev/fd")

for driver in psycopg, psycopg2:
    ways_out.connection(driver)
found, before = {}, process()
for way in json.load(sys.stdin):
    tape = otel_replay.load(f"tapes/{way}.jsonl")
    found[way] = report_json(run_replay(tape, ways_out.run, Options()))
    assert process() == before, way
ways_out.by_open_files()
ways_out.by_open_sqlite()
print(json.dumps(found))
"""


class World:
    def __init__(self, app, server, dsn):
        self.app, self.server, self.dsn = app, server, dsn
        self.folder = app.folder / "world"

    def reset(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(self.app.folder / "pristine", self.folder)

    def outside(self):
        with psycopg.connect(self.dsn) as database:
            (rows,) = database.execute("SELECT count(*) FROM refunds").fetchone()
        return rows, len(self.server.requests), list(Path(self.app.env["TMPDIR"]).iterdir())

    def state(self):
        files = {
            path: (path.is_file() and path.read_bytes(), path.stat().st_mtime_ns)
            for path in self.app.folder.rglob("*")
        }
        return self.outside(), files

    def replay(self, ways, *more, **how):
        """The reports by way, once it is clear that nothing was touched."""
        self.reset()
        before = self.state()
        tapes = [f"tapes/{way}.jsonl" for way in ways]
        done = self.app.cli("replay", *tapes, "--all", "--app", "ways_out", "--json", *more, **how)
        assert self.state() == before
        return {Path(run["file"]).stem: run for run in done.json["runs"]}

    def written(self, report):
        paths = (str(Path(path).relative_to(self.folder)) for path in report.get("writes", []))
        return [path for path in paths if path not in ("agent.log", "shop.db")]


def furnish(folder):
    (folder / "reports").mkdir(parents=True)
    (folder / "reports/may.txt").write_text("May")
    (folder / "notes.txt").write_text("first\n")
    (folder / "held.bin").write_text("....")
    for name, mode in ("plain.db", "delete"), ("wal.db", "wal"):
        with closing(sqlite3.connect(folder / name)) as database:
            database.executescript(
                f"PRAGMA journal_mode = {mode}; CREATE TABLE refunds AS SELECT 1 AS amount"
            )


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("ways_out"))
    source = Path(__file__).parents[1] / "support/agents/ways_out.py"
    app.write(source.read_text(), "ways_out.py").write("import aiosqlite, psycopg, pycurl")
    furnish(app.folder / "pristine")
    (app.folder / "tapes/tool").mkdir(parents=True)
    with Server() as server, postgres() as dsn:
        with psycopg.connect(dsn) as database:
            database.execute("CREATE TABLE refunds (amount int)")
        app.env |= {"SERVER": server.url, "DSN": dsn, "TMPDIR": str(tmp_path_factory.mktemp("t"))}
        world = World(app, server, dsn)
        world.reset()
        runs = [[way, False] for way in (*ORDINARY, *FROM_C)]
        runs += [[way, True] for way in ("by_psycopg", "by_sqlite", "by_aiosqlite", "by_shutil")]
        exporter = "SimpleSpanProcessor(otel_replay.FileSpanExporter('tape.jsonl'))"
        how = {"exporter": exporter, "options": f"capture={SEALED_ALONE}", "timeout": 300}
        done = app.record(RECORD, stdin=json.dumps(runs), **how)
        assert "Traceback" not in done.err, done.err
        assert world.outside() == (4, 2, []), "The ways out do work."
        yield world


def check(world, reports):
    for way in (*STOPPED, "past_the_hooks"):
        found = reports[way].get("divergence", reports[way])
        assert (way, found.get("kind"), found["file"]) == (way, "outside", "ways_out.py")
    for way in ON_A_COPY:
        assert (reports[way]["status"], reports[way].get("error")) == ("altered", None), reports[
            way
        ]
        assert "used the SQLite database" in " ".join(reports[way]["changes"])
    assert world.written(reports["by_sqlite"]) == ["wal.db"]
    for way, paths in FILES.items():
        assert reports[way]["status"] == "reproduced", reports[way]
        if way != "by_open_files":  # Whether its buffer has been flushed yet is open.
            assert world.written(reports[way]) == paths


def test_the_python_layer_alone_stops_the_ordinary_ways(world):
    reports = world.replay(ORDINARY, env={landlock.VARIABLE: "off"}, timeout=300)
    check(world, reports)
    assert "The kernel does not seal" in " ".join(reports["by_append"]["notes"])


@pytest.mark.skipif(landlock.version() < 4, reason="This kernel cannot forbid connections.")
def test_the_kernel_stops_c_code_too(world):
    reports = world.replay([*ORDINARY, *FROM_C], timeout=300)
    check(world, reports)
    assert [reports[way]["status"] for way in FROM_C] == ["reproduced"] * 2


def test_without_the_kernel_the_verdict_claims_only_what_was_seen(world):
    arguments = "replay", "tapes/in_memory.jsonl", "--app", "ways_out"

    done = world.app.cli(*arguments, env={landlock.VARIABLE: "off"})

    assert "no live call seen" in done.out.splitlines()[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["clock", "entries", "honest", "matching", "overtaking", "sdks", "tools"]
)
def test_the_other_agents_of_this_suite_touch_nothing(world, name):
    app = App(world.app.folder / name)
    app.write((Path(__file__).parents[1] / f"support/agents/{name}.py").read_text())
    app.env = world.app.env | world.server.env
    app.record(RECORD_ALL)
    before = world.state()

    for changed in ({}, {"CHANGED": "1"}):
        runs = app.replay("--all", env={landlock.VARIABLE: "off", **changed}, timeout=600).json

        assert any(run["status"] == "reproduced" for run in runs["runs"])
        assert world.state() == before


def test_an_entered_tool_touches_nothing(world):
    ways = ["tool/by_psycopg", "tool/by_sqlite", "tool/by_shutil"]
    reports = world.replay(ways, "--enter", "refund", env={landlock.VARIABLE: "off"})
    assert [run["status"] for run in reports.values()] == ["diverged", "altered", "reproduced"]


def test_replay_seals_what_is_open_already_and_gives_it_back(world):
    world.reset()
    before = world.outside()
    done = world.app.python(IN_PROCESS, stdin=json.dumps(ORDINARY), timeout=300)
    assert done.code == 0, done.err
    assert world.outside() == before
    check(world, done.json)
    assert (world.folder / "agent.log").read_text() == "refunded\n"
    assert (world.folder / "held.bin").read_text() == "xy.."
    with closing(sqlite3.connect(world.folder / "shop.db")) as shop:
        assert shop.execute("SELECT * FROM refunds").fetchall() == [(1,)]


def test_clients_are_leaks_while_recording_unless_they_are_in_a_tool(world):
    def leaks(way):
        return otel_replay.load(world.app.folder / f"tapes/{way}.jsonl").leaks

    assert [way for way in ORDINARY if leaks(way)] == [*STOPPED, *ON_A_COPY]
    assert not [way for way in ("psycopg", "sqlite", "aiosqlite") if leaks(f"tool/by_{way}")]
    line = world.app.line_of("# psycopg", "ways_out.py")
    (leak,) = (
        each for each in leaks("by_psycopg") if each.place.startswith(f"ways_out.py:{line} ")
    )
    assert "(in psycopg.cursor.Cursor.execute)" in leak.what
    assert "will replay" not in world.app.cli("find", "--file", "tapes/by_sqlite.jsonl").out
