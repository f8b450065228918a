"""C code that opens files by name gets the copies, with the kernel's layer or without."""

import json

import pytest

import otel_replay
from otel_replay._cli.sealing import landlock
from tests.support.app import App

WRITERS = """
    import os, readline
    from pathlib import Path
    import duckdb, numpy, pandas, polars, pyarrow, zmq
    from pyarrow import OSFile, csv, feather, parquet
    from otel_replay import replayable

    @replayable
    def run():
        data = {"n": [1, 2], "part": ["a", "b"]}
        table, frame = pyarrow.table(data), polars.DataFrame(data)
        pandas.DataFrame(data).to_parquet("out/pandas")
        pandas.DataFrame(data).to_parquet("out/new/parts", partition_cols=["part"])
        parquet.write_table(table, where=Path("out/parquet"))
        feather.write_feather(table, "out/feather")
        csv.write_csv(table, output_file="out/csv")
        with OSFile("out/raw", "wb") as file:
            file.write(b"raw")
        frame.write_parquet("out/polars")
        frame.lazy().sink_csv(path="out/sink")
        numpy.arange(2).tofile("out/numpy")
        duckdb.sql("SELECT * FROM frame").write_csv("out/duck")
        readline.add_history("line")
        readline.write_history_file("out/history")
        readline.append_history_file(1, "out/history")
        with zmq.Context() as context, context.socket(zmq.PUB) as inside:
            inside.bind("inproc://inside")
            inside.send(b"no leak")
        read = [
            *map(pandas.read_parquet, ["out/pandas", "out/new/parts"]),
            parquet.read_table("out/parquet"),
            feather.read_table("out/feather"),
            csv.read_csv("out/csv"),
            polars.read_parquet("out/polars"),
            polars.scan_csv("out/sink").collect(),
        ]
        return [*map(len, read), OSFile("out/raw").read().decode(), len(os.listdir("out"))]
"""
DUCK = """
    import duckdb
    from otel_replay import replayable

    database = duckdb.connect("shop.duckdb")
    database.execute("CREATE TABLE IF NOT EXISTS orders (id INT)")

    @replayable
    def run():
        database.cursor().execute("INSERT INTO orders VALUES (1)")
        return "saved"
"""
UNKNOWN = """
    import ctypes, os
    from otel_replay import replayable

    RESULT = os.environ.get("RESULT")

    @replayable
    def run():
        if ctypes.CDLL(None, use_errno=True).creat(b"report", 0o600) < 0:
            raise RuntimeError(os.strerror(ctypes.get_errno()))
        return RESULT
"""
NO_KERNEL = {landlock.VARIABLE: "off"}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def writers(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("writers")).write(WRITERS)
    (app.folder / "out").mkdir()
    app.record()
    (app.folder / "out").rename(app.folder / "recorded")
    (app.folder / "out").mkdir()
    for name in "pandas", "parquet", "polars", "history":
        (app.folder / "out" / name).write_text("precious\n")
    return app


@pytest.mark.parametrize("env", [{}, NO_KERNEL], ids=["kernel", "python"])
def test_writers_and_readers_get_the_copies(writers, env):
    before = contents(writers.folder)
    done = writers.replay(env=env)

    assert done.reproduced == [*[2] * 7, "raw", 11]
    assert str(writers.folder / "out/pandas") in done.json["writes"]
    assert contents(writers.folder) == before


def test_a_duckdb_file_is_a_leak_and_replays_on_a_copy(app):
    app.write(DUCK).record()
    before = contents(app.folder)
    done = app.replay(env=NO_KERNEL)

    assert "DuckDB database shop.duckdb" in otel_replay.load(app.tape).leaks[0].what
    assert done.json["status"] == "altered"
    (change,) = done.json["changes"]
    assert "used the DuckDB database shop.duckdb outside any boundary" in change
    assert contents(app.folder) == before


def test_a_duckdb_file_that_was_open_before_the_replay_is_left_alone(app, tmp_path_factory):
    app.write(DUCK).record()
    app.env["TMPDIR"] = str(tmp_path_factory.mktemp("temporary"))
    done = app.python(f"""
        import agent, json, otel_replay
        from otel_replay._replay import run_replay
        from otel_replay._replay.options import Options
        report = run_replay(otel_replay.load({str(app.tape)!r}), agent.run, Options())
        print(json.dumps([report.status, agent.database.sql("FROM orders").fetchall()]))
    """)
    assert done.json == ["diverged", [[1]]]


@pytest.mark.skipif(not landlock.version(), reason="This system has no Landlock.")
def test_a_refusal_by_the_kernel_names_the_seal(app):
    app.write(UNKNOWN).record()
    refused, changed = app.replay(), app.replay("--allow-write", "report", env={"RESULT": "new"})

    assert (refused.code, changed.code) == (1, 1)
    assert "--allow-write" in json.dumps(refused.json["divergence"]["causes"])
    assert not changed.json["divergence"]["causes"]
