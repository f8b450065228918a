"""The commands and `load`, given an unruly application or a slip of the hand."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from otel_replay import TapeError, load
from otel_replay._cli import main
from tests.support.app import App

AGENT = """
import argparse, io, os, sys
from otel_replay import replayable, tool

exec(os.environ.get("AT_IMPORT", ""))
IN_RUN = os.environ.get("IN_RUN", "")

@tool
def ask():
    return 1

@replayable
def run():
    exec(IN_RUN)
    return ask()
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("unruly")).write(AGENT)
    app.record("agent.run(); agent.run()")
    app.tape.rename(app.folder / "two.jsonl")
    app.record()
    return app


@pytest.mark.parametrize(
    "statement",
    [
        "sys.stdout = sys.stderr",
        "sys.stdout = io.TextIOWrapper(sys.stdout.detach(), 'utf-8'); print('hello')",
        "sys.stdout.close()",
        "argparse.ArgumentParser().parse_args()",
    ],
)
def test_json_comes_out(app, statement):
    assert app.replay(env={"AT_IMPORT": statement}).reproduced == 1
    assert app.replay("--all", env={"AT_IMPORT": statement}).json["status"] == "reproduced"


def test_a_sudden_exit_is_not_taken_for_the_verdict(app):
    assert app.replay(env={"IN_RUN": "os._exit(0)"}).divergence["kind"] == "leftover"
    assert app.replay("--all", env={"IN_RUN": "os._exit(0)"}).json["status"] == "diverged"


def test_the_verdict_starts_a_line(app):
    env = {"IN_RUN": "print('thinking', end='')"}
    done = app.cli("replay", app.tape, "--app", "agent", env=env)
    assert done.out.startswith("thinking\nReproduced")
    done = app.cli("replay", app.tape, "--all", "--app", "agent", env=env)
    assert done.err.startswith("thinking\n    1  reproduced")


@pytest.mark.parametrize("name", [".agent", "agent:", "some/folder/"])
def test_a_name_that_is_no_code_gets_the_forms(app, name):
    done = app.replay(app=name)
    assert (done.code, "myapp/agent.py" in done.err) == (2, True)


def test_pull_replaces_an_earlier_pull_and_no_archive(app, tmp_path):
    def invoke(*arguments):
        return CliRunner(env={"HOME": str(tmp_path)}).invoke(main, list(map(str, arguments)))

    archive = app.folder / "two.jsonl"
    before = archive.read_bytes()
    trace = json.loads(invoke("find", "--file", archive, "--json").stdout)["runs"][0]["trace_id"]
    outs = ["~/a.json", "~/a.json", archive]
    codes = [invoke("pull", trace, "--file", archive, "--out", out).exit_code for out in outs]
    assert codes == [0, 0, 2]
    assert archive.read_bytes() == before
    assert trace in (tmp_path / "a.json").read_text()


def test_load_takes_the_id_that_a_span_context_holds(app):
    trace_id = load(app.tape).trace_id
    assert load(int(trace_id, 16), file=app.tape).trace_id == trace_id


def test_a_home_that_does_not_exist_is_a_missing_file(app):
    with pytest.raises(TapeError, match="Cannot read the key file"):
        load(app.tape, key="~no-such-user/replay.key")


@pytest.mark.parametrize(
    ("settings", "cure"),
    [('[tool.otel_replay]\napp = "agent"', "hyphen"), ("[tool.otel-replay]\napps = 1", "a name")],
)
def test_a_misspelled_setting_is_named(app, tmp_path, settings, cure):
    done = App(tmp_path).write(settings, "pyproject.toml").cli("replay", app.tape)
    assert (done.code, cure in done.err) == (2, True)


def test_show_says_what_the_model_said():
    tape = Path(__file__).parents[1] / "tapes/v1/real_model.json"
    said = load(tape).events[1].output["body"]["choices"][0]["message"]["content"]
    assert f"bytes: {said.split()[0]}" in CliRunner().invoke(main, ["show", str(tape)]).stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"caf\xe9", "not UTF-8"), ("tea".encode("utf-16"), "not UTF-8"), (b"", "is empty")],
)
def test_an_answer_file_is_not_misread(tmp_path, content, cause):
    (file := tmp_path / "answer").write_bytes(content)
    done = CliRunner().invoke(main, ["replay", "tape.json", "--answer", f"1=@{file}"])
    assert (done.exit_code, cause in done.stderr) == (2, True)


def test_a_warning_names_a_file_without_its_control_codes(app, tmp_path, caplog):
    (tmp_path / "whole.jsonl").write_text(app.tape.read_text())
    (tmp_path / "cut\x1b[2J.jsonl").write_text(app.tape.read_text()[:200])
    load(tmp_path)
    assert "cut\\x1b[2J.jsonl" in caplog.messages[0]
